"""The labels that an estimator is given, so that its options about classes mean what its library says.

An estimator gets the user's own labels if it can. If it can't, or if it takes the last label for the positive class,
it gets numbers, and its options that name classes are translated.
"""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jupyter_stack.data.target import Target
from jupyter_stack.data.text import Array, as_number, level_key
from jupyter_stack.errors import StackError, listing
from jupyter_stack.learners.anatomy import edited_settings, params_of, parts, settings_of
from jupyter_stack.learners.copying import rebuilt
from jupyter_stack.learners.libraries import MONOTONE, comes_from, library_of

_ABOUT_THE_POSITIVE = (
    *MONOTONE, "scale_pos_weight", "base_score", "pos_bagging_fraction", "pos_sub_row", "pos_subsample", "pos_bagging",
    "neg_bagging_fraction", "neg_sub_row", "neg_subsample", "neg_bagging",
)  # fmt: skip
_LOSSES_AND_METRICS = ("objective", "loss_function", "eval_metric", "metric", "scoring")
_ONE_SIDED = re.compile(r"(f1?|precision|recall|jaccard|average_precision|aucpr|prauc|map|focal|pre|error@.*)([:@].*)?")
_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_ONE_LABEL = ("pos_label", "positive", "constant", "outlier_label")
_IN_ORDER = ("priors", "class_prior", "class_weights")
# These hand their members the classes' positions, and not the labels.
_ENCODING = ("sklearn.ensemble._voting", "sklearn.ensemble._stacking", "sklearn.ensemble._bagging")


def reads_positive(estimator: Any) -> bool:
    """Whether its result depends on which of two classes is the positive one."""
    if any(comes_from(part, "sklearn.model_selection._classification_threshold") for part in parts(estimator)):
        return True
    return any(
        name in _ABOUT_THE_POSITIVE or (name in _LOSSES_AND_METRICS and _is_one_sided(name, value))
        for name, value in settings_of(estimator)
    )


def _is_one_sided(name: str, value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(_is_one_sided(name, one) for one in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, str):
        return bool(_ONE_SIDED.fullmatch(value.lower()))
    if name == "scoring":
        return _scoring_function(value).startswith("sklearn.") and "pos_label" not in value._kwargs
    return name != "metric"  # a booster's own function gets 0 and 1; a distance gets no labels


def _scoring_function(scorer: Any) -> str:
    """The module of the function that `make_scorer` was given. A scorer has no public way to that or its keywords."""
    return str(getattr(scorer._score_func, "__module__", "?")) if hasattr(scorer, "_score_func") else ""


def _scores_class_1(estimator: Any) -> bool:
    return any(name == "scoring" and _is_one_sided(name, value) for name, value in settings_of(estimator))


def labels_for(estimator: Any, target: Target) -> Array | None:
    """The label that the estimator is given for each of the target's classes."""
    if target.classes is None:
        return None
    styles = {library_of(part).labels for part in parts(estimator)}
    if "all" in styles:
        return np.arange(target.n_classes)
    if target.n_classes == 2 and (reads_positive(estimator) if target.positive == 0 else _scores_class_1(estimator)):
        return np.array([1 - target.positive, target.positive])
    if "packed" in styles or (target.classes.dtype.kind == "f" and (target.classes % 1 != 0).any()):
        # XGBoost needs labels 0..k-1 with no gaps, and a rare class may be absent from this fold.
        present = np.bincount(target.values, minlength=target.n_classes) > 0
        return np.where(present, np.cumsum(present) - 1, -1)
    return target.classes.astype(str) if target.classes.dtype == object else target.classes


def places_of(known: Any, labels: list[Any]) -> Array:
    """Where an estimator's classes are among ours. CatBoost hands some labels back as another type."""
    known = np.ravel(known).tolist()
    for same in (level_key, as_number):
        places = {same(label): place for place, label in enumerate(labels)}
        if all(same(label) is not None and same(label) in places for label in known):
            return np.array([places[same(label)] for label in known])
    raise StackError(f"its classes {listing(known)} are not the target's, {listing(labels)}.")


def relabelled(estimator: Any, target: Target, labels: Array) -> Any:
    """A copy whose options name the classes as `labels` does."""
    if labels.dtype.kind != "i" or labels.tolist() == target.labels or library_of(estimator).labels == "all":
        return estimator
    by_label = dict(zip(target.labels, labels.tolist(), strict=True))
    by_position = dict(enumerate(labels.tolist()))
    wrappers = [part for part in parts(estimator) if comes_from(part, *_ENCODING)]
    members = {id(member) for wrapper in wrappers for member in parts(params_of(wrapper))}

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        meanings = (by_position, by_label) if id(part) in members else (by_label, by_position)
        return edited_settings(params, lambda name, value: _translated(name, value, meanings, labels))

    return rebuilt(estimator, edit)


def _translated(name: str, value: Any, meanings: tuple[Mapping[Any, int], ...], labels: Array) -> Any:
    """`meanings` are what a class's name may stand for, the likeliest first."""

    def meaning(*names: Any) -> Mapping[Any, int]:
        return next((one for one in meanings if all(name in one for name in names)), {})

    if name in _BY_LABEL and isinstance(value, dict) and (new := meaning(*value)):
        return {new[label]: item for label, item in value.items() if new[label] >= 0}
    if name in _ONE_LABEL and np.isscalar(value):
        return meaning(value).get(value, value)
    if name == "class_names" and value is not None:
        return tuple(meaning(*value).get(label, label) for label in value)
    if name in _IN_ORDER and isinstance(value, list | tuple | np.ndarray) and labels.tolist() == [1, 0]:
        return value[::-1]
    if name == "scoring" and isinstance(value, dict):
        return {key: _translated(name, scorer, meanings, labels) for key, scorer in value.items()}
    if name == "scoring" and (home := _scoring_function(value)):
        return _translated_scorer(value, home.startswith("sklearn."), meanings, labels)
    return value


def _translated_scorer(scorer: Any, is_library: bool, meanings: tuple[Mapping[Any, int], ...], labels: Array) -> Any:
    new = copy.copy(scorer)
    if "pos_label" in scorer._kwargs:
        label = _translated("pos_label", scorer._kwargs["pos_label"], meanings, labels)
        new._kwargs = scorer._kwargs | {"pos_label": label}
    if not is_library:
        given = {number: label for label, number in meanings[0].items()}
        method = np.atleast_1d(scorer._response_method)[0]
        new._score_func = _WithGivenLabels(scorer._score_func, given, method, labels.tolist() == [1, 0])
    return new


@dataclass(frozen=True)
class _WithGivenLabels:
    """The user's scoring function, which may compare with their own labels, gets what it would get alone."""

    function: Any
    given: Mapping[int, Any]
    method: str
    is_reversed: bool

    @property
    def __name__(self) -> str:
        return str(getattr(self.function, "__name__", "score"))

    def __call__(self, truth: Any, made: Any, **keywords: Any) -> Any:
        def as_given(numbers: Any) -> Array:
            return np.array([self.given[number] for number in np.ravel(numbers).tolist()])

        if self.method == "predict":
            made = as_given(made)
        elif self.is_reversed and "pos_label" not in keywords:
            made = 1 - made if self.method == "predict_proba" else -made
        if "pos_label" in keywords:
            keywords["pos_label"] = self.given.get(keywords["pos_label"], keywords["pos_label"])
        return self.function(as_given(truth), made, **keywords)
