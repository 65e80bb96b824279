"""Charts as PNGs, which every front end shows with no script, network or trust."""

import base64
import io
import json
import threading
from dataclasses import dataclass
from functools import lru_cache

from jupyter_stack.views.theme import Chart

_SCALE = 2  # pixels to a point, for dense screens and print
_COLOURS = 128
_drawing = threading.Lock()


@dataclass(frozen=True)
class Picture:
    uri: str
    width: int
    alt: str


def draw(chart: Chart) -> Picture:
    spec = chart.spec
    spec["config"] = spec["config"] | {"aria": False}  # labels for screen readers take time, and a PNG has none
    return Picture(*_drawn(json.dumps(spec, allow_nan=False)), chart.alt)


@lru_cache(maxsize=64)
def _drawn(spec: str) -> tuple[str, int]:
    import vl_convert
    from PIL import Image

    with _drawing:
        full = vl_convert.vegalite_to_png(spec, scale=_SCALE, allowed_base_urls=[])
    # A palette makes the file about a quarter of the size, and a notebook stores dozens.
    image = Image.open(io.BytesIO(full)).convert("RGB").quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    # Each colour is the mean of its near neighbours, which would leave the background off-white.
    palette = image.getpalette() or []
    background = 3 * image.tobytes()[0]
    palette[background : background + 3] = [255] * 3
    image.putpalette(palette)
    small = io.BytesIO()
    image.save(small, "PNG", compress_level=4)
    return f"data:image/png;base64,{base64.b64encode(small.getvalue()).decode()}", image.width // _SCALE
