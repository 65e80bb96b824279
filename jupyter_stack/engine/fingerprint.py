"""A hash of an estimator that follows its code, and the globals that the code reads.

Pickles won't do: their bytes vary from kernel to kernel, and leave out the code of what they
import. This walks the objects instead, and leaves out file names and line numbers.
"""

import copy
import copyreg
import linecache
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rv_continuous, rv_discrete
from xxhash import xxh3_128

from jupyter_stack.data.digest import digest
from jupyter_stack.engine.files import finding
from jupyter_stack.engine.following import BOOKKEEPING, Follower
from jupyter_stack.engine.origins import is_library_code, is_users, version_of
from jupyter_stack.engine.reach import Reach
from jupyter_stack.engine.shipping import Modules, shared_state

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented))
# The parameters of boosters that name a file for native code to read.
_FILE_PARAMETERS = ("forcedsplits_filename", "forcedbins_filename", "input_borders")

SourceLines = dict[tuple[str, int], tuple[str, list[str]]]


class Unfollowable(Exception):
    """The code reads something that can't be seen from here."""

    def __init__(self, reason: str, travels: bool = True) -> None:
        super().__init__(reason)
        self.travels = travels  # whether a copy of it in another process would still work


@dataclass
class Fingerprint:
    """What a walk found."""

    digest: str = ""
    doubt: Unfollowable | None = None
    packages: set[str] = field(default_factory=set)
    modules: Modules = field(default_factory=dict)
    reach: Reach = field(default_factory=Reach)
    has_user_code: bool = False
    # The file name and lines of each of the user's functions, by its name and first line.
    sources: SourceLines = field(default_factory=dict)


def fingerprint(value: object) -> Fingerprint:
    found = Fingerprint()
    walk = Walk(found)
    try:
        walk.add(value)
        walk.finish()
    except RecursionError:
        found.doubt = Unfollowable("it is nested too deeply", travels=not found.modules)
    if found.has_user_code and (reason := found.reach.unaccounted()):
        walk.doubt(reason)
    found.digest = digest(walk.state.hexdigest(), [(name, version_of(name)) for name in sorted(found.packages)])
    return found


class Walk:
    def __init__(self, found: Fingerprint) -> None:
        self.found = found
        self.state = xxh3_128()
        # Each object's place in the walk. Holding the object keeps its id from being reused.
        self.seen: dict[int, tuple[int, object]] = {}
        self.follower = Follower(self)
        self.generators: list[object] = []  # those of SciPy's distributions

    def write(self, *words: object) -> None:
        self.state.update(repr(words).encode(errors="backslashreplace"))

    def doubt(self, reason: str, travels: bool = True) -> None:
        if self.found.doubt is None or not travels:
            self.found.doubt = Unfollowable(reason, travels)

    def add(self, *values: Any) -> None:
        for value in values:
            kind = type(value)
            if kind in _ATOMS:
                self.write(value)
                if kind is str:
                    self.found.reach.texts.add(value)
            elif kind in (tuple, frozenset, CodeType, slice) or isinstance(value, np.generic | np.dtype):
                self.add_value(value)  # whether equal ones are also the same object is an accident
            elif id(value) in self.seen:
                self.write("again", self.seen[id(value)][0])
            else:
                self.seen[id(value)] = (len(self.seen), value)
                self.add_value(value)

    def finish(self) -> None:
        """Add what depends on all of the code."""
        self.follower.finish()
        if "rvs" in self.follower.words:  # a search draws with a generator of its own
            self.add(*map(copy.copy, self.generators))

    def add_value(self, value: Any) -> None:
        kind = type(value)
        self.write(kind.__name__)
        if kind in (MethodType, BuiltinFunctionType) and isinstance(value.__self__, type):
            self.found.reach.methods.add(value.__name__)  # such as `datetime.now`
        if kind in (list, tuple):
            self.write(len(value))
            self.add(*value)
        elif kind in (dict, MappingProxyType):
            self.write(len(value))
            self.add(*(item for pair in value.items() for item in pair))
            self.write(*(finding("content", str(value[name])) for name in _FILE_PARAMETERS if name in value))
        elif kind in (set, frozenset):
            self.found.reach.has_sets = True
            self.write(len(value))
            self.add(*sorted(value, key=lambda item: fingerprint(item).digest))
        elif isinstance(value, np.generic | np.dtype):
            self.write(repr(value))
        elif kind is np.ndarray:
            self.add_array(value)
        elif kind in (pd.DataFrame, pd.Series) or isinstance(value, pd.Index):
            self.add_pandas(value)
        elif isinstance(value, ModuleType):
            self.follower.add_module(value)
        elif kind is CodeType:
            self.add_code(value)
        elif isinstance(value, type | FunctionType | BuiltinFunctionType | np.ufunc) and self.add_name(value):
            pass
        elif kind is FunctionType:
            self.add_function(value)
        elif isinstance(value, type):
            self.add_class(value)
        elif kind is MethodType:
            self.add(value.__func__, value.__self__)
        elif isinstance(value, staticmethod | classmethod):
            self.add(value.__func__)
        elif isinstance(value, property):
            self.add(value.fget, value.fset, value.fdel)
        elif isinstance(value, cached_property):
            self.add(value.func)
        elif hasattr(value, "cache_info") and hasattr(value, "__wrapped__"):
            self.add(value.__wrapped__)
        elif isinstance(value, Enum):
            self.add(kind, value.name, value.value)
        elif shared_state(value) or kind in (GetSetDescriptorType, MemberDescriptorType):
            pass  # a fit's reads of the environment are watched, and it seeds the global generators
        elif value is sys.stdout or value is sys.stderr:
            pass
        elif getattr(kind, "_pickles_opaquely", False):  # a stack's model: its pickle would hide its code
            self.add(kind)
            self.add_namespace(vars(value))
        elif isinstance(value, rv_continuous | rv_discrete) and not shared_state(value.random_state):
            # Copying a distribution copies NumPy's global generator, in whatever state that is.
            self.generators.append(value.random_state)
            self.seen.setdefault(id(value.random_state), (len(self.seen), value.random_state))
            self.add_object(value)
        else:
            self.add_object(value)

    def add_array(self, array: Any) -> None:
        if array.dtype.names:  # field by field, as the padding between them is arbitrary
            self.add(*((name, np.array(array[name])) for name in array.dtype.names))
        elif array.dtype == object:
            self.add(array.shape, *array.flat)
        else:
            self.write(digest(array))

    def add_pandas(self, value: Any) -> None:
        self.add(getattr(value, "freqstr", None) if isinstance(value, pd.Index) else dict(value.attrs))
        if isinstance(value, pd.DataFrame):
            self.add(value.columns, *(column for _, column in value.items()))
            return
        self.add(value.name, repr(value.dtype), value.to_numpy())
        if isinstance(value.dtype, pd.CategoricalDtype):
            self.add(value.dtype.categories)
        self.add(value.index if isinstance(value, pd.Series) else tuple(value.names))

    def add_name(self, value: Any) -> bool:
        """Add a library's class or function by its name, if it is one that can be found by that name."""
        home = getattr(value, "__module__", None) or ("numpy" if isinstance(value, np.ufunc) else "builtins")
        module = sys.modules.get(home)
        name = getattr(value, "__qualname__", value.__name__)
        if module is None or is_users(module):
            return False
        if isinstance(value, BuiltinFunctionType) and not isinstance(value.__self__, ModuleType | None):
            return False  # a bound method, such as a dict's `get`
        if isinstance(value, FunctionType | type):
            found: Any = module
            for part in name.split("."):
                found = getattr(found, part, None)
            written_in_python = isinstance(value, FunctionType) or "<locals>" in name or home in ("abc", "types")
            if found is not value and written_in_python:
                return False
            if isinstance(value, FunctionType) and not is_library_code(value.__code__):
                return False  # the user's function, put in a library's module
        self.found.packages.add(home.partition(".")[0])
        self.found.reach.names.add(f"{home}.{name}")
        if isinstance(value, type) and hasattr(value, "fit"):
            self.found.reach.estimators_from.add(home.partition(".")[0])
        self.write(home, name)
        return True

    def note_home(self, value: Any) -> None:
        module = sys.modules.get(value.__module__)
        if is_users(module):
            self.found.has_user_code = True
            if module is not None and module.__name__ != "__main__":
                self.found.modules.setdefault(module, set())

    def add_namespace(self, namespace: Any) -> None:
        for name in sorted(set(namespace) - BOOKKEEPING, key=str):
            self.add(name, namespace[name])

    def add_class(self, kind: type) -> None:
        self.note_home(kind)
        self.add(kind.__qualname__, type(kind), kind.__bases__)
        self.add_namespace(vars(kind))

    def add_code(self, code: CodeType) -> None:
        self.write(code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars)
        self.write(code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & 0x3AF)
        self.add(code.co_consts)
        if not is_library_code(code):
            lines = linecache.getlines(code.co_filename)
            self.found.sources[code.co_qualname, code.co_firstlineno] = (code.co_filename, lines)

    def add_function(self, function: FunctionType) -> None:
        self.note_home(function)
        self.add(function.__code__, function.__defaults__, function.__kwdefaults__)
        self.add_namespace(vars(function))
        self.follower.add_globals(function)

    def add_object(self, value: Any) -> None:
        reducer = copyreg.dispatch_table.get(type(value))
        try:
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            self.doubt(f"it holds a {type(value).__name__}, which can't be copied")
            return
        self.add(type(value))
        if isinstance(reduced, str):
            self.write(getattr(value, "__module__", None), reduced)
        else:
            self.add(*(list(part) if isinstance(part, Iterator) else part for part in reduced))
