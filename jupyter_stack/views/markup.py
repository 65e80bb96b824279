"""HTML, all of it from templates that escape what they are given."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jupyter_stack.errors import counted
from jupyter_stack.views.drawing import draw_all
from jupyter_stack.views.names import distinct_labels, flowed, visible


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """Notes mark what to type with backticks."""
    pieces = flowed(text).split("`")
    if len(pieces) % 2 == 0:
        return Markup.escape(flowed(text))
    return Markup().join(Markup("<code>{}</code>").format(one) if at % 2 else one for at, one in enumerate(pieces))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("jupyter_stack.views"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "draw_all": draw_all,
        "distinct_labels": distinct_labels,
        "counted": counted,
        "with_code": _with_code,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def part(macro: str, *values: Any) -> Markup:
    """One of the macros of parts.html."""
    return Markup(getattr(_environment().get_template("parts.html").module, macro)(*values))
