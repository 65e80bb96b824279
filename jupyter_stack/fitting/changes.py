"""A change to a stack, as a value. A stack's declaration is its changes, applied in order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from jupyter_stack.errors import NeedsFits, StackError, listing
from jupyter_stack.fitting.declaration import Declaration, Entry
from jupyter_stack.options import OPTIONS, Options, flag

# What has become of a change's cell since it ran:
#   failed     it ran again and failed, so the change stays for as long as it can be applied;
#   edited     the same, and the cell no longer reads as it did;
#   forgotten  it may have been deleted, so the change is not applied.
Status = Literal["ran", "failed", "edited", "forgotten"]
Choose = Callable[[Declaration, float | None], list[Entry]]


@dataclass
class _Memo:
    before: Declaration | None = None
    after: Declaration | None = None
    chosen_for: str = ""
    chosen: tuple[Entry, ...] = ()
    warned: bool = False


@dataclass(frozen=True, eq=False)
class Change:
    """What one magic, or one call of `Stack`, declares. Its options and learners are already copies."""

    start: Declaration | None = None  # in place of all that went before
    options: Mapping[str, Any] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()
    dropped: tuple[str, ...] = ()
    auto: bool = False
    time_limit: float | None = None
    audit: int | None = None  # its folds. It holds until the next change
    status: Status = "ran"
    _memo: _Memo = field(default_factory=_Memo)

    @property
    def learners(self) -> list[Entry]:
        return [*(self.start.entries if self.start else ()), *self.entries, *self._memo.chosen]

    @property
    def size(self) -> int:
        """How many things it declares."""
        options = self.start.options if self.start else Options()
        given = {*self.options, *(name for name in OPTIONS if getattr(options, name) is not getattr(Options, name))}
        return 1 + len(self.learners) + len(self.dropped) + len(given)

    def marked(self, status: Status) -> "Change":
        if self.status in (status, "forgotten"):
            return self
        return replace(self, status=status, _memo=replace(self._memo, warned=False))

    def applied_to(self, before: Declaration | None, choose: Choose | None) -> Declaration:
        """The same declaration gives the very same result, by which a stack knows that it has nothing to do."""
        before, memo = self.start or before, self._memo
        assert before is not None
        if memo.before is not before or memo.after is None:
            after = before.without(self.dropped) if self.dropped else before
            after = after.with_copied_options(self.options) if self.options else after
            after = after.with_entries(self.entries) if self.entries else after
            memo.before, memo.after = before, self._with_portfolio(after, choose) if self.auto else after
        return memo.after

    def _with_portfolio(self, declaration: Declaration, choose: Choose | None) -> Declaration:
        """`auto` chooses for the data, so it chooses again when what is above it has changed."""
        declaration = replace(declaration, entries=tuple(one for one in declaration.entries if one.code is None))
        if self._memo.chosen_for != declaration.digest:
            if choose is None:
                raise NeedsFits
            self._memo.chosen, self._memo.chosen_for = tuple(choose(declaration, self.time_limit)), declaration.digest
        return declaration.with_entries(self._memo.chosen)

    def __str__(self) -> str:
        parts = []
        if self.learners:
            parts.append(f"declares {listing(entry.name for entry in self.learners)}")
        if self.dropped:
            parts.append(f"drops {listing(self.dropped)}")
        if self.options:
            parts.append(f"sets {' '.join(map(flag, self.options))}")
        return " and ".join(parts) or ("audits the stack" if self.audit else "starts the stack")


Changes = tuple[Change, ...]


def declaration_of(changes: Changes, choose: Choose | None = None) -> Declaration:
    """Without `choose`, an `auto` that has to choose again raises `NeedsFits`."""
    declaration = None
    for change in changes:
        if change.status == "forgotten":
            continue
        try:
            declaration = change.applied_to(declaration, choose)
        except StackError as error:
            if change.status == "ran":
                raise StackError(
                    f"the cell that {change} no longer suits the cells above it: {error}\n"
                    "Edit that cell and run it, or delete it."
                ) from None
    assert declaration is not None
    return declaration


def audit_of(changes: Changes) -> int | None:
    """The folds of the audit that is in force."""
    return next(change.audit for change in reversed(changes) if change.status != "forgotten")


def new_warnings(changes: Changes) -> list[str]:
    """Where the stack may differ from its notebook. Each is given once."""
    untold = tuple(change for change in changes if not change._memo.warned)
    for change in untold:
        change._memo.warned = True
    said = earlier_versions(untold)
    if forgotten := _cells_that_are("forgotten", untold):
        said.append(
            f"This stack leaves out {forgotten}. A cell further up has run since, and the kernel is not told "
            "which cells have been deleted. Run again those that the notebook still has."
        )
    return said


def earlier_versions(changes: Changes) -> list[str]:
    if edited := _cells_that_are("edited", changes):
        return [f"This stack holds an earlier version of {edited}. As it is now written, it failed or was stopped."]
    return []


def _cells_that_are(status: Status, changes: Changes) -> str:
    return ", and ".join(f"the cell that {one}" for one in changes if one.status == status and not one.audit)
