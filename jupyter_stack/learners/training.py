"""One fit: a learner on one set of rows."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split, can_learn, folds_within, one_split
from jupyter_stack.data.schema import Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array, as_number, level_key
from jupyter_stack.errors import StackError, listing
from jupyter_stack.learners import stopping
from jupyter_stack.learners.anatomy import (
    configured,
    params_of,
    parts,
    rebuilt,
    single_threaded,
    spine,
    steps_of,
    with_params,
)
from jupyter_stack.learners.libraries import library_of
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.needs import needs_of
from jupyter_stack.learners.preparation import Category, Preparation, prepare
from jupyter_stack.learners.stopping import Rows
from jupyter_stack.learners.weighting import is_routed

_CALIBRATION_FOLDS = 3
_NAME_COLUMNS = ("monotone_constraints", "interaction_constraints", "monotonic_cst", "categorical_features")


def train(
    template: Any, whole: Dataset, rows: Array, seed: int, threads: int, choice: Mapping[str, Any] | None = None
) -> tuple[Member, dict[str, Any]]:
    """Fit a copy of `template` on some rows. Returns it with what its early stopping chose, if any."""
    random.seed(seed)
    np.random.seed(seed)
    estimator = configured(stopping.with_choice(template, choice) if choice else template, seed, threads)
    if isinstance(estimator, FrozenEstimator):
        return _as_it_is(estimator, whole), {}
    table, data = whole.features, whole.bare().take(rows)
    libraries = [library_of(part) for part in parts(estimator)]
    last = spine(estimator)[-1]
    listed = library_of(last).named_categories
    needs = needs_of(estimator)
    told = tuple(params_of(last).get(listed) or ()) if listed and needs.encoding == "native" else ()
    forbidden = "".join(library.forbidden for library in libraries)
    preparation = prepare(needs, table, rows, data.weights, forbidden, told)
    estimator = _told_of(estimator, preparation, table)
    labels = _labels_for(data.target, {library.labels for library in libraries})
    job = _Training(table, data, preparation, labels, seed)
    with config_context(enable_metadata_routing=is_routed(estimator)):
        calibrator = None
        if labels is not None and not _gives_probabilities(estimator):
            calibrator = job.calibrator(estimator)
        chosen = job.fit(estimator)
    single_threaded(estimator)
    seen = None
    if labels is not None:
        known = getattr(calibrator.model if calibrator else estimator, "classes_", None)
        seen = _places(np.unique(labels[data.target.values]) if known is None else known, labels.tolist())
    member = Member(estimator, preparation, Schema.of(table), data.target.without_rows(), seen, calibrator)
    return member, chosen


def _gives_probabilities(estimator: Any) -> bool:
    # StackingClassifier's default final estimator does, but it says so only once it is fitted.
    return hasattr(estimator, "predict_proba") or params_of(estimator).get("final_estimator", 0) is None


def _several(groups: Array | None) -> bool:
    return groups is not None and bool(np.ptp(groups))


def _as_it_is(frozen: FrozenEstimator, data: Dataset) -> Member:
    """A model that is already trained gets the columns that it was trained on."""
    target, table = data.target, data.features
    names = list(getattr(frozen, "feature_names_in_", getattr(frozen, "feature_names_", ())))
    model: Any = frozen
    if table.form == "frame" and names and names != table.names and all(map(table.has, names)):
        model = OnColumns(frozen, [table.column(name).name for name in names])
    seen = None
    if target.n_classes:
        if not hasattr(frozen, "predict_proba"):
            raise StackError(
                "it has no probabilities, and a frozen model can't be calibrated here. Calibrate it first."
            )
        known = np.asarray(frozen.classes_)
        packed = library_of(spine(frozen.estimator)[-1]).labels == "packed" and len(known) == target.n_classes
        seen = np.arange(len(known)) if packed else _places(known, target.labels)
    return Member(model, Preparation(needs_of(frozen)), Schema.of(table), target.without_rows(), seen)


@dataclass(frozen=True)
class OnColumns:
    estimator: Any
    names: list[Any]

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(X[self.names])

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(X[self.names])


def _told_of(estimator: Any, preparation: Preparation, table: Table) -> Any:
    """Make the parameters that name columns agree with the prepared ones."""

    def follow(value: Any) -> Any:
        if isinstance(value, dict):
            return {follow(name): item for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(follow, value))
        return preparation.renamed.get(value, value) if isinstance(value, str) else value

    last = spine(estimator)[-1]
    changes = {name: follow(value) for name, value in params_of(last).items() if name in _NAME_COLUMNS}
    changes = changes if preparation.renamed else {}
    if preparation.needs.encoding == "native":
        documents = params_of(last).get("text_features") or ()
        changes[str(library_of(last).named_categories)] = (
            tuple(
                at
                for at, encoder in enumerate(preparation.encoders)
                if isinstance(encoder, Category) and at not in documents and table.names[at] not in documents
            )
            or None
        )
    return with_params(estimator, last, lambda params: params | changes) if changes else estimator


def _labels_for(target: Target, styles: set[str]) -> Array | None:
    """The label that the estimator is given for each of the target's classes."""
    if target.classes is None:
        return None
    if "all" in styles:
        return np.arange(target.n_classes)
    if "packed" in styles or (target.classes.dtype.kind == "f" and (target.classes % 1 != 0).any()):
        # XGBoost needs labels 0..k-1 with no gaps, and a rare class may be absent from this fold.
        present = np.bincount(target.values, minlength=target.n_classes) > 0
        return np.where(present, np.cumsum(present) - 1, -1)
    return target.classes.astype(str) if target.classes.dtype == object else target.classes


def _places(known: Any, labels: list[Any]) -> Array:
    """Where an estimator's classes are among ours. CatBoost hands some labels back as another type."""
    known = np.ravel(known).tolist()
    for same in (level_key, as_number):
        places = {same(label): place for place, label in enumerate(labels)}
        if all(same(label) is not None and same(label) in places for label in known):
            return np.array([places[same(label)] for label in known])
    raise StackError(f"its classes {listing(known)} are not the target's, {listing(labels)}.")


@dataclass(frozen=True)
class Calibrator:
    """Turns a classifier's margins, or failing those its labels, into probabilities."""

    labels: Array
    model: Any = None

    def margins(self, estimator: Any, X: Any) -> Array:
        if hasattr(estimator, "decision_function"):
            margins = np.asarray(estimator.decision_function(X), dtype=float)
            return margins.reshape(len(margins), -1)
        return np.asarray(np.ravel(estimator.predict(X))[:, None] == self.labels, dtype=float)

    def predict_proba(self, estimator: Any, X: Any) -> Array:
        return np.asarray(self.model.predict_proba(self.margins(estimator, X)))


@dataclass(frozen=True)
class _Training:
    table: Table
    data: Dataset  # without features: its index holds the rows' positions in `table`
    preparation: Preparation
    labels: Array | None
    seed: int

    def rows(self, data: Dataset) -> Rows:
        y = data.target.values.copy() if self.labels is None else self.labels[data.target.values]
        weights = None if data.weights is None else data.weights.copy()
        return Rows(self.preparation.gather(self.table, data.features.index.to_numpy()), y, weights)

    def fit(self, estimator: Any) -> dict[str, Any]:
        data, validation = self.data, None
        if stopping.needs_validation_rows(estimator, data):
            split = self.validation_split(estimator)
            data, validation = data.take(split.train), data.take(split.holdout)
        self.direct_inner_folds(estimator, data)
        rows = self.rows(data)
        if validation is not None:
            return stopping.fit_stopping(estimator, rows, self.rows(validation))
        estimator.fit(rows.X, rows.y, **rows.keywords(estimator))
        return stopping.chosen_by(estimator) if stopping.stopping_of(estimator) else {}

    def validation_split(self, estimator: Any) -> Split:
        share = params_of(spine(estimator)[-1]).get("validation_fraction") or stopping.VALIDATION_SHARE
        split = self.with_every_class(one_split(self.data.bare(), share, self.seed))
        if not len(split.holdout) or not can_learn(self.data, split.train):
            raise StackError("its training rows have too few rows, groups or times to hold some out and stop on.")
        return split

    def with_every_class(self, split: Split) -> Split:
        """Move rows of a class that only the holdout has to the training side."""
        y = self.data.target.values
        if self.labels is None:
            return split
        lost = np.setdiff1d(np.flatnonzero(~np.isin(y, y[split.train])), split.train)
        return Split(np.union1d(split.train, lost), np.setdiff1d(split.holdout, lost))

    def direct_inner_folds(self, estimator: Any, data: Dataset) -> None:
        """Make the folds of a search, or of anything else with a `cv`, respect groups and time."""
        if data.groups is None and data.times is None:
            return
        for part in spine(estimator):
            if isinstance(part, Pipeline) and any(hasattr(step, "fit_resample") for _, step in steps_of(part)):
                break  # from here on the rows are others
            if "cv" not in params_of(part):
                continue
            y, everything = data.target.values, np.arange(len(data))
            if hasattr(part.cv, "split"):
                if "Group" in type(part.cv).__name__ and data.groups is not None:
                    part.cv = list(part.cv.split(y, y, data.groups))
                elif type(part.cv).__name__ == "TimeSeriesSplit" and data.times is not None:
                    order = np.argsort(data.times, kind="stable")
                    part.cv = [(order[past], order[later]) for past, later in part.cv.split(order)]
            elif isinstance(part.cv, int | None):
                partition = data.times is None  # cross_val_predict, which some use, takes no forward folds
                predicts = params_of(part).get("ensemble") is False or "final_estimator" in params_of(part)
                if (partition and _several(data.groups)) or not (partition or predicts):
                    splits = folds_within(data, everything, part.cv or 5, self.seed)
                    part.cv = [(split.train, split.holdout) for split in splits]
            break

    def calibrator(self, estimator: Any) -> Calibrator:
        """Platt scaling, learned from margins on rows that inner fits did not see."""
        assert self.labels is not None
        data = self.data
        y = self.labels[data.target.values]
        blank = Calibrator(np.unique(y))
        few_groups = not _several(data.groups)
        divided = replace(data, groups=None) if few_groups else data
        rows, margins = [], []
        for split in folds_within(divided, np.arange(len(data)), _CALIBRATION_FOLDS, self.seed):
            # A class that an inner fit lacks would shift its margins' columns, so all its rows train.
            split = self.with_every_class(split)
            if len(split.holdout):
                inner = rebuilt(estimator)
                replace(self, data=data.take(split.train)).fit(inner)
                margins.append(blank.margins(inner, self.rows(data.take(split.holdout)).X))
                rows.append(split.holdout)
        scored = np.concatenate(rows)
        if not can_learn(data, scored):
            raise StackError("it has no probabilities, and too few rows of each class to calibrate it on.")
        weights = data.row_weights[scored] / data.row_weights[scored].mean()
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        with config_context(enable_metadata_routing=False):
            model.fit(np.concatenate(margins), y[scored], logisticregression__sample_weight=weights)
        return Calibrator(blank.labels, model)
