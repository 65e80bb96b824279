"""Decision trees of any library as ONNX nodes, and the readers of scikit-learn's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from onnx import numpy_helper

from jupyter_stack.data.text import Array
from jupyter_stack.export.onnx.graph import INT64, ML, Graph, Tensor, Unconvertible, Wire
from jupyter_stack.export.onnx.steps import transformed, without_names

_GROUP_NODES, _MOST_GROUPS = 2_000, 64


@dataclass(frozen=True)
class Tree:
    """Nodes, with the root first. A row goes left if its feature is at most the threshold."""

    left: Array  # negative for a leaf
    right: Array
    feature: Array
    threshold: Array
    gaps_left: Array
    values: Array  # nodes by outputs
    first_output: int = 0


class Subsets:
    """Splits on sets of categories. Each becomes one more column, which is 0 for the rows that go left."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._places: dict[tuple[int, frozenset[int], bool, bool], int] = {}

    def column(self, feature: int, codes: Any, codes_left: bool, gaps_left: bool) -> int:
        key = (int(feature), frozenset(map(int, codes)), codes_left, bool(gaps_left))
        return self._places.setdefault(key, self._width + len(self._places))

    def added_to(self, graph: Graph, x: Tensor) -> Tensor:
        if not self._places:
            return x
        tensors, order = [x], list(range(self._width))
        for feature in sorted({key[0] for key in self._places}):
            splits = [key for key in self._places if key[0] == feature]
            other = 1 + max(max(key[1], default=0) for key in splits)
            table = [[(code in one) != left for _, one, left, _ in splits] for code in range(other + 1)]
            table.append([not key[3] for key in splits])
            codes = graph.columns(x, [feature])
            known = graph.op("Clip", graph.filled(codes, 0), 0.0, float(other))
            codes = graph.op("Where", graph.op("IsNaN", codes), other + 1.0, known)
            tensors.append(graph.cast(graph.rows_of(np.array(table), graph.cast(codes, INT64))))
            order += [self._places[key] for key in splits]
        graph.widest = max(graph.widest, len(order))
        return graph.columns(graph.beside(tensors), np.argsort(order).tolist())


def summed(graph: Graph, x: Tensor, trees: Sequence[Tree], outputs: int, centred: bool = True) -> Tensor:
    """The sum of the trees' leaves, in groups that are small enough to stay in a core's cache."""
    sizes = np.cumsum([len(tree.left) for tree in trees])
    size = max(_GROUP_NODES, sizes[-1] // _MOST_GROUPS)
    groups = groupby(zip(sizes // size, trees, strict=True), lambda pair: pair[0])
    totals = [_group(graph, x, [tree for _, tree in group], outputs, centred) for _, group in groups]
    return totals[0] if len(totals) == 1 else graph.op("Sum", *totals)


def _group(graph: Graph, x: Tensor, trees: Sequence[Tree], outputs: int, centred: bool) -> Tensor:
    """The node answers in single precision, so each tree's mean is taken out and added back in double."""
    offset = np.zeros(outputs)
    parts: dict[str, list[Array]] = {}
    for number, tree in enumerate(trees):
        leaves = tree.left < 0
        values = tree.values[leaves].astype(float)
        if centred:
            offset[tree.first_output : tree.first_output + values.shape[1]] += values.mean(axis=0)
            values = values - values.mean(axis=0)
        kept = values != 0
        kept[:, 0] = True  # every leaf needs a weight
        leaf, output = np.nonzero(kept)
        for name, part in {
            "nodes_treeids": np.full(len(leaves), number),
            "nodes_nodeids": np.arange(len(leaves)),
            "nodes_featureids": np.where(leaves, 0, tree.feature),
            "nodes_truenodeids": np.where(leaves, 0, tree.left),
            "nodes_falsenodeids": np.where(leaves, 0, tree.right),
            "nodes_missing_value_tracks_true": np.where(leaves, 0, tree.gaps_left),
            "nodes_values_as_tensor": np.where(leaves, 0.0, tree.threshold),
            "nodes_modes": leaves,
            "target_treeids": np.full(len(leaf), number),
            "target_nodeids": np.flatnonzero(leaves)[leaf],
            "target_ids": output + tree.first_output,
            "target_weights_as_tensor": values[leaf, output],
        }.items():
            parts.setdefault(name, []).append(part)
    attributes: dict[str, Any] = {}
    for name, some in parts.items():
        joined = np.concatenate(some)
        if name.endswith("tensor"):
            attributes[name] = numpy_helper.from_array(joined.astype(float))
        elif name == "nodes_modes":
            attributes[name] = [b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in joined]
        else:
            attributes[name] = joined.astype(np.int64).tolist()
    total = graph.cast(graph.op("TreeEnsembleRegressor", x, domain=ML, n_targets=outputs, **attributes))
    return graph.op("Add", total, offset) if centred else total


def _plain(model: Any) -> Tree:
    tree = model.tree_
    return Tree(
        tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left, tree.value[:, 0]
    )


def forest(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    trees = [_plain(one) for one in getattr(model, "estimators_", [model])]
    # Uncentred votes add up exactly, which matters to trees on the level above.
    classifies = hasattr(model, "classes_")
    x, outputs = graph.single(graph.matrix(wires)), trees[0].values.shape[1]
    if outputs == 2:  # one output is much quicker than two
        second = summed(graph, x, [replace(tree, values=tree.values[:, 1:]) for tree in trees], 1, centred=False)
        total = graph.affine(second, [[-1, 1]], [len(trees), 0])
    else:
        total = summed(graph, x, trees, outputs, centred=not classifies)
    return graph.op("Div", total, float(len(trees)))


def gradient_boosting(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    if model.init not in (None, "zero"):
        raise Unconvertible("gradient boosting that starts from another estimator")
    outputs, zeros = model.estimators_.shape[1], np.zeros((1, len(wires)), dtype=np.float32)
    trees = [
        replace(tree := _plain(one), values=tree.values * model.learning_rate, first_output=output)
        for stage in model.estimators_
        for output, one in enumerate(stage)
    ]
    # What it starts from isn't public, but is what the trees leave unexplained of any row.
    classifies, unnamed = hasattr(model, "classes_"), without_names(model)
    start = np.ravel(unnamed.decision_function(zeros) if classifies else unnamed.predict(zeros))
    start = start - model.learning_rate * np.array([[one.predict(zeros)[0] for one in stage] for stage in model]).sum(0)
    margins = graph.op("Add", summed(graph, graph.single(graph.matrix(wires)), trees, outputs), start)
    if not classifies:
        return margins
    return graph.probabilities(graph.op("Mul", margins, 2.0) if model.loss == "exponential" else margins, outputs)


def histogram_boosting(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    # scikit-learn has no public view of these trees.
    stages, start = model._predictors, np.ravel(model._baseline_prediction)
    if model.is_categorical_ is not None:  # its trees read the categories first, as codes
        pairs = list(zip(wires, model.is_categorical_, strict=True))
        codes = transformed(
            graph, model._preprocessor.named_transformers_["encoder"], [w for w, is_one in pairs if is_one]
        )
        wires = [*codes, *(wire for wire, is_one in pairs if not is_one)]
    subsets = Subsets(len(wires))
    trees = [_histogram_tree(one, output, subsets) for stage in stages for output, one in enumerate(stage)]
    margins = graph.op("Add", summed(graph, subsets.added_to(graph, graph.matrix(wires)), trees, len(start)), start)
    if hasattr(model, "classes_"):
        return graph.probabilities(margins, len(start))
    return graph.op("Exp", margins) if model.loss in ("poisson", "gamma") else margins


def _histogram_tree(tree: Any, output: int, subsets: Subsets) -> Tree:
    nodes = tree.nodes
    feature, threshold, gaps_left = (
        nodes["feature_idx"].astype(int),
        nodes["num_threshold"].copy(),
        nodes["missing_go_to_left"],
    )
    for node in np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)):
        words = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        feature[node], threshold[node] = subsets.column(feature[node], codes, True, gaps_left[node]), 0.5
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    return Tree(left, nodes["right"], feature, threshold, gaps_left, nodes["value"][:, None], output)
