"""Reading the line after `%%stack` or `%stack`."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import combinations
from typing import Any

from jupyter_stack.errors import StackError, listing, unknown
from jupyter_stack.options import CELL_OPTIONS, HABITS, OPTIONS, Option, flag, quoted, unknown_option

# A quote inside a quoted word is doubled. Backslashes are plain, for the sake of Windows paths.
_WORD = re.compile(r"""\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)'|(#.*)|(--[\w-]+)=|([^\s"']\S*))""", re.DOTALL)
_MOST_WORDS = 200


@dataclass(frozen=True)
class Command:
    usage: str
    about: str
    options: Mapping[str, Option] = field(default_factory=dict)  # besides --name


COMMANDS = {
    "show": Command("", "Show the stack's report. This is the default."),
    "explore": Command("", "Show the dashboard."),
    "auto": Command(
        "[DATA] OPTIONS",
        "Add learners that suit the data; with --time-limit SECONDS, as many as fit in it.",
        OPTIONS | {"time_limit": Option("SECONDS", "value", "Go down a longer list of learners for this long.")},
    ),
    "set": Command("OPTIONS", "Change options, as on a %%stack line.", OPTIONS),
    "drop": Command("NAME... [OPTIONS]", "Remove learners, and change any options in the same step.", OPTIONS),
    "audit": Command("[--folds K]", "Score the whole stack by nested cross-validation.", {"folds": OPTIONS["folds"]}),
    "report": Command("FILE", "Write a self-contained HTML report."),
    "save": Command("FILE", "Write the stack to a .stack or .onnx file."),
    "list": Command("", "List the session's stacks."),
    "cache": Command("[clear]", "Show the cache's place and size, or empty it."),
}


@dataclass(frozen=True)
class Word:
    text: str
    quoted: bool = False

    @property
    def is_flag(self) -> bool:
        return not self.quoted and bool(re.match(r"--|-[a-zA-Z]", self.text))


def split(line: str) -> list[Word]:
    words, position, line = [], 0, line.rstrip()
    while position < len(line):
        if not (match := _WORD.match(line, position)):
            raise StackError(f"a quote is not closed in: {line[position:].strip()}")
        double, single, comment, assigned, plain = match.groups()
        if double is not None or single is not None:
            words.append(Word(single.replace("''", "'") if double is None else double.replace('""', '"'), True))
        elif comment is None:
            words.append(Word(assigned or plain))
        position = match.end()
    return words


@dataclass(frozen=True)
class Header:
    arguments: list[Word]
    options: dict[str, Any]
    variables: dict[str, tuple[str, ...]]  # for the options that are data, the names that they were given by


def parse(line: str, known: Mapping[str, Option], namespace: Mapping[str, Any]) -> Header:
    """The words before the first option, and each option's value with its variables looked up."""
    arguments: list[Word] = []
    given: dict[str, list[Word]] = {}
    current = arguments
    words = split(line)
    _check_spelling(words, known)
    for word in words:
        if not word.is_flag:
            current.append(word)
            continue
        name = word.text.removeprefix("--").replace("-", "_")
        if name not in known:
            if name.startswith("_") and name[1:] in known:
                raise StackError(f"an option starts with two hyphens: {flag(name[1:])}.")
            raise unknown_option(name, known, flag)
        if name in given and known[name].reads != "columns":
            raise StackError(f"{flag(name)} is given twice. Keep one.")
        current = given.setdefault(name, [])
    options = {name: _value(name, known[name], words, namespace) for name, words in given.items()}
    variables = {
        name: tuple(word.text.removeprefix("@") for word in given[name])
        for name, value in options.items()
        if isinstance(value, tuple) and known[name].reads == "data"
    }
    return Header(arguments, options, variables)


def _check_spelling(words: list[Word], known: Mapping[str, Option]) -> None:
    """Refuse options that are written as in Python, as a word processor changes them, or over several lines."""
    line = " ".join('""' if word.quoted else word.text for word in words)
    if line.endswith("\\"):
        raise StackError("the options must all be on one line, which a backslash doesn't continue. Join the lines.")
    if spaced := re.search(r"(--[\w-]+) = ?(\S*)", line):
        raise StackError(f"an option takes no spaces around `=`. Write {spaced[1]} {spaced[2]}.")
    if dashed := re.search(r"(?<!\S)-?[\u2010-\u2015\u2212]+-?([a-z][\w-]*)", line):
        raise StackError(f"{dashed[0]!r} starts with a dash, where an option has two hyphens. Write --{dashed[1]}.")
    for option, key, value in re.findall(r"(--\S+ )?(?<!\S)([\w-]+) ?= ?(\S*)", line):
        name = HABITS.get(key, key.replace("-", "_"))
        if name in known and not option:  # an option's own value may have `=` in it
            raise StackError(f"options are written as {flag(name)} {value}.")


def check_quotes(header: Header, columns: Collection[Hashable]) -> None:
    """Refuse a column's name that has spaces and no quotes, which has been read as several names."""
    known = {" ".join(str(column).split()) for column in columns}
    for name, option in (OPTIONS | CELL_OPTIONS).items():
        given = header.options.get(name)
        words = list(map(str, given)) if option.reads == "columns" and isinstance(given, list) else []
        if known.issuperset(words):
            continue
        for first, last in combinations(range(min(len(words), _MOST_WORDS)), 2):
            column = " ".join(words[first : last + 1])
            if column in known and not known.issuperset(words[first : last + 1]):
                raise StackError(f"{column!r} is one column, so it needs quotes: {flag(name)} {quoted(column)}.")


def refuse_bare_options(words: Sequence[str], known: Mapping[str, Option]) -> None:
    """For words that are in the place of something else, and can't be that."""
    for word, after in zip(words, [*words[1:], ""], strict=False):
        if (name := HABITS.get(word, word.replace("-", "_"))) in known and (after or word not in HABITS):
            raise StackError(f"an option starts with two hyphens: {flag(name)} {after or known[name].metavar}.")


def variable(name: str, namespace: Mapping[str, Any]) -> Any:
    name = name.removeprefix("@")
    if name in namespace:
        return namespace[name]
    if "," in name:
        raise StackError(f"{name!r} is not a variable's name. Separate names with spaces, not commas.")
    if not name.isidentifier():
        raise StackError(f"{name!r} is not a variable's name. Assign the value to a variable, and name that.")
    public = [one for one in namespace if not one.startswith("_")]
    if get_close_matches(name, public, cutoff=0.7):
        raise unknown("variable", name, public)
    frames = [one for one in public if hasattr(type(namespace[one]), "columns")]
    others = f" The frames are {listing(frames)}." if frames else ""
    raise StackError(f"there is no variable {name!r}. Run the cell that makes it first.{others}")


def read_data(names: tuple[str, ...], namespace: Mapping[str, Any]) -> tuple[Any, Any]:
    """A frame and None, or features and labels."""
    if unknown_names := [name for name in names if name not in namespace and len(names) > 2]:
        refuse_bare_options(names[names.index(unknown_names[0]) :], OPTIONS | CELL_OPTIONS)
    if len(names) > 2:
        raise StackError(f"data is a frame, or features and labels, but there are {listing(names)}.")
    if names[0] in COMMANDS and names[0] not in namespace:
        raise StackError(f"{names[0]} is a command, which takes one percent sign and no body: `%stack {names[0]}`.")
    if names[1:] and names[1] not in namespace and names[1] in getattr(variable(names[0], namespace), "columns", ()):
        raise StackError(f"{names[1]!r} is a column, not a variable. Write --target {quoted(names[1])}.")
    return variable(names[0], namespace), variable(names[1], namespace) if names[1:] else None


def _value(name: str, option: Option, words: list[Word], namespace: Mapping[str, Any]) -> Any:
    if len(words) == 1 and not words[0].quoted and words[0].text.lower() == "none":
        return None
    if not words:
        if option.metavar.startswith("["):
            return True
        raise StackError(f"{flag(name)} needs a value: {flag(name)} {option.metavar}.")
    values = [variable(one.text, namespace) if one.text[:1] == "@" and not one.quoted else one.text for one in words]
    if option.reads == "columns":
        return [one for value in values for one in option.checked(name, value) or ()]
    text = words[0].text
    if option.reads == "data" and not re.match(r"[-+.\d]", text):
        if isinstance(share := variable(text, namespace), float):
            return share
        return read_data(tuple(word.text for word in words), namespace)
    if name in ("folds", "meta", "metric") and re.fullmatch(r"[\w.]+\(.*", text):
        code = " ".join(word.text for word in words)
        raise StackError(f"the first line holds no Python. Write `{name} = {code}` in the body of a %%stack cell.")
    if len(words) > 1:
        if len(words) > 2:
            refuse_bare_options([word.text for word in words[1:]], OPTIONS)
        raise StackError(
            f"{flag(name)} takes one value, but has {listing(word.text for word in words)}. "
            "Quote a name that has spaces, and put the data before the options."
        )
    if values[0] is not text or option.reads in ("column", "word"):
        return values[0]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return variable(text, namespace) if option.reads == "variable" or (text != "best" and text in namespace) else text
