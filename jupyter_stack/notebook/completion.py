"""Completion in the magics' lines. `%load_ext` imports this, so frames and stacks are known by their looks."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from IPython.core import completer

from jupyter_stack.errors import NeedsFits, StackError
from jupyter_stack.notebook.header import COMMANDS, Word, split
from jupyter_stack.options import CELL_OPTIONS, OPTIONS, Option, flag, quoted
from jupyter_stack.views.help import NAMED_VALUES

_MAGIC = re.compile(r"\s*(%%?)stack\s(.*)", re.DOTALL)
# Whole words, then the one being typed, whose quote may still be open.
_TYPED = re.compile(
    r"""((?:\s+|(?:"(?:[^"]|"")*"|'(?:[^']|'')*')(?=\s)|--[\w-]+=|[^\s"'#]\S*(?=\s))*+)(.*)""", re.DOTALL
)
_MOST_LABELS = 50

Choices = dict[str, str]  # what to type, and the kind of thing that it is


@dataclass
class _Line:
    """The finished words of a line, and the notebook's variables."""

    namespace: Mapping[str, Any]
    arguments: list[str] = field(default_factory=list)
    given: dict[str, list[str]] = field(default_factory=dict)
    current: str | None = None  # the option that the next word belongs to

    def read(self, words: Iterable[Word]) -> None:
        for word in words:
            if word.is_flag:
                self.current = word.text.removeprefix("--").replace("-", "_")
                self.given.setdefault(self.current, [])
            else:
                (self.arguments if self.current is None else self.given[self.current]).append(word.text)

    def value(self, option: str) -> str | None:
        return next(iter(self.given.get(option, ())), None)

    def variables(self, *kinds: str) -> list[str]:
        """Those whose class, or a base of it, has one of these names."""
        return [
            name
            for name, value in list(self.namespace.items())
            if not name.startswith("_") and any(base.__name__ in kinds for base in type(value).__mro__)
        ]

    @property
    def stack(self) -> Any:
        name = self.value("name") or "stack"
        return self.namespace[name] if name in self.variables("Stack") else None

    @property
    def declaration(self) -> Any:
        """Without fitting anything."""
        if self.stack is None:
            return None
        from jupyter_stack.fitting.changes import declaration_of

        with suppress(StackError, NeedsFits):
            return declaration_of(self.stack._state.changes)
        return None

    @property
    def learners(self) -> list[str]:
        return list(self.declaration.names) if self.declaration else []

    @property
    def columns(self) -> list[Any]:
        if self.arguments:
            frame = self.arguments[0]
            return list(self.namespace[frame].columns) if frame in self.variables("DataFrame") else []
        return list(self.declaration.source.table.names) if self.declaration else []

    @property
    def labels(self) -> list[Any]:
        if not self.arguments:
            built = self.stack and self.stack._state.built
            return list(built.result.problem.data.target.labels) if built and built.result else []
        if (target := self.value("target")) in self.columns:
            values = self.namespace[self.arguments[0]][target]
        elif self.arguments[1:] and self.arguments[1] in self.variables("Series"):
            values = self.namespace[self.arguments[1]]
        else:
            return []
        distinct = values.unique() if hasattr(values, "unique") else ()
        labels = sorted(map(str, distinct)) if len(distinct) <= _MOST_LABELS else []
        return [label for label in labels if label not in ("nan", "None", "<NA>")]


def _named(kind: str, names: Iterable[Any]) -> Choices:
    return {quoted(name): kind for name in names if str(name).isprintable()}


def _data(line: _Line) -> Choices:
    return _named("instance", line.variables("DataFrame", "Series", "ndarray", "spmatrix", "sparray"))


def _values(line: _Line, name: str, option: Option) -> Choices:
    if option.reads == "data":
        return _data(line)
    if option.reads in ("column", "columns"):
        below = line.learners if name == "use" and line.value("level") not in (None, "1") else []
        return _named("learner", below) | _named("column", line.columns)
    if name == "positive":
        return _named("label", line.labels)
    if name == "name":
        return _named("instance", line.variables("Stack"))
    if option.reads == "variable":
        return _named("instance", line.variables("Client"))
    return _named("value", NAMED_VALUES.get(name) or option.choices or ["best"] * option.metavar.endswith("|best"))


def _next_words(line: _Line, command: str | None, known: Mapping[str, Option], typed: str) -> Choices:
    flags = {flag(name): "option" for name, one in known.items() if name not in line.given or one.reads == "columns"}
    if typed.startswith("-"):
        return flags
    if typed.startswith("@"):
        return {f"@{name}": "instance" for name in line.variables("list", "tuple", "Index", "str")}
    if line.current is None:
        choices, taken, room = {}, line.arguments, 0
        if command == "drop":
            choices, room = _named("learner", line.learners), len(line.learners)
        elif command == "cache":
            choices, room = {"clear": "value"}, 1
        elif command is None or "DATA" in COMMANDS[command].usage:
            choices, room = _data(line), 2
    elif option := known.get(line.current):
        choices, taken = _values(line, line.current, option), line.given[line.current]
        room = {"columns": len(choices), "data": 2}.get(option.reads, 1)
    else:
        return {}
    used = set(map(quoted, taken))
    choices = {text: kind for text, kind in choices.items() if text not in used and len(taken) < room}
    return choices | (flags if taken or not (choices or line.current) else {})


def complete(before_cursor: str, after_cursor: str, namespace: Mapping[str, Any]) -> tuple[str, Choices]:
    """The word being typed, and what could replace it."""
    if not (magic := _MAGIC.fullmatch(before_cursor)) or not (parts := _TYPED.fullmatch(magic[2])):
        return "", {}
    finished, typed = parts.groups()
    try:
        words = split(finished)
    except StackError:
        return "", {}
    line, command, known = _Line(namespace), None, OPTIONS | CELL_OPTIONS
    if magic[1] == "%":
        if not words and not typed.startswith("-"):
            return typed, {name: "command" for name in COMMANDS if name.startswith(typed)}
        command = words.pop(0).text if words and not words[0].is_flag else "show"
        # A file's name is left to IPython.
        if command not in COMMANDS or (COMMANDS[command].usage == "FILE" and not words and not typed.startswith("-")):
            return "", {}
        known = {**COMMANDS[command].options, "name": CELL_OPTIONS["name"]}
    line.read(words)
    if "name" not in line.given and (later := re.search(r"--name[ =]\s*(\w+)", after_cursor)):
        line.given["name"] = [later[1]]
    start = typed.lstrip("\"'").casefold()
    choices = _next_words(line, command, known, typed)
    return typed, {text: kind for text, kind in choices.items() if text.lstrip('"').casefold().startswith(start)}


def register(shell: Any) -> None:
    """Add the completer to a shell, once."""
    if not hasattr(completer, "context_matcher"):  # before IPython 8.6
        for magic in ("%stack", "%%stack"):
            shell.set_hook("complete_command", _hook, str_key=magic)
        return

    def matcher(context: Any) -> Any:
        before = context.text_until_cursor
        typed, choices = complete(before, context.line_with_cursor[len(before) :], shell.user_ns)
        found = [completer.SimpleCompletion(text, type=kind) for text, kind in choices.items()]
        return {"completions": found, "matched_fragment": typed, "suppress": bool(found), "ordered": True}

    matchers = shell.Completer.custom_matchers
    matchers[:] = [one for one in matchers if getattr(one, "matcher_identifier", None) != __name__]
    matchers.append(completer.context_matcher(identifier=__name__, priority=100)(matcher))


def _hook(shell: Any, event: Any) -> list[str]:
    """A hook can only add to the last token, which ends at any space or quote."""
    before = event.text_until_cursor
    typed, choices = complete(before, event.line[len(before) :], shell.user_ns)
    return [event.symbol + text[len(typed) :] for text in choices if text.startswith(typed)]
