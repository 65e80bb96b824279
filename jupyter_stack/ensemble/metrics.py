"""The built-in metrics. Adding one means adding a row to `METRICS`.

A metric does its sorting once, and returns a function of the row weights. A fold's score and each
of the verdict's replicates are then that function of other weights, with zeros for rows left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # `%load_ext` imports this module for the help, and must not wait for pandas
    from jupyter_stack.data.dataset import Dataset

Array = NDArray[Any]
Score = Callable[[Array], float]
Threshold = Array | float
# From the weight of each class's correct calls, of its rows, and of its calls; classes on the last axis.
FromCounts = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    task: str | None
    higher_is_better: bool
    prepare: Callable[["Dataset", Array, Threshold], Score]
    from_counts: FromCounts | None = None  # for a metric of labels, which a threshold changes
    applies: Callable[["Dataset"], bool] = lambda data: True

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


def _mean_of(losses: Array, then: Callable[[float], float] = float) -> Score:
    return lambda weights: then(float(losses @ weights / weights.sum()))


def _logloss(data: "Dataset", p: Array, _: Threshold) -> Score:
    y = data.target.truth
    given = np.where(y == 1, p, 1 - p) if p.ndim == 1 else p[np.arange(len(y)), y]
    return _mean_of(-np.log(given.clip(np.finfo(float).eps)))


def _brier(data: "Dataset", p: Array, _: Threshold) -> Score:
    y = data.target.truth
    return _mean_of((p - y) ** 2 if p.ndim == 1 else (p**2).sum(axis=1) - 2 * p[np.arange(len(y)), y] + 1)


def ranked_counts(is_positive: Array, p: Array) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
    """The distinct predictions, highest first, and the positive and negative weight down to each."""
    order = np.argsort(-p)
    ends = np.append(np.flatnonzero(np.diff(p[order])), len(p) - 1)
    positive = is_positive[order].astype(float)

    kept = slice(None) if len(ends) == len(p) else ends

    def counts(weights: Array) -> tuple[Array, Array]:
        misses = weights.take(order)
        hits = misses * positive
        misses -= hits
        return np.cumsum(hits, out=hits)[kept], np.cumsum(misses, out=misses)[kept]

    return p[order[ends]], counts


def _roc_area(hits: Array, misses: Array) -> float:
    return float(np.trapezoid(hits, misses) + hits[0] * misses[0] / 2) / float(hits[-1] * misses[-1])


def _precision_area(hits: Array, misses: Array) -> float:
    precision = hits / np.maximum(hits + misses, np.finfo(float).tiny)
    return float(np.diff(hits, prepend=0) @ precision / hits[-1])


def _ranking(area: Callable[[Array, Array], float], data: "Dataset", p: Array, _: Threshold) -> Score:
    """With many classes, the mean of each against the rest."""
    y = data.target.truth
    sides = [(y == 1, p)] if p.ndim == 1 else [(y == place, column) for place, column in enumerate(p.T)]
    counters = [ranked_counts(*side)[1] for side in sides]

    def score(weights: Array) -> float:
        curves = (counts(weights) for counts in counters)
        areas = [area(hits, misses) for hits, misses in curves if hits[-1] > 0 and misses[-1] > 0]
        return float(np.mean(areas)) if areas else np.nan

    return score


def _of_labels(name: str, title: str, higher_is_better: bool, from_counts: FromCounts) -> Metric:
    def prepare(data: "Dataset", p: Array, threshold: Threshold) -> Score:
        classes = data.target.n_classes
        cells = data.target.truth * classes + data.target.called(p, threshold)

        def score(weights: Array) -> float:
            confusion = np.bincount(cells, weights, classes**2).reshape(classes, classes)
            return float(from_counts(confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)))

        return score

    return Metric(name, title, "classification", higher_is_better, prepare, from_counts)


def _mean_ratio(above: Array, below: Array) -> Array:
    """The mean over the classes for which the ratio is defined."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(below > 0, above / below, 0).sum(axis=-1) / (below > 0).sum(axis=-1))


def _f1(correct: Array, actual: Array, called: Array) -> Array:
    which = slice(1, None) if correct.shape[-1] == 2 else slice(None)
    return _mean_ratio(2 * correct[..., which], (actual + called)[..., which])


def _r2(data: "Dataset", p: Array, _: Threshold) -> Score:
    y = data.target.values
    errors = (p - y) ** 2

    def score(weights: Array) -> float:
        spread = float((y - y @ weights / weights.sum()) ** 2 @ weights)
        return 1 - float(errors @ weights) / spread if np.ptp(y[weights > 0]) else np.nan

    return score


def _rmse(data: "Dataset", p: Array, _: Threshold) -> Score:
    return _mean_of((p - data.target.values) ** 2, np.sqrt)


def _rmsle(data: "Dataset", p: Array, _: Threshold) -> Score:
    """On the target's own scale, or --transform's logarithm would be taken twice."""

    def logs(values: Array) -> Array:
        if data.target.transform == "log":
            return np.asarray(np.logaddexp(0, values))
        return values.clip(0) if data.target.transform == "log1p" else np.asarray(np.log1p(values.clip(0)))

    return _mean_of((logs(p) - logs(data.target.values)) ** 2, np.sqrt)


def _never_negative(data: "Dataset") -> bool:
    return bool(data.target.answers(data.target.values.min(keepdims=True))[0] >= 0)


_BUILT_IN = (
    Metric("auc", "AUC", "classification", True, partial(_ranking, _roc_area)),
    Metric("logloss", "log loss", "classification", False, _logloss),
    Metric("aucpr", "average precision", "classification", True, partial(_ranking, _precision_area)),
    Metric("brier", "Brier score", "classification", False, _brier),
    _of_labels("accuracy", "accuracy", True, lambda correct, actual, _: correct.sum(-1) / actual.sum(-1)),
    _of_labels("f1", "F1", True, _f1),
    _of_labels("mean_per_class_error", "mean per-class error", False, lambda c, a, _: 1 - _mean_ratio(c, a)),
    Metric("rmse", "RMSE", "regression", False, _rmse),
    Metric("mae", "MAE", "regression", False, lambda data, p, _: _mean_of(np.abs(p - data.target.values))),
    Metric("r2", "R²", "regression", True, _r2),
    Metric("rmsle", "RMSLE", "regression", False, _rmsle, applies=_never_negative),
)
METRICS = {metric.name: metric for metric in _BUILT_IN}


def applicable(data: "Dataset") -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task == data.target.task and metric.applies(data)]
