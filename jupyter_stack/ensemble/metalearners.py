"""The metalearners by name. Adding one means adding a function and a row to `METALEARNERS`.

Their inputs are a handful of highly correlated columns, so the flexible ones are kept small and smooth.
Imports are inside the functions because `%load_ext` reads this table for the help.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jupyter_stack.ensemble.metrics import Metric

if TYPE_CHECKING:
    from jupyter_stack.data.target import Target
    from jupyter_stack.learners.objectives import Objective


@dataclass(frozen=True)
class Setting:
    """What a metalearner is built for."""

    learners: int
    rows: int
    target: "Target"  # without rows
    metric: Metric
    threshold: float
    objective: "Objective"  # the learners'

    @property
    def classes(self) -> int:
        return self.target.n_classes

    @property
    def leaf(self) -> int:
        """The fewest rows in a tree's leaf."""
        return int(max(3, self.rows**0.5 / 2))


@dataclass(frozen=True)
class Metalearner:
    about: str
    build: Callable[[Setting], Any]
    flexible: bool = False  # it can fit what its inputs know of the scored fold
    takes_columns: bool = True  # those of --passthrough
    classifies_only: bool = False


def combiner(kind: str, setting: Setting, extra: Any = None) -> Any:
    from jupyter_stack.ensemble import combiners

    return getattr(combiners, kind)(setting.learners, setting.classes, setting.target.positive, extra)


def _auto(setting: Setting) -> Any:
    return combiner("NonNegativeGLM", setting, setting.objective)


def _best(setting: Setting) -> Any:
    metric, target = setting.metric, setting.target
    extra = (metric.prepare, metric.sign, target.classes, target.transform, setting.threshold)
    return combiner("BestLearner", setting, extra)


def _scaled(model: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def _glm(setting: Setting) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    return _scaled(LogisticRegression(max_iter=1000) if setting.classes else Ridge())


def _gbm(setting: Setting) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if setting.classes else HistGradientBoostingRegressor
    return kind(
        max_iter=60, learning_rate=0.08, max_depth=3, min_samples_leaf=setting.leaf, l2_regularization=5.0,
        max_features=0.5, early_stopping=False,
    )  # fmt: skip


def _drf(setting: Setting) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestClassifier if setting.classes else RandomForestRegressor
    sample = min(setting.rows, 5_000)  # a tree needs no more rows to average a few columns
    return kind(
        100, min_samples_leaf=int(max(3, sample**0.5 / 3)), max_features="sqrt",
        max_samples=sample / setting.rows if sample < setting.rows else None,
    )  # fmt: skip


def _deeplearning(setting: Setting) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.preprocessing import StandardScaler

    batch = "auto" if setting.rows < 10_000 else 1_000
    params = {"alpha": 0.3, "learning_rate_init": 0.01, "batch_size": batch, "n_iter_no_change": 3}
    if setting.classes:
        return _scaled(MLPClassifier((16,), max_iter=1_000, tol=1e-3, **params))
    network = MLPRegressor(hidden_layer_sizes=(16,), max_iter=1_000, **params)
    return TransformedTargetRegressor(_scaled(network), transformer=StandardScaler())


def _naivebayes(setting: Setting) -> Any:
    from sklearn.naive_bayes import GaussianNB

    return GaussianNB(var_smoothing=1e-2)


def _xgboost(setting: Setting) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBClassifier if setting.classes else XGBRegressor
    return kind(
        n_estimators=60, learning_rate=0.08, max_depth=3, colsample_bynode=0.5, reg_lambda=5.0,
        min_child_weight=setting.leaf / (10 if setting.classes else 1),
    )  # fmt: skip


def _mean(about: str, build: Callable[[Setting], Any]) -> Metalearner:
    return Metalearner(about, build, takes_columns=False)


METALEARNERS = {
    "auto": Metalearner("a non-negative GLM, one weight a learner", _auto),
    "glm": Metalearner("an unconstrained GLM, one weight a column", _glm),
    "gbm": Metalearner("small gradient-boosted trees", _gbm, flexible=True),
    "drf": Metalearner("a random forest with large leaves", _drf, flexible=True),
    "deeplearning": Metalearner("a small neural network", _deeplearning, flexible=True),
    "naivebayes": Metalearner("Gaussian naive Bayes", _naivebayes, classifies_only=True),
    "xgboost": Metalearner("small XGBoost trees", _xgboost, flexible=True),
    "convex": _mean("the best weights that sum to 1", lambda s: combiner("ConvexWeights", s)),
    "greedy": _mean("Caruana's greedy selection", lambda s: combiner("GreedySelection", s)),
    "average": _mean("equal weights", lambda s: combiner("FixedWeights", s)),
    "best": _mean("the best single learner by the metric", _best),
}
