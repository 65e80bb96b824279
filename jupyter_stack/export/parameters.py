"""Between a declaration and the parameters of a stacked estimator, in both directions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.columns import read_column
from jupyter_stack.data.dataset import Source
from jupyter_stack.engine import shipping
from jupyter_stack.engine.fingerprint import Fingerprint, fingerprint
from jupyter_stack.engine.learner import Learner
from jupyter_stack.ensemble.scorers import Scorer
from jupyter_stack.errors import StackError, counted, listing, unknown
from jupyter_stack.fitting.declaration import Declaration, Entry, declare_entries
from jupyter_stack.fitting.result import Result
from jupyter_stack.learners.stopping import stopping_of

# Each parameter that is an option, and that option. scikit-learn takes whatever has `transform` for a transformer.
_OPTIONS = {
    name: name
    for name in (
        "meta", "meta_folds", "passthrough", "folds", "assign", "fold_column", "time", "gap", "blend",
        "predict_with", "features", "drop", "positive", "threshold", "metric", "seed",
    )
} | {"weight_column": "weights", "group_column": "groups", "target_transform": "transform"}  # fmt: skip


def declaration_of(params: Mapping[str, Any], task: str, X: Any, y: Any, weights: Any, groups: Any) -> Declaration:
    options = {option: params[name] for name, option in _OPTIONS.items()} | {"task": task, "jobs": params["jobs"]}
    source = Source.read(X, y)
    for role, keyword, values in (("weights", "sample_weight", weights), ("groups", "groups", groups)):
        if values is not None:
            options[role] = f"({keyword})" if options[role] is None else options[role]
            source = _with_column(source, options[role], keyword, values)
        elif options[role] is not None and not source.table.has(options[role]):
            raise StackError(
                f"this stack reads its {role} from the column {options[role]!r}, which X lacks. "
                f"Add the column, call fit(X, y, {keyword}=...), or set {role[:-1]}_column=None."
            )
    declaration = Declaration(source).with_options(options).with_entries(_entries(params))
    meta = declaration.options.meta
    # Scoring the metalearner changes no prediction, unless its folds choose its number of rounds.
    stops = isinstance(meta, Learner) and stopping_of(meta.estimator)
    return declaration if stops else declaration.with_options({"meta_folds": 0})


def _with_column(source: Source, name: Any, keyword: str, values: Any) -> Source:
    table = source.table
    values = np.full(len(table), values) if np.isscalar(values) else np.asarray(values)
    if values.shape != (len(table),):
        raise StackError(f"{keyword} has the shape {values.shape}, but X has {counted(len(table), 'row')}.")
    columns = (*(column for column in table.columns if column.name != name), read_column(name, pd.Series(values)))
    return replace(source, table=replace(table, columns=columns))


def _entries(params: Mapping[str, Any]) -> list[Entry]:
    pairs = params["estimators"]
    paired = isinstance(pairs, list | tuple) and all(isinstance(one, list | tuple) and len(one) == 2 for one in pairs)
    if not paired:
        raise StackError(f"`estimators` takes a list of (name, estimator) pairs, not {pairs!r:.60}.")
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise StackError(f"more than one learner is named {listing(repeated)}. Rename them.")
    levels, use = params["levels"] or {}, params["use"] or {}
    for name in {*levels, *use}.difference(names):
        raise unknown("learner", name, names, "for `levels` or `use`")
    entries = []
    for name, estimator in pairs:
        if estimator is None:
            raise StackError(
                f"{name!r} was added as predictions, so there is nothing to fit. Give it an estimator, "
                f"or leave it out with set_params({name}='drop')."
            )
        if not (isinstance(estimator, str) and estimator == "drop"):
            entries += declare_entries({name: estimator}, levels.get(name), use.get(name))
    if not entries:
        raise StackError("`estimators` has no learners. Give at least one (name, estimator) pair.")
    return entries


def parameters_of(result: Result) -> dict[str, Any]:
    """What rebuilds the result's stack when fitted on its rows."""
    options, entries = result.declaration.options, result.declaration.entries
    params = {name: getattr(options, option) for name, option in _OPTIONS.items()}
    params["estimators"] = [(entry.name, entry.learner and _as_declared(entry.learner)) for entry in entries]
    params["levels"] = {entry.name: entry.level for entry in entries if entry.level > 1} or None
    params["use"] = {entry.name: list(entry.use) for entry in entries if entry.use} or None
    if result.problem.schema.form != "sparse":
        # By name, so that it doesn't matter whether X also has the target, or the columns that were dropped.
        params["features"], params["drop"] = [item.name for item in result.problem.schema.fields], None
    if result.problem.schema.form in ("array", "series") and not (options.features or options.drop):
        params["features"] = None
    if options.passthrough == ():
        params["passthrough"] = True
    if isinstance(options.meta, Learner):
        params["meta"] = _as_declared(options.meta)
    if options.metric is not None:
        scorer = options.metric.prepare
        params["metric"] = scorer.scorer if isinstance(scorer, Scorer) and not scorer.by_name else options.metric.name
    if isinstance(blend := options.blend, Source):
        labels = blend.y or blend.table.column(result.problem.data.target.name)
        table = blend.table
        if table.form == "frame":  # without the columns that the stack doesn't read
            roles = (options.weights, options.groups, options.time)
            table = table.select([*result.problem.data.features.names, *(one for one in roles if one is not None)])
        params["blend"] = (table.raw(), labels.series().set_axis(table.index))
    return params


def _as_declared(learner: Learner) -> Any:
    """With the code and globals of that moment, not those of the live notebook."""
    return learner.estimator if learner.pickled is None else shipping.loads(learner.pickled)


def users_code(result: Result, names: Collection[str]) -> Fingerprint:
    """What the code of the named members reads: the user's modules, which travel with them, and what is outside."""
    learners = [result.member(name).entry.learner for name in names]
    return fingerprint([learner.estimator for learner in learners if learner and learner.has_user_code])
