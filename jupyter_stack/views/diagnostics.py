"""How a learner's holdout predictions meet the truth, in curves and bins: no row of the data is in them."""

from dataclasses import dataclass

import numpy as np

from jupyter_stack.data.text import Array
from jupyter_stack.ensemble.metrics import ranked_counts
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError
from jupyter_stack.fitting.result import Result

Points = tuple[tuple[float, float], ...]

MOST_NAMED_CLASSES = 6
_MOST_CLASSES = 30
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Curves:
    """For one learner, or for one class against the rest."""

    name: str
    roc: Points
    precision_recall: Points
    calibration: Points


@dataclass(frozen=True)
class Classification:
    learner: str
    about: str
    curves: tuple[Curves, ...]
    labels: tuple[str, ...]
    confusion: tuple[tuple[float, ...], ...]  # actual by predicted
    threshold: str | None


@dataclass(frozen=True)
class Density:
    """How many rows fall in each cell of a grid."""

    x_edges: tuple[float, ...]
    y_edges: tuple[float, ...]
    cells: tuple[tuple[int, int, int], ...]  # the places on x and y, and the rows


@dataclass(frozen=True)
class Regression:
    learner: str
    predicted: Density  # against actual
    residuals: Density  # against predicted


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    about: str
    density: Density


def scored_names(result: Result) -> list[str]:
    """Those that have holdout predictions: the ensemble, then the learners from the best."""
    return sorted(filter(result.scores.has, result.ranking), key=lambda name: name != ENSEMBLE)


def _predictions(result: Result, name: str) -> Array:
    result.member(name)
    if not result.scores.has(name):
        raise StackError("the ensemble has no holdout predictions under --meta-folds 0. Choose a learner.")
    return result.scores.predictions[name]


def diagnose(result: Result, learner: str | None = None) -> Classification | Regression:
    name = scored_names(result)[0] if learner is None else learner
    predictions, target = _predictions(result, name), result.scores.data.target
    if target.n_classes:
        return _classification(result, name, predictions)
    errors, both = target.values - predictions, _edges(target.values, predictions)
    return Regression(
        name,
        _density(result, target.values, predictions, both, both),
        _density(result, predictions, errors, _edges(predictions), _edges(errors, -errors)),
    )


def pair(result: Result, first: str, second: str) -> Pair:
    x, y, target = _predictions(result, first), _predictions(result, second), result.scores.data.target
    about = "Holdout predictions"
    if target.n_classes == 2:
        about = f"Probability of {target.labels[target.positive]}"
    elif target.n_classes:
        about = "Probability given to the actual class"
        x, y = (values[np.arange(len(values)), target.values] for values in (x, y))
    edges = _edges(x, y)
    return Pair(first, second, about, _density(result, x, y, edges, edges))


def _edges(*parts: Array) -> Array:
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high), 1) / 10
    return np.linspace(low - margin, high + margin, (25 if len(parts[0]) < 2_000 else 35) + 1)


def _row_share(result: Result) -> float:
    """Of a row, in one prediction. Overlapping holdouts predict a row several times, but counts are of rows."""
    return result.scores.distinct_rows / len(result.scores.data)


def _density(result: Result, x: Array, y: Array, x_edges: Array, y_edges: Array) -> Density:
    size = len(x_edges) - 1
    across, up = (
        ((values - edges[0]) / (edges[-1] - edges[0]) * size).astype(int).clip(0, size - 1)
        for values, edges in ((x, x_edges), (y, y_edges))
    )
    counts = np.ceil(np.bincount(across * size + up) * _row_share(result)).astype(int).tolist()
    cells = tuple((*divmod(cell, size), rows) for cell, rows in enumerate(counts) if rows)
    return Density(tuple(x_edges.tolist()), tuple(y_edges.tolist()), cells)


def _classification(result: Result, name: str, predictions: Array) -> Classification:
    scores = result.scores
    target, weights = scores.data.target, scores.data.row_weights * _row_share(result)
    labels, count = [str(label) for label in target.labels], target.n_classes
    sizes = np.bincount(target.truth, weights, count)
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    if count == 2:
        labels = [labels[1 - target.positive], labels[target.positive]]
        shown = [name, *[result.verdict.best] * (name == ENSEMBLE)]
        sides = [(one, target.truth == 1, scores.predictions[one]) for one in shown]
        about = f"Positive class: {labels[1]}"
    else:
        sides = [(labels[place], target.values == place, predictions[:, place]) for place in commonest]
        about = "Each class against the rest" if count <= _MOST_CLASSES else f"The {_MOST_CLASSES} largest classes"
    steps = 100 if len(sides) <= MOST_NAMED_CLASSES else 25
    curves = [_curves(*side, weights, steps) for side in sides if weights[side[1]].any() and weights[~side[1]].any()]
    places = np.full(count, len(commonest))
    places[commonest] = np.arange(len(commonest))
    size = int(places.max()) + 1
    called = target.called(predictions, scores.thresholds[name])
    confusion = np.bincount(places[target.truth] * size + places[called], weights, size**2).reshape(size, size)
    cut = scores.thresholds[name]
    threshold = "tuned in each fold" if isinstance(cut, np.ndarray) else f"{cut:.3g}"
    return Classification(
        name,
        about,
        tuple(curves),
        (*(labels[place] for place in commonest), *["(others)"] * (count > _MOST_CLASSES)),
        tuple(map(tuple, confusion.tolist())),
        threshold if count == 2 else None,
    )


def _curves(name: str, is_positive: Array, predictions: Array, weights: Array, steps: int) -> Curves:
    distinct, counts = ranked_counts(is_positive, predictions)
    hits, misses = counts(weights)
    seen = hits + misses
    recall, false_alarms = hits / hits[-1], misses / misses[-1]
    # Evenly along the ROC curve, which keeps the detail at the top even when the class is rare.
    kept = np.searchsorted(recall + false_alarms, np.linspace(1e-12, 2, 2 * steps)).clip(max=len(hits) - 1)
    kept = np.unique(kept)
    ends = np.unique(np.searchsorted(seen, np.linspace(0, seen[-1], _CALIBRATION_BINS + 1)[1:]).clip(max=len(seen) - 1))
    if distinct[0] > 0.5 and hits[-1] < seen[-1] / _CALIBRATION_BINS * 2:
        # Bins of equal weight would put nearly all of a small class's rows in the top one.
        ends = np.unique(np.append(np.searchsorted(-distinct, [-0.8, -0.6, -0.4, -0.2, -0.05]), len(seen)) - 1)
        ends = ends[seen[ends] > 0]
    sizes, expected, observed = (
        np.diff(total[ends], prepend=0) for total in (seen, np.cumsum(np.diff(seen, prepend=0) * distinct), hits)
    )
    return Curves(
        name,
        ((0.0, 0.0), *_points(false_alarms[kept], recall[kept])),
        _points(recall[kept], hits[kept] / seen[kept]),
        _points(expected / sizes, observed / sizes)[::-1],
    )


def _points(x: Array, y: Array) -> Points:
    return tuple(zip(x.tolist(), y.tolist(), strict=True))
