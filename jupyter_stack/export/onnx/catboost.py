"""CatBoost's trees, with the target statistics that it keeps for categories and for combinations of them.

CatBoost's own ONNX export refuses categories, so this reads its JSON.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jupyter_stack.data.text import Array
from jupyter_stack.export.onnx.graph import INT64, Graph, Tensor, Unconvertible, Wire
from jupyter_stack.export.onnx.trees import Tree, summed

# A combination's key starts at 0, and becomes M * (key + M * part) for each part, modulo 2**64.
_M, _WORD = 0x4906BA494954CB65, 2**64
_EMPTY_BUCKET = _WORD - 1

Split = tuple[int, float, bool]  # a column, its threshold, and whether a gap is at or below that


def catboost(graph: Graph, model: Any, wires: list[Wire]) -> Tensor:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unconvertible("CatBoost with text_features or embedding_features")
    if any(wires[at].levels is None for at in model.get_cat_feature_indices()):
        raise Unconvertible("CatBoost with cat_features, behind steps that take the raw frame")
    dumped = _dumped(model, wires)
    x, splits = _features(graph, dumped, wires)
    scale, bias = dumped["scale_and_bias"]
    outputs = len(bias) or 1
    if "oblivious_trees" in dumped:
        trees = [_oblivious(tree, splits, outputs) for tree in dumped["oblivious_trees"]]
    else:
        trees = [_nested(tree, splits, outputs) for tree in dumped["trees"]]
    margins = graph.affine(summed(graph, x, trees, outputs), np.eye(outputs) * scale, bias)
    loss = str(model.get_all_params().get("loss_function")).partition(":")[0]
    if loss == "MultiClassOneVsAll":
        return graph.logistic(margins)
    if hasattr(model, "predict_proba"):
        return graph.probabilities(margins, outputs)
    return graph.op("Exp", margins) if loss in ("Poisson", "Tweedie") else margins


def _dumped(model: Any, wires: list[Wire]) -> Any:
    """Given rows that hold every level, the JSON also has each level's hash."""
    from catboost import Pool

    rows, pool = max(len(wire.levels or ()) for wire in wires), None
    if categorical := model.get_cat_feature_indices():
        columns = [np.resize(np.array(wire.levels, dtype=object), rows) if wire.levels else 0.0 for wire in wires]
        frame = pd.DataFrame(dict(enumerate(columns)))
        pool = Pool(frame, cat_features=categorical, feature_names=model.feature_names_)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(file := Path(folder, "model.json")), format="json", pool=pool)
        return json.loads(file.read_text(encoding="utf-8"))


def _signed(number: int, bits: int = 64) -> int:
    return int((number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))


def _features(graph: Graph, dumped: Any, wires: list[Wire]) -> tuple[Tensor, list[Split]]:
    """The columns that the trees read, and their splits in CatBoost's own numbering."""
    info = dumped["features_info"]
    x = graph.single(graph.matrix(wires))
    tensors, width, splits = [x], len(wires), []
    numbers = {one["feature_index"]: one for one in info.get("float_features") or ()}
    for one in numbers.values():
        gaps_low = one["nan_value_treatment"] != "AsTrue"
        splits += [(one["flat_feature_index"], float(np.float32(cut)), gaps_low) for cut in one["borders"] or ()]
    hash_of = {one["value"]: _signed(one["hash"], 32) for one in info.get("cat_features_hash") or ()}
    hashes = {}
    for one in info.get("categorical_features") or ():
        wire = wires[one["flat_feature_index"]]
        table = np.array([[hash_of[level]] for level in wire.levels or ()])
        hashes[one["feature_index"]] = hashed = graph.rows_of(table, graph.cast(graph.matrix([wire]), INT64))
        if values := one.get("values"):
            tensors.append(graph.cast(graph.op("Equal", hashed, values)))
            splits += [(width + at, 0.5, True) for at in range(len(values))]
            width += len(values)
    if statistics := info.get("ctrs"):
        tensors.append(_statistics(graph, x, numbers, hashes, statistics, dumped["ctr_data"]))
        for at, one in enumerate(statistics):
            splits += [(width + at, float(np.float32(cut)), True) for cut in one["borders"]]
        graph.widest = max(graph.widest, 4 * (width + len(statistics)))
    return graph.beside(tensors), splits


def _statistics(
    graph: Graph, x: Tensor, numbers: Any, hashes: dict[int, Tensor], statistics: list[Any], counts: Any
) -> Tensor:
    """Each row's value of each statistic. A key is linear in its parts, so one product makes all the keys."""
    tables = {one["identifier"]: one["elements"] for one in statistics}
    factors: dict[str, dict[int, int]] = {}  # for each part, its factor in each table's key
    for table, elements in enumerate(tables.values()):
        for at, element in enumerate(elements):
            factor = _signed(pow(_M, len(elements) - at + 1, _WORD))
            factors.setdefault(json.dumps(element, sort_keys=True), {})[table] = factor
    parts = graph.beside([_part(graph, x, numbers, hashes, json.loads(part)) for part in factors])
    product = np.array([[one.get(table, 0) for table in range(len(tables))] for one in factors.values()])
    # Adding each table's number to its keys lets one lookup serve them all.
    keys = graph.op("Add", graph.op("MatMul", parts, product), np.arange(len(tables)))
    buckets: dict[int, int] = {}
    tallies = {}
    for table, identifier in enumerate(tables):
        flat, stride = counts[identifier]["hash_map"], counts[identifier]["hash_stride"]
        rows = [flat[at : at + stride] for at in range(0, len(flat), stride) if int(flat[at]) != _EMPTY_BUCKET]
        buckets |= {_signed(int(row[0]) + table): place for place, row in enumerate(rows, 1)}
        tallies[identifier] = np.array([[0] * (stride - 1), *(row[1:] for row in rows)], dtype=np.float32)
    values = [_values(one, tallies[one["identifier"]], counts[one["identifier"]]) for one in statistics]
    order = {identifier: table for table, identifier in enumerate(tables)}
    places = graph.columns(graph.lookup(keys, buckets, 0), (order[one["identifier"]] for one in statistics))
    starts = np.cumsum([0, *map(len, values[:-1])])
    return graph.op("Gather", np.concatenate(values), graph.op("Add", places, starts), axis=0)


def _part(graph: Graph, x: Tensor, numbers: Any, hashes: dict[int, Tensor], element: Any) -> Tensor:
    if element["combination_element"] == "cat_feature_value":
        return hashes[element["cat_feature_index"]]
    if element["combination_element"] == "cat_feature_exact_value":
        return graph.cast(graph.op("Equal", hashes[element["cat_feature_index"]], element["value"]), INT64)
    feature = numbers[element["float_feature_index"]]
    column = graph.columns(x, [feature["flat_feature_index"]])
    column = graph.filled(column, np.inf) if feature["nan_value_treatment"] == "AsTrue" else column
    return graph.cast(graph.op("Greater", column, float(np.float32(element["border"]))), INT64)


def _values(statistic: Any, tallies: Array, table: Any) -> Array:
    """For each bucket, of which the first is for keys that training never saw."""
    kind, border = statistic["ctr_type"], statistic["target_border_idx"]
    if kind in ("Counter", "FeatureFreq"):
        good, total = tallies[:, 0], np.float32(table["counter_denominator"]) * (np.arange(len(tallies)) > 0)
    elif kind.endswith("MeanValue"):
        good, total = tallies.T
    else:
        good, total = tallies[:, border] if kind == "Buckets" else tallies[:, border + 1 :].sum(axis=1), tallies.sum(1)
    keys = ("prior_numerator", "prior_denomerator", "shift", "scale")
    numerator, denominator, shift, scale = (np.float32(statistic[key]) for key in keys)
    return np.asarray(((good + numerator) / (total + denominator) + shift) * scale)


def _oblivious(tree: Any, splits: list[Split], outputs: int) -> Tree:
    """Its last split is the highest bit of a leaf's number, and so is the root."""
    own = [splits[one["split_index"]] for one in reversed(tree["splits"] or ())]
    inner = [split for depth, split in enumerate(own) for _ in range(2**depth)]
    leaves = np.reshape(tree["leaf_values"], (-1, outputs))
    feature, threshold, gaps_left = map(np.array, zip(*inner, *[(0, 0.0, True)] * len(leaves), strict=True))
    left = np.append(2 * np.arange(len(inner)) + 1, np.full(len(leaves), -1))
    return Tree(left, left + 1, feature, threshold, gaps_left, np.vstack([np.zeros((len(inner), outputs)), leaves]))


def _nested(root: Any, splits: list[Split], outputs: int) -> Tree:
    nodes, rows = [root], []
    for node in nodes:
        if "split" in node:
            rows.append((len(nodes), *splits[node["split"]["split_index"]], np.zeros(outputs)))
            nodes += [node["left"], node["right"]]
        else:
            rows.append((-1, 0, 0.0, True, np.atleast_1d(node["value"])))
    left, feature, threshold, gaps_left, values = map(np.array, zip(*rows, strict=True))
    return Tree(left, left + 1, feature, threshold, gaps_left, values)
