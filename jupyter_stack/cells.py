"""The order of cells, what one cell declared, and what several add up to."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from jupyter_stack.fitting.changes import Changes
    from jupyter_stack.stack import Stack


@dataclass
class Order:
    """The cells' ids from top to bottom: as the lab extension says, or else in the order of their first runs."""

    ids: list[object] = field(default_factory=list)
    notebooks: dict[str, list[str]] = field(default_factory=dict)  # several can share a kernel

    def arrange(self, notebook: str, ids: Sequence[str]) -> None:
        own = {*self.notebooks.get(notebook, ()), *ids}
        first = next((place for place, cell in enumerate(self.ids) if cell in own), len(self.ids))
        self.ids[first:] = [*ids, *(cell for cell in self.ids[first:] if cell not in own)]
        self.notebooks[notebook] = list(ids)

    def is_told_of(self, cell: object) -> bool:
        return any(cell in ids for ids in self.notebooks.values())


@dataclass
class Cell:
    """What a cell's last run did to the stacks.

    A stack from above is known by its variable, so that the cell still applies when another run makes that stack anew.
    One that no variable holds, such as a dict's value, is known by itself.
    """

    source: str = ""
    watched: bool = False  # whether the front end would report the cell's deletion
    failed: bool = False  # whether a later run did
    made: "WeakKeyDictionary[Stack, Changes]" = field(default_factory=WeakKeyDictionary)
    changed: "dict[str | Stack, Changes]" = field(default_factory=dict)
    assigned: "dict[str, str | Stack]" = field(default_factory=dict)
    released: set[str] = field(default_factory=set)  # variables that it deleted, or gave another kind of value

    @property
    def is_empty(self) -> bool:
        return not (self.made or self.changed or self.assigned or self.released)

    @property
    def names(self) -> set[str]:
        """Of the stacks that it declares something for."""
        changed = [name for name, changes in self.changed.items() if not all(one.audit for one in changes)]
        return {*self.assigned, *(name for name in changed if isinstance(name, str))}

    @property
    def size(self) -> int:
        """How many things it declares."""
        return sum(change.size for changes in (*self.made.values(), *self.changed.values()) for change in changes)

    def declared_for(self, name: str) -> "Changes":
        stack = self.assigned.get(name)
        if stack is None or isinstance(stack, str):
            return self.changed.get(name, ())
        return self.made.get(stack, ())

    def without(self, names: Collection[str]) -> "Cell":
        """With what it declares for these stacks marked as forgotten."""
        forgotten: dict[str | Stack, Changes] = {
            name: tuple(change.marked("forgotten") for change in self.declared_for(name))
            for name in self.names.intersection(names)
        }
        assigned = {name: stack for name, stack in self.assigned.items() if name not in names}
        return replace(self, changed={**self.changed, **forgotten}, assigned=assigned)

    def after_failure(self, source: str) -> "Cell":
        """A run that fails leaves the stacks as they were, with a mark on what the cell may no longer say."""

        def marked(changes: "Changes") -> "Changes":
            return tuple(change.marked("failed" if source == self.source else "edited") for change in changes)

        made = WeakKeyDictionary({stack: marked(changes) for stack, changes in self.made.items()})
        changed = {key: marked(changes) for key, changes in self.changed.items()}
        return replace(self, made=made, changed=changed, failed=True)


@dataclass
class Scene:
    """The stacks at one place in the notebook."""

    changes: "WeakKeyDictionary[Stack, Changes]" = field(default_factory=WeakKeyDictionary)
    stacks: "dict[str, Stack]" = field(default_factory=dict)
    released: set[str] = field(default_factory=set)

    @classmethod
    def after(cls, cells: Iterable[Cell]) -> "Scene":
        scene = cls()
        for cell in cells:
            for key, changes in cell.changed.items():
                if (stack := scene._find(key)) is not None and stack in scene.changes:
                    scene.changes[stack] += changes
            scene.changes.update(cell.made)
            assigned = {name: stack for name, key in cell.assigned.items() if (stack := scene._find(key)) is not None}
            scene.stacks |= assigned
            scene.released = (scene.released - assigned.keys()) | cell.released
        return scene

    def _find(self, key: "str | Stack") -> "Stack | None":
        return self.stacks.get(key) if isinstance(key, str) else key

    @property
    def variables(self) -> "dict[str, Stack]":
        return {name: stack for name, stack in self.stacks.items() if name not in self.released}

    def difference(
        self, made: "Iterable[Stack]", variables: "Mapping[str, Stack]", released: set[str], source: str, watched: bool
    ) -> Cell:
        """The cell that leads from here to the stacks and variables as they now are."""

        def key(stack: "Stack") -> "str | Stack":
            # Of several variables, the one that the cell mentions. Every magic has the word "stack" in it.
            names = [name for name, held in self.stacks.items() if held is stack]
            mentioned = [name for name in names if name != "stack" and re.search(rf"\b{re.escape(name)}\b", source)]
            if mentioned or "stack" not in names:
                return next(iter(mentioned + names), stack)
            return "stack"

        before = self.variables
        return Cell(
            source,
            watched,
            made=WeakKeyDictionary({stack: stack._state.changes for stack in made}),
            changed={
                key(stack): stack._state.changes[len(changes) :]
                for stack, changes in self.changes.items()
                if len(stack._state.changes) > len(changes)
            },
            assigned={name: key(stack) for name, stack in variables.items() if before.get(name) is not stack},
            released=released,
        )
