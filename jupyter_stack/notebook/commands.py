"""What each magic does: one call of the Python interface, then one output."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from jupyter_stack.data.dataset import Source
from jupyter_stack.engine.runtime import size_in_words
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import StackError, listing, unknown
from jupyter_stack.fitting.declaration import declare_entries
from jupyter_stack.notebook import body, comm
from jupyter_stack.notebook.display import Output
from jupyter_stack.notebook.header import COMMANDS, Header, parse, read_data
from jupyter_stack.options import CELL_OPTIONS, DEFAULT_FOLDS, OPTIONS, flag
from jupyter_stack.sessions import Cell, Change, session
from jupyter_stack.stack import Stack
from jupyter_stack.views.output import bundle

_NAME = {"name": CELL_OPTIONS["name"]}

# The variables that each copy of the user's data was read from.
_origins: WeakKeyDictionary[Source, tuple[str, ...]] = WeakKeyDictionary()


@dataclass
class Call:
    """One call of a magic."""

    shell: Any

    def cell(self, line: str, text: str) -> None:
        header = parse(line, OPTIONS | CELL_OPTIONS, self.shell.user_ns)
        name = self._name(header)
        source = self._source(header)
        if source is None:
            session().named(name)
        with body.running(self.shell, text) as declared:
            for setting in declared.settings.keys() & header.options.keys():
                raise StackError(f"`{setting}` is set both in the cell and by {flag(setting)}. Keep one.")
            if name in declared.learners:
                raise StackError(f"{name!r} is the stack's own variable. Give the learner another name.")
            level, use = header.options.get("level"), header.options.get("use")
            entries = declare_entries(declared.learners, level, use, declared.lines)
        options = {key: value for key, value in header.options.items() if key in OPTIONS} | declared.settings
        self._apply(name, header, Change(source, options, tuple(entries)), declared.notes)

    def line(self, line: str) -> Any:
        first, _, rest = line.strip().replace("\t", " ").partition(" ")
        if first in ("help", "--help", "-h"):
            return print(self.shell.find_line_magic("stack").__doc__, "\n\n`%%stack?` lists the options.")
        command, rest = ("show", line) if not first or first.startswith(("-", "#")) else (first, rest)
        if command not in COMMANDS:
            if command in self.shell.user_ns:
                raise StackError(f"to start a stack from {command}, use two percent signs: `%%stack {line}`.")
            raise unknown("command", command, COMMANDS)
        header = parse(rest, {**COMMANDS[command].options, **_NAME}, self.shell.user_ns)
        return getattr(self, f"do_{command}")(header, *(word.text for word in header.arguments))

    def do_show(self, header: Header, *words: str) -> None:
        _no_words("show", words)
        with self._output() as output:
            self._show(output, session().named(self._name(header)))

    def do_set(self, header: Header, *words: str) -> None:
        _no_words("set", words)
        options = {key: value for key, value in header.options.items() if key in OPTIONS}
        if not options:
            raise StackError("`%stack set` needs options, as in `%stack set --meta greedy`.")
        self._apply(self._name(header), header, Change(options=options))

    def do_auto(self, header: Header, *data: str) -> None:
        options = {key: value for key, value in header.options.items() if key in OPTIONS}
        change = Change(self._source(header), options, auto=True, time_limit=header.options.get("time_limit"))
        self._apply(self._name(header), header, change)

    def do_drop(self, header: Header, *names: str) -> None:
        if not names:
            raise StackError("`%stack drop` needs the names of learners.")
        self._apply(self._name(header), header, Change(dropped=names))

    def do_audit(self, header: Header, *words: str) -> None:
        _no_words("audit", words)
        stack = session().named(self._name(header))
        with self._output() as output:
            stack.audit(header.options.get("folds", DEFAULT_FOLDS))
            self._show(output, stack)

    def do_explore(self, header: Header, *words: str) -> Any:
        _no_words("explore", words)
        return session().named(self._name(header)).explore()

    def do_report(self, header: Header, *words: str) -> None:
        print(f"Wrote {session().named(self._name(header)).report(_file('report', words, 'report.html'))}")

    def do_save(self, header: Header, *words: str) -> None:
        with self._output() as output:
            path = session().named(self._name(header)).save(_file("save", words, "model.stack"))
            output.show({"text/plain": f"Wrote {path}"})

    def do_list(self, header: Header, *words: str) -> Any:
        _no_words("list", words)
        rows = {}
        for name, stack in session().items():
            data, result = stack._problem.data, stack._latest
            rows[name] = {
                "target": data.target.name,
                "rows": len(data),
                "learners": len(stack._declaration.entries),
            }
            if result is not None:
                rows[name] |= {
                    "metric": result.metric.name,
                    ENSEMBLE: result.scores.score(ENSEMBLE, result.metric),
                }
        if not rows:
            return print("There is no stack yet. Start one with `%%stack DATA --target COL`.")
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("stack")

    def do_cache(self, header: Header, *words: str) -> None:
        if words not in ((), ("clear",)):
            raise unknown("cache command", " ".join(words), ["clear"])
        store = session().runtime.store
        if words:
            session().clear_cache()
        entries, size = store.usage()
        print(f"{store.home}: {entries:,} entries, {size_in_words(size)} of at most {size_in_words(store.limit)}.")

    def _name(self, header: Header) -> str:
        """The stack's name. A `Stack` that its variable holds is the one that is meant."""
        name = header.options.get("name") or "stack"
        if not isinstance(name, str) or not name.isidentifier() or iskeyword(name):
            raise StackError(f"--name is also the stack's variable, and {name!r} can't be one.")
        if isinstance(held := self.shell.user_ns.get(name), Stack):
            session().adopt(name, held)
        return name

    def _source(self, header: Header) -> Source | None:
        names = tuple(word.text for word in header.arguments)
        if not names:
            return None
        source = Source.read(*read_data(names, self.shell.user_ns), what=f"`{names[0]}`")
        _origins[source] = names
        return source

    def _cell(self) -> Cell:
        request = self.shell.get_parent() if hasattr(self.shell, "kernel") else {}
        run = request.get("header", {}).get("msg_id") or uuid.uuid4().hex
        return Cell(request.get("metadata", {}).get("cellId"), run)

    def _output(self) -> Output:
        return Output(session().runtime, rich=hasattr(self.shell, "kernel"))

    def _apply(self, name: str, header: Header, change: Change, said: Sequence[str] = ()) -> None:
        namespace = self.shell.user_ns
        if not isinstance(held := namespace.get(name), Stack) and name in namespace:
            raise StackError(
                f"the variable `{name}` already holds a {type(held).__name__}, and won't be overwritten. "
                f"Name the stack with --name, or `del {name}`."
            )
        with self._output() as output, session().undone_on_failure(name):
            stack = session().apply(name, self._cell(), change)
            for option, names in header.variables.items():
                _origins[getattr(stack._declaration.options, option)] = names
            just_read = [
                change.source,
                *(getattr(stack._declaration.options, one) for one in header.variables),
            ]
            self._show(output, stack, just_read, said)
        namespace[name] = stack

    def _show(
        self, output: Output, stack: Stack, just_read: Collection[Source | None] = (), said: Sequence[str] = ()
    ) -> None:
        declaration = stack._declaration
        sources = (declaration.source, declaration.options.test, declaration.options.blend)
        notes = [*said] + [
            f"{listing(_origins[source])} has changed, and differs from the copy that this stack holds. "
            "Run the cell that names it again to use the new data."
            for source in sources
            if isinstance(source, Source) and source not in just_read and self._differs(source)
        ]
        if stack._latest is None:
            output.show({"text/plain": "\n".join([repr(stack), *notes])})
        else:
            rich = hasattr(self.shell, "kernel")
            output.show(bundle(stack._latest, stack._name, notes, rich) | (comm.tag(stack, notes) if rich else {}))

    def _differs(self, source: Source) -> bool:
        names = _origins.get(source, ())
        if not names or not all(name in self.shell.user_ns for name in names):
            return False
        try:
            return Source.read(*read_data(names, self.shell.user_ns)).digest != source.digest
        except StackError:
            return True


def _file(command: str, words: tuple[str, ...], example: str) -> str:
    if len(words) != 1:
        raise StackError(f"`%stack {command}` takes one file, as in `%stack {command} {example}`. Quote any spaces.")
    return words[0]


def _no_words(command: str, words: tuple[str, ...]) -> None:
    if words:
        raise StackError(f"`%stack {command}` doesn't take {listing(words)}. To choose a stack, use --name.")
