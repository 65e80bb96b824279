"""Running a `%%stack` cell's body, and finding what it declares."""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_stack.errors import StackError, show_briefly
from jupyter_stack.notebook import families, mistakes
from jupyter_stack.notebook.statements import SETTINGS, assigned, bare_name, can_be_learners, declares, read
from jupyter_stack.notebook.tracebacks import explained, syntax_error

_ABSENT = object()


@dataclass(frozen=True)
class Body:
    learners: dict[str, Any]
    lines: dict[str, int]
    settings: dict[str, Any]
    notes: list[str]  # on lines that look like options, and are none


class _Run:
    def __init__(self, shell: Any, text: str, earlier: Collection[str]) -> None:
        self.shell, self.namespace, self.earlier = shell, shell.user_ns, earlier
        self.lines: dict[str, int] = {}  # of the names that may declare something
        self.shadowed: dict[str, Any] = {}  # what the notebook has under the names that stay inside the cell
        self.unread: dict[str, int] = {}  # the learners that no later line has used, with their lines
        self.written = ["", *text.split("\n")]  # the header is line 1
        # IPython drops blank lines at the top, and messages must still point right.
        blank = text[: len(text) - len(text.lstrip())].count("\n")
        source = "\n" * (1 + blank) + shell.transform_cell(text).lstrip("\n")
        self.file = shell.compile.cache(source, shell.execution_count)
        try:
            self.statements = ast.parse(source, self.file).body
        except SyntaxError as error:
            raise StackError(syntax_error(error, self.written)) from None
        self.used = {name for statement in self.statements for name in read(statement)}

    def is_learner(self, name: str) -> bool:
        """What can't be a learner is an error if nothing else in the cell has a use for it."""
        value = self.namespace.get(name)
        return name not in SETTINGS and declares(value) and (name not in self.used or can_be_learners(value))

    def execute(self, statement: ast.stmt) -> None:
        before = {name: self.namespace.get(name, _ABSENT) for name in assigned(statement)}
        for name in read(statement):
            self.unread.pop(name, None)
        mistakes.check_not_replaced(statement, self.unread)
        try:
            value = self._value_of(statement)
        except SyntaxError as error:
            raise StackError(syntax_error(error, self.written)) from None
        except Exception as error:
            show_briefly(error, explained(error, statement, self.file, self.written, self.namespace, self.earlier))
            raise
        for name in (name for name in before if not name.startswith("_")):
            self.lines[name] = statement.lineno
            if name in SETTINGS:
                self.shadowed.setdefault(name, before[name])
            elif self.is_learner(name):
                self.shadowed.setdefault(name, before[name])
                self.unread[name] = statement.lineno
            else:
                self.shadowed.pop(name, None)
        if (name := bare_name(statement)) and not name.startswith("_"):
            self.lines.setdefault(name, statement.lineno)
        mistakes.check_statement(statement, value, self.namespace)

    def _value_of(self, statement: ast.stmt) -> Any:
        if isinstance(statement, ast.Expr):
            code = self.shell.compile(ast.Expression(statement.value), self.file, "eval")
        else:
            checked = families.Checked().visit(copy.deepcopy(statement))
            code = self.shell.compile(ast.Module([checked], []), self.file, "exec")
        return eval(code, self.shell.user_global_ns, self.namespace)

    def restore(self, names: Mapping[str, Any]) -> None:
        for name, value in names.items():
            if value is _ABSENT:
                self.namespace.pop(name, None)
            else:
                self.namespace[name] = value


@contextmanager
def running(shell: Any, text: str, earlier: Collection[str]) -> Iterator[Body]:
    """Run the body in the notebook's namespace. Learners' and settings' names leave it with the context.

    `earlier` are the names of the learners that the stack already has.
    """
    run = _Run(shell, text, earlier)
    namespace, outside = run.namespace, dict(run.namespace)
    namespace[families.HELPER] = partial(families.with_members, {})
    try:
        for statement in run.statements:
            run.execute(statement)
        values = {name: namespace[name] for name in run.lines if name in namespace}
        learners = {name: value for name, value in values.items() if run.is_learner(name)}
        for name in learners:  # a family that was filled after its line
            run.shadowed.setdefault(name, outside.get(name, _ABSENT))
        changed = [name for name, value in namespace.items() if outside.get(name, _ABSENT) is not value]
        notes = mistakes.check_idle_names(run.statements, namespace, [*learners, *SETTINGS], changed)
        # A class that uses the module `xgb` must not find the learner `xgb` among its globals.
        run.restore({name: old for name, old in run.shadowed.items() if old is not _ABSENT and not declares(old)})
        yield Body(learners, run.lines, {name: values[name] for name in SETTINGS if name in values}, notes)
    finally:
        run.restore(run.shadowed | {families.HELPER: _ABSENT})
