"""A kernel's stacks by name, and which cell declared what in each."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from jupyter_stack.data.dataset import Source
from jupyter_stack.engine.runtime import Runtime, shared_runtime
from jupyter_stack.engine.work import Work
from jupyter_stack.errors import StackError, unknown
from jupyter_stack.fitting.auto import choose, without_auto
from jupyter_stack.fitting.declaration import Declaration, Entry
from jupyter_stack.options import Options
from jupyter_stack.stack import Stack


@dataclass(frozen=True)
class Cell:
    """Where a change comes from: the front end's id for the cell, if it sends one, and this run of it."""

    id: str | None
    run: str


@dataclass(frozen=True)
class Change:
    """What one magic declares."""

    source: Source | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()
    dropped: tuple[str, ...] = ()
    auto: bool = False
    time_limit: float | None = None


@dataclass(frozen=True)
class _History:
    runs: Mapping[str, str] = field(default_factory=dict)  # each cell's latest, in order of first appearance
    learners: Mapping[Entry, str] = field(default_factory=dict)  # the cell that declared each
    options: tuple[tuple[str, str, Any], ...] = ()  # cell, option and value, the latest last
    dropped: frozenset[tuple[str, str]] = frozenset()  # by cell and name

    def withdrawn(self, cells: Collection[str], declaration: Declaration) -> tuple["_History", Declaration]:
        """Without the options that these cells set: each returns to another cell's value, or to its default."""
        rest = tuple(one for one in self.options if one[0] not in cells)
        others = {option: value for _, option, value in rest}
        values = {
            option: others.get(option, getattr(Options, option))
            for option, (cell, value) in {option: (cell, value) for cell, option, value in self.options}.items()
            if cell in cells and _in_force(value, getattr(declaration.options, option))
        }
        return replace(self, options=rest), replace(declaration, options=replace(declaration.options, **values))


def _in_force(value: Any, current: Any) -> bool:
    """False if Python code has set it since. Dropping a learner only takes its fixed weight away."""
    return current is value or (type(current) is type(value) is dict and current.items() <= value.items())


class Session(Mapping[str, Stack]):
    """The stacks that the magics have made, by name, over one cache and one set of workers."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._stacks: dict[str, Stack] = {}
        self._histories: dict[str, _History] = {}

    def __getitem__(self, name: str) -> Stack:
        return self._stacks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stacks)

    def __len__(self) -> int:
        return len(self._stacks)

    def __repr__(self) -> str:
        return f"Session({list(self)})"

    def named(self, name: str) -> Stack:
        if not self:
            raise StackError("there is no stack yet. Start one with `%%stack DATA --target COL`.")
        if name not in self:
            raise unknown("stack", name, self, "for --name")
        return self[name]

    def adopt(self, name: str, stack: Stack) -> None:
        """Let cells go on with a stack that was made in Python."""
        if self.get(name) is not stack:
            self._stacks[name], self._histories[name], stack._name = stack, _History(), name

    def clear_cache(self) -> None:
        """Empty the cache. Stacks keep their results, and are fitted again when they next change."""
        self.runtime.store.clear()
        for stack in self.values():
            stack._memory = {}

    def cell_of(self, name: str, entry: Entry) -> str | None:
        """The id of the cell that declared a learner of the named stack."""
        return self._histories[name].learners.get(entry)

    @contextmanager
    def undone_on_failure(self, name: str) -> Iterator[None]:
        """Put the named stack back as it is now, if the block raises or is interrupted."""
        stacks, histories = dict(self._stacks), dict(self._histories)
        state = dict(vars(stacks[name])) if name in stacks else None
        try:
            yield
        except BaseException:
            self._stacks, self._histories = stacks, histories
            if state is not None:
                vars(stacks[name]).update(state)
            raise

    def apply(self, name: str, cell: Cell, change: Change) -> Stack:
        """Make a cell's change to the named stack. If it fails, the session stays as it was."""
        owner = cell.id or cell.run
        history = self._histories.get(name, _History())
        # One run of a cell can call the magic several times, and only the first replaces the last run's.
        again = history.runs.get(owner, cell.run) != cell.run
        stack = self.get(name)
        if change.source is not None and not again:
            declaration, history, afresh = Declaration(change.source), _History(), True
        else:
            declaration, afresh = self.named(name)._declaration, False
        if again:
            declaration = replace(
                declaration,
                source=change.source or declaration.source,
                entries=tuple(one for one in declaration.entries if history.learners.get(one) != owner),
            )
            history, declaration = history.withdrawn([owner], declaration)
        gone = [one for one in change.dropped if one in declaration.names or (owner, one) not in history.dropped]
        try:
            declaration = declaration.without(gone).with_options(change.options)
        except StackError:
            if not again:
                raise
            # From the top, later cells' options would not be there yet to contradict this one's.
            cells = list(history.runs)
            history, declaration = history.withdrawn(cells[cells.index(owner) :], declaration)
            declaration = declaration.without(gone).with_options(change.options)
        declaration = declaration.with_entries(change.entries)
        memory, work = {} if stack is None else stack._memory, None
        if change.auto:
            declaration, work = without_auto(declaration), Work(self.runtime, declaration.options, {}, dict(memory))
            change = replace(change, entries=tuple(choose(declaration, work, change.time_limit)))
            declaration = declaration.with_entries(change.entries)
        history = _recorded(history, owner, cell.run, change, declaration)
        declaration = replace(declaration, entries=_in_cell_order(declaration.entries, history))
        if stack is None or afresh:
            stack = Stack._of(declaration, self.runtime, memory, work)
        else:
            stack._become(declaration, work)
        self._stacks[name], self._histories[name], stack._name = stack, history, name
        return stack


def _recorded(history: _History, owner: str, run: str, change: Change, declaration: Declaration) -> _History:
    learners = {**history.learners, **dict.fromkeys(change.entries, owner)}
    return _History(
        {**history.runs, owner: run},
        {entry: learners[entry] for entry in declaration.entries if entry in learners},
        (*history.options, *((owner, name, getattr(declaration.options, name)) for name in change.options)),
        history.dropped | {(owner, name) for name in change.dropped},
    )


def _in_cell_order(entries: tuple[Entry, ...], history: _History) -> tuple[Entry, ...]:
    """The order that running the cells from the top gives, whichever of them has been run again."""
    places = {owner: place for place, owner in enumerate(history.runs)}
    by_cell = iter(sorted(history.learners, key=lambda entry: (places[history.learners[entry]], entry.line or 0)))
    return tuple(next(by_cell) if entry in history.learners else entry for entry in entries)


@cache
def session() -> Session:
    """The kernel's session: ``session()["stack"]`` is the stack that the magics built."""
    return Session(shared_runtime())
