"""Fitted estimators as graphs. Each gives probabilities if it classifies, else one column of predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from jupyter_stack.ensemble.combiners import Combiner, NonNegativeGLM
from jupyter_stack.ensemble.limits import Limits
from jupyter_stack.export.onnx import boosters, formulas, trees
from jupyter_stack.export.onnx.borrowed import borrowed
from jupyter_stack.export.onnx.catboost import catboost
from jupyter_stack.export.onnx.graph import Graph, Tensor, Unconvertible, Wire, wires_of
from jupyter_stack.export.onnx.steps import function, transformed
from jupyter_stack.learners.anatomy import is_search
from jupyter_stack.learners.frozen import OnColumns

Convert = Callable[[Graph, Any, list[Wire]], Tensor]


def output_of(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    model, wires = _unwrapped(graph, model, wires)
    home = type(model).__module__ + "." + type(model).__name__
    if convert := next((one for start, one in _MODELS.items() if home.startswith(start)), None):
        return convert(graph, model, wires)
    return borrowed(graph, model, wires, len(getattr(model, "classes_", [0])))


def margins_of(graph: Graph, model: Any, wires: list[Wire]) -> tuple[Tensor, int]:
    """A classifier's `decision_function`, and its width."""
    model, wires = _unwrapped(graph, model, wires)
    width = len(model.classes_) if len(getattr(model, "classes_", ())) > 2 else 1
    if hasattr(model, "support_vectors_"):
        return formulas.support_vectors(graph, model, wires), width
    if not hasattr(model, "coef_") or not type(model).__module__.startswith("sklearn."):
        raise Unconvertible(f"the margins of {type(model).__name__}, which are calibrated, have no ONNX form")
    return formulas.linear_scores(graph, model, wires), width


def _unwrapped(graph: Graph, model: Any, wires: list[Wire]) -> tuple[Any, list[Wire]]:
    if isinstance(model, OnColumns):
        named = {wire.name: wire for wire in wires}
        return _unwrapped(graph, model.estimator, [named[name] for name in model.names])
    if isinstance(model, FrozenEstimator) or is_search(model):
        return _unwrapped(graph, model.best_estimator_ if is_search(model) else model.estimator, wires)
    if not isinstance(model, Pipeline):
        return model, wires
    for _, step in model.steps[:-1]:
        wires = transformed(graph, step, wires)
    return _unwrapped(graph, model.steps[-1][1], wires)


def _vote(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    given = model.weights if model.weights is not None else [1.0] * len(model.estimators)
    weights = np.array([weight for (_, one), weight in zip(model.estimators, given, strict=True) if one != "drop"])
    pairs = zip(model.estimators_, weights / weights.sum(), strict=True)
    return graph.op("Sum", *(graph.op("Mul", output_of(graph, one, wires), share) for one, share in pairs))


def _bagging(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    outputs = []
    for one, features in zip(model.estimators_, model.estimators_features_, strict=True):
        output = output_of(graph, one, [wires[at] for at in features])
        classifies = hasattr(model, "classes_")  # then a sample may have lacked a class
        outputs.append(graph.affine(output, np.eye(model.n_classes_)[one.classes_]) if classifies else output)
    return graph.mean(outputs)


def _calibration(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    if model.method not in ("sigmoid", "isotonic"):
        raise Unconvertible(f"CalibratedClassifierCV with method={model.method!r}")
    outputs, two = [], len(model.classes_) == 2
    for one in model.calibrated_classifiers_:
        if hasattr(one.estimator, "decision_function"):
            scores, first = margins_of(graph, one.estimator, wires)[0], 0
        else:
            scores, first = output_of(graph, one.estimator, wires), int(two)
        each = [_curve(graph, curve, graph.columns(scores, [at])) for at, curve in enumerate(one.calibrators, first)]
        outputs.append(graph.both_sides(each[0]) if two else formulas.shares(graph, graph.beside(each)))
    return graph.mean(outputs)


def _curve(graph: Graph, curve: Any, x: Tensor) -> Tensor:
    if hasattr(curve, "a_"):
        return graph.logistic(graph.affine(x, [[-curve.a_]], -curve.b_))
    # An isotonic curve is a sum of ramps. The first is flat, for a curve of one point.
    knots, heights = (values.astype(float) for values in (curve.X_thresholds_, curve.y_thresholds_))
    starts, widths = np.append(knots[0], knots[:-1]), np.append(1, np.diff(knots))
    ramps = graph.op("Clip", graph.op("Div", graph.op("Sub", x, starts), widths), 0.0, 1.0)
    return graph.affine(ramps, np.append(0, np.diff(heights))[:, None], heights[0])


def _on_another_scale(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    y, scale = output_of(graph, model.regressor_, wires), model.transformer_
    if hasattr(scale, "inverse_func"):
        return function(graph, scale.inverse_func, y)
    if type(scale).__name__ not in ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"):
        raise Unconvertible(f"a target transformed by {type(scale).__name__}")
    at_zero, at_one = np.ravel(scale.inverse_transform(np.array([[0.0], [1.0]])))
    return graph.affine(y, [[at_one - at_zero]], at_zero)


def _combiner(graph: Graph, model: Combiner, wires: list[Wire]) -> Tensor:
    each = model.classes if model.classes > 2 else 1
    x, raw = graph.matrix(wires[: model.learners * each]), wires[model.learners * each :]
    weights = np.kron(model.weights_[:, None], np.eye(each))
    if not isinstance(model, NonNegativeGLM):
        x = graph.affine(x, weights)
    else:
        if limits := model.limits_:
            x = _tamed(graph, limits, x, limits.lowest, limits.highest)
        given = x
        if not model.classes:
            x = graph.op("Div", graph.op("Sub", x, model.centre_), model.spread_)
        elif model.classes == 2:
            x = graph.op("Log", graph.op("Div", graph.op("Add", x, model.eps_), graph.op("Sub", 1 + model.eps_, x)))
        else:
            x = graph.op("Log", graph.op("Add", x, model.eps_))
        x = graph.affine(x, weights, model.intercept_)
        if model.scaler_ is not None:
            scaled = graph.matrix(transformed(graph, model.scaler_, raw))
            x = graph.op("Add", x, graph.affine(scaled, np.reshape(np.asarray(model.raw_coefficients_), (-1, each))))
        if not model.classes:
            x = graph.affine(x, [[model.spread_]], model.centre_)
            return _kept_in_range(graph, limits, x, given, np.flatnonzero(model.weights_)) if limits else x
        x = graph.logistic(x) if each == 1 else graph.op("Softmax", x, axis=1)
    if model.classes != 2:
        return x
    return graph.both_sides(x if model.positive else graph.op("Sub", 1.0, x))


def _tamed(graph: Graph, limits: Limits, x: Tensor, lowest: Any, highest: Any) -> Tensor:
    x = graph.op("Where", graph.op("Greater", x, highest), limits.high, x)
    return graph.op("Where", graph.op("LessOrEqual", x, lowest), limits.low, x)


def _kept_in_range(graph: Graph, limits: Limits, made: Tensor, given: Tensor, weighted: Any) -> Tensor:
    if limits.has_columns:
        made = _tamed(graph, limits, made, min(limits.lowest), max(limits.highest))
    low, high = (graph.constant(end) for end in limits.range)
    if len(weighted):
        given = graph.columns(given, weighted)
        low = graph.op("Min", graph.op("ReduceMin", given, [1]), low)
        high = graph.op("Max", graph.op("ReduceMax", given, [1]), high)
    # Min and Max may drop the NaN that marks a row which a learner refuses.
    return graph.op("Where", graph.op("IsNaN", made), made, graph.op("Min", graph.op("Max", made, low), high))


def calibrated(graph: Graph, calibrator: Any, model: Any, wires: list[Wire]) -> Tensor:
    return output_of(graph, calibrator.model, wires_of(*margins_of(graph, model, wires)))


# By how a class's module and name start.
_MODELS: dict[str, Convert] = {
    "jupyter_stack.ensemble.": _combiner,
    "xgboost.": boosters.xgboost,
    "lightgbm.": boosters.lightgbm,
    "catboost.": catboost,
    "sklearn.linear_model.": formulas.linear,
    "sklearn.svm.": formulas.linear,
    "sklearn.discriminant_analysis.Linear": formulas.linear,
    "sklearn.tree.": trees.forest,
    "sklearn.ensemble._forest.": trees.forest,
    "sklearn.ensemble._gb.": trees.gradient_boosting,
    "sklearn.ensemble._hist_gradient_boosting.": trees.histogram_boosting,
    "sklearn.ensemble._voting.": _vote,
    "sklearn.ensemble._bagging.": _bagging,
    "sklearn.calibration.": _calibration,
    "sklearn.neural_network.": formulas.network,
    "sklearn.neighbors._classification.KNeighbors": formulas.neighbours,
    "sklearn.neighbors._regression.KNeighbors": formulas.neighbours,
    "sklearn.naive_bayes.GaussianNB": formulas.gaussian_bayes,
    "sklearn.compose._target.": _on_another_scale,
}
