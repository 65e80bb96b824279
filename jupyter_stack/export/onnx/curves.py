"""The steps that put each column through a curve of its own: splines and quantiles."""

from math import factorial
from typing import Any

import numpy as np
from scipy import special

from jupyter_stack.export.onnx.graph import INT64, Graph, Tensor, Unconvertible, Wire, wires_of

_BOUND = 1e-7  # QuantileTransformer's
# Peter Acklam's rational approximation of the normal quantile, good to 1e-9. ONNX has no operator for it.
_TAIL_BELOW = 0.02425
_MIDDLE = (
    (-39.69683028665376, 220.9460984245205, -275.9285104469687, 138.357751867269, -30.66479806614716,
     2.506628277459239),
    (-54.47609879822406, 161.5858368580409, -155.6989798598866, 66.80131188771972, -13.28068155288572, 1.0),
)  # fmt: skip
_TAIL = (
    (-0.007784894002430293, -0.3223964580411365, -2.400758277161838, -2.549732539343734, 4.374664141464968,
     2.938163982698783),
    (0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0),
)  # fmt: skip


def _polynomial(graph: Graph, x: Tensor, coefficients: Any) -> Tensor:
    """The highest power's coefficient comes first."""
    total, *rest = coefficients
    for coefficient in rest:
        total = graph.op("Add", graph.op("Mul", x, total), coefficient)
    return Tensor(total)


def _pieces(graph: Graph, x: Tensor, starts: Any) -> Tensor:
    """For each cell, the place in the flattened `starts` of the last in its column's row that isn't above it."""
    columns, count = starts.shape
    graph.widest = max(graph.widest, starts.size)
    passed = graph.cast(graph.op("GreaterOrEqual", graph.op("Unsqueeze", x, [2]), starts[:, 1:]), INT64)
    return graph.op("Add", graph.total(passed, axis=2, keep=False), np.arange(columns) * count)


def _within(graph: Graph, x: Tensor, low: Any, high: Any) -> Tensor:
    """Clipped, with any gap kept."""
    x = graph.op("Where", graph.op("Less", x, low), low, x)
    return graph.op("Where", graph.op("Greater", x, high), high, x)


def splines(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    degree, x = step.degree, graph.matrix(wires)
    if step.extrapolation not in ("constant", "continue") or not degree:
        raise Unconvertible(f"a SplineTransformer of degree {degree} with extrapolation={step.extrapolation!r}")
    knots = np.array([spline.t[degree:-degree] for spline in step.bsplines_])
    x = _within(graph, x, knots[:, 0], knots[:, -1]) if step.extrapolation == "constant" else x
    starts, each = knots[:, :-1], step.n_features_out_ // len(wires)
    pieces = _pieces(graph, x, starts)
    coefficients = []
    for power in range(degree, -1, -1):  # of each piece's Taylor series, which is exact
        slopes = np.vstack([spline(own, nu=power) for spline, own in zip(step.bsplines_, starts, strict=True)])
        coefficients.append(graph.op("Gather", slopes[:, :each] / factorial(power), pieces))
    offset = graph.op("Unsqueeze", graph.op("Sub", x, graph.op("Gather", starts.ravel(), pieces)), [2])
    values = graph.op("Flatten", _polynomial(graph, offset, coefficients))
    values = graph.filled(values, 0) if getattr(step, "handle_missing", None) == "zeros" else values
    return wires_of(values, step.n_features_out_, step.sparse_output)


def quantiles(graph: Graph, step: Any, wires: list[Wire]) -> list[Wire]:
    known, ranks = step.quantiles_.T.astype(float), step.references_
    x = _within(graph, graph.matrix(wires), known[:, 0], known[:, -1])
    pieces = _pieces(graph, x, known)
    rises = np.diff(known, append=np.inf)
    slopes = np.diff(ranks, append=1) / np.where(rises > 0, rises, 1)
    # A value that several quantiles share gets the middle of their ranks.
    shared = np.array([(ranks[np.searchsorted(one, one)] + ranks) / 2 for one in known])
    start, slope, rank, at_start = (
        graph.op("Gather", np.broadcast_to(table, known.shape).ravel(), pieces)
        for table in (known, slopes, ranks, shared)
    )
    between = graph.op("Add", graph.op("Mul", graph.op("Sub", x, start), slope), rank)
    p = graph.op("Where", graph.op("Equal", x, start), at_start, between)
    normal = step.output_distribution == "normal"
    p = graph.op("Where", graph.op("GreaterOrEqual", x, known[:, -1] - _BOUND * normal), 1.0, p)
    p = graph.op("Where", graph.op("LessOrEqual", x, known[:, 0] + _BOUND * normal), 0.0, p)
    return wires_of(_normal(graph, p) if normal else p, len(wires))


def _normal(graph: Graph, p: Tensor) -> Tensor:
    def ratio(x: Tensor, pair: Any) -> Tensor:
        return graph.op("Div", *(_polynomial(graph, x, one) for one in pair))

    centred = graph.op("Sub", p, 0.5)
    middle = graph.op("Mul", ratio(graph.op("Mul", centred, centred), _MIDDLE), centred)
    beyond = _within(graph, graph.op("Sub", 0.5, graph.op("Abs", centred)), _BOUND / 2, 1.0)
    tail = ratio(graph.op("Sqrt", graph.op("Mul", graph.op("Log", beyond), -2.0)), _TAIL)
    tail = graph.op("Mul", tail, graph.op("Neg", graph.op("Sign", centred)))
    most = -float(special.ndtri(_BOUND))
    return _within(graph, graph.op("Where", graph.op("Less", beyond, _TAIL_BELOW), tail, middle), -most, most)
