"""What all the charts share. Colours are from Okabe and Ito's set, and never the only signal."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Spec = dict[str, Any]

BLUE, ORANGE, GREY, INK, PALE = "#0072b2", "#d55e00", "#8a8f98", "#24292f", "#e8eaed"
SERIES = (ORANGE, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ([1, 0], [5, 2], [2, 2], [8, 2, 2, 2], [10, 4], [1, 3])
LIGHT_TO_DARK = ("#e7f0fa", "#6baed6", "#08306b")

_CONFIG = {
    # The first is built into vl-convert, so a picture doesn't depend on the machine's fonts.
    "font": "Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
    "title": {
        "anchor": "start", "frame": "bounds", "fontSize": 13, "color": INK, "offset": 8,
        "subtitleFontSize": 10, "subtitleColor": "#57606a",
    },
    "axis": {
        "domain": False, "ticks": False, "gridColor": PALE, "labelColor": INK, "labelFontSize": 11, "labelLimit": 0,
        "labelPadding": 5, "titleColor": "#57606a", "titleFontSize": 11, "titleFontWeight": "normal",
    },
    "axisQuantitative": {"labelFontSize": 10, "labelColor": "#57606a", "tickCount": 4, "labelSeparation": 6},
    "legend": {"labelColor": INK, "labelFontSize": 10, "offset": 8, "titleFontSize": 10, "titleFontWeight": "normal"},
    "text": {"color": INK, "fontSize": 10},
}  # fmt: skip


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite view, and what it shows for those who can't see it."""

    view: Spec
    alt: str

    @property
    def spec(self) -> Spec:
        # An opaque background keeps it legible on a dark page.
        return {**self.view, "description": self.alt, "background": "white", "padding": 10, "config": _CONFIG}


def titled(title: str, *subtitle: str) -> Spec:
    return {"text": title, "subtitle": [line for line in subtitle if line]}


def records(rows: Iterable[Mapping[str, Any]]) -> Spec:
    """Inline data. The user's names go here and in domains, never in a field's name or an expression."""
    return {"values": [{key: _plain(value) for key, value in row.items()} for row in rows]}


def _plain(value: Any) -> Any:
    # Rounding keeps the last bits of a threaded fit from changing a picture's bytes. JSON has no NaN.
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    return value


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def category(field: str, order: Iterable[Any], title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": list(order)}, **more}


def given(field: str) -> Spec:
    """A colour that is in the data as it is."""
    return {"field": field, "type": "nominal", "scale": None}


def layer(mark: str, encoding: Spec, **properties: Any) -> Spec:
    return {"mark": {"type": mark, **properties}, "encoding": encoding}
