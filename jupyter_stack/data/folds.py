"""Fold schemes. Each is a list of splits: training rows and holdout rows, as positions."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from sklearn import model_selection

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.digest import digest
from jupyter_stack.data.positions import Positions, compact
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError, counted

MAX_FOLDS = 500
# Stratifying groups takes a Python loop over them, and with this many chance balances the classes.
_MOST_STRATIFIED_GROUPS = 2_000


class Split:
    def __init__(self, train: Array | Positions, holdout: Array) -> None:
        self.training, self.holdout = Positions.of(train), holdout

    @property
    def train(self) -> Array:
        return self.training.listed()

    @cached_property
    def digests(self) -> tuple[str, str]:
        return self.training.digest, digest(self.holdout)


def check_fold_count(count: int, cause: str) -> None:
    if count > MAX_FOLDS:
        raise StackError(f"{cause} makes more than {MAX_FOLDS} folds, which is the limit. Use fewer.")


def k_folds(data: Dataset, count: int, seed: int, assign: str | None = None) -> list[Split]:
    """`count` folds that respect the data's time order, groups and classes."""
    if count < 2:
        raise StackError(f"--folds takes 2 or more, not {count}. For one holdout set, use --blend 0.2.")
    check_fold_count(count, f"asking for {count:,}")
    if data.times is not None:
        return _forward(data.times, count, data.gap)
    if assign == "stratified" and not data.target.n_classes:
        raise StackError("--assign stratified needs classes, and this is regression. Leave it out.")
    units, noun = (len(data), "row") if data.groups is None else (len(np.unique(data.groups)), "group")
    if units < count:
        raise StackError(f"{count} folds need {count} {noun}s, but there are only {units}. Use fewer folds.")
    if assign == "modulo":
        return by_value(np.arange(len(data)) % count)
    y = data.target.values
    stratify = data.target.n_classes > 0 and assign != "random" and np.bincount(y).max() >= count
    if data.groups is None:
        kinds = [model_selection.StratifiedKFold if stratify else model_selection.KFold]
    else:
        stratify = stratify and units <= _MOST_STRATIFIED_GROUPS
        kinds = [model_selection.StratifiedGroupKFold] * int(stratify) + [model_selection.GroupKFold]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # the report has its own note
        for kind in kinds:
            pairs = kind(count, shuffle=True, random_state=seed).split(y, y, data.groups)
            splits = [Split(*pair) for pair in pairs]
            if all(len(split.holdout) for split in splits):  # stratifying a few groups can leave a fold empty
                break
    return splits


def by_value(values: Array) -> list[Split]:
    return [Split(np.flatnonzero(values != one), np.flatnonzero(values == one)) for one in np.unique(values)]


def _forward(times: Array, count: int, gap: int) -> list[Split]:
    distinct, ranks = np.unique(times, return_inverse=True)
    try:
        pairs = model_selection.TimeSeriesSplit(count, gap=gap).split(distinct)
        ends = [(past[-1], next_[0], next_[-1]) for past, next_ in pairs]
    except ValueError:
        raise StackError(
            f"{counted(len(distinct), 'distinct time')} can't make {count} forward folds"
            f"{f' with a gap of {gap}' if gap else ''}. Use fewer folds{' or a smaller gap' * bool(gap)}."
        ) from None

    def up_to(latest: int) -> Positions:
        return Positions(lambda: np.flatnonzero(ranks <= latest))

    return [Split(up_to(latest), np.flatnonzero((ranks >= first) & (ranks <= last))) for latest, first, last in ends]


def one_split(data: Dataset, share: float, seed: int, assign: str | None = None) -> Split:
    """Hold out about `share` of the rows: the latest, whole groups, or a part of every class."""
    rows = np.arange(len(data))
    generator = np.random.default_rng(seed)
    if data.times is not None:
        distinct, ranks = np.unique(data.times, return_inverse=True)
        before = np.cumsum(np.bincount(ranks))[:-1]
        first = 1 + int(np.abs(before - (1 - share) * len(rows)).argmin()) if len(distinct) > 1 else 0
        return Split(rows[ranks < first - data.gap], rows[ranks >= first])
    if assign == "modulo":
        held = np.diff(np.floor(np.arange(len(rows) + 1) * share)) > 0
        return Split(rows[~held], rows[held])
    units = rows if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    strata = np.zeros(len(sizes), dtype=np.intp)
    if data.target.n_classes and assign != "random":
        # A group counts for its rarest class, by an order that doesn't depend on what classes are called.
        _, first_row, place, common = np.unique(
            data.target.values, return_index=True, return_inverse=True, return_counts=True
        )
        np.maximum.at(strata, units, np.argsort(np.lexsort((first_row, -common)))[place])
    shuffled = generator.permutation(len(sizes))
    chosen = np.zeros(len(sizes), dtype=bool)
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        filled = np.cumsum(sizes[members])
        if len(members) > 1:  # one unit of every class stays in training
            chosen[members[: 1 + np.abs(filled[:-1] - share * filled[-1]).argmin()]] = True
    return Split(rows[~chosen[units]], rows[chosen[units]])


def folds_within(data: Dataset, rows: Array, count: int, seed: int) -> list[Split]:
    """Up to `count` folds of some of the rows: fewer if they have too few groups or times."""
    part = data.bare().take(rows)
    if part.times is not None:
        distinct = len(np.unique(part.times))
        while count > 2 and distinct - part.gap <= count * max(distinct // (count + 1), 1):
            count -= 1
    else:
        count = max(2, min(count, len(rows) if part.groups is None else len(np.unique(part.groups))))
    return [renumbered(split, rows) for split in k_folds(part, count, seed)]


def renumbered(split: Split, positions: Array) -> Split:
    """The same split, where its rows have these positions."""
    return Split(Positions(lambda: positions[split.train]), positions[split.holdout])


def restricted(splits: Iterable[Split], kept: Array) -> list[Split]:
    """The splits on the rows where `kept` is true. One that loses a side is still there, empty."""
    if kept.all():
        return list(splits)
    return [Split(split.training.where(kept), split.holdout[kept[split.holdout]]) for split in splits]


def held_out(splits: Iterable[Split], rows: int) -> Array:
    """Which rows some split holds out."""
    covered = np.zeros(rows, dtype=bool)
    for split in splits:
        covered[split.holdout] = True
    return covered


def frozen_scheme(folds: Any) -> Any:
    """A copy of a splitter, or of index pairs, that gives the same folds every time."""
    if isinstance(folds, int | np.integer):
        return int(folds)
    if isinstance(folds, type):
        raise StackError(f"`folds` is the class {folds.__name__}. Make an instance: {folds.__name__}().")
    if hasattr(folds, "split") and not isinstance(folds, str):
        return copy.deepcopy(folds)
    try:
        pairs = [(compact(train), holdout) for train, holdout in _as_arrays(folds)]
    except (TypeError, ValueError):
        raise StackError(
            f"--folds takes a whole number, a splitter, or pairs of (training rows, holdout rows), "
            f"not {folds!r:.60}. For a column of folds, use --fold-column."
        ) from None
    check_fold_count(len(pairs), "the list of index pairs")
    return pairs


def _as_arrays(pairs: Iterable[Any]) -> Iterator[tuple[Array, Array]]:
    return ((np.array(train), np.array(holdout)) for train, holdout in islice(pairs, MAX_FOLDS + 1))


def from_splitter(splitter: Any, data: Dataset, seed: int) -> list[Split]:
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    y = data.target.values if data.target.classes is None else data.target.classes[data.target.values]
    arguments = (data.features.raw(), y, data.groups)
    name = type(splitter).__name__
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if hasattr(splitter, "get_n_splits"):
                check_fold_count(splitter.get_n_splits(*arguments), name)
            splits = from_pairs(splitter.split(*arguments), len(data))
    except StackError:
        raise
    except (TypeError, ValueError) as error:
        hint = " Name their column with --groups." if "groups" in str(error) and data.groups is None else ""
        raise StackError(f"the splitter {name} failed: {error}{hint}") from error
    check_fold_count(len(splits), name)
    return splits


def from_pairs(pairs: Iterable[Any], rows: int) -> list[Split]:
    splits = []
    for fold, pair in enumerate(_as_arrays(pairs)):
        sides = [np.flatnonzero(side) if side.dtype == bool and len(side) == rows else side for side in pair]
        for side in sides:
            if not side.size:
                raise StackError(f"fold {fold} has no training rows or no holdout rows.")
            if side.ndim != 1 or side.dtype.kind not in "iu" or side.min() < 0 or side.max() >= rows:
                raise StackError(f"fold {fold} must list row positions, from 0 to {rows - 1}, not index labels.")
        train, holdout = sides[0].astype(np.intp), np.unique(sides[1]).astype(np.intp)
        if shared := int(np.isin(holdout, train).sum()):
            raise StackError(
                f"the two sides of fold {fold} overlap in {counted(shared, 'row')}, which would be scored by "
                "a model that was fitted on them. Give each row to one side."
            )
        splits.append(Split(train, holdout))
    if not splits:
        raise StackError("`folds` has no index pairs. A generator is empty after its first use: make it a list.")
    return splits


def check_splits(splits: Sequence[Split], data: Dataset) -> None:
    """Refuse folds that leak across groups or time, or that leave a learner nothing to learn."""
    for fold, split in enumerate(splits):
        where = f"fold {fold}" if len(splits) > 1 else "the holdout split"
        train = split.train
        if not len(train) or not len(split.holdout):
            side = "holdout" if len(train) else "training"
            raise StackError(f"{where} has no {side} rows: there are too few rows, groups or times for it.")
        if data.groups is not None and np.isin(data.groups[split.holdout], data.groups[train]).any():
            raise StackError(f"{where} has the same group on both sides, which --groups forbids. Split by group.")
        if data.times is not None:
            last, first = data.times[train].max(), data.times[split.holdout].min()
            if first - last <= data.gap:
                raise StackError(
                    f"{where} trains on rows that don't come before its holdout rows"
                    f"{' by the gap' * bool(data.gap)}, which --time forbids. Split by time."
                )
        if not can_learn(data, train):
            lacks = "only one class" if data.target.n_classes else "no weight"
            raise StackError(
                f"the training rows of {where} have {lacks}, so no learner can be fitted on them. "
                "Use other folds, or more rows of the rare class."
            )


def can_learn(data: Dataset, rows: Array) -> bool:
    """Whether these rows have any weight and, for classification, more than one class."""
    y = data.target.values[rows if data.weights is None else rows[data.weights[rows] > 0]]
    return len(y) > 0 and (not data.target.n_classes or bool(y.min() != y.max()))
