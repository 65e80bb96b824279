"""The dashboard's tabs. Each has choices of its own, and draws a result when it is in view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result
from jupyter_stack.views import specs
from jupyter_stack.views.charts import chart_of, default_pair
from jupyter_stack.views.diagnostic_specs import panels
from jupyter_stack.views.diagnostics import diagnose, scored_names
from jupyter_stack.views.markup import part
from jupyter_stack.views.names import distinct_labels
from jupyter_stack.views.output import MOST_LEARNERS, overview
from jupyter_stack.views.profiles import profile_of
from jupyter_stack.views.summary import Summary, summarize
from jupyter_stack.views.tables import Column, Table, leading_table, main_columns, metric_columns, parts_of, sorted_by
from jupyter_stack.views.widgets import Kit

MOST_CHARTED = 60
_RANK, _NAME = "rank", "name"

Redraw = Callable[[], None]


@dataclass(frozen=True)
class Page:
    title: str
    choices: Sequence[Any]
    content: Callable[[Result, Summary], list[Markup]]


def _learner_choice(kit: Kit, title: str, names: Sequence[str], redraw: Redraw, value: str) -> Any:
    return kit.choice(title, zip(distinct_labels(names, 40), names, strict=True), redraw, value=value)


def _present(result: Result, name: str) -> str:
    if name not in result.ladder.members:
        raise StackError(f"{name!r} is left out of this what-if. Switch it back on, or choose another.")
    return name


def _overview(kit: Kit, original: Result, redraw: Redraw) -> Page:
    def content(result: Result, summary: Summary) -> list[Markup]:
        table = leading_table(summary, MOST_LEARNERS, with_run=result is original)
        setting = f"{summary.setting} {summary.effort}" if result is original else summary.setting
        return [
            part("table", table),
            part("pictures", overview(summary)),
            part("notes", summary.notes),
            part("aside", setting),
            part("offered", summary),
        ]

    return Page("Overview", [], content)


def _all_columns(summary: Summary, rows: str) -> list[Column]:
    others = [one for one in main_columns(summary, with_run=False) if one.title in ("level", "weight", "fit time")]
    return [*metric_columns(summary, rows), *others]


def _leaderboard(kit: Kit, original: Result, redraw: Redraw) -> Page:
    first = summarize(original)
    rows = kit.choice("Rows", parts_of(first), redraw)
    by = kit.choice("Sort by", [_RANK, _NAME, *(one.title for one in _all_columns(first, "holdout"))], redraw)
    reverse = kit.tick("reversed", redraw)

    def content(result: Result, summary: Summary) -> list[Markup]:
        if rows.value not in parts_of(summary):
            raise StackError("the audit was made for the stack itself, not for this what-if.")
        columns = _all_columns(summary, rows.value)
        named = {column.title: column for column in columns}
        if by.value == _NAME:
            order = sorted(summary.rows, key=lambda row: row.name.casefold(), reverse=reverse.value)
        else:
            order = sorted_by(summary.rows, named.get(by.value, columns[0]), reverse.value)
        charts = [specs.leaderboard(summary, MOST_CHARTED, 320), specs.weights(summary, MOST_CHARTED, 220)]
        return [part("table", Table(columns, order)), part("pictures", charts)]

    return Page("Leaderboard", [by, reverse, *[rows] * (len(parts_of(first)) > 1)], content)


def _correlations(kit: Kit, original: Result, redraw: Redraw) -> Page:
    of = kit.choice("Of", [("predictions", False), ("errors", True)], redraw)

    def content(result: Result, summary: Summary) -> list[Markup]:
        return [part("pictures", [chart_of(result, "correlations", residual=of.value, most=MOST_CHARTED)])]

    return Page("Correlations", [of], content)


def _folds(kit: Kit, original: Result, redraw: Redraw) -> Page:
    return Page("Folds", [], lambda result, summary: [part("pictures", [specs.folds(summary, MOST_CHARTED)])])


def _diagnostics(kit: Kit, original: Result, redraw: Redraw) -> Page:
    names = scored_names(original)
    learner = _learner_choice(kit, "Learner", names, redraw, names[0])

    def content(result: Result, summary: Summary) -> list[Markup]:
        return [part("pictures", panels(diagnose(result, _present(result, learner.value))))]

    return Page("Diagnostics", [learner], content)


def _pair(kit: Kit, original: Result, redraw: Redraw) -> Page:
    names = scored_names(original)
    sides = [
        _learner_choice(kit, title, names, redraw, name)
        for title, name in zip(("Across", "Up"), default_pair(original), strict=True)
    ]

    def content(result: Result, summary: Summary) -> list[Markup]:
        chosen = [one.value for one in sides]
        source = result if ENSEMBLE in chosen else original  # a learner's predictions are the same in any what-if
        return [part("pictures", [chart_of(source, "pair", learners=[_present(source, name) for name in chosen])])]

    return Page("Pair", sides, content)


def _learner(kit: Kit, original: Result, redraw: Redraw) -> Page:
    learner = _learner_choice(kit, "Learner", original.ranking, redraw, original.verdict.best)

    def content(result: Result, summary: Summary) -> list[Markup]:
        # Only the metalearner differs in a what-if, and one that is left out can still be looked at.
        profile = profile_of(result if learner.value == ENSEMBLE else original, learner.value)
        return [part("profile", profile), *[part("aside", "No warnings.")] * (not profile.warnings)]

    return Page("Learner", [learner], content)


PAGES = (_overview, _leaderboard, _correlations, _folds, _diagnostics, _pair, _learner)
