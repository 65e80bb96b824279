"""The one error that a user's mistake raises, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class StackError(Exception):
    """A mistake in the data, the options or a learner. The message says where it is and what to do."""

    def _render_traceback_(self) -> list[str]:
        # IPython prints these lines in place of a traceback through the library's frames.
        return f"StackError: {self}".splitlines()


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    shown = [repr(str(item)) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    """``1 row``, ``2,000 rows``."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def unknown(what: str, word: object, known: Iterable[object], where: str = "") -> StackError:
    """The error for a name that doesn't exist, with the nearest one that does."""
    names = {str(name).casefold(): str(name) for name in known}
    if nearest := get_close_matches(str(word).casefold(), names, n=1):
        hint = f" Did you mean {names[nearest[0]]!r}?"
    else:
        hint = f" Choose from {listing(names.values(), 12)}." if names else ""
    return StackError(f"there is no {what} {str(word)!r}{' ' + where if where else ''}.{hint}")
