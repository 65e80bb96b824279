"""A hash of an estimator that follows its code, and the globals that the code reads.

Pickles won't do: their bytes vary from kernel to kernel, and leave out the code of what they
import. This walks the objects instead, and leaves out file names and line numbers.
"""

import copyreg
import dis
import linecache
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from importlib.util import find_spec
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
from xxhash import xxh3_128

from jupyter_stack.data.digest import digest
from jupyter_stack.engine.origins import is_library_file, is_users, version_of

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented))
# What Python, copying and scikit-learn add to a class or a module, and what only documents one.
_BOOKKEEPING = {
    "__slotnames__", "_abc_impl", "__dict__", "__weakref__", "__firstlineno__", "__static_attributes__",
    "__doc__", "__module__", "__builtins__", "__file__", "__cached__", "__loader__", "__spec__", "__path__",
    "__warningregistry__", "__annotations__", "__annotate_func__", "__annotations_cache__",
}  # fmt: skip
_BY_NAME_AT_RUN_TIME = {"eval", "exec", "globals", "get_ipython"}
_IMPORTERS = {"__import__", "import_module"}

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
    modules: set[ModuleType] = field(default_factory=set)  # the user's own
    has_user_code: bool = False
    # The file name and lines of each of the user's functions, by its name and first line.
    sources: SourceLines = field(default_factory=dict)


def fingerprint(value: object) -> Fingerprint:
    found = Fingerprint()
    walk = _Walk(found)
    try:
        walk.add(value)
    except RecursionError:
        found.doubt = Unfollowable("it is nested too deeply")
    found.digest = digest(walk.state.hexdigest(), [(name, version_of(name)) for name in sorted(found.packages)])
    return found


class _Walk:
    def __init__(self, found: Fingerprint) -> None:
        self.found = found
        self.state = xxh3_128()
        # Each object's place in the walk. Holding the object keeps its id from being reused.
        self.seen: dict[int, tuple[int, object]] = {}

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
            elif kind in (tuple, frozenset, CodeType, slice) or isinstance(value, np.generic | np.dtype):
                self.add_value(value)  # whether equal ones are also the same object is an accident
            elif id(value) in self.seen:
                self.write("again", self.seen[id(value)][0])
            else:
                self.seen[id(value)] = (len(self.seen), value)
                self.add_value(value)

    def add_value(self, value: Any) -> None:
        kind = type(value)
        self.write(kind.__name__)
        if kind in (list, tuple):
            self.write(len(value))
            self.add(*value)
        elif kind in (dict, MappingProxyType):
            self.write(len(value))
            self.add(*(item for pair in value.items() for item in pair))
        elif kind in (set, frozenset):
            self.write(len(value))
            self.add(*sorted(value, key=lambda item: fingerprint(item).digest))
        elif isinstance(value, np.generic | np.dtype):
            self.write(repr(value))
        elif kind is np.ndarray:
            self.add_array(value)
        elif kind in (pd.DataFrame, pd.Series) or isinstance(value, pd.Index):
            self.add_pandas(value)
        elif isinstance(value, ModuleType):
            self.add_module(value)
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
        elif value is os.environ or kind in (GetSetDescriptorType, MemberDescriptorType):
            pass  # `add_function` reads the environment's variables by name
        elif value is sys.stdout or value is sys.stderr:
            pass
        elif getattr(kind, "_pickles_opaquely", False):  # a stack's model: its pickle would hide its code
            self.add(kind)
            self.add_namespace(vars(value))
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
            if isinstance(value, FunctionType) and not _is_library_code(value.__code__):
                return False  # the user's function, put in a library's module
        self.found.packages.add(home.partition(".")[0])
        self.write(home, name)
        return True

    def note_home(self, value: Any) -> None:
        module = sys.modules.get(value.__module__)
        if is_users(module):
            self.found.has_user_code = True
            if module is not None and module.__name__ != "__main__":
                self.found.modules.add(module)

    def add_module(self, module: ModuleType) -> None:
        if not is_users(module):
            self.found.packages.add(module.__name__.partition(".")[0])
            self.write(module.__name__)
        elif module.__name__ == "__main__":
            self.doubt("it reads the notebook's variables through `__main__`", travels=False)
        else:
            self.found.has_user_code = True
            self.found.modules.add(module)
            self.add_namespace(vars(module))

    def add_namespace(self, namespace: Any) -> None:
        for name in sorted(set(namespace) - _BOOKKEEPING, key=str):
            self.add(name, namespace[name])

    def add_class(self, kind: type) -> None:
        self.note_home(kind)
        self.add(kind.__qualname__, type(kind), kind.__bases__)
        self.add_namespace(vars(kind))

    def add_code(self, code: CodeType) -> None:
        self.write(code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars)
        self.write(code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags & 0x3AF)
        self.add(code.co_consts)
        if not _is_library_code(code):
            lines = linecache.getlines(code.co_filename)
            self.found.sources[code.co_qualname, code.co_firstlineno] = (code.co_filename, lines)

    def add_function(self, function: FunctionType) -> None:
        self.note_home(function)
        self.add(function.__code__, function.__defaults__, function.__kwdefaults__)
        self.add_namespace(vars(function))
        for cell in function.__closure__ or ():
            try:
                self.add(cell.cell_contents)
            except ValueError:
                self.write("unbound")
        if _is_library_code(function.__code__):  # its globals are the library's own
            self.found.packages.add(str(function.__globals__.get("__name__", "builtins")).partition(".")[0])
            return
        self.found.has_user_code = True
        codes = list(_nested(function.__code__))
        instructions = [one for code in codes for one in dis.get_instructions(code)]
        loaded = {one.argval for one in instructions if one.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        names = {name for code in codes for name in code.co_names}
        for name in sorted(loaded & function.__globals__.keys() - _BY_NAME_AT_RUN_TIME):
            self.add(name, function.__globals__[name])
        if dynamic := loaded & _BY_NAME_AT_RUN_TIME:
            self.doubt(f"{function.__name__} calls `{min(dynamic)}`", travels=False)
        if names & _IMPORTERS:
            self.doubt(f"{function.__name__} imports a module by a name that it computes")
        for name in sorted({one.argval for one in instructions if one.opname == "IMPORT_NAME"}):
            self.add_import(function, name.partition(".")[0])
        if names & {"environ", "getenv"}:
            nearby = [*(function.__globals__.get(name) for name in loaded), *(function.__defaults__ or ())]
            words = {one for one in (*nearby, *(c for code in codes for c in code.co_consts)) if isinstance(one, str)}
            self.write(sorted((word, os.environ[word]) for word in words & os.environ.keys()))

    def add_import(self, function: FunctionType, package: str) -> None:
        if package == "__main__":
            self.doubt(f"{function.__name__} imports `__main__`", travels=False)
        elif package in sys.stdlib_module_names:
            pass
        elif package and (spec := find_spec(package)) and spec.origin and is_library_file(spec.origin):
            self.found.packages.add(package)
        else:
            self.doubt(f"{function.__name__} imports {package or 'a sibling'} as it runs; import it at the top")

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


def _is_library_code(code: CodeType) -> bool:
    file = code.co_filename
    return file.startswith("<frozen") or (not file.startswith("<") and is_library_file(file))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
