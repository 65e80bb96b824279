"""The options as help text. `%load_ext` imports this, so it imports nothing slow."""

import textwrap

from jupyter_stack.ensemble.metalearners import METALEARNERS
from jupyter_stack.ensemble.metrics import METRICS
from jupyter_stack.options import CELL_OPTIONS, OPTIONS, Option, flag

NAMED_VALUES = {"meta": tuple(METALEARNERS), "metric": tuple(METRICS)}


def _about(name: str, option: Option, with_choices: bool) -> str:
    values = NAMED_VALUES.get(name) or (option.choices if with_choices else ())
    text = option.help + (f" One of: {', '.join(values)}." if values else "")
    return textwrap.fill(text, 90, initial_indent="    ", subsequent_indent="    ")


def keyword_help() -> str:
    return "\n".join(f"{name}\n{_about(name, option, True)}" for name, option in OPTIONS.items())


def header_help() -> str:
    options = OPTIONS | CELL_OPTIONS
    return "\n".join(f"{flag(name)} {one.metavar}\n{_about(name, one, False)}" for name, one in options.items())
