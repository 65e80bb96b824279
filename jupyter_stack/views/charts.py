"""`Stack.plot`: the same charts as the other views', as Altair objects. Altair is slow to import, so only this does."""

import inspect
from collections.abc import Callable
from typing import Any

from jupyter_stack.errors import StackError, listing, unknown
from jupyter_stack.fitting.result import Result
from jupyter_stack.views import specs
from jupyter_stack.views.diagnostic_specs import pair_chart, panels
from jupyter_stack.views.diagnostics import diagnose, pair
from jupyter_stack.views.summary import correlations_of, summarize
from jupyter_stack.views.theme import Chart


def _leaderboard(result: Result, most: int | None = None) -> Chart:
    return specs.leaderboard(summarize(result), most)


def _weights(result: Result, most: int | None = None) -> Chart:
    return specs.weights(summarize(result), most)


def _correlations(result: Result, residual: bool = False, most: int | None = None) -> Chart:
    summary = summarize(result)
    return specs.correlations(summary, correlations_of(result, True) if residual else summary.correlations, most)


def _folds(result: Result, most: int | None = None) -> Chart:
    return specs.folds(summarize(result), most)


def _diagnostics(result: Result, learner: str | None = None) -> Chart:
    charts = panels(diagnose(result, learner))
    apart = {"scale": dict.fromkeys(("color", "strokeDash"), "independent")}
    view = {"concat": [chart.view for chart in charts], "columns": 2, "spacing": 30, "resolve": apart}
    return Chart(view, " ".join(chart.alt for chart in charts))


def _pair(result: Result, learners: tuple[str, str] | None = None) -> Chart:
    names = default_pair(result) if learners is None else learners
    if not isinstance(names, tuple | list) or len(names) != 2:
        raise StackError(f"`learners` takes the names of two learners, not {learners!r}.")
    return pair_chart(pair(result, *names))


def default_pair(result: Result) -> tuple[str, str]:
    """The two best learners."""
    best = [row.name for row in summarize(result).learners[:2]]
    return best[0], best[-1]


KINDS: dict[str, Callable[..., Chart]] = {
    "leaderboard": _leaderboard,
    "weights": _weights,
    "correlations": _correlations,
    "folds": _folds,
    "diagnostics": _diagnostics,
    "pair": _pair,
}


def chart_of(result: Result, kind: str, **options: Any) -> Chart:
    if not isinstance(kind, str) or kind not in KINDS:
        raise unknown("chart", kind, KINDS)
    _, *known = inspect.signature(KINDS[kind]).parameters
    if strange := [name for name in options if name not in known]:
        raise StackError(f"the {kind} chart has no option {listing(strange)}. It takes {listing(known)}.")
    if (most := options.get("most")) is not None and (not isinstance(most, int) or most < 1):
        raise StackError(f"`most` is how many learners to show, from 1 up, not {most!r}.")
    return KINDS[kind](result, **options)


def plot(result: Result, kind: str, **options: Any) -> Any:
    spec = chart_of(result, kind, **options).spec  # a mistake shouldn't wait for the import
    import altair

    return altair.Chart.from_dict(spec)
