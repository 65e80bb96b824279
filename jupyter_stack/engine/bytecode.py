"""The names that a function's code uses, read from its instructions."""

import dis
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Literal, NamedTuple

from jupyter_stack.engine.shown import CLOCK_CALLS, shown_offsets

_SAY_NOTHING = {"EXTENDED_ARG", "NOP", "PUSH_NULL", "PRECALL", "KW_NAMES"}
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOCAL = ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_LOOK_UP = ("getattr", "hasattr", "vars", "dir")
_GETTERS = {"attrgetter", "methodcaller", "getmembers"}
_NEVER_MODULES = ("self", "X", "y", "df")


class Chain(NamedTuple):
    """`name.a.b`, as far as the dots go. What follows any other expression has no name."""

    scope: Literal["global", "local"]
    name: str
    attributes: tuple[str, ...]
    stamps_a_log: bool = False  # it is named like a clock, and is only printed or logged


@dataclass
class Uses:
    chains: set[Chain] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)  # modules; the empty text for a relative import
    aliases: set[tuple[str, str]] = field(default_factory=set)  # each name that an import binds, and to what
    called_bare: set[str] = field(default_factory=set)  # what is called with no argument, or with None
    texts: set[str] = field(default_factory=set)
    looks_up_any_name: bool = False  # as `getattr(thing, name)` and `vars(thing)` do, where the thing may be a module
    makes_sets: bool = False

    def names(self, scope: str) -> set[str]:
        return {chain.name for chain in self.chains if chain.scope == scope}


def uses_of(code: CodeType) -> Uses:
    """Of the code, and of the functions, classes and comprehensions in it."""
    uses = Uses()
    for one in _nested(code):
        steps = list(_steps(one))
        _read_chains(steps, shown_offsets(one), uses)
        _read_imports(steps, uses)
        uses.makes_sets |= any(step.opname == "BUILD_SET" or step.argval in ("set", "frozenset") for step in steps)
        uses.texts.update(constant for constant in one.co_consts if isinstance(constant, str))
    uses.chains.update(Chain("global", name, ()) for name in named_in_expressions(code))
    return uses


def named_in_expressions(code: CodeType) -> set[str]:
    """The variables in pandas' ``query("age > @limit")`` and `eval`, which pandas looks up as the code runs."""
    texts = [
        text
        for one in _nested(code)
        if {"query", "eval"} & set(one.co_names)
        for text in one.co_consts
        if isinstance(text, str)
    ]
    return {name for text in texts for name in re.findall(r"@([^\W\d]\w*)", text)}


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        if "_FAST" in step.opname and isinstance(step.argval, tuple):  # from Python 3.13, one stands for two
            for opname, name in zip(re.findall("(?:LOAD|STORE)_FAST", step.opname), step.argval, strict=True):
                yield step._replace(opname=opname, argval=name)
        elif step.opname not in _SAY_NOTHING:
            yield step


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _read_chains(steps: list[dis.Instruction], shown: set[int], uses: Uses) -> None:
    at = 0
    while at < len(steps):
        step, start = steps[at], at
        if step.opname in _ATTRIBUTE:
            name = ""
        elif step.opname.startswith((*_GLOBAL, *_LOCAL)):
            name, at = step.argval, at + 1
        else:
            at += 1
            continue
        attributes = []
        while steps[at].opname in _ATTRIBUTE:
            attributes.append(steps[at].argval)
            at += 1
        is_getattr = bool(start) and _is_getattr(steps[start - 1], steps[at : at + 2])
        may_be_module = name not in _NEVER_MODULES or attributes[:1] not in ([], ["__dict__"])
        is_argument = bool(start) and steps[start - 1].argval in _LOOK_UP and not is_getattr
        uses.looks_up_any_name |= may_be_module and (is_argument or "__dict__" in attributes)
        uses.looks_up_any_name |= not _GETTERS.isdisjoint([name, *attributes])
        if _is_bare_call(steps[at : at + 2]) and (name != "self" or len(attributes) > 1):
            uses.called_bare.add([name, *attributes][-1])
        elif is_getattr:
            attributes.append(steps[at].argval)
        scope: Literal["global", "local"] = "global" if step.opname in _GLOBAL else "local"
        stamps_a_log = step.offset in shown and [name, *attributes][-1] in CLOCK_CALLS
        uses.chains.add(Chain(scope, name, tuple(attributes), stamps_a_log))


def _is_bare_call(after: list[dis.Instruction]) -> bool:
    if after[0].opname == "LOAD_CONST" and after[0].argval is None:
        return after[1].opname == "CALL" and after[1].arg == 1
    return after[0].opname == "CALL" and after[0].arg == 0


def _is_getattr(before: dis.Instruction, after: list[dis.Instruction]) -> bool:
    """Whether the chain between these is in `getattr(chain, "name")`, which is one more dot."""
    looks_up = before.opname in _GLOBAL and before.argval in ("getattr", "hasattr")
    named = after[0].opname == "LOAD_CONST" and isinstance(after[0].argval, str)
    has_default = len(after) > 1 and after[1].opname in ("LOAD_CONST", "LOAD_SMALL_INT")
    return looks_up and named and (has_default or (after[1].opname, after[1].arg) == ("CALL", 2))


def _read_imports(steps: list[dis.Instruction], uses: Uses) -> None:
    module, bound, takes_names = "", "", False
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            is_relative, takes_names = steps[at - 2].argval, steps[at - 1].argval is not None
            module = "" if is_relative else step.argval
            bound = module.partition(".")[0]
            uses.imports.add(module)
        elif step.opname == "IMPORT_FROM":
            bound = f"{module}.{step.argval}" if takes_names else module
        elif bound and step.opname.startswith("STORE_"):
            uses.aliases.add((step.argval, bound))
            bound = ""
