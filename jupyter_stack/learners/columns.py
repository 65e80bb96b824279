"""Options about columns, by name or position, which must still mean the user's columns once those are prepared."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from jupyter_stack.data.table import Table
from jupyter_stack.learners.anatomy import edited_settings, params_of, parts, settings_of, spine, steps_of, wrapped_by
from jupyter_stack.learners.copying import rebuilt, with_params
from jupyter_stack.learners.libraries import MONOTONE, comes_from, library_of
from jupyter_stack.learners.needs import PASS_THE_FRAME
from jupyter_stack.learners.preparation import Category, Preparation

_INTERACTIONS = ("interaction_constraints", "interaction_cst")
_ONE_FOR_EACH = (
    *MONOTONE, "feature_weights", "feature_types", "feature_contri", "feature_contrib", "fc", "fp", "feature_penalty",
    "max_bin_by_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled", "first_feature_use_penalties",
    "per_object_feature_penalties", "categorical_features", "min_categories",
)  # fmt: skip
_BY_NAME = (*_ONE_FOR_EACH, *_INTERACTIONS, "ignored_features", "text_features")
_KEEP_COLUMNS = ("sklearn.preprocessing._data", "sklearn.impute", "imblearn.base")


def listed_in(option: str, estimator: Any, table: Table) -> set[int]:
    """The positions of the columns that an option of the final estimator lists."""
    listed = params_of(spine(estimator)[-1]).get(option)
    return _positions(() if listed is None else listed, table)


def _positions(columns: Collection[Any], table: Table) -> set[int]:
    """The libraries take a number for a position, whatever the columns are called."""
    named = {one for one in columns if isinstance(one, str)}
    return {at for at, name in enumerate(table.names) if at in columns or str(name) in named}


def constrained(estimator: Any, table: Table) -> set[int]:
    """The positions of the columns that must stay one column each: a date's month would escape its constraint."""
    found: set[int] = set()
    for name, value in settings_of(estimator):
        if name in _INTERACTIONS:
            return set(range(table.width))
        if name == "ignored_features":
            found |= _positions(list(value), table)
        elif name in MONOTONE:
            found |= _positions([column for column, sign in _by_column(value).items() if sign], table)
    return found


def _by_column(constraints: Any) -> dict[Any, Any]:
    """From a dict, a list, ``"(1,0,-1)"`` or CatBoost's ``"0:1,age:-1"``."""
    if isinstance(constraints, str) and ":" in constraints:
        pairs = (pair.rsplit(":", 1) for pair in constraints.split(","))
        return {int(column) if column.isdigit() else column: int(sign) for column, sign in pairs}
    if isinstance(constraints, str):
        return dict(enumerate(map(int, re.findall(r"-?\d+", constraints))))
    return constraints if isinstance(constraints, dict) else dict(enumerate(constraints))


def for_prepared_columns(estimator: Any, preparation: Preparation, table: Table) -> Any:
    """A copy whose options agree with the prepared columns."""
    sources = preparation.sources()
    behind_other_columns = {id(part) for part in _behind_new_columns(estimator)}

    def follow(value: Any) -> Any:
        if isinstance(value, dict):
            return {follow(name): item for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(follow, value))
        return preparation.renamed.get(value, value) if isinstance(value, str) else value

    def setting(name: str, value: Any) -> Any:
        if name in MONOTONE and isinstance(value, str) and ":" not in value and len(sources) > table.width:
            value = tuple(_by_column(value).values())
        if name in _ONE_FOR_EACH and len(sources) > table.width and _has_one_for_each(name, value, table):
            return tuple(np.asarray(value)[sources].tolist())
        return follow(value) if name in _BY_NAME else value

    if preparation.renamed or len(sources) > table.width:
        estimator = rebuilt(
            estimator,
            lambda part, params: params if id(part) in behind_other_columns else edited_settings(params, setting),
        )
    return _told_of_categories(estimator, preparation, table)


def _has_one_for_each(name: str, value: Any, table: Table) -> bool:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != table.width:
        return False
    return name != "categorical_features" or np.asarray(value).dtype == bool


def _behind_new_columns(estimator: Any) -> list[Any]:
    """The parts that get other columns than the estimator does, such as a PCA's."""
    behind: list[Any] = []
    for pipeline in (part for part in parts(estimator) if isinstance(part, Pipeline)):
        steps = [step for _, step in steps_of(pipeline)]
        first = next((at for at, step in enumerate(steps) if not comes_from(step, *_KEEP_COLUMNS)), len(steps))
        behind += parts(steps[first + 1 :])
    return behind


def _told_of_categories(estimator: Any, preparation: Preparation, table: Table) -> Any:
    categories = {at: one for at, one in enumerate(preparation.encoders) if isinstance(one, Category)}
    if preparation.needs.encoding == "native":
        listed = {"cat_features": tuple(categories) or None}
        return with_params(estimator, spine(estimator)[-1], lambda params: params | listed)
    # Given the frame itself they would have found pandas' categories, and codes don't show them what they are.
    found = {
        at: (len(one.names), table.columns[at].dtype.ordered)
        for at, one in categories.items()
        if isinstance(table.columns[at].dtype, pd.CategoricalDtype)
    }
    if not found or preparation.needs.encoding != "codes":
        return estimator
    direct = {id(part) for part in _given_the_frame(estimator)}

    def edit(part: Any, params: dict[str, Any]) -> dict[str, Any]:
        finds = library_of(part).finds_categories
        return params | finds(params, found, len(preparation.names)) if finds and id(part) in direct else params

    return rebuilt(estimator, edit)


def _given_the_frame(estimator: Any) -> list[Any]:
    """The estimator, and the parts that it hands its columns to as they are."""
    inner = [step for _, step in steps_of(estimator)][:1] if isinstance(estimator, Pipeline) else []
    if comes_from(estimator, *PASS_THE_FRAME):
        inner = wrapped_by(estimator)
    return [estimator, *(part for one in inner for part in _given_the_frame(one))]
