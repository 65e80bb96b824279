"""What differs between libraries. Supporting another one means adding a `Library` here."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Stopping:
    """A library's spelling of early stopping."""

    asked: Callable[[Params], bool]
    # The keywords that give `fit` its validation rows: (estimator, X, y, weights) -> keywords.
    validation: Callable[[Any, Any, Any, Any], dict[str, Any]] | None
    # What a fitted model chose, as the parameters that repeat it. The first is the number of rounds.
    chosen: Callable[[Any], dict[str, Any]]
    # The parameters without early stopping, and without any other spelling of those in `chosen`.
    switched_off: Callable[[Params], dict[str, Any]]
    # The learner splits its own rows, which is enough unless there are groups or times.
    splits_itself: Callable[[Params], bool] = lambda params: False
    share: str = "validation_fraction"  # the parameter that says how many rows to stop on


@dataclass(frozen=True)
class Library:
    """Each tuple of names is one parameter's spellings, with the one that we set first."""

    threads: tuple[str, ...] = ("n_jobs",)
    seeds: tuple[str, ...] = ("random_state", "seed", "random_seed")
    logging: tuple[str, ...] = ("verbose",)  # reset to their defaults
    quiet: Params = field(default_factory=dict)  # set when fitting
    # "given": the user's own, which `class_weight` refers to. "packed": 0..k-1 among those in the fold.
    labels: Literal["given", "packed", "all"] = "given"
    categories: Callable[[Params], str] = lambda params: "codes"  # how a tree learner takes them
    named_categories: str | None = None  # the parameter that lists categorical columns
    # The parameters that make it treat columns of codes as it would pandas' categories, which are given by position
    # with their number of levels and whether they are ordered. The last argument is the number of columns.
    finds_categories: Callable[[Params, Mapping[int, tuple[int, bool]], int], dict[str, Any]] | None = None
    gives_margins: Callable[[Params], bool] = lambda params: False  # from `predict_proba`
    forbidden: str = ""  # characters that a column's name can't hold
    booster: bool = False
    on_gpu: Callable[[Params], bool] = lambda params: False
    deterministic_threads: Callable[[Params], bool] = lambda params: True
    to_one_thread: Callable[[Any], None] | None = None  # for a model that would predict on the threads of its fit
    stopping: Stopping | None = None
    # Seconds a tree takes for a million cells, then at least, and the default number of trees.
    cost: tuple[float, float, int] = (0.0, 0.0, 0)


def _without(params: Params, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name not in names}


def _stops(callback: object) -> bool:
    return "earlystopping" in type(callback).__name__.lower()


def _one_job(model: Any) -> None:
    model.n_jobs = 1


def _xgboost_one_thread(model: Any) -> None:
    # Its `set_params` sends every parameter to the booster again, which refuses constraints by column name.
    _one_job(model)
    if model.__sklearn_is_fitted__():
        model.get_booster().set_param("n_jobs", 1)


def _lightgbm_validation(estimator: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    # LightGBM 4.7 prefers `eval_X` and `eval_y`, but doesn't encode the labels in those.
    warnings.filterwarnings("ignore", ".*'eval_set' is deprecated")
    return {"eval_set": [(X, y)]} | ({} if weights is None else {"eval_sample_weight": [weights]})


def _catboost_validation(estimator: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    from catboost import Pool

    kinds = {name: estimator.get_params().get(name) for name in ("cat_features", "text_features")}
    return {"eval_set": Pool(X, y, weight=weights, **kinds)}


def _xgboost_categories(params: Params, found: Mapping[int, tuple[int, bool]], width: int) -> dict[str, Any]:
    if not params.get("enable_categorical") or params.get("tree_method") == "exact" or params.get("feature_types"):
        return {}
    return {"feature_types": ["c" if at in found else "q" for at in range(width)]}


def _lightgbm_categories(params: Params, found: Mapping[int, tuple[int, bool]], width: int) -> dict[str, Any]:
    unordered = [at for at, (_, ordered) in found.items() if not ordered]
    if any(params.get(name) is not None for name in _LIGHTGBM_CATEGORIES):
        unordered = []
    # It says that it ignores this in the constructor, but only its Python layer does.
    warnings.filterwarnings("ignore", "categorical_feature keyword has been found in `params`")
    return {"categorical_feature": unordered} if unordered else {}


def _histogram_categories(params: Params, found: Mapping[int, tuple[int, bool]], width: int) -> dict[str, Any]:
    few = [at for at, (levels, _) in found.items() if levels <= params["max_bins"]]  # it refuses more
    return {"categorical_features": few} if few and str(params["categorical_features"]) == "from_dtype" else {}


def _lightgbm_ignores_threads(params: Params) -> bool:
    sampling = (params.get(name) for name in ("data_sample_strategy", "boosting_type", "boosting", "boost"))
    return "goss" not in sampling and not params.get("use_quantized_grad") and not params.get("linear_tree")


MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")
_LIGHTGBM_CATEGORIES = (
    "categorical_feature",
    "cat_feature",
    "categorical_column",
    "cat_column",
    "categorical_features",
)
_LIGHTGBM_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_LIGHTGBM_ROUNDS = (
    "num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds",
    "nrounds", "num_boost_round", "max_iter",
)  # fmt: skip
_CATBOOST_PATIENCE = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model", "eval_fraction")
_CATBOOST_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
ROUNDS = (*_CATBOOST_ROUNDS, *_LIGHTGBM_ROUNDS)

LIBRARIES = {
    "xgboost": Library(
        threads=("n_jobs", "nthread"),
        seeds=("random_state", "seed"),
        logging=("verbosity", "verbose", "silent"),
        labels="packed",
        categories=lambda params: (
            "dtype" if params.get("enable_categorical") and params.get("tree_method") != "exact" else "codes"
        ),
        finds_categories=_xgboost_categories,
        gives_margins=lambda params: params.get("objective") == "binary:logitraw",
        forbidden="[]<",
        booster=True,
        on_gpu=lambda params: str(params.get("device")).startswith(("cuda", "gpu", "sycl")),
        deterministic_threads=lambda params: params.get("booster") != "gblinear",
        to_one_thread=_xgboost_one_thread,
        stopping=Stopping(
            asked=lambda params: (
                bool(params.get("early_stopping_rounds")) or any(map(_stops, params.get("callbacks") or ()))
            ),
            validation=lambda _, X, y, weights: {
                "eval_set": [(X, y)],
                "sample_weight_eval_set": None if weights is None else [weights],
                "verbose": False,
            },
            chosen=lambda model: {"n_estimators": model.best_iteration + 1},
            switched_off=lambda params: {
                **params,
                "early_stopping_rounds": None,
                "callbacks": [one for one in params.get("callbacks") or () if not _stops(one)] or None,
            },
        ),
        cost=(0.012, 0.0002, 100),
    ),
    "lightgbm": Library(
        threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
        seeds=("random_state", "seed", "random_seed"),
        logging=("verbose", "verbosity"),
        quiet={"verbose": -1},
        finds_categories=_lightgbm_categories,
        gives_margins=lambda params: callable(params.get("objective")),
        forbidden='[]{}:,"\n\r\t\v\f',
        deterministic_threads=_lightgbm_ignores_threads,
        booster=True,
        on_gpu=lambda params: (params.get("device") or params.get("device_type")) in ("gpu", "cuda"),
        to_one_thread=_one_job,
        stopping=Stopping(
            asked=lambda params: any((params.get(name) or 0) > 0 for name in _LIGHTGBM_PATIENCE),
            validation=_lightgbm_validation,
            chosen=lambda model: {"n_estimators": model.best_iteration_ or model.n_estimators_},
            switched_off=lambda params: _without(params, _LIGHTGBM_PATIENCE + _LIGHTGBM_ROUNDS),
        ),
        cost=(0.008, 0.0002, 100),
    ),
    "catboost": Library(
        threads=("thread_count",),
        seeds=("random_seed", "random_state"),
        logging=("verbose", "silent", "logging_level", "verbose_eval", "allow_writing_files", "train_dir"),
        quiet={"logging_level": "Silent", "allow_writing_files": False},
        categories=lambda params: "native",
        named_categories="cat_features",
        booster=True,
        on_gpu=lambda params: params.get("task_type") == "GPU",
        stopping=Stopping(
            asked=lambda params: any(params.get(name) for name in _CATBOOST_PATIENCE),
            validation=_catboost_validation,
            # Left to itself, CatBoost would take another learning rate for another number of rounds.
            chosen=lambda model: {
                "iterations": model.tree_count_,
                "learning_rate": model.learning_rate_,
            },
            switched_off=lambda params: _without(params, (*_CATBOOST_PATIENCE, *_CATBOOST_ROUNDS, "eta")),
            splits_itself=lambda params: bool(params.get("eval_fraction")),
            share="eval_fraction",
        ),
        cost=(0.02, 0.0005, 1000),
    ),
    # Our own metalearners give every class a probability, also one that their rows lack.
    "jupyter_stack.ensemble": Library(labels="all"),
}

# The rest are scikit-learn's, by module. Only those that stop early need an entry.
_FLAG_OFF: Callable[[Params], dict[str, Any]] = lambda params: {**params, "early_stopping": False}  # noqa: E731
LIBRARIES["sklearn.ensemble._hist_gradient_boosting"] = Library(
    stopping=Stopping(
        # With no fraction it stops on its training loss, which needs no help.
        asked=lambda params: params.get("early_stopping") is True and params["validation_fraction"] is not None,
        validation=lambda _, X, y, weights: {"X_val": X, "y_val": y, "sample_weight_val": weights},
        chosen=lambda model: {"max_iter": max(int(model.validation_score_.argmax()), 1)},
        switched_off=_FLAG_OFF,
        splits_itself=lambda params: True,
    ),
    finds_categories=_histogram_categories,
    cost=(0.015, 0.002, 100),
)
LIBRARIES["sklearn.ensemble._gb"] = Library(
    stopping=Stopping(
        asked=lambda params: params.get("n_iter_no_change") is not None,
        validation=None,
        chosen=lambda model: {"n_estimators": model.n_estimators_},
        switched_off=lambda params: {**params, "n_iter_no_change": None},
        splits_itself=lambda params: True,
    ),
    cost=(0.4, 0.001, 100),
)
LIBRARIES["sklearn.neural_network"] = LIBRARIES["sklearn.linear_model._stochastic_gradient"] = Library(
    stopping=Stopping(
        asked=lambda params: bool(params.get("early_stopping")) and params.get("solver") != "lbfgs",
        validation=None,
        chosen=lambda model: {"max_iter": max(model.n_iter_ - model.n_iter_no_change, 1)},
        switched_off=_FLAG_OFF,
        splits_itself=lambda params: True,
    )
)
LIBRARIES["sklearn.ensemble._forest"] = Library(to_one_thread=_one_job, cost=(0.12, 0.0007, 100))
# With tied distances, the neighbours that are found depend on the number of OpenMP threads.
LIBRARIES["sklearn.neighbors"] = Library(deterministic_threads=lambda params: False)

_ORDINARY = Library()


def comes_from(estimator: object, *modules: str) -> bool:
    """Whether the estimator's class, or one of its bases, is defined in or under one of the modules."""
    prefixes = tuple(module + "." for module in modules)
    return any((kind.__module__ + ".").startswith(prefixes) for kind in type(estimator).__mro__)


def library_of(estimator: object) -> Library:
    return next((one for module, one in LIBRARIES.items() if comes_from(estimator, module)), _ORDINARY)
