"""A cell's stored output: static, complete and small."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from jupyter_stack.fitting.result import Result
from jupyter_stack.views import specs
from jupyter_stack.views.drawing import draw
from jupyter_stack.views.markup import part, render
from jupyter_stack.views.summary import Summary, summarize
from jupyter_stack.views.tables import Table, leading_table, metric_tables
from jupyter_stack.views.text import text_of
from jupyter_stack.views.theme import Chart, layer, quantity, records

MOST_LEARNERS = 10
# Starting the engine holds the interpreter lock for half a second. By now the workers have been given their fits.
_WARM_UP_DELAY = 0.3


def bundle(result: Result, name: str, notes: Sequence[str], rich: bool) -> dict[str, Any]:
    """The output by mime type. `notes` are the cell's own, and go before the result's."""
    return {"text/plain": as_text(result, name, notes)} | ({"text/html": as_html(result, name, notes)} if rich else {})


def as_text(result: Result, name: str, notes: Sequence[str] = ()) -> str:
    return text_of(summarize(result, name, notes))


def as_html(result: Result, name: str, notes: Sequence[str] = ()) -> str:
    summary = summarize(result, name, notes)
    table = leading_table(summary, MOST_LEARNERS)
    return render(
        "output",
        summary=summary,
        table=table,
        whole=Table(table.columns, summary.rows) if table.hidden else None,
        metric_tables=metric_tables(summary),
        charts=overview(summary),
    )


def overview(summary: Summary) -> list[Chart]:
    """The charts that fit side by side in a notebook."""
    if len(summary.learners) == 1:
        return [specs.leaderboard(summary, width=260), specs.folds(summary, width=260)]
    return [
        specs.leaderboard(summary, MOST_LEARNERS, width=210),
        specs.weights(summary, MOST_LEARNERS, width=130),
        specs.correlations(summary, summary.correlations, MOST_LEARNERS, side=200),
    ]


@cache
def warm_up() -> None:
    """Start the chart engine in the background, so that the first output doesn't wait for it."""
    timer = threading.Timer(_WARM_UP_DELAY, _rehearse)
    timer.name, timer.daemon = "jupyter_stack warm-up", True
    timer.start()


def _rehearse() -> None:
    # Whatever fails here fails again in the first real drawing, where the user can be told.
    with suppress(Exception):
        draw(Chart({"data": records([{"x": 1}]), **layer("bar", {"x": quantity("x", "x")})}, ""))
        part("aside", "")
