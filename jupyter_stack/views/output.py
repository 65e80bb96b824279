"""A cell's stored output: static, complete and small."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from markupsafe import Markup

from jupyter_stack.data.digest import digest
from jupyter_stack.engine.origins import source_digest
from jupyter_stack.engine.store import Store
from jupyter_stack.fitting.result import Result
from jupyter_stack.version import __version__
from jupyter_stack.views import specs
from jupyter_stack.views.chart_client import shared_chart_client
from jupyter_stack.views.drawing import draw_all, engine_version
from jupyter_stack.views.markup import part, render
from jupyter_stack.views.summary import Summary, summarize
from jupyter_stack.views.tables import Table, leading_table, metric_tables
from jupyter_stack.views.text import text_of
from jupyter_stack.views.theme import Chart

MOST_LEARNERS = 10
NO_LEARNERS = "A stack with no learners yet."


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
        pictures=_pictures(overview(summary), result.work.store),
    )


def _pictures(charts: list[Chart], store: Store | None) -> Markup:
    """They are kept in the cache, so that Run All after a restart needn't wait for the chart engine."""
    views = [json.dumps(chart.spec) for chart in charts]
    key = digest("pictures", views, __version__, source_digest("views"), engine_version())
    if store and (kept := store.get(key)):
        return Markup(str(kept, "utf-8"))
    drawing = draw_all(charts)
    pictures = part("drawn", drawing)
    if store and not drawing.failure and store.put(key, pictures.encode()):
        store.trim()
    return pictures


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
    shared_chart_client().warm_up()
