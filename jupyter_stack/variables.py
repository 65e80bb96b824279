"""The notebook's variables that hold stacks. `%load_ext` imports this."""

import re
from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from jupyter_stack.stack import Stack

_IPYTHONS_OWN = re.compile(r"_{1,3}|_\d+")  # the variables that hold cells' outputs


class Variables(Mapping[str, "Stack"]):
    """Stacks by the names of their variables."""

    def __init__(self) -> None:
        self.namespace: MutableMapping[str, Any] | None = None  # the notebook's, once `%load_ext` has run
        self.stacks: WeakSet[Stack] = WeakSet()  # every one that exists

    def __getitem__(self, name: str) -> "Stack":
        return self.held()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.held())

    def __len__(self) -> int:
        return len(self.held())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self)})"

    def held(self) -> dict[str, "Stack"]:
        kinds = {type(stack) for stack in self.stacks}
        variables = list(self.namespace.items()) if self.namespace and kinds else []
        return {name: value for name, value in variables if type(value) in kinds and not _IPYTHONS_OWN.fullmatch(name)}

    def name_of(self, stack: "Stack") -> str:
        """What a magic's --name would call a stack; empty if no variable holds it."""
        if self.namespace is None:
            return "stack"
        names = [name for name, held in self.held().items() if held is stack]
        return "stack" if "stack" in names else min(names, default="")

    def listed(self) -> dict[str, "Stack"]:
        """Each stack once, however many variables hold it."""
        return {name: stack for name, stack in self.held().items() if self.name_of(stack) == name}

    def bind(self, variables: Mapping[str, "Stack"]) -> None:
        """Make these the only ones. A variable that the user has given another kind of value keeps it."""
        assert self.namespace is not None
        for name in self.held().keys() - variables.keys():
            del self.namespace[name]
        for name, stack in variables.items():
            if name not in self.namespace or type(self.namespace[name]) is type(stack):
                self.namespace[name] = stack
