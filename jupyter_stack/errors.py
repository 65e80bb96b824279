"""The one error that a user's mistake raises, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class StackError(Exception):
    """A mistake in the data, the options or a learner. The message says where it is and what to do."""

    def _render_traceback_(self) -> list[str]:
        # IPython prints these lines in place of a traceback through the library's frames.
        return f"StackError: {self}".splitlines()


class NeedsFits(Exception):
    """What was asked for can't be known without fitting a base learner, and the caller has ruled that out."""


def show_briefly(error: BaseException, text: str) -> None:
    """Have IPython print this in place of an error's traceback, unless the error has a text already."""
    if not hasattr(error, "_render_traceback_"):
        vars(error)["_render_traceback_"] = text.splitlines


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    shown = [repr(str(item)) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """``1 row``, ``2,000 rows``."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def nearest(word: str, known: Iterable[str], least: float = 0.6) -> str | None:
    """The name that was probably meant: one spelt almost alike, one that has the word in it, or the most alike."""
    names, word = {name.casefold(): name for name in known}, word.casefold()
    containing = sorted((name for name in names if f"_{word}_" in f"_{name}_"), key=len)
    found = get_close_matches(word, names, 1, 0.85) or containing or get_close_matches(word, names, 1, least)
    return names[found[0]] if found else None


def unknown(what: str, word: object, known: Iterable[object], where: str = "") -> StackError:
    """The error for a name that doesn't exist, with the nearest one that does."""
    names = list(dict.fromkeys(map(str, known)))
    if (meant := nearest(str(word), names)) is not None:
        hint = f" Did you mean {meant!r}?"
    else:
        hint = f" Choose from {listing(names, 12)}." if names else ""
    return StackError(f"there is no {what} {str(word)!r}{' ' + where if where else ''}.{hint}")
