"""The charts that compare learners, as Vega-Lite. `most` keeps a chart to the leading learners."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise

from jupyter_stack.ensemble.scores import ENSEMBLE
from jupyter_stack.views.names import distinct_labels, shortened
from jupyter_stack.views.summary import Correlations, Row, Summary
from jupyter_stack.views.tables import MISSING, parts_of, weight_text
from jupyter_stack.views.theme import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    Chart,
    Spec,
    category,
    given,
    layer,
    quantity,
    records,
    titled,
)

_LONGEST = 24
_SHAPES = {"holdout": "circle", "test": "diamond", "audit": "triangle-up"}
_FOLD_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")
_KEYS = {"holdout": "● holdout", "test": "◊ test", "audit": "∆ audit"}
# Stacked learners mostly correlate above 0.9, so the steps get finer towards 1.
_STEPS = (0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_BANDS = ["below 0", *(f"{low} to {high}" for low, high in pairwise((*_STEPS, 1)))]
_SHADES = ("#fdd9b5", "#e7f0fa", "#d6e6f5", "#bdd7ee", "#9ecae1", "#6baed6", "#2b7bba", "#08519c", "#08265a")
_MOST_NUMBERED = 14


def _labels(summary: Summary, rows: Sequence[Row]) -> list[str]:
    names = distinct_labels((row.name for row in rows), _LONGEST)
    marked = [f" (level {row.level})" if summary.has_levels and not row.is_ensemble else "" for row in rows]
    return [name + mark for name, mark in zip(names, marked, strict=True)]


def _learner_axis(labels: Sequence[str]) -> Spec:
    bold = {"condition": {"test": f"datum.value === '{ENSEMBLE}'", "value": "bold"}, "value": "normal"}
    return category("learner", labels, axis={"labelFontWeight": bold})


def _height(rows: int) -> int:
    return rows * (24 if rows <= 7 else 19 if rows <= 14 else 15)


def _score_axis(summary: Summary, field: str) -> Spec:
    better = "higher" if summary.metric.higher_is_better else "lower"
    title = f"{shortened(summary.metric.title, 30)} ({better} is better)"
    return quantity(field, title, scale={"zero": False, "nice": False, "padding": 10})


def _colour(row: Row) -> str:
    return ORANGE if row.is_ensemble else BLUE


def _of_all(shown: int, total: int, which: str = "best") -> str:
    return f"The {shown} {which} of {total:,} learners" if shown < total else ""


def leaderboard(summary: Summary, most: int | None = None, width: int = 360) -> Chart:
    rows, metric, parts = summary.leading(most), summary.metric.name, parts_of(summary)
    labels = _labels(summary, rows)
    points = [
        {"learner": label, "rows": part, "score": score, "colour": _colour(row) if part == "holdout" else INK}
        for part in parts
        for row, label in zip(rows, labels, strict=True)
        if math.isfinite(score := getattr(row, part)[metric])
    ]
    for point in points:
        point["fill"] = point["colour"] if point["rows"] == "holdout" else "transparent"
    spreads = [
        {"learner": label, "low": row.fold_mean - deviation, "high": row.fold_mean + deviation, "colour": _colour(row)}
        for row, label in zip(rows, labels, strict=True)
        if math.isfinite(deviation := row.fold_deviation)
    ]
    ours = [{"score": one["score"]} for one in points if one["learner"] == ENSEMBLE and one["rows"] == "holdout"]
    x, y = _score_axis(summary, "score"), _learner_axis(labels)
    shape = category("rows", parts, scale={"domain": parts, "range": [_SHAPES[part] for part in parts]}, legend=None)
    spread = {"x": _score_axis(summary, "low"), "x2": {"field": "high"}, "y": y, "color": given("colour")}
    marks = {"x": x, "y": y, "shape": shape, "stroke": given("colour"), "fill": given("fill")}
    view = {
        "title": titled(
            "Leaderboard",
            ("\N{NO-BREAK SPACE}" * 3).join([*(_KEYS[part] for part in parts), *["▬ fold mean ± sd"] * bool(spreads)]),
            _of_all(len(rows) - 1, len(summary.learners)),
        ),
        "width": width,
        "height": _height(len(rows)),
        "layer": [
            {"data": records(ours), **layer("rule", {"x": x}, color=ORANGE, strokeDash=[3, 3], opacity=0.7)},
            {"data": records(spreads), **layer("rule", spread, strokeWidth=5, opacity=0.28)},
            {"data": records(points), **layer("point", marks, size=60, strokeWidth=1.2, opacity=1)},
        ],
    }
    order = ", ".join(labels[:12])
    return Chart(view, f"Leaderboard by {shortened(summary.metric.title, 30)}, best first: {order}.")


def weights(summary: Summary, most: int | None = None, width: int = 320) -> Chart:
    weighted = [row for row in summary.learners if not math.isnan(row.weight)]
    rows = sorted(weighted, key=lambda row: -abs(row.weight))[:most]
    labels = _labels(summary, rows)
    values = [
        {
            "learner": label,
            "weight": row.weight,
            "low": min(row.fold_weights, default=math.nan),
            "high": max(row.fold_weights, default=math.nan),
            "text": weight_text(row.weight) if row.weight else "zero",
            "ink": INK if row.weight else GREY,
        }
        for row, label in zip(rows, labels, strict=True)
    ]
    varies = any(row.fold_weights for row in rows)
    y, title = _learner_axis(labels), summary.weight_kind
    ends = [0, *(row.weight for row in rows), *(weight for row in rows for weight in row.fold_weights)]
    scale = {"nice": False} if any(ends) else {"domain": [0, 1]}
    whisker = {"x": quantity("low", title, scale=scale), "x2": {"field": "high"}, "y": y}
    texts = {"x": {"value": width + 6}, "y": y, "text": {"field": "text"}, "color": given("ink")}
    view = {
        "title": titled(
            "Weights",
            f"Metalearner {shortened(summary.meta_name, 30)}" + "; line: range over folds" * varies,
            _of_all(len(rows), len(weighted), "heaviest"),
        ),
        "width": width,
        "height": _height(len(rows)),
        "data": records(values),
        "layer": [
            layer(
                "bar",
                {"x": quantity("weight", title, scale=scale, stack=None), "y": y},
                color="#7db9de",
                height={"band": 0.65},
            ),
            *[layer("rule", whisker, color=INK, strokeWidth=1.2)] * varies,
            layer("text", texts, align="left"),
        ],
    }
    said = ", ".join(f"{label} {weight_text(row.weight)}" for row, label in zip(rows[:12], labels, strict=False))
    return Chart(view, f"The metalearner's weights: {said}.")


def _correlation_text(value: float) -> str:
    if math.isnan(value):
        return MISSING
    return "1" if value >= 0.9995 else f"{value:.{3 if value >= 0.99 else 2}f}".replace("0.", ".", 1)


def correlations(summary: Summary, matrix: Correlations, most: int | None = None, side: int = 380) -> Chart:
    leading = {row.name for row in summary.learners[:most]}
    places = [place for place, name in enumerate(matrix.names) if name in leading]
    labels = distinct_labels((matrix.names[place] for place in places), _LONGEST)
    numbered = len(places) <= _MOST_NUMBERED
    step = min(44, max(side // len(places), 24 if numbered else 12))
    # The matrix is symmetric, and its diagonal says nothing unless it is all there is.
    below = int(len(places) > 1)
    cells = [
        {
            "learner": labels[down],
            "other": labels[across],
            "correlation": (value := matrix.values[places[down]][places[across]]),
            "band": MISSING if math.isnan(value) else _BANDS[bisect(_STEPS, value)],
            "text": _correlation_text(value),
            "ink": "white" if value >= 0.95 else INK,
        }
        for down in range(len(places))
        for across in range(down + 1 - below)
    ]
    columns, size = labels[: len(labels) - below], 11 if numbered else 9
    level = max(map(len, columns)) * 6 <= step
    slant = {"labelAngle": 0 if level else -40 if numbered else -90, "labelFontSize": size}
    scale = {"domain": [*_BANDS[::-1], MISSING], "range": [*_SHADES[::-1], PALE]}
    legend = {"symbolType": "square", "symbolStrokeWidth": 0, "values": _BANDS[::-1]}
    shade = category("band", (), scale=scale, legend=None if numbered else legend)
    what = "errors" if matrix.residual else "predictions"
    view = {
        "title": titled(
            "Correlations", f"Of holdout {what}; darker is more alike", _of_all(len(places), len(matrix.names))
        ),
        "width": step * len(columns),
        "height": min(step, 24 if side < 300 else 32) * len(columns),
        "data": records(cells),
        "encoding": {
            "x": category("other", columns, axis=slant),
            "y": category("learner", labels[below:], axis={"labelFontSize": size}),
        },
        "layer": [
            layer("rect", {"fill": shade}, stroke="white", strokeWidth=1),
            *[layer("text", {"text": {"field": "text"}, "color": given("ink")})] * numbered,
        ],
    }
    pairs = matrix.pairs()
    extent = f", from {pairs[0][0]:.3f} to {pairs[-1][0]:.3f}" if pairs else ""
    return Chart(view, f"Correlations between the learners' holdout {what}{extent}.")


def folds(summary: Summary, most: int | None = None, width: int = 460) -> Chart:
    rows = summary.leading(most)
    labels = _labels(summary, rows)
    values = [
        {"learner": label, "rank": rank, "fold": fold, "score": score, "colour": _colour(row)}
        for rank, (row, label) in enumerate(zip(rows, labels, strict=True))
        for fold, score in row.folds.items()
    ]
    numbers = sorted({fold for row in rows for fold in row.folds})
    joined = {"detail": {"field": "fold", "type": "nominal"}, "order": {"field": "rank", "type": "quantitative"}}
    marks = {"stroke": given("colour")}
    if 0 < len(numbers) <= len(_FOLD_SHAPES):
        scale = {"domain": numbers, "range": list(_FOLD_SHAPES[: len(numbers)])}
        legend = {"symbolStrokeColor": INK, "symbolStrokeWidth": 1, "symbolSize": 45}
        marks["shape"] = category("fold", numbers, "fold", scale=scale, legend=legend)
    view = {
        "title": titled(
            "Scores by fold", "A line joins one fold's scores", _of_all(len(rows) - 1, len(summary.learners))
        ),
        "width": width,
        "height": _height(len(rows)),
        "data": records(values),
        "encoding": {"x": _score_axis(summary, "score"), "y": _learner_axis(labels)},
        "layer": [
            layer("line", joined, color=GREY, strokeWidth=0.8, opacity=0.6),
            layer("point", marks, size=55, strokeWidth=1.4, opacity=1),
        ],
    }
    return Chart(view, f"Each learner's {shortened(summary.metric.title, 30)} in each fold.")
