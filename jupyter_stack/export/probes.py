"""Made-up rows and a stack's predictions for them, which show whether it still predicts the same."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from jupyter_stack.data.columns import Column
from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.errors import StackError
from jupyter_stack.export.layout import Json
from jupyter_stack.export.values import read_values, write_values
from jupyter_stack.fitting.predictor import Predictor

_ROWS, _MOST_CELLS, _SAMPLE = 64, 50_000, 5_000
# A level or a word in fewer rows than this could identify one of them.
_COMMON = 5
_TOLERANCE = 1e-6


def make_probes(predictor: Predictor, features: Table) -> Json | None:
    """Each column is drawn by itself, so no probe is a training row. None if a learner refuses such rows."""
    generator = np.random.default_rng(0)
    sample = features.take(slice(None, None, 1 + len(features) // _SAMPLE))
    blank = {item.name for item in predictor.schema.fields if item.empty}
    probes: Json
    if sample.matrix is not None:
        probes = {"rows": _ROWS, "sparse": _sparse_cells(sample.matrix, generator)}
    else:
        rows = max(8, min(_ROWS, _MOST_CELLS // sample.width))
        columns = [[None] * rows if one.name in blank else _drawn(one, rows, generator) for one in sample.columns]
        probes = {"rows": rows, "columns": [write_values(cells) for cells in columns]}
    try:
        made = _predictions(predictor, probes)
    except StackError:
        return None
    return probes | {"predictions": {name: values.tolist() for name, values in made.items()}}


def changed_members(predictor: Predictor, probes: Json) -> list[str]:
    """Those whose predictions for the probes are not the saved ones."""
    made = _predictions(predictor, probes)
    return [name for name, saved in probes["predictions"].items() if not agree(made[name], np.array(saved))]


def agree(made: Array, saved: Array) -> bool:
    """To within the rounding that differs between machines."""
    return bool(np.allclose(made, saved, rtol=_TOLERANCE, atol=_TOLERANCE * float(np.ptp(saved))))


def stand_ins(predictor: Predictor, rows: int) -> dict[str, Array]:
    """Predictions for the members that have no model."""
    target = predictor.wiring.target
    even = np.full(target.shape(rows), 1 / max(target.n_classes, 2))
    return {name: even for name, models in predictor.members.items() if not models}


def _predictions(predictor: Predictor, probes: Json) -> dict[str, Array]:
    schema, rows = predictor.schema, probes["rows"]
    data: Any
    if "sparse" in probes:
        cells = probes["sparse"]
        data = sparse.csr_matrix((cells["values"], (cells["rows"], cells["columns"])), (rows, schema.width), float)
    else:
        data = pd.DataFrame({at: pd.Series(read_values(cells)) for at, cells in enumerate(probes["columns"])})
        data.columns = pd.Index([item.name for item in schema.fields], tupleize_cols=False)
    return predictor.predictions(schema.read(data), stand_ins(predictor, rows))


def _sparse_cells(matrix: Any, generator: np.random.Generator) -> Json:
    cells = matrix.tocoo()
    picked = generator.integers(cells.nnz, size=min(_ROWS * (1 + cells.nnz // matrix.shape[0]), _MOST_CELLS))
    return {
        "rows": generator.integers(_ROWS, size=len(picked)).tolist(),
        "columns": cells.col[picked].tolist(),
        "values": _between(cells.data, len(picked), generator).tolist(),
    }


def _between(values: Array, count: int, generator: np.random.Generator) -> Array:
    """Numbers in the range of `values`, which are whole if those are."""
    values = values.astype(float)
    deciles = np.quantile(values, np.linspace(0.05, 0.95, 10))
    drawn = np.interp(generator.uniform(0, 9, count), np.arange(10), deciles)
    return np.asarray(drawn.round() if (values % 1 == 0).all() else drawn)


def _drawn(column: Column, rows: int, generator: np.random.Generator) -> list[Any]:
    gaps = column.missing()
    if gaps.all():
        return [None] * rows
    present = column.take(~gaps)
    cells: list[Any]
    if column.kind == "category":
        cells = _texts(present.series().tolist(), rows, generator)
    elif column.kind == "number":
        numbers = present.numbers()
        cells = _between(numbers, rows, generator).astype(numbers.dtype).tolist()
    elif column.kind == "duration":
        cells = list(pd.to_timedelta(_between(present.numbers(), rows, generator).round(), unit="s"))
    else:
        seconds = (_between(present.numbers(), rows, generator) * 86_400).round()
        cells = list(pd.to_datetime(seconds, unit="s", utc=column.zone is not None))
    return [None if gaps.any() and generator.random() < 0.15 else cell for cell in cells]


def _texts(cells: list[Any], rows: int, generator: np.random.Generator) -> list[Any]:
    counts = Counter(cells)
    common = [level for level, count in counts.items() if count >= _COMMON]
    if sum(counts[level] for level in common) > len(cells) / 2:
        return [common[at] for at in generator.integers(len(common), size=rows)]
    uses = Counter(word for cell in cells for word in dict.fromkeys(str(cell).split()))
    words = [word for word, count in uses.most_common(500) if count >= _COMMON] or ["unseen"]
    return [" ".join(generator.choice(words, 12)) for _ in range(rows)]
