"""The data and options of a stack, resolved: which rows and columns, split how, tested on what."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from scipy import sparse

from jupyter_stack.data import folds, notes
from jupyter_stack.data.columns import Column, read_column, stacked
from jupyter_stack.data.dataset import Dataset, Source, choose_features, read_ranks, read_weights
from jupyter_stack.data.folds import Split
from jupyter_stack.data.schema import Field, Schema
from jupyter_stack.data.table import Table
from jupyter_stack.data.target import Target, read_target
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, counted, listing
from jupyter_stack.options import DEFAULT_FOLDS, Options, flag

# The options that `resolve` reads. Changing another keeps the problem.
DECIDED_BY = (
    "target", "features", "drop", "weights", "positive", "transform", "folds", "assign",
    "fold_column", "groups", "time", "gap", "blend", "test", "seed",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    splits: list[Split]
    schema: Schema
    validation: str  # the scheme, in words
    test: Dataset | None
    notes: tuple[str, ...]


def resolve(source: Source, options: Options, task: str) -> Problem:
    """Check the data against the options, and split it. Nothing is fitted."""
    labels = source.labels(options)
    labelled = ~labels.missing()
    if not labelled.any():
        raise StackError(f"there are no rows with a target in {labels.name!r}.")
    said = notes.left_out_note(int((~labelled).sum()), "the data")
    source = source.take(np.flatnonzero(labelled))
    target = read_target(source.labels(options), task, options)
    features, saved_index = choose_features(source, options)
    if saved_index:
        said.append(f"Left out: {listing(saved_index)}, a nameless column of row labels or of nothing.")
    schema = Schema.of(features)
    roles = {
        role: source.table.column(getattr(options, role), f"for {flag(role)}")
        for role in ("weights", "fold_column", "groups", "time")
        if getattr(options, role) is not None
    }
    own_rows = len(features)
    if isinstance(options.blend, Source):
        features, target, roles = _with_holdout(features, target, roles, options.blend, schema, said)
    data = Dataset(
        features,
        target,
        read_weights(roles["weights"]) if "weights" in roles else None,
        read_ranks(roles["groups"], "groups") if "groups" in roles else None,
        read_ranks(roles["time"], "time") if "time" in roles else None,
        options.gap,
    )
    splits, validation = _split(data, options, roles, labelled, own_rows)
    folds.check_splits(splits, data)
    data = _with_implied_structure(data, splits, options, roles)
    said += [*notes.column_notes(data, roles.get("time"), options.drop or ()), *notes.class_notes(target, splits)]
    test = None
    if options.test is not None:
        test = labelled_rows(options.test, schema, target, options, "the test frame", said)
        if test is None:
            said.append(f"The test frame has the right columns but no {target.name!r}, so it is unscored.")
    if options.blend is not None:
        said += _blend_notes(data, splits, test, options)
    if test is not None:
        said += seen_rows_note(data, test, "test rows")
        said += _test_structure_notes(options.test, roles)
    return Problem(data, splits, schema, validation, test, tuple(said))


def labelled_rows(
    source: Source, schema: Schema, target: Target, options: Options, what: str, said: list[str]
) -> Dataset | None:
    """Other rows to score on; None if they have no labels. Notes on them are added to `said`."""
    features = schema.read(source.table, what)
    labels = _labels_in(source, target)
    if labels is None or labels.missing().all():
        return None
    rows = np.flatnonzero(~labels.missing())
    said += notes.left_out_note(len(features) - len(rows), what)
    weights = None
    if options.weights is not None and source.table.has(options.weights):
        weights = read_weights(source.table.column(options.weights).take(rows))
    elif options.weights is not None:
        said.append(f"There is no {options.weights!r} in {what}, so its rows count equally.")
    return Dataset(features.take(rows), target.read(labels.take(rows), what), weights)


def _labels_in(source: Source, target: Target) -> Column | None:
    if source.y is None and source.table.has(target.name):
        return source.table.column(target.name)
    return source.y


def _with_holdout(
    features: Table,
    target: Target,
    roles: dict[str, Column],
    holdout: Source,
    schema: Schema,
    said: list[str],
) -> tuple[Table, Target, dict[str, Column]]:
    """The training rows, followed by those of a blending frame."""
    what = "the --blend frame"
    labels = _labels_in(holdout, target)
    if labels is None or labels.missing().all():
        raise StackError(f"{what} has no target {target.name!r}, and the metalearner learns from it.")
    rows = np.flatnonzero(~labels.missing())
    said += notes.left_out_note(len(holdout.table) - len(rows), what)
    table = holdout.table.take(rows)
    new = schema.read(table, what)
    both = Table(
        tuple(map(stacked, features.columns, new.columns)),
        features.index.append(new.index),
        features.form,
        None if new.matrix is None else sparse.vstack([features.matrix, new.matrix], format="csr"),
        features.span,
    )
    values = np.concatenate([target.values, target.read(labels.take(rows), what).values])
    roles = {
        role: stacked(column, Field.of(column).read(table.column(column.name, f"in {what}"), what))
        for role, column in roles.items()
    }
    return both, replace(target, values=values), roles


def _split(
    data: Dataset, options: Options, roles: dict[str, Column], labelled: Array, own_rows: int
) -> tuple[list[Split], str]:
    apart = f", keeping each {options.groups!r} on one side" if "groups" in roles else ""
    if "time" in roles:
        apart = f", forward in {options.time!r}" + (f" with a gap of {options.gap}" if options.gap else "")
    if options.blend is not None:
        if isinstance(options.blend, Real):
            split = folds.one_split(data, float(options.blend), options.seed, options.assign)
        else:
            split = Split(np.arange(own_rows), np.arange(own_rows, len(data)))
        return [split], f"blending on {counted(len(split.holdout), 'holdout row')}{apart}"
    if column := roles.get("fold_column"):
        values = read_ranks(column, "fold_column")
        count = int(values.max()) + 1
        if count < 2 or count > folds.MAX_FOLDS or (count > 20 and count > len(data) / 2):
            raise StackError(
                f"--fold-column {column.name!r} has {counted(count, 'distinct value')} in {len(data):,} rows. It "
                f"needs 2 to {folds.MAX_FOLDS}, each of several rows. For an id, use --groups instead."
            )
        return folds.by_value(values), f"{count} folds, one for each {column.name!r}{apart}"
    scheme = DEFAULT_FOLDS if options.folds is None else options.folds
    if isinstance(scheme, int):
        kind = options.assign or ("stratified" if data.target.n_classes else "random")
        splits = folds.k_folds(data, scheme, options.seed, options.assign)
        return splits, f"{scheme} folds{apart}" if apart else f"{scheme} {kind} folds"
    if options.assign is not None:
        raise StackError("--assign and `folds` contradict each other: the splitter decides. Leave one out.")
    if isinstance(scheme, list):
        # Positions count the rows as the user sees them, those without a target included.
        place = np.cumsum(labelled) - 1
        given = folds.restricted(folds.from_pairs(scheme, len(labelled)), labelled)
        splits, origin = [folds.renumbered(one, place) for one in given], "index pairs"
    else:
        splits, origin = folds.from_splitter(scheme, data, options.seed), type(scheme).__name__
    return splits, f"{counted(len(splits), 'fold')} from {origin}{apart}"


def _with_implied_structure(data: Dataset, splits: list[Split], options: Options, roles: dict[str, Column]) -> Dataset:
    """Carry what the user's own folds imply to inner splits and the verdict's interval."""
    if data.groups is not None or data.times is not None:
        return data
    if "fold_column" in roles and len(splits) > 2:
        return replace(data, groups=read_ranks(roles["fold_column"], "fold_column"))
    if options.folds is not None and len(splits) > 1 and all(s.train.max() < s.holdout.min() for s in splits):
        gap = min(int(split.holdout.min() - split.train.max()) - 1 for split in splits)
        return replace(data, times=np.arange(len(data)), gap=gap)
    return data


def _blend_notes(data: Dataset, splits: list[Split], test: Dataset | None, options: Options) -> list[str]:
    said = []
    rows = notes.row_hashes(data.features, data.target)
    holdout = rows[splits[0].holdout]
    if isinstance(options.blend, Source) and (shared := notes.shared_rows(rows[splits[0].train], holdout)):
        if shared > len(holdout) / 2:
            raise StackError(
                f"{shared:,} rows of the --blend frame are also training rows, so the metalearner would trust "
                "the learners that memorise. Blend on other rows, or hold some out with --blend 0.2."
            )
        said.append(f"{counted(shared, 'row')} of the --blend frame are also training rows.")
    if test is None:
        return said
    tested = notes.row_hashes(test.features, test.target)
    if notes.shared_rows(holdout, tested) > min(len(holdout), len(tested)) / 2:
        raise StackError(
            "--blend and --test name the same rows. The metalearner is fitted on the blending rows, so its "
            "test score would be a leak. Split three ways, or hold out training rows with --blend 0.2."
        )
    return said


def seen_rows_note(data: Dataset, other: Dataset, what: str) -> list[str]:
    """For rows that are scored, if the learners were fitted on them."""
    shared = notes.shared_rows(*(notes.row_hashes(one.features, one.target) for one in (data, other)))
    return [f"{shared:,} of {len(other):,} {what} are also training rows: their scores are too good."] if shared else []


def _test_structure_notes(test: Source, roles: dict[str, Column]) -> list[str]:
    said = []
    for role in ("groups", "time"):
        if (known := roles.get(role)) is None or not test.table.has(known.name):
            continue
        new = Field.of(known).read(test.table.column(known.name), "the test frame")
        both = read_column(None, stacked(known, new).numbers()).values
        old, tested = both[: len(known.values)], both[len(known.values) :]
        if role == "groups" and (count := int(np.isin(tested, old).sum())):
            said.append(f"{counted(count, 'test row')} share a {known.name!r} with training rows.")
        if role == "time" and (count := int((tested < old.max()).sum())):
            said.append(f"{counted(count, 'test row')} are earlier in {known.name!r} than training rows.")
    return said
