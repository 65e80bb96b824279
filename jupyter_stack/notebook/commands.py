"""What each magic does: one call of the Python interface, then one output."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from keyword import iskeyword
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from jupyter_stack.data.dataset import Source
from jupyter_stack.engine.runtime import shared_runtime, size_in_words
from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.errors import NeedsFits, StackError, listing, show_briefly, unknown
from jupyter_stack.fitting.audit import checked_folds
from jupyter_stack.fitting.changes import Change, declaration_of, earlier_versions
from jupyter_stack.fitting.declaration import Declaration, copied_options, declare_entries
from jupyter_stack.fitting.state import State
from jupyter_stack.notebook import body, comm, hooks, mistakes
from jupyter_stack.notebook.display import Output
from jupyter_stack.notebook.header import COMMANDS, Header, check_quotes, parse, read_data, refuse_bare_options
from jupyter_stack.notebook.request import Request
from jupyter_stack.options import CELL_OPTIONS, DEFAULT_FOLDS, OPTIONS, flag
from jupyter_stack.sessions import session
from jupyter_stack.stack import Stack
from jupyter_stack.views.output import NO_LEARNERS, bundle

_NAME = {"name": CELL_OPTIONS["name"]}

# The variables that each copy of the user's data was read from.
_origins: WeakKeyDictionary[Source, tuple[str, ...]] = WeakKeyDictionary()


@dataclass
class Call:
    """One call of a magic."""

    shell: Any

    def cell(self, line: str, text: str) -> None:
        with _stopping_briefly():
            self._cell(parse(line, OPTIONS | CELL_OPTIONS, self.shell.user_ns), text)

    def _cell(self, header: Header, text: str) -> None:
        name, start = _name(header), self._start(header)
        above = start or _declared(_named(name))
        with body.running(self.shell, text, above.names if above else ()) as declared:
            for setting in declared.settings.keys() & header.options.keys():
                raise StackError(f"`{setting}` is set both in the cell and by {flag(setting)}. Keep one.")
            if name in declared.learners:
                raise StackError(f"{name!r} is the stack's own variable. Give the learner another name.")
            level, use = header.options.get("level"), header.options.get("use")
            entries = declare_entries(declared.learners, level, use, declared.lines)
        options = _options(header) | _settings(declared)
        self._apply(header, Change(start, options, tuple(entries)), declared.notes)

    def line(self, line: str) -> Any:
        first, _, rest = line.strip().replace("\t", " ").partition(" ")
        if first in ("help", "--help", "-h"):
            return print(self.shell.find_line_magic("stack").__doc__, "\n\n`%%stack?` lists the options.")
        command = first
        if not first or first.startswith(("-", "#")):
            mistakes.check_no_learners_follow(hooks.register(self.shell).source, self.shell.user_ns)
            command, rest = "show", line
        if command not in COMMANDS:
            if command in self.shell.user_ns:
                raise StackError(f"to start a stack from {command}, use two percent signs: `%%stack {line}`.")
            raise unknown("command", command, COMMANDS)
        header = parse(rest, {**COMMANDS[command].options, **_NAME}, self.shell.user_ns)
        with _stopping_briefly():
            return getattr(self, f"do_{command}")(header, *(word.text for word in header.arguments))

    def do_show(self, header: Header, *words: str) -> None:
        _no_words("show", words)
        with self._output() as output:
            self._show(output, _name(header), _named(_name(header))._state)

    def do_set(self, header: Header, *words: str) -> None:
        _no_words("set", words)
        if not (options := _options(header)):
            raise StackError("`%stack set` needs options, as in `%stack set --meta greedy`.")
        self._apply(header, Change(options=options))

    def do_auto(self, header: Header, *data: str) -> None:
        time_limit = header.options.get("time_limit")
        self._apply(header, Change(self._start(header), _options(header), auto=True, time_limit=time_limit))

    def do_drop(self, header: Header, *names: str) -> None:
        if not names:
            raise StackError("`%stack drop` needs the names of learners.")
        self._apply(header, Change(options=_options(header), dropped=names))

    def do_audit(self, header: Header, *words: str) -> None:
        _no_words("audit", words)
        self._apply(header, Change(audit=checked_folds(header.options.get("folds", DEFAULT_FOLDS))))

    def do_explore(self, header: Header, *words: str) -> Any:
        _no_words("explore", words)
        return _named(_name(header)).explore()

    def do_report(self, header: Header, *words: str) -> None:
        print(f"Wrote {_named(_name(header)).report(_file('report', words, 'report.html'))}")

    def do_save(self, header: Header, *words: str) -> None:
        with self._output() as output:
            path = _named(_name(header)).save(_file("save", words, "model.stack"))
            output.show({"text/plain": f"Wrote {path}"})

    def do_list(self, header: Header, *words: str) -> Any:
        _no_words("list", words)
        rows = {}
        for name, stack in session().listed().items():
            data, result = stack._state.problem.data, stack._state.current().result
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
        store = shared_runtime().store
        if words:
            clear_cache()
        entries, size = store.usage()
        print(f"{store.home}: {entries:,} entries, {size_in_words(size)} of at most {size_in_words(store.limit)}.")

    def _start(self, header: Header) -> Declaration | None:
        names = tuple(word.text for word in header.arguments)
        if not names:
            return None
        source = Source.read(*read_data(names, self.shell.user_ns), what=f"`{names[0]}`")
        # Every cell with DATA keeps its copy, so those of the same data share one.
        same = (known for known, origin in _origins.items() if origin == names and known.digest == source.digest)
        source = next(same, source)
        _origins[source] = names
        return Declaration(source)

    def _output(self) -> Output:
        return Output(Request.of(self.shell), has_result=True)

    def _apply(self, header: Header, change: Change, said: Sequence[str] = ()) -> None:
        """Nothing is assigned until the result is on show, so a cell that fails or is stopped changes nothing."""
        name = _name(header)
        self._check_variable(name)
        if change.start:
            stack, last = None, session().last_declared(name)
            state = State(shared_runtime(), last._state.memory if last else {})
        else:
            stack = _named(name)
            state = stack._state
        for option, names in header.variables.items():
            _origins[change.options[option]] = names
        just_read = [*change.options.values(), change.start and change.start.source]
        above = change.start or (stack and _declared(stack))
        if above:
            check_quotes(header, above.source.table.names)
        with self._output() as output:
            try:
                state = state.after(change)
            except StackError as error:
                older = self._older_copies(above, just_read) if above else []
                raise StackError("\n".join([str(error), *_cells_meant(name, change, str(error)), *older])) from None
            self._show(output, name, state, just_read, said)
        session().assign(name, Stack._of(state) if stack is None else stack._take(state))

    def _check_variable(self, name: str) -> None:
        held = self.shell.user_ns.get(name)
        if name in self.shell.user_ns and not isinstance(held, Stack) and not session().is_reused_below(name):
            raise StackError(
                f"the variable `{name}` already holds a {type(held).__name__}, and won't be overwritten. "
                f"Name the stack with --name, or `del {name}`."
            )

    def _show(
        self, output: Output, name: str, state: State, just_read: Collection[object] = (), said: Sequence[str] = ()
    ) -> None:
        built = state.current()
        notes = [*said, *earlier_versions(state.changes), *self._older_copies(built.declaration, just_read)]
        if built.result is None:
            output.show({"text/plain": "\n".join([NO_LEARNERS, *notes])})
        else:
            result, rich = state.reported(), Request.of(self.shell).is_rich
            output.show(bundle(result, name, notes, rich) | (comm.tag(result, name, notes) if rich else {}))

    def _older_copies(self, declaration: Declaration, just_read: Collection[object]) -> list[str]:
        sources = (declaration.source, declaration.options.test, declaration.options.blend)
        return [
            f"{listing(_origins[source])} has changed, and differs from the older copy that this stack holds. "
            "To use the new data, run the cell that names it again, below the cell that changes it."
            for source in sources
            if isinstance(source, Source) and not any(source is one for one in just_read) and self._differs(source)
        ]

    def _differs(self, source: Source) -> bool:
        names = _origins.get(source, ())
        if not names or not all(name in self.shell.user_ns for name in names):
            return False
        try:
            return Source.read(*read_data(names, self.shell.user_ns)).digest != source.digest
        except StackError:
            return True


def clear_cache() -> None:
    """Empty the cache. Stacks keep their results, and are fitted again when they next change."""
    shared_runtime().store.clear()
    for stack in session().stacks:
        stack._state.memory = {}


@contextmanager
def _stopping_briefly() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as error:
        show_briefly(error, "KeyboardInterrupt: stopped. Every finished fit is kept, and running this again resumes.")
        raise


def _name(header: Header) -> str:
    name = header.options.get("name") or "stack"
    if not isinstance(name, str) or not name.isidentifier() or iskeyword(name):
        raise StackError(f"--name is also the stack's variable, and {name!r} can't be one.")
    return name


def _named(name: str) -> Stack:
    stacks = session().declared()
    if name in stacks:
        return stacks[name]
    if reason := hooks.started_below(name):
        raise StackError(f"there is no stack {name!r} yet. {reason}")
    if not stacks:
        raise StackError("there is no stack yet. Start one with `%%stack DATA --target COL`.")
    if name == "stack":
        raise StackError(
            f"there is no stack 'stack'. Name one of {listing(stacks)} with --name, or start it with DATA."
        )
    raise unknown("stack", name, stacks, "for --name")


def _declared(stack: Stack) -> Declaration | None:
    """Without fitting anything, for the sake of messages."""
    with suppress(NeedsFits):
        return declaration_of(stack._state.changes)
    return None


def _settings(declared: body.Body) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in declared.settings.items():
        try:
            settings |= copied_options({name: value})
        except StackError as error:
            raise StackError(
                f"`{name}` (line {declared.lines[name]}) is a setting of the stack: {error}\n"
                "If it is a variable of your own, give it another name."
            ) from None
    return settings


def _cells_meant(name: str, change: Change, message: str) -> list[str]:
    """Where the learners and options are that a message is about, if this cell doesn't have them."""

    def subjects(one: Change) -> list[str]:
        options = [form for option in one.options for form in (f"`{option}`", f"{flag(option)} ")]
        return [*(f"learner {entry.name!r}" for entry in one.learners), *options]

    cells = {} if change.start else session().cells(above=session().running)
    sources = {
        subject: cell.source
        for cell in cells.values()
        for earlier in cell.declared_for(name)
        for subject in subjects(earlier)
        if subject in message and subject not in subjects(change) and cell.source
    }
    return [
        f"Note: {one.strip()} is from the cell above that begins: {' '.join(source.split()):.70}"
        for one, source in sources.items()
    ][:3]


def _options(header: Header) -> dict[str, Any]:
    return copied_options({name: value for name, value in header.options.items() if name in OPTIONS})


def _file(command: str, words: tuple[str, ...], example: str) -> str:
    if len(words) != 1:
        raise StackError(f"`%stack {command}` takes one file, as in `%stack {command} {example}`. Quote any spaces.")
    return words[0]


def _no_words(command: str, words: tuple[str, ...]) -> None:
    if words:
        refuse_bare_options(words, {**COMMANDS[command].options, **_NAME})
        raise StackError(f"`%stack {command}` doesn't take {listing(words)}. To choose a stack, use --name.")
