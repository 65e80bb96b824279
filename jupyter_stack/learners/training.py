"""One fit: a learner on one set of rows."""

import random
import warnings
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
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError
from jupyter_stack.learners import stopping
from jupyter_stack.learners.anatomy import params_of, parts, single_threaded, spine, steps_of
from jupyter_stack.learners.columns import constrained, for_prepared_columns, listed_in
from jupyter_stack.learners.copying import configured, rebuilt
from jupyter_stack.learners.frozen import as_it_is
from jupyter_stack.learners.labels import labels_for, places_of, relabelled
from jupyter_stack.learners.libraries import library_of
from jupyter_stack.learners.member import Member
from jupyter_stack.learners.needs import needs_of
from jupyter_stack.learners.preparation import Preparation, prepare
from jupyter_stack.learners.stopping import Rows
from jupyter_stack.learners.thresholds import own_threshold
from jupyter_stack.learners.weighting import is_routed, needs_routing, request_weights

_CALIBRATION_FOLDS = 3


def train(
    template: Any, whole: Dataset, rows: Array, seed: int, threads: int, choice: Mapping[str, Any] | None = None
) -> tuple[Member, dict[str, Any]]:
    """Fit a copy of `template` on some rows. Returns it with what its early stopping chose, if any."""
    random.seed(seed)
    np.random.seed(seed)
    if isinstance(template, FrozenEstimator):
        member = as_it_is(template, whole, rows)
        return replace(member, own_threshold=own_threshold(member, whole.features, rows, whole.target.labels)), {}
    estimator = configured(stopping.with_choice(template, choice) if choice else template, seed, threads)
    table, data = whole.features, whole.bare().take(rows)
    preparation = _preparation(estimator, table, rows, data.weights)
    estimator = for_prepared_columns(estimator, preparation, table)
    if (labels := labels_for(estimator, data.target)) is not None:
        estimator = relabelled(estimator, data.target, labels)
    job = _Training(table, data, preparation, labels, seed)
    routes_weights = data.weights is not None and needs_routing(estimator)
    with config_context(enable_metadata_routing=routes_weights or is_routed(estimator)):
        if routes_weights:
            request_weights(estimator)
        calibrator = None
        if labels is not None and not _gives_probabilities(estimator):
            calibrator = job.calibrator(estimator)
        chosen = job.fit(estimator)
    single_threaded(estimator)
    seen = None
    if labels is not None:
        known = getattr(calibrator.model if calibrator else estimator, "classes_", None)
        seen = places_of(np.unique(labels[data.target.values]) if known is None else known, labels.tolist())
    member = Member(estimator, preparation, Schema.of(table), data.target.without_rows(), seen, calibrator)
    if labels is not None:
        member = replace(member, own_threshold=own_threshold(member, table, rows, labels.tolist()))
    return member, chosen


def _preparation(estimator: Any, table: Table, rows: Array, weights: Array | None) -> Preparation:
    needs = needs_of(estimator)
    forbidden = "".join(library_of(part).forbidden for part in parts(estimator))
    categories, documents = (
        listed_in(option, estimator, table) if needs.encoding == "native" else ()
        for option in ("cat_features", "text_features")
    )
    return prepare(needs, table, rows, weights, forbidden, categories, documents, constrained(estimator, table))


def _gives_probabilities(estimator: Any) -> bool:
    last = spine(estimator)[-1]
    if library_of(last).gives_margins(params_of(last)):
        return False
    # StackingClassifier's default final estimator does, but it says so only once it is fitted.
    return hasattr(estimator, "predict_proba") or params_of(estimator).get("final_estimator", 0) is None


def _several(groups: Array | None) -> bool:
    return groups is not None and bool(np.ptp(groups))


@dataclass(frozen=True)
class Calibrator:
    """Turns a classifier's margins, or failing those its labels, into probabilities."""

    labels: Array
    model: Any = None

    def margins(self, estimator: Any, X: Any) -> Array:
        # Under some objectives a booster's `predict_proba` gives margins.
        for method in ("decision_function", "predict_proba"):
            if hasattr(estimator, method):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Cannot compute class probabilities")
                    margins = np.asarray(getattr(estimator, method)(X), dtype=float)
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
        share = stopping.validation_share(estimator, len(self.data))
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
                    if getattr(part, "store_cv_results", False):  # RidgeCV has them only for leaving one row out
                        part.store_cv_results = False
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
