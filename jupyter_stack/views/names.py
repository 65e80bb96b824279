"""The user's names and labels, made fit to show. They can hold any character, and be any length."""

from collections import Counter
from collections.abc import Iterable
from os.path import commonprefix

# Vega groups marks in JavaScript objects, which have these keys already.
_INHERITED = ("constructor", "hasOwnProperty", "isPrototypeOf", "toLocaleString", "toString", "valueOf", "__proto__")


def visible(text: object) -> str:
    """With control characters spelt out: they would steer a terminal, and are not allowed in an SVG."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def flowed(prose: str) -> str:
    """A message on one line. Libraries break theirs wherever they like."""
    return visible(" ".join(prose.split()))


def shortened(text: object, most: int) -> str:
    """Cut in the middle, because the members of a family differ at the end."""
    text = visible(text)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def distinct_labels(names: Iterable[object], most: int) -> list[str]:
    """Short labels, no two the same: a chart would draw those as one."""
    texts = [f"{text} " if text in _INHERITED else text for text in map(visible, names)]
    alike: dict[str, list[str]] = {}
    for text in texts:
        alike.setdefault(shortened(text, most), []).append(text)
    labels = [_telling(text, alike[shortened(text, most)], most) for text in texts]
    while len(set(labels)) < len(labels):
        counts = Counter(labels)
        labels = [f"{label} [{place}]" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]
    return labels


def _telling(text: str, alike: list[str], most: int) -> str:
    """Cut so as to keep the place where it first differs from those that are like it."""
    head, shared = most // 4, len(commonprefix(alike))  # noqa: RUF071  (these are not paths)
    if len(alike) == 1 or len(text) <= most or shared <= head:
        return shortened(text, most)
    return f"{text[:head]}…{shortened(text[shared:], most - head - 1)}"
