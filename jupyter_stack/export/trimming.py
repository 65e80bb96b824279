"""A predictor without what it knew of the columns that it doesn't use."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # public, despite its name

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.table import Table
from jupyter_stack.fitting.predictor import Predictor
from jupyter_stack.learners.anatomy import is_search, steps_of
from jupyter_stack.learners.frozen import OnColumns
from jupyter_stack.learners.member import Member


def blanked(predictor: Predictor, features: Table) -> Predictor:
    """It takes the same columns, and holds no value of those that no member uses."""
    used: set[Hashable] = set()
    members = dict(predictor.members)
    for name, table in _given(predictor, features).items():
        own = {column for member in members[name] for column in _used_by(member, table)}
        members[name] = tuple(replace(member, schema=member.schema.blanked(own)) for member in members[name])
        used |= own
    return replace(predictor, schema=predictor.schema.blanked(used), members=members)


def trimmed(predictor: Predictor, data: Dataset) -> tuple[Predictor, Dataset]:
    """Blanked, and without even the names of the columns that no member is given. The data has the rest."""
    predictor, features = blanked(predictor, data.features), data.features
    given = {name for table in _given(predictor, features).values() for name in table.names}
    fields = tuple(item for item in predictor.schema.fields if item.name in given)
    if features.form != "frame" or not fields:  # an array's columns are found by their places
        return predictor, data
    use = {name: columns for name, columns in predictor.wiring.use.items() if predictor.members.get(name)}
    return (
        replace(predictor, schema=replace(predictor.schema, fields=fields), wiring=replace(predictor.wiring, use=use)),
        replace(data, features=features.select(item.name for item in fields)),
    )


def _given(predictor: Predictor, features: Table) -> dict[str, Table]:
    """The columns of each member that has a model, without rows."""
    wiring = predictor.wiring
    nothing = {name: np.empty(wiring.target.shape(0)) for level in wiring.levels for name in level}
    levels = (wiring.inputs(level, features.take(slice(0)), nothing) for level in range(len(wiring.levels)))
    return {name: table for tables in levels for name, table in tables.items() if predictor.members.get(name)}


def _used_by(member: Member, table: Table) -> list[Hashable]:
    """All that it is given, unless it begins by choosing among them."""
    if member.preparation.needs.encoding == "text":
        return [table.names[member.preparation.text]]
    if isinstance(member.estimator, OnColumns):
        return member.estimator.names
    first = member.estimator.best_estimator_ if is_search(member.estimator) else member.estimator
    while isinstance(first, Pipeline):
        first = steps_of(first)[0][1]
    if type(first) is not ColumnTransformer or member.preparation.needs.encoding != "raw" or table.matrix is not None:
        return table.names
    places = pd.DataFrame([range(len(table.names))], columns=pd.Index(table.names, tupleize_cols=False))
    chosen = [columns for _, step, columns in first.transformers_ if not isinstance(step, str) or step != "drop"]
    return [table.names[int(at)] for columns in chosen for at in np.ravel(_safe_indexing(places, columns, axis=1))]
