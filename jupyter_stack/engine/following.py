"""The part of a fingerprint that follows the names in the user's code: to globals, modules and libraries."""

import os
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

from jupyter_stack.engine.bytecode import Uses, uses_of
from jupyter_stack.engine.origins import is_library_code, is_library_file, is_users

if TYPE_CHECKING:
    from jupyter_stack.engine.fingerprint import Walk

# What Python, copying and scikit-learn add to a class or a module, and what only documents one.
BOOKKEEPING = {
    "__slotnames__", "_abc_impl", "__dict__", "__weakref__", "__firstlineno__", "__static_attributes__",
    "__doc__", "__module__", "__builtins__", "__file__", "__cached__", "__loader__", "__spec__", "__path__",
    "__warningregistry__", "__annotations__", "__annotate_func__", "__annotations_cache__",
}  # fmt: skip
_BY_NAME_AT_RUN_TIME = {"eval", "exec", "globals", "get_ipython"}
_IMPORTERS = {"__import__", "import_module"}


class Follower:
    def __init__(self, walk: "Walk") -> None:
        self.walk, self.found = walk, walk.found
        self.words: set[str] = set()  # every global and attribute in the user's code
        self.passed: list[ModuleType] = []  # the user's modules that are used other than as `module.name`

    def add_globals(self, function: FunctionType) -> None:
        """Add all that it reads by name."""
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is unbound
                closure[name] = cell.cell_contents
        self.walk.write(*closure)
        if is_library_code(function.__code__):  # its globals are the library's own
            self.found.packages.add(str(function.__globals__.get("__name__", "builtins")).partition(".")[0])
            self.walk.add(*closure.values())
            return
        self.found.has_user_code = True
        uses = uses_of(function.__code__)
        self.add_chains(function, closure, uses)
        words = uses.names("global").union(*(chain.attributes for chain in uses.chains))
        self.words |= words.union(*(re.findall(r"\{\w*\.(\w+)", text) for text in uses.texts))  # also `"{c.K}".format`
        self.found.reach.called_bare |= uses.called_bare
        self.found.reach.looks_up_any_name |= uses.looks_up_any_name
        self.found.reach.has_sets |= uses.makes_sets
        if dynamic := uses.names("global") & _BY_NAME_AT_RUN_TIME:
            self.walk.doubt(f"{function.__name__} calls `{min(dynamic)}`", travels=False)
        if words & _IMPORTERS:
            self.walk.doubt(f"{function.__name__} imports a module by a name that it computes")
        for name in sorted(uses.imports):
            self.add_import(function, name.partition(".")[0])
        if words & {"environ", "getenv"}:  # a scorer or a splitter runs unwatched
            nearby = [*map(function.__globals__.get, uses.names("global")), *(function.__defaults__ or ())]
            named = uses.texts.union(one for one in nearby if isinstance(one, str))
            self.walk.write(sorted((name, os.environ[name]) for name in named & os.environ.keys()))

    def add_chains(self, function: FunctionType, closure: dict[str, Any], uses: Uses) -> None:
        reach = self.found.reach
        for scope, name, attributes, stamps_a_log in sorted(uses.chains):
            namespace = function.__globals__ if scope == "global" else closure
            if stamps_a_log and (name not in namespace or _is_librarys(namespace[name])):
                continue
            if imported := [target for alias, target in uses.aliases if alias == name]:
                reach.names.update(".".join((target, *attributes)) for target in imported)
            if name in namespace and name not in _BY_NAME_AT_RUN_TIME:
                self.walk.write(name)
                self.add_use(namespace[name], attributes)
            elif scope == "global" and function.__name__ != "__hash__":
                reach.names.add(f"builtins.{name}")
            elif not imported:
                reach.methods.update(attributes[1:] if name == "self" else attributes)

    def add_import(self, function: FunctionType, package: str) -> None:
        if package == "__main__":
            self.walk.doubt(f"{function.__name__} imports `__main__`", travels=False)
        elif package in sys.stdlib_module_names:
            pass
        elif package and (spec := find_spec(package)) and spec.origin and is_library_file(spec.origin):
            self.found.packages.add(package)
        else:
            self.walk.doubt(f"{function.__name__} imports {package or 'a sibling'} as it runs; import it at the top")

    def add_module(self, module: ModuleType, attributes: tuple[str, ...] = ()) -> None:
        if not is_users(module):
            self.found.packages.add(module.__name__.partition(".")[0])
            self.found.reach.names.add(".".join((module.__name__, *attributes)))
            self.walk.write(module.__name__)
        elif module.__name__ == "__main__":
            self.walk.doubt("it reads the notebook's variables through `__main__`", travels=False)
        elif module not in self.passed:
            self.found.has_user_code = True
            self.found.modules.setdefault(module, set())
            self.passed.append(module)

    def add_use(self, value: Any, attributes: tuple[str, ...]) -> None:
        """Add what `value.a.b` reads, which of the user's modules is just that name."""
        while attributes and _is_users_module(value) and attributes[0] != "__dict__":
            name, attributes = attributes[0] if attributes[0] in vars(value) else "__getattr__", attributes[1:]
            self.found.modules.setdefault(value, set()).add(name)
            self.walk.write(name)
            value = vars(value).get(name)
        if isinstance(value, ModuleType):
            self.add_module(value, attributes)
            return
        self.walk.add(value)
        is_own = attributes and _is_own_attribute(value, attributes[0])
        self.found.reach.methods.update(attributes[1:] if is_own else attributes)

    def finish(self) -> None:
        while unread := self.unread_names():
            for module, name in unread:
                self.add_use(module, (name,))

    def unread_names(self) -> list[tuple[ModuleType, str]]:
        """Any attribute in the code may be one of a module that is passed around."""
        takes_all = self.found.reach.looks_up_any_name
        return [
            (module, name)
            for module in self.passed
            for name in sorted(vars(module).keys() - self.found.modules[module] - BOOKKEEPING)
            if takes_all or name in self.words
        ]


def _is_users_module(value: object) -> TypeGuard[ModuleType]:
    return isinstance(value, ModuleType) and is_users(value) and value.__name__ != "__main__"


def _is_librarys(value: object) -> bool:
    """Whether it is a library's module, class or native function."""
    if isinstance(value, type | BuiltinFunctionType):
        value = sys.modules.get(value.__module__)
    return isinstance(value, ModuleType) and not is_users(value)


def _is_own_attribute(value: object, name: str) -> bool:
    """Whether the walk has seen what `value.name` is, since the user put it there."""
    return not _is_librarys(value) and name in getattr(value, "__dict__", ())
