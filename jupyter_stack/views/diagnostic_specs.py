"""The charts of one learner's predictions, as Vega-Lite. Each is a panel, so that a narrow page can wrap them."""

from jupyter_stack.views.diagnostics import MOST_NAMED_CLASSES, Classification, Density, Pair, Points, Regression
from jupyter_stack.views.names import distinct_labels, shortened
from jupyter_stack.views.theme import (
    BLUE,
    DASHES,
    GREY,
    INK,
    LIGHT_TO_DARK,
    ORANGE,
    SERIES,
    Chart,
    Spec,
    category,
    given,
    layer,
    quantity,
    records,
    titled,
)

_SIDE = 220


def panels(found: Classification | Regression) -> list[Chart]:
    name = shortened(found.learner, 30)
    if isinstance(found, Regression):
        actual, predicted = found.predicted.x_edges, found.residuals.x_edges
        return [
            _density(found.predicted, "Predicted against actual", f"{name}, on holdout rows", "actual", "predicted",
                     ((actual[0], actual[0]), (actual[-1], actual[-1]))),
            _density(found.residuals, "Residuals", f"{name}, on holdout rows", "predicted", "actual - predicted",
                     ((predicted[0], 0), (predicted[-1], 0))),
        ]  # fmt: skip
    return [
        _curves(found, "roc", "ROC", "false positive rate", "true positive rate"),
        _curves(found, "precision_recall", "Precision and recall", "recall", "precision"),
        _curves(found, "calibration", "Calibration", "predicted probability", "observed share"),
        _confusion(found, name),
    ]


def pair_chart(pair: Pair) -> Chart:
    low, high = pair.density.x_edges[0], pair.density.x_edges[-1]
    names = shortened(pair.first, 40), shortened(pair.second, 40)
    return _density(pair.density, "Two learners", shortened(pair.about, 50), *names, ((low, low), (high, high)))


def _guide(points: Points, x: Spec, y: Spec, colour: str = GREY) -> Spec:
    line = layer("line", {"x": x, "y": y}, color=colour, strokeWidth=1, strokeDash=[3, 3])
    return {"data": records({"x": across, "y": up} for across, up in points), **line}


def _curves(found: Classification, kind: str, title: str, x_title: str, y_title: str) -> Chart:
    names = distinct_labels((curves.name for curves in found.curves), 18)
    values = [
        {"line": name, "step": step, "x": across, "y": up}
        for name, curves in zip(names, found.curves, strict=True)
        for step, (across, up) in enumerate(getattr(curves, kind))
    ]
    top = 1.0
    if kind == "calibration":  # a rare class's probabilities would all be in the corner
        top = min(1.0, 1.1 * max((max(point) for one in found.curves for point in one.calibration), default=1)) or 1
    x, y = (quantity(field, text, scale={"domain": [0, top]}) for field, text in (("x", x_title), ("y", y_title)))
    encoding = {"x": x, "y": y, "order": {"field": "step", "type": "quantitative"}}
    if 0 < len(names) <= MOST_NAMED_CLASSES:
        legend = {"orient": "bottom", "columns": 2 if max(map(len, names)) > 8 else 3, "symbolSize": 400}
        for channel, styles in (("color", SERIES), ("strokeDash", DASHES)):
            scale = {"domain": names, "range": list(styles[: len(names)])}
            encoding[channel] = category("line", names, scale=scale, legend=legend | {"symbolType": "stroke"})
        lines = layer("line", encoding, strokeWidth=1.6)
    else:
        lines = layer("line", encoding | {"detail": {"field": "line"}}, color=BLUE, strokeWidth=1, opacity=0.45)
    guides = [] if kind == "precision_recall" else [_guide(((0, 0), (top, top)), x, y)]
    view = {
        "title": titled(title, shortened(found.about, 48)),
        "width": _SIDE,
        "height": _SIDE,
        "layer": [*guides, {"data": records(values), **lines}],
    }
    return Chart(view, f"{title} of {shortened(found.learner, 30)}: {y_title} against {x_title}.")


def _confusion(found: Classification, name: str) -> Chart:
    labels = distinct_labels(found.labels, 18)
    step = max(_SIDE * 4 // 5 // len(labels), 20)
    cells = []
    for actual, line in zip(labels, found.confusion, strict=True):
        for predicted, rows in zip(labels, line, strict=True):
            share = rows / (sum(line) or 1)
            text = _count(rows, step) if rows or len(labels) <= MOST_NAMED_CLASSES else ""
            ink = "white" if share > 0.6 else INK
            cells.append(
                {"actual": actual, "predicted": predicted, "rows": rows, "share": share, "text": text, "ink": ink}
            )
    shade = quantity("share", scale={"domain": [0, 0.5, 1], "range": list(LIGHT_TO_DARK)}, legend=None)
    slant = 0 if max(map(len, labels)) * 6 <= step else -45
    threshold = f"; threshold {found.threshold}" if found.threshold else ""
    view = {
        "title": titled("Confusion matrix", name + threshold),
        "width": step * len(labels),
        "height": step * len(labels),
        "data": records(cells),
        "encoding": {
            "x": category("predicted", labels, "predicted", axis={"labelAngle": slant}),
            "y": category("actual", labels, "actual"),
        },
        "layer": [
            layer("rect", {"fill": shade}, stroke="white", strokeWidth=1),
            layer("text", {"text": {"field": "text"}, "color": given("ink")}, fontSize=12 if step > 40 else 9),
        ],
    }
    right = sum(line[place] for place, line in enumerate(found.confusion)) / sum(map(sum, found.confusion))
    return Chart(view, f"Confusion matrix of {name}: {right:.1%} of the rows are on the diagonal.")


def _count(rows: float, step: int) -> str:
    if rows >= 1000 and step <= 40:
        return f"{rows / 1e6:.1f}M" if rows >= 1e6 else f"{rows / 1000:.0f}k"
    return f"{rows:,.0f}" if rows >= 10 else f"{rows:.2g}"  # weighted rows come in fractions


def _density(density: Density, title: str, about: str, x_title: str, y_title: str, guide: Points) -> Chart:
    xs, ys = density.x_edges, density.y_edges
    cells = [
        {"x": xs[across], "x2": xs[across + 1], "y": ys[up], "y2": ys[up + 1], "rows": rows}
        for across, up, rows in density.cells
    ]
    x, y = (
        quantity(field, text, scale={"domain": [float(f"{end:.8g}") for end in ends], "nice": False, "zero": False})
        for field, text, ends in (("x", x_title, (xs[0], xs[-1])), ("y", y_title, (ys[0], ys[-1])))
    )
    fullest = max(2, *(rows for _, _, rows in density.cells))
    shade = quantity(
        "rows",
        "rows",
        scale={"type": "log", "domain": [1, fullest], "range": ["#b5d4ea", LIGHT_TO_DARK[-1]]},
        legend={"gradientThickness": 8, "gradientLength": 100, "values": [1, fullest], "format": ",d"},
    )
    boxes = {"x": x, "x2": {"field": "x2"}, "y": y, "y2": {"field": "y2"}, "color": shade}
    view = {
        "title": titled(title, about),
        "width": 280,
        "height": 280,
        "layer": [{"data": records(cells), **layer("rect", boxes)}, _guide(guide, x, y, ORANGE)],
    }
    return Chart(view, f"{title}: how many rows have each {x_title} and {y_title}.")
