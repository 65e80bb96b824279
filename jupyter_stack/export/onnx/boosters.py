"""XGBoost's and LightGBM's trees, read from their JSON."""

import json
from typing import Any

import numpy as np
from scipy import special

from jupyter_stack.export.onnx.graph import Graph, Tensor, Unconvertible, Wire
from jupyter_stack.export.onnx.trees import Subsets, Tree, summed

_XGBOOST_LOG = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LIGHTGBM_LOG = ("poisson", "gamma", "tweedie")


def xgboost(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    outputs = max(int(learner["learner_model_param"]["num_class"]), 1)
    start = np.atleast_1d(json.loads(learner["learner_model_param"]["base_score"])).astype(float)
    logistic = objective in ("binary:logistic", "reg:logistic")
    start = special.logit(start) if logistic else np.log(start) if objective in _XGBOOST_LOG else start
    x = graph.single(graph.matrix(wires))
    # It takes the absent cells of a sparse matrix for gaps.
    for gap in {float(model.missing), *([0.0] if any(wire.sparse for wire in wires) else [])}:
        x = x if np.isnan(gap) else graph.op("Where", graph.op("Equal", x, gap), np.nan, x)
    if booster["name"] == "gblinear":
        *weights, bias = np.reshape(booster["model"]["weights"], (-1, outputs))
        margins = graph.affine(graph.filled(x, 0), weights, bias + start)
    else:
        inner, subsets = booster.get("gbtree", booster)["model"], Subsets(len(wires))
        best = learner["attributes"].get("best_iteration")
        used = inner["trees"][: None if best is None else inner["iteration_indptr"][int(best) + 1]]
        shares = booster.get("weight_drop") or inner.get("weight_drop") or [1.0] * len(used)
        trees = [_xgboost_tree(*one, subsets) for one in zip(used, inner["tree_info"], shares, strict=False)]
        margins = graph.op("Add", summed(graph, subsets.added_to(graph, x), trees, outputs), start)
    if hasattr(model, "classes_"):
        return graph.probabilities(margins, outputs)
    return graph.logistic(margins) if logistic else graph.op("Exp", margins) if objective in _XGBOOST_LOG else margins


def _xgboost_tree(tree: Any, output: int, share: float, subsets: Subsets) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Unconvertible("XGBoost with multi_strategy='multi_output_tree'")
    conditions, feature = np.array(tree["split_conditions"], dtype=np.float32), np.array(tree["split_indices"])
    # Its rows go left when they are below the threshold, in single precision.
    threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(float)
    for node, first, size in zip(*(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True):
        codes = tree["categories"][first : first + size]
        feature[node], threshold[node] = subsets.column(feature[node], codes, False, tree["default_left"][node]), 0.5
    left, right, gaps_left = (np.array(tree[key]) for key in ("left_children", "right_children", "default_left"))
    # Pruning leaves nodes that no row reaches, which onnxruntime refuses.
    reached = [0]
    for node in reached:
        reached += [left[node], right[node]] if left[node] >= 0 else []
    place = np.full(len(left) + 1, -1)
    place[reached] = np.arange(len(reached))
    values = conditions[reached, None].astype(float) * share
    return Tree(
        place[left[reached]], place[right[reached]], feature[reached], threshold[reached], gaps_left[reached],
        values, output,
    )  # fmt: skip


def lightgbm(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    dumped = model.booster_.dump_model()
    objective, *words = str(dumped.get("objective")).split()
    outputs, subsets = dumped["num_tree_per_iteration"], Subsets(len(wires))
    if model.get_params().get("linear_tree") or model.get_params().get("zero_as_missing"):
        raise Unconvertible("LightGBM with linear_tree or zero_as_missing")
    trees = [_lightgbm_tree(one["tree_structure"], at % outputs, subsets) for at, one in enumerate(dumped["tree_info"])]
    margins = summed(graph, subsets.added_to(graph, graph.matrix(wires)), trees, outputs)
    if dumped["average_output"]:
        margins = graph.op("Div", margins, len(trees) / outputs)
    for steepness in (float(word.partition(":")[2]) for word in words if word.startswith("sigmoid:")):
        margins = graph.op("Mul", margins, steepness)
    if objective == "multiclassova":
        return graph.logistic(margins)
    if hasattr(model, "classes_"):
        return graph.probabilities(margins, outputs)
    if objective == "cross_entropy":
        return graph.logistic(margins)
    if "sqrt" in words:
        return graph.op("Mul", margins, graph.op("Abs", margins))
    return graph.op("Exp", margins) if objective in _LIGHTGBM_LOG else margins


def _lightgbm_tree(root: Any, output: int, subsets: Subsets) -> Tree:
    nodes, rows = [root], []
    for node in nodes:
        if "split_feature" not in node:
            rows.append((-1, -1, 0, 0.0, False, node["leaf_value"]))
            continue
        feature, threshold = node["split_feature"], node["threshold"]
        if node["decision_type"] == "==":
            feature, threshold = subsets.column(feature, str(threshold).split("||"), True, False), 0.5
        # A column that had no gaps in training reads a gap as 0.
        gaps_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((len(nodes), len(nodes) + 1, feature, threshold, gaps_left, 0.0))
        nodes += [node["left_child"], node["right_child"]]
    left, right, feature, threshold, gaps_left, values = map(np.array, zip(*rows, strict=True))
    return Tree(left, right, feature, threshold, gaps_left, values[:, None], output)
