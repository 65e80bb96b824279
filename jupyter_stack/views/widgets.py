"""Making widgets so that they can all be closed: each has a layout and a style, which are widgets too."""

from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets
from markupsafe import Markup

from jupyter_stack.views.markup import part


class Kit:
    """Makes a dashboard's widgets, and remembers them."""

    def __init__(self) -> None:
        self._made: list[Any] = []

    def make(self, kind: str, *classes: str, on_change: Callable[[], None] | None = None, **traits: Any) -> Any:
        widget = getattr(ipywidgets, kind)(**traits)
        for name in classes:
            widget.add_class(f"jupyter-stack-{name}")
        if on_change:
            widget.observe(lambda change: on_change(), "value")
        self._made.append(widget)
        return widget

    def html(self, *classes: str) -> Any:
        return self.make("HTML", *classes, layout={"margin": "0", "min_width": "0", "flex": "0 0 auto"})

    def row(self, children: Iterable[Any]) -> Any:
        layout = {"flex_flow": "row wrap", "align_items": "center", "flex": "0 0 auto"}
        return self.make("HBox", children=list(children), layout=layout)

    def column(self, children: Iterable[Any], *classes: str) -> Any:
        return self.make("VBox", *classes, children=list(children))

    def choice(self, title: str, options: Iterable[Any], on_change: Callable[[], None], **traits: Any) -> Any:
        return self.make(
            "Dropdown",
            title.lower().replace(" ", "-"),
            description=title,
            options=list(options),
            style={"description_width": "initial"},
            layout={"width": "auto", "max_width": "320px", "margin": "2px 14px 2px 0"},
            on_change=on_change,
            **traits,
        )

    def tick(self, title: str, on_change: Callable[[], None], value: bool = False) -> Any:
        layout = {"width": "auto", "margin": "2px 14px 2px 0"}
        return self.make("Checkbox", description=title, value=value, indent=False, layout=layout, on_change=on_change)

    def close(self) -> None:
        while self._made:
            widget = self._made.pop()
            for one in (widget, widget.layout, getattr(widget, "style", None)):
                if one is not None:
                    one.close()


def show(widget: Any, *parts: Markup) -> None:
    """Put parts from `markup.part` in an HTML widget."""
    widget.value = str(part("plain", Markup().join(parts)))
