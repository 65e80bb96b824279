"""The leaderboard's columns, and how their numbers are written. Text and HTML print the same cells."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from jupyter_stack.ensemble.metrics import Metric
from jupyter_stack.ensemble.verdict import decimals_for
from jupyter_stack.views.summary import Row, Summary

MISSING = "n/a"


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Row], float]  # to sort by
    text: Callable[[Row], str]
    descending: bool = False  # whether the best is the highest


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Row]
    corner: str = "learner"
    hidden: int = 0  # learners that there is no room for


def number(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return MISSING
    return f"{value:.3e}" if abs(value) >= 1e12 or decimals > 9 else f"{value:,.{decimals}f}"


def weight_text(weight: float) -> str:
    """Only a weight that is exactly zero reads as 0."""
    if math.isnan(weight):
        return ""
    return "0" if weight == 0 else f"{weight:.3f}" if 0.0005 <= abs(weight) < 1000 else f"{weight:.1e}"


def seconds_text(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    return f"{seconds / 60:.1f} min" if seconds >= 600 else f"{seconds:.{1 if seconds >= 9.995 else 2}f} s"


def _run_text(row: Row) -> str:
    if row.run is None:
        return "" if row.is_ensemble else "given"
    if row.run.fitted and row.run.cached:
        return f"{row.run.fitted} of {row.run.fitted + row.run.cached} fitted"
    return "fitted" if row.run.fitted else "reused"


def _decimals(summary: Summary, metric: Metric) -> int:
    # From the leaders, as the verdict's are: one learner that diverged mustn't round the others away.
    leaders = [row for row in summary.rows if row.is_ensemble or row.name == summary.verdict.best]
    return decimals_for(row.holdout[metric.name] for row in leaders)


def _scores(summary: Summary, metric: Metric, part: str) -> Column:
    """`part` is ``holdout``, ``test`` or ``audit``."""
    decimals = _decimals(summary, metric)

    def value(row: Row) -> float:
        return float(getattr(row, part)[metric.name])

    return Column(metric.title, value, lambda row: number(value(row), decimals), metric.higher_is_better)


def _folds(summary: Summary) -> Column:
    decimals = _decimals(summary, summary.metric)

    def text(row: Row) -> str:
        deviation = "" if math.isnan(row.fold_deviation) else f" ± {number(row.fold_deviation, decimals)}"
        return number(row.fold_mean, decimals) + deviation

    return Column("fold mean ± sd", lambda row: row.fold_mean, text, summary.metric.higher_is_better)


def parts_of(summary: Summary) -> list[str]:
    """The kinds of rows that the stack has scores on."""
    return [part for part in ("holdout", "test", "audit") if getattr(summary.rows[0], part)]


def main_columns(summary: Summary, with_run: bool = True) -> list[Column]:
    holdout = _scores(summary, summary.metric, "holdout")
    others = [
        replace(_scores(summary, summary.metric, part), title=f"{part} {holdout.title}")
        for part in parts_of(summary)[1:]
    ]
    level = Column("level", lambda row: row.level, lambda row: "" if row.is_ensemble else str(row.level))
    weight = Column("weight", lambda row: row.weight, lambda row: weight_text(row.weight), descending=True)
    return [
        *[level] * summary.has_levels,
        holdout,
        _folds(summary),
        *others,
        *[weight] * (len(summary.learners) > 1),
        Column("fit time", lambda row: row.seconds, lambda row: seconds_text(row.seconds)),
        *[Column("this run", lambda row: row.run.fitted if row.run else math.nan, _run_text, descending=True)]
        * with_run,
    ]


def leading_table(summary: Summary, most: int, with_run: bool = True) -> Table:
    rows = summary.leading(most)
    return Table(main_columns(summary, with_run), rows, hidden=len(summary.rows) - len(rows))


def metric_columns(summary: Summary, part: str) -> list[Column]:
    return [_scores(summary, metric, part) for metric in summary.metrics]


def metric_tables(summary: Summary) -> list[Table]:
    """Every metric, in one table for each kind of rows."""
    return [Table(metric_columns(summary, part), summary.rows, f"{part} rows") for part in parts_of(summary)]


def sorted_by(rows: Iterable[Row], column: Column, reverse: bool = False) -> list[Row]:
    """Best first, or worst. Rows with no value are last either way."""
    sign = -1 if column.descending != reverse else 1
    return sorted(rows, key=lambda row: math.inf if math.isnan(value := column.value(row)) else sign * value)
