"""A summary as text, for a terminal of 80 to 100 columns."""

import textwrap

from jupyter_stack.errors import counted
from jupyter_stack.views.names import distinct_labels, flowed, visible
from jupyter_stack.views.summary import Correlations, Summary
from jupyter_stack.views.tables import Table, leading_table

_PROSE, _TABLE = 80, 100
_MOST_ROWS, _LARGEST_MATRIX = 20, 6


def text_of(summary: Summary) -> str:
    verdict = _wrapped(str(summary.verdict))
    if summary.keep_best:
        verdict += f"\nTo keep only the best learner:\n  {visible(summary.keep_best)}"
        if summary.calibration_lost:
            verdict += f"\n{_wrapped(summary.calibration_lost)}"
    blocks = [
        verdict,
        _table(leading_table(summary, _MOST_ROWS)),
        _correlations(summary.correlations),
        _wrapped(f"{summary.setting} {summary.effort}"),
        "\n".join(_wrapped(f"Note: {note}", indent="  ") for note in summary.notes),
        f"To edit these learners, start from this cell. It fits nothing.\n{summary.offered}" if summary.offered else "",
    ]
    return "\n\n".join(block for block in blocks if block)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(flowed(text), _PROSE, subsequent_indent=indent, break_on_hyphens=False)


def _aligned(columns: list[list[str]]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in columns]
    lines = (
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in zip(*columns, strict=True)
    )
    return "\n".join(lines)


def _table(table: Table) -> str:
    columns = [[visible(column.title), *map(column.text, table.rows)] for column in table.columns]
    sizes = [max(map(len, column)) + 2 for column in columns]
    while len(columns) > 1 and sum(sizes) > _TABLE - 16:  # the last columns matter least
        del columns[-1], sizes[-1]
    names = distinct_labels((row.name for row in table.rows), min(32, max(16, _TABLE - 5 - sum(sizes))))
    rest = f"\nand {counted(table.hidden, 'more learner')}" if table.hidden else ""
    return _aligned([["learner", *names], *columns]) + rest


def _correlations(correlations: Correlations) -> str:
    if not (pairs := correlations.pairs()):
        return ""
    if len(correlations.names) > _LARGEST_MATRIX:
        least, most = (f"{value:.3f} ({first} and {second})" for value, first, second in (pairs[0], pairs[-1]))
        return _wrapped(f"Holdout predictions correlate from {least} to {most}.")
    columns = [
        [label, *("" if other <= place else f"{value:.3f}".replace("nan", "n/a") for other, value in enumerate(line))]
        for place, (label, line) in enumerate(
            zip(distinct_labels(correlations.names, 14), correlations.values, strict=True)
        )
    ]
    lower = [["correlation", *distinct_labels(correlations.names, 20)], *columns[:-1]]
    return _aligned([[title, *rest] for title, _, *rest in lower])
