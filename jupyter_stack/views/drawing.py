"""Charts as PNGs, which every front end shows with no script, network or trust."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata

from jupyter_stack.views.chart_client import NotDrawn, shared_chart_client
from jupyter_stack.views.theme import Chart


@dataclass(frozen=True)
class Picture:
    uri: str
    width: int
    alt: str


@dataclass(frozen=True)
class Drawing:
    """The pictures of some charts, or why there are none."""

    pictures: Sequence[Picture] = ()
    failure: str = ""


def draw_all(charts: Sequence[Chart]) -> Drawing:
    try:
        return Drawing([draw(chart) for chart in charts])
    except NotDrawn as error:
        return Drawing(failure=str(error))


def draw(chart: Chart) -> Picture:
    spec = chart.spec
    spec["config"] = spec["config"] | {"aria": False}  # labels for screen readers take time, and a PNG has none
    return Picture(*_drawn(json.dumps(spec, allow_nan=False)), chart.alt)


@lru_cache(maxsize=64)
def _drawn(spec: str) -> tuple[str, int]:
    return shared_chart_client().draw(spec)


@cache
def engine_version() -> str:
    """Found without importing the engine, whose native code stays out of the kernel."""
    return " ".join(found.version for found in metadata.distributions(name="vl-convert-python"))
