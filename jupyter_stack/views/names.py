"""The user's names and labels, made fit to show. They can hold any character, and be any length."""

from collections import Counter
from collections.abc import Iterable


def visible(text: object) -> str:
    """With control characters spelt out: they would steer a terminal, and are not allowed in an SVG."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: object, most: int) -> str:
    """Cut in the middle, because the members of a family differ at the end."""
    text = visible(text)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def distinct_labels(names: Iterable[object], most: int) -> list[str]:
    """Short labels, numbered where two would be the same: a chart would draw those as one."""
    labels = [shortened(name, most) for name in names]
    while len(set(labels)) < len(labels):
        counts = Counter(labels)
        labels = [f"{label} [{place}]" if counts[label] > 1 else label for place, label in enumerate(labels, 1)]
    return labels
