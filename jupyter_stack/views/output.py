"""A cell's stored output."""

from collections.abc import Sequence
from typing import Any

from jupyter_stack.fitting.notes import notes_on
from jupyter_stack.fitting.result import Result


def as_text(result: Result, name: str, notes: Sequence[str] = ()) -> str:
    return "\n".join([str(result.verdict), result.leaderboard().to_string(), *notes, *notes_on(result)])


def as_html(result: Result, name: str, notes: Sequence[str] = ()) -> str | None:
    return None


def bundle(result: Result, name: str, notes: Sequence[str], rich: bool) -> dict[str, Any]:
    return {"text/plain": as_text(result, name, notes)}
