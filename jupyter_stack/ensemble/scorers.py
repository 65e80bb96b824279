"""Choosing the stack's metric: a built-in one, or a scikit-learn scorer."""

import inspect
import re
import uuid
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array
from jupyter_stack.engine import shipping
from jupyter_stack.engine.fingerprint import fingerprint
from jupyter_stack.ensemble.metrics import METRICS, Metric, Score, Threshold, applicable, ranked_counts
from jupyter_stack.errors import StackError, listing, unknown

# Metrics of ratios and logarithms, by name. They mean nothing on a scale whose zero has moved, as --transform's has.
_OF_RATIOS = re.compile(r"log_error|percentage|deviance|tweedie|(?<![a-z])(r?msle|[sw]?mape|rmspe)(?![a-z])", re.I)


@dataclass(frozen=True)
class Scorer:
    """A scorer as it was when declared. Calling it prepares a `Score`, as a built-in metric does."""

    scorer: Any
    digest: str
    sign: int = 1
    by_name: bool = False  # scikit-learn's own scorers take 1 for the positive class
    of_ratios: bool = False

    def __call__(self, data: Dataset, predictions: Array, threshold: Threshold) -> Score:
        return _Scoring(self, data, predictions, np.broadcast_to(threshold, len(predictions)))


def declare_metric(given: Any) -> Metric:
    if isinstance(given, str):
        if given in METRICS:
            return METRICS[given]
        if given not in get_scorer_names():
            raise unknown("metric", given, [*METRICS, *get_scorer_names()])
        scorer = Scorer(get_scorer(given), given, by_name=True, of_ratios=bool(_OF_RATIOS.search(given)))
        return Metric(given, given, None, True, scorer)
    first = next(iter(inspect.signature(given).parameters), "") if callable(given) else "y"
    if first.startswith(("y", "actual", "true", "label")):
        raise StackError(
            "`metric` takes a metric's name or a scorer, which is called as scorer(estimator, X, y). "
            "Wrap a function of labels and predictions in sklearn.metrics.make_scorer."
        )
    made = re.match(r"make_scorer\((\w+)", repr(given))
    name = made[1] if made else getattr(given, "__name__", "score").replace("<lambda>", "score")
    found = fingerprint(given)
    scorer = Scorer(
        given if found.doubt else shipping.loads(shipping.dumps(given, found.modules)),
        uuid.uuid4().hex if found.doubt else found.digest,
        sign=-1 if "greater_is_better=False" in repr(given) else 1,  # back to the natural sign
        of_ratios=bool(_OF_RATIOS.search(name)),
    )
    name = f"custom_{name}" if name in METRICS else name
    return Metric(name, name, None, scorer.sign > 0, scorer)


def choose_metric(metric: Metric | None, data: Dataset) -> Metric:
    if metric is None:
        return METRICS[{0: "rmse", 2: "auc"}.get(data.target.n_classes, "logloss")]
    if metric.task is not None and metric not in (usable := applicable(data)):
        why = "a target that is never negative" if metric.task == data.target.task else metric.task
        raise StackError(f"--metric {metric.name} is for {why}. Choose from {listing(m.name for m in usable)}.")
    return metric


def identity(metric: Metric) -> str:
    return metric.prepare.digest if isinstance(metric.prepare, Scorer) else metric.name


def uses_threshold(metric: Metric, data: Dataset, predictions: Array) -> bool:
    if not isinstance(metric.prepare, Scorer) or data.target.n_classes != 2:
        return metric.from_counts is not None
    scoring = _Scoring(metric.prepare, data, predictions, np.full(len(data), 0.5))
    scoring(data.row_weights)
    return scoring.asked_for_labels


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Stands in for a fitted estimator, and answers with predictions that were already made."""

    def __init__(self, target: Target, predictions: Array, threshold: Array) -> None:
        self.target, self.predictions, self.threshold = target, predictions, threshold
        self.asked_for_labels = False

    def predict(self, X: Any) -> Array:
        self.asked_for_labels = True
        return self.target.answers(self.predictions, self.threshold)


class _ReplayRegressor(RegressorMixin, _Replay):  # type: ignore[misc]
    pass


class _ReplayClassifier(ClassifierMixin, _Replay):  # type: ignore[misc]
    @property
    def classes_(self) -> Any:
        return self.target.classes

    def predict_proba(self, X: Any) -> Array:
        return self.target.probabilities(self.predictions)


@dataclass
class _Scoring:
    of: Scorer
    data: Dataset
    predictions: Array
    threshold: Array
    asked_for_labels: bool = False

    def __call__(self, weights: Array) -> float:
        rows = np.flatnonzero(weights)
        target = self.data.target
        if target.classes is None:
            target = target if self.of.of_ratios else Target(target.name, target.values)  # on the learned scale
        elif self.of.by_name:
            target = Target(target.name, target.truth, np.arange(target.n_classes))
        y = target.answers(target.values[rows]) if target.classes is None else target.classes[target.values[rows]]
        kind = _ReplayClassifier if target.n_classes else _ReplayRegressor
        replay = kind(target, self.predictions[rows], self.threshold[rows])
        reads_rows = not type(self.of.scorer).__module__.startswith("sklearn.")
        X = self.data.features.take(rows).raw() if reads_rows else rows[:, None]
        extra = {} if self.data.weights is None else {"sample_weight": weights[rows]}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                value = float(self.of.scorer(replay, X, y, **extra))
        except Exception as error:
            if isinstance(error, ValueError) and len(rows) < np.count_nonzero(self.data.row_weights):
                return np.nan  # undefined on this part of the rows
            raise StackError(f"the metric failed: {type(error).__name__}: {error}") from error
        self.asked_for_labels = replay.asked_for_labels
        return self.of.sign * value


def best_threshold(metric: Metric, data: Dataset, predictions: Array) -> float:
    """The cut that does best on these rows, by the metric or, if it has no threshold, by F1."""
    metric = metric if uses_threshold(metric, data, predictions) else METRICS["f1"]
    distinct, counts = ranked_counts(data.target.truth == 1, predictions)
    cuts = (distinct + np.append(distinct[1:], 0)) / 2
    if metric.from_counts is None:
        # A scorer has to be tried cut by cut: evenly, and more closely at the top, where rare events are.
        tried = np.append(np.linspace(1, len(cuts), 50), np.geomspace(1, len(cuts), 20))
        cuts = cuts[np.unique(tried.astype(int)) - 1]
        scores = np.array([metric.prepare(data, predictions, cut)(data.row_weights) for cut in cuts])
    else:
        hits, misses = counts(data.row_weights)
        actual = np.array([misses[-1], hits[-1]])
        correct = np.column_stack([misses[-1] - misses, hits])
        called = np.column_stack([actual.sum() - hits - misses, hits + misses])
        scores = metric.from_counts(correct, np.broadcast_to(actual, correct.shape), called)
    return float(cuts[np.nan_to_num(metric.sign * scores, nan=-np.inf).argmax()])
