"""The models that are matrix arithmetic: linear ones, networks, neighbours, kernels and naive Bayes."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from jupyter_stack.data.text import Array
from jupyter_stack.export.onnx.borrowed import borrowed
from jupyter_stack.export.onnx.graph import Graph, Tensor, Unconvertible, Wire


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=float)


def linear_scores(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    return graph.affine(graph.matrix(wires), np.atleast_2d(_dense(model.coef_)).T, model.intercept_)


def linear(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    name = type(model).__name__
    if hasattr(model, "support_vectors_") and not hasattr(model, "classes_"):
        return support_vectors(graph, model, wires)
    if hasattr(model, "support_vectors_") or not hasattr(model, "coef_"):
        return borrowed(graph, model, wires, len(getattr(model, "classes_", [0])))
    scores = linear_scores(graph, model, wires)
    if not hasattr(model, "classes_"):
        tweedie = name == "TweedieRegressor" and (model.link == "log" or (model.link == "auto" and model.power > 0))
        return graph.op("Exp", scores) if tweedie or name in ("PoissonRegressor", "GammaRegressor") else scores
    width = len(np.atleast_2d(model.coef_))
    if name != "SGDClassifier":
        return graph.probabilities(scores, width)
    if model.loss == "modified_huber":
        each = graph.op("Div", graph.op("Add", graph.op("Clip", scores, -1.0, 1.0), 1.0), 2.0)
    else:
        each = graph.logistic(scores)
    return graph.both_sides(each) if width == 1 else shares(graph, each)


def network(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    x = graph.matrix(wires)
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        x, graph.widest = graph.affine(x, weights, bias), max(graph.widest, len(bias))
        if model.activation != "identity":
            x = graph.logistic(x) if model.activation == "logistic" else graph.op(model.activation.title(), x)
    x = graph.affine(x, model.coefs_[-1], model.intercepts_[-1])
    if hasattr(model, "classes_"):
        return graph.probabilities(x, model.n_outputs_)
    return graph.op("Exp", x) if model.out_activation_ == "exp" else x


def _squared_distances(graph: Graph, x: Tensor, points: Array) -> Tensor:
    # Centring keeps the expansion precise, and a whole centre keeps the ties of whole numbers exact.
    centre = points.mean(axis=0).round()
    x, points = graph.op("Sub", x, centre), points - centre
    graph.widest = max(graph.widest, 3 * len(points))
    across = graph.affine(x, -2 * points.T, (points**2).sum(axis=1))
    return graph.op("Add", across, graph.total(graph.op("Mul", x, x)))


def _distances(graph: Graph, x: Tensor, points: Any, manhattan: bool) -> Tensor:
    """From each row to each of the points, which are the same for all rows or each row's own."""
    apart = graph.op("Sub", graph.op("Unsqueeze", x, [1]), points)
    return graph.op("ReduceL1" if manhattan else "ReduceL2", apart, [2], keepdims=0)


def neighbours(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    metric = model.effective_metric_
    manhattan = metric in ("manhattan", "cityblock", "l1")
    if callable(model.weights) or not (manhattan or metric in ("euclidean", "l2")):
        raise Unconvertible("neighbours need the Euclidean or Manhattan distance, and weights by name")
    # scikit-learn has no public view of the rows that it keeps.
    x, points, y = graph.matrix(wires), _dense(model._fit_X), model._y
    if manhattan:
        graph.widest = max(graph.widest, points.size)
    graph.op("TopK", _distances(graph, x, points, True) if manhattan else _squared_distances(graph, x, points),
             [model.n_neighbors], largest=0)  # fmt: skip
    graph.nodes[-1].output.append(nearest := graph.fresh("nearest"))
    values = np.eye(len(model.classes_))[y] if hasattr(model, "classes_") else np.reshape(y, (-1, 1)).astype(float)
    votes = graph.op("Gather", values, nearest, axis=0)
    if model.weights != "distance":
        return graph.op("Div", graph.total(votes, keep=False), float(model.n_neighbors))
    distances = _distances(graph, x, graph.op("Gather", points, nearest, axis=0), manhattan)
    # Neighbours at no distance share all the weight.
    weights = graph.normalised(graph.op("Div", 1.0, graph.op("Max", distances, 1e-200)))
    return graph.total(graph.op("Mul", votes, graph.op("Unsqueeze", weights, [2])), keep=False)


def support_vectors(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    x, points, dual = graph.matrix(wires), _dense(model.support_vectors_), _dense(model.dual_coef_)
    gamma = float(model._gamma)  # "scale" is resolved only here
    if model.kernel == "rbf":
        kernel = graph.op("Exp", graph.op("Mul", _squared_distances(graph, x, points), -gamma))
    elif model.kernel == "linear":
        kernel = graph.affine(x, points.T)
    elif model.kernel in ("poly", "sigmoid"):
        inner = graph.affine(x, gamma * points.T, model.coef0)
        kernel = graph.op("Pow", inner, float(model.degree)) if model.kernel == "poly" else graph.op("Tanh", inner)
    else:
        raise Unconvertible("a support vector machine with a kernel of your own")
    graph.widest = max(graph.widest, len(points))
    if len(dual) == 1:
        return graph.affine(kernel, dual.T, model.intercept_)
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    pairs = list(combinations(range(len(model.classes_)), 2))
    weights = [np.where(owner == i, dual[j - 1], 0) + np.where(owner == j, dual[i], 0) for i, j in pairs]
    duels = graph.affine(kernel, np.transpose(weights), model.intercept_)
    first, second = np.eye(len(model.classes_))[np.transpose(pairs)]
    votes = graph.affine(graph.cast(graph.op("Less", duels, 0.0)), second - first, first.sum(axis=0))
    confidence = graph.affine(duels, first - second)
    bound = graph.op("Mul", graph.op("Add", graph.op("Abs", confidence), 1.0), 3.0)
    return graph.op("Add", votes, graph.op("Div", confidence, bound))


def gaussian_bayes(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    apart = graph.op("Sub", graph.op("Unsqueeze", graph.matrix(wires), [1]), model.theta_)
    squares = graph.total(graph.op("Div", graph.op("Mul", apart, apart), -2 * model.var_), axis=2, keep=False)
    graph.widest = max(graph.widest, model.var_.size)
    start = np.log(model.class_prior_) - np.log(model.var_).sum(axis=1) / 2
    return graph.op("Softmax", graph.op("Add", squares, start), axis=1)


def shares(graph: Graph, x: Tensor) -> Tensor:
    """A tiny number makes the classes equally likely where none has any probability."""
    return graph.normalised(graph.op("Add", x, 1e-30))
