"""The chart process: for each line of Vega-Lite that it reads, it writes a line of JSON.

It is run as a script, with the kernel's module path as its arguments, and imports nothing of this package.
"""

import base64
import io
import json
import os
import signal
import sys
import threading
import time

_SCALE = 2  # pixels to a point, for dense screens and print
_COLOURS = 128


def _picture(spec: str) -> dict[str, str | int]:
    import vl_convert
    from PIL import Image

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
    return {
        "uri": f"data:image/png;base64,{base64.b64encode(small.getvalue()).decode()}",
        "width": image.width // _SCALE,
    }


def _follow(kernel: int) -> None:
    """The input ends with the kernel, unless a fork of the kernel lives on and holds it open."""
    while os.getppid() == kernel:
        time.sleep(1)
    os._exit(0)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Jupyter interrupts the whole process group
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # under a memory limit, every output would leave a core file
        threading.Thread(target=_follow, args=(os.getppid(),), daemon=True).start()
    sys.path[:] = sys.argv[1:]
    with open(os.dup(1), "w") as replies:
        os.dup2(2, 1)  # what the engine prints is no reply
        for spec in sys.stdin:
            try:
                reply = _picture(spec)
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
