"""The learners that `auto` chooses from, best value for time first.

Each is the source of an ordinary estimator, so the cell that is offered declares exactly what was run.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn.linear_model import LogisticRegression

from jupyter_stack.data.dataset import Dataset
from jupyter_stack.data.folds import Split
from jupyter_stack.learners.preparation import MOST_LEVELS


@dataclass(frozen=True)
class Shape:
    """All that the choice depends on."""

    rows: int  # that the smallest fit has
    fitted_rows: int  # summed over the folds and the refit
    columns: int
    width: int  # after one-hot encoding
    classes: int
    form: str
    can_stop: bool  # there are enough rows, of every class, and enough groups or times to hold some out
    skewed: bool  # a positive target with a long tail
    weighted: bool
    numeric: bool  # every column is
    many_levels: tuple[str, ...]  # text columns that one-hot encoding serves badly

    @classmethod
    def of(cls, data: Dataset, splits: Sequence[Split]) -> "Shape":
        table, target = data.features, data.target
        smallest = min((split.train for split in splits), key=len)
        rarest = np.bincount(target.values[smallest], minlength=target.n_classes).min() if target.n_classes else np.inf
        units = [len(np.unique(values[smallest])) for values in (data.groups, data.times) if values is not None]
        levels = {one.name: len(np.unique(one.values)) for one in table.columns if one.kind == "category"}
        columns = table.width if table.matrix is None else max(table.matrix.nnz // len(table), 1)
        return cls(
            rows=len(smallest),
            fitted_rows=sum(len(split.train) for split in splits) + len(data),
            columns=columns,
            width=columns + sum(min(count, MOST_LEVELS) - 1 for count in levels.values()),
            classes=target.n_classes,
            form=table.form,
            can_stop=bool(len(smallest) >= 150 and rarest >= 15 and min(units, default=np.inf) >= 4 + 2 * data.gap),
            skewed=bool(not target.n_classes and target.values.min() > 0 and skew(target.values) > 0.75),
            weighted=data.weights is not None,
            numeric=all(one.kind == "number" for one in table.columns),
            many_levels=tuple(name for name, count in levels.items() if count > 30 and isinstance(name, str)),
        )

    @property
    def kind(self) -> str:
        return "Classifier" if self.classes else "Regressor"

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def dense(self) -> bool:
        return self.form != "sparse"

    def linear(self, C: float) -> str:
        if self.classes:
            # scikit-learn 1.10 replaces `C` with its inverse.
            penalty = f"alpha={1 / C:g}" if hasattr(LogisticRegression(), "alpha") else f"C={C}"
            return f"LogisticRegression({penalty}, max_iter=300)"
        return (
            "RidgeCV([0.001, 0.01, 0.1, 1, 10, 100, 1000, 10000])" if self.dense and self.rows < 50_000 else "Ridge()"
        )

    @property
    def scaled(self) -> str:
        return "StandardScaler()" if self.dense else "MaxAbsScaler()"

    @property
    def ranked(self) -> str:
        return f"QuantileTransformer(n_quantiles={min(100, self.rows // 2)})"

    def rounds(self, name: str, most: int, patience: int) -> str:
        return f"{name}={most}, early_stopping_rounds={patience}" if self.can_stop else f"{name}={most // 8}"

    def on_unit_scale(self, code: str) -> str:
        return code if self.classes else f"TransformedTargetRegressor({code}, transformer=StandardScaler())"


@dataclass(frozen=True)
class Choice:
    name: str
    code: str
    seconds: float  # a guess, for all of its fits on one core


@dataclass(frozen=True)
class Candidate:
    name: str
    code: Callable[[Shape], str]
    # Seconds for all its fits: a fixed part, and one for each million cells that those fits read.
    cost: tuple[float, float]
    applies: Callable[[Shape], object] = lambda shape: True
    by_default: Callable[[Shape], object] = lambda shape: False
    cells: Callable[[Shape], float] = lambda shape: shape.width  # in a row


def _always(shape: Shape) -> bool:
    return True


def _boosted_cells(shape: Shape) -> float:
    return shape.columns * shape.outputs


def _pipeline(*steps: str) -> str:
    return f"make_pipeline({', '.join(steps)})"


def _logged(code: Callable[[Shape], str]) -> Callable[[Shape], str]:
    return lambda s: f"TransformedTargetRegressor({code(s)}, func=np.log1p, inverse_func=np.expm1)"


def _xgboost(rate: float, depth: int, columns: float, child: float) -> Callable[[Shape], str]:
    def code(s: Shape) -> str:
        faster = 2 if s.rows > 50_000 else 1
        rounds = s.rounds("n_estimators", int(round(100 / rate / faster, -2)), round(2.5 / rate / faster))
        return (
            f"XGB{s.kind}({rounds}, learning_rate={rate * faster}, max_depth={depth}, subsample=0.8, "
            f"colsample_bynode={columns}, min_child_weight={child if s.classes else 3 * child:g}, max_bin=128)"
        )

    return code


def _catboost(rate: float, depth: int, one_hot: int) -> Callable[[Shape], str]:
    rounds = ("iterations", int(round(100 / rate, -2)), round(3 / rate))
    return lambda s: (
        f"CatBoost{s.kind}({s.rounds(*rounds)}, learning_rate={rate}, "
        f"depth={depth}, rsm=0.5, border_count=128, one_hot_max_size={one_hot}, max_ctr_complexity=1)"
    )


def _forest(kind: str, trees: int, leaf: int) -> Callable[[Shape], str]:
    def code(s: Shape) -> str:
        columns = "" if s.classes else ", max_features=0.5" if s.dense else ", max_features='sqrt'"
        return f"{kind}{s.kind}({trees}, min_samples_leaf={max(leaf, s.rows // 10_000)}{columns})"

    return code


def _splines(s: Shape) -> str:
    # Choosing the penalty takes a decomposition that is slow on this many columns.
    linear = "Ridge(10)" if not s.classes and s.width > 60 else s.linear(0.3)
    return _pipeline(s.ranked, "SplineTransformer(n_knots=4, degree=2)", linear)


def _small_net(scaling: Callable[[Shape], str], alpha: float) -> Callable[[Shape], str]:
    net = "MLP{}(hidden_layer_sizes=32, activation='tanh', solver='lbfgs', alpha={})"
    return lambda s: s.on_unit_scale(_pipeline(scaling(s), net.format(s.kind, alpha)))


def _net(s: Shape) -> str:
    stopping = "early_stopping=True, n_iter_no_change=6"
    net = f"MLP{s.kind}(hidden_layer_sizes=(128, 64), alpha=0.05, learning_rate_init=0.003, {stopping})"
    return s.on_unit_scale(_pipeline(s.scaled, net))


def _svm(s: Shape) -> str:
    return s.on_unit_scale(_pipeline(s.ranked, s.scaled, "SVC(C=10)" if s.classes else "SVR(C=10, epsilon=0.05)"))


def _gaussian_process(s: Shape) -> str:
    kernel = f"1.0 * Matern([3.0] * {s.width}) + WhiteKernel(0.1)"
    return _pipeline(s.scaled, f"GaussianProcessRegressor({kernel}, normalize_y=True)")


def _target_encoded(s: Shape) -> str:
    encoder = "TargetEncoder()" if s.classes else "TargetEncoder(target_type='continuous')"
    numbers = "(SimpleImputer(keep_empty_features=True), make_column_selector(dtype_include='number'))"
    return _pipeline(
        f"make_column_transformer(({encoder}, {list(s.many_levels)!r}), {numbers})", s.scaled, s.linear(0.1)
    )


def _histogram(s: Shape) -> str:
    return f"HistGradientBoosting{s.kind}(max_iter=600, learning_rate=0.05, max_features=0.4, early_stopping=True)"


def _small(s: Shape) -> bool:
    return s.dense and s.rows <= 2_000 and s.width <= 100


def _narrow(s: Shape) -> bool:
    return s.dense and s.rows * s.width <= 20_000_000 and s.width <= 500


PORTFOLIO = (
    Candidate("linear", lambda s: _pipeline(s.scaled, s.linear(0.1)), (0.1, 0.1), by_default=_always),
    Candidate("xgb", _xgboost(0.08, 6, 0.4, 1), (0.4, 1.5), by_default=_always, cells=_boosted_cells),
    Candidate("splines", _splines, (0.1, 0.5), _narrow, _always),
    Candidate("log_splines", _logged(_splines), (0.1, 0.5), lambda s: s.skewed and _narrow(s), _always),
    Candidate("trees", _forest("ExtraTrees", 60, 1), (0.5, 3), by_default=lambda s: s.rows <= 50_000),
    Candidate("small_net", _small_net(lambda s: s.scaled, 0.5), (0.5, 2), _small, _always),
    Candidate("svm", _svm, (0.3, 3), _small, _always),
    Candidate("encoded", _target_encoded, (0.2, 0.2), lambda s: s.many_levels and s.can_stop, _always),
    Candidate("cat", _catboost(0.1, 6, 30), (0.6, 4), by_default=lambda s: s.classes <= 2, cells=_boosted_cells),
    Candidate("log_xgb", _logged(_xgboost(0.1, 3, 0.5, 0.3)), (0.4, 1.5), lambda s: s.skewed, _always, _boosted_cells),
    Candidate(
        "quick_xgb",
        lambda s: f"XGB{s.kind}(n_estimators=40, learning_rate=0.3, max_bin=64)",
        (0.2, 0.2),
        lambda s: s.rows > 50_000,
        cells=_boosted_cells,
    ),
    Candidate("shallow_xgb", _xgboost(0.1, 3, 0.5, 0.3), (0.4, 1.5), cells=_boosted_cells),
    Candidate(
        "near",
        lambda s: _pipeline(s.scaled, f"KNeighbors{s.kind}({min(20, s.rows // 2)}, weights='distance')"),
        (0.1, 0.5),
        lambda s: s.rows <= 50_000 and not s.weighted,
    ),
    Candidate("net", _net, (0.5, 2), lambda s: s.can_stop),
    Candidate("hist", _histogram, (0.6, 2), lambda s: s.can_stop and s.dense, cells=_boosted_cells),
    Candidate("slow_cat", _catboost(0.03, 6, 2), (3, 15), cells=_boosted_cells),
    Candidate("forest", _forest("RandomForest", 150, 2), (1.2, 10), cells=lambda s: s.columns),
    Candidate("slow_xgb", _xgboost(0.025, 8, 0.3, 0.5), (1.5, 6), cells=_boosted_cells),
    Candidate("more_trees", _forest("ExtraTrees", 300, 1), (2.5, 15), cells=lambda s: s.columns),
    Candidate(
        "gaussian",
        _gaussian_process,
        (1, 0.6),
        # It has a length scale for each column, so every fold must have the same columns: no text.
        lambda s: not s.classes and not s.weighted and s.dense and s.rows <= 800 and s.numeric and s.width <= 30,
        cells=lambda s: s.width * s.rows,
    ),
    Candidate("shallow_cat", _catboost(0.04, 4, 30), (1.5, 7), cells=_boosted_cells),
    Candidate("deep_cat", _catboost(0.05, 8, 30), (3, 25), cells=_boosted_cells),
)
# For a Series of documents, whose every row would be a category of its own.
_FOR_TEXT = (
    Candidate("words", lambda s: _pipeline("TfidfVectorizer()", s.linear(10) if s.classes else "Ridge()"), (1, 50)),
    Candidate(
        "letters",
        lambda s: _pipeline(
            "TfidfVectorizer(analyzer='char_wb', ngram_range=(2, 4))", s.linear(10) if s.classes else "Ridge()"
        ),
        (2, 300),
    ),
)

_HOMES = {
    "catboost": "CatBoostClassifier CatBoostRegressor",
    "sklearn.compose": "TransformedTargetRegressor make_column_selector make_column_transformer",
    "sklearn.ensemble": "ExtraTreesClassifier ExtraTreesRegressor HistGradientBoostingClassifier "
    "HistGradientBoostingRegressor RandomForestClassifier RandomForestRegressor",
    "sklearn.feature_extraction.text": "TfidfVectorizer",
    "sklearn.gaussian_process": "GaussianProcessRegressor",
    "sklearn.gaussian_process.kernels": "Matern WhiteKernel",
    "sklearn.impute": "SimpleImputer",
    "sklearn.linear_model": "LogisticRegression Ridge RidgeCV",
    "sklearn.neighbors": "KNeighborsClassifier KNeighborsRegressor",
    "sklearn.neural_network": "MLPClassifier MLPRegressor",
    "sklearn.pipeline": "make_pipeline",
    "sklearn.preprocessing": "MaxAbsScaler QuantileTransformer SplineTransformer StandardScaler TargetEncoder",
    "sklearn.svm": "SVC SVR",
    "xgboost": "XGBClassifier XGBRegressor",
}


def choices(shape: Shape, extended: bool) -> list[Choice]:
    """The default learners for this shape and then, if `extended`, the rest that apply."""
    suited = [one for one in PORTFOLIO if one.applies(shape)]
    default = [one for one in suited if one.by_default(shape)]
    chosen = [*default, *(one for one in suited if extended and one not in default)]
    return [
        Choice(
            f"auto_{one.name}", one.code(shape), one.cost[0] + one.cost[1] * shape.fitted_rows * one.cells(shape) / 1e6
        )
        for one in (_FOR_TEXT if shape.form == "series" and shape.width >= MOST_LEVELS else chosen)
    ]


def _used(lines: Iterable[str]) -> dict[str, list[str]]:
    called = {name for line in lines for name in re.findall(r"(\w+)\(", line)}
    return {home: used for home, names in _HOMES.items() if (used := sorted(called.intersection(names.split())))}


def imports(lines: Sequence[str]) -> list[str]:
    numpy = ["import numpy as np"] if any("np." in line for line in lines) else []
    return numpy + [f"from {home} import {', '.join(names)}" for home, names in _used(lines).items()]


def build(code: str) -> Any:
    """The estimator that a choice's code spells. Any column names in it were written by `repr`."""
    namespace = {name: getattr(import_module(home), name) for home, names in _used([code]).items() for name in names}
    return eval(code, {"np": np, **namespace})
