"""Which preparation a learner can't do without."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from jupyter_stack.learners.anatomy import is_search, params_of, steps_of, tags_of, wrapped_by
from jupyter_stack.learners.libraries import comes_from, library_of

# "raw": the frame as given. "text": one column of documents. The rest say how categories are encoded.
Encoding = Literal["raw", "text", "onehot", "codes", "dtype", "native"]

# Tags can't tell a numeric-only step from one that wants the frame, so these are known by module.
_COLUMNWISE = (
    "sklearn.preprocessing._data",
    "sklearn.preprocessing._discretization",
    "sklearn.feature_selection",
)
_MIXING = (
    "sklearn.preprocessing._polynomial", "sklearn.decomposition", "sklearn.kernel_approximation",
    "sklearn.random_projection", "sklearn.manifold", "sklearn.cluster", "sklearn.discriminant_analysis",
    "sklearn.neighbors", "sklearn.cross_decomposition", "sklearn.neural_network", "sklearn.ensemble",
    "sklearn.impute._knn", "sklearn.impute._iterative", "imblearn.over_sampling", "imblearn.under_sampling",
    "imblearn.combine",
)  # fmt: skip
_TAKE_ANYTHING = ("SimpleImputer", "RandomOverSampler", "RandomUnderSampler")
_TAKE_CATEGORIES = ("SMOTENC", "SMOTEN")
_TREES = (
    "sklearn.tree", "sklearn.ensemble._forest", "sklearn.ensemble._gb", "sklearn.ensemble._bagging",
    "sklearn.ensemble._hist_gradient_boosting", "sklearn.ensemble._weight_boosting",
)  # fmt: skip
# Wrappers that hand their rows on untouched, and those that keep at least the gaps in them.
_HAND_ON = ("sklearn.calibration", "sklearn.compose._target", "sklearn.model_selection")
PASS_THE_FRAME = (*_HAND_ON, "sklearn.multiclass", "sklearn.ensemble._voting", "sklearn.ensemble._stacking")


@dataclass(frozen=True)
class Needs:
    encoding: Encoding
    takes_gaps: bool = True
    takes_sparse: bool = True


def needs_of(estimator: Any) -> Needs:
    if isinstance(estimator, FrozenEstimator) or comes_from(estimator, "jupyter_stack.export"):
        return Needs("raw")
    if isinstance(estimator, Pipeline):
        return _pipeline_needs(_flattened(estimator))
    inputs = getattr(tags_of(estimator), "input_tags", None)
    own = Needs("onehot", getattr(inputs, "allow_nan", False), getattr(inputs, "sparse", True))
    if inner := [needs_of(one) for one in wrapped_by(estimator) + _searched(estimator)]:
        encodings = {needs.encoding for needs in inner}
        if len(encodings) > 1 or not comes_from(estimator, *_HAND_ON):
            if any(
                params_of(one).get(name) for one in wrapped_by(estimator) for name in ("cat_features", "text_features")
            ):
                return Needs("raw")  # CatBoost refuses codes for the columns that these list
            encodings = {"codes" if encoding in ("dtype", "native") else encoding for encoding in encodings}
        order: tuple[Encoding, ...] = ("raw", "text", "onehot", "codes", "dtype", "native")
        return Needs(
            next(encoding for encoding in order if encoding in encodings),
            all(needs.takes_gaps for needs in inner) and (own.takes_gaps or comes_from(estimator, *PASS_THE_FRAME)),
            all(needs.takes_sparse for needs in inner),
        )
    library, params = library_of(estimator), params_of(estimator)
    if library.booster and params.get("booster") != "gblinear":
        encoding: Any = library.categories(params)
        return Needs(encoding)
    if comes_from(estimator, *_TREES) or getattr(inputs, "categorical", False):
        return replace(own, encoding="codes")
    return own


def _searched(estimator: Any) -> list[Any]:
    """The Pipelines that a search makes by swapping a step."""
    params = params_of(estimator)
    if not is_search(estimator) or not isinstance(params["estimator"], Pipeline):
        return []
    grids: Any = params.get("param_grid", params.get("param_distributions"))
    steps = params["estimator"].steps
    return [
        Pipeline([(name, choice if name == swapped else step) for name, step in steps])
        for grid in (grids if isinstance(grids, list) else [grids])
        for swapped, choices in grid.items()
        if swapped in dict(steps)
        for choice in choices
    ]


def _flattened(pipeline: Pipeline) -> list[Any]:
    steps = [step for _, step in steps_of(pipeline)]
    return [one for step in steps for one in (_flattened(step) if isinstance(step, Pipeline) else [step])]


def _pipeline_needs(steps: list[Any]) -> Needs:
    *ahead, last = steps
    final = needs_of(last)
    deciding = [step for step in ahead if type(step).__name__ not in _TAKE_ANYTHING]
    if not deciding:
        if not (type(last).__module__.startswith("sklearn.") or library_of(last).booster):
            return Needs("raw")
        if not ahead or final.encoding == "raw":
            return final
    elif getattr(getattr(tags_of(deciding[0]), "input_tags", None), "two_d_array", True) is False:
        text = deciding[0] is ahead[0] and comes_from(ahead[0], "sklearn.feature_extraction.text")
        return Needs("text" if text else "raw")
    elif not _is_numeric(deciding[0], *_COLUMNWISE, *_MIXING):
        return Needs("raw")
    columnwise = all(_is_numeric(step, *_COLUMNWISE) for step in deciding)
    coded = columnwise and final.encoding in ("codes", "dtype", "native")
    return Needs("codes" if coded else "onehot", _takes_gaps(ahead, final), _takes_sparse(ahead, final))


def _is_numeric(step: Any, *modules: str) -> bool:
    name = type(step).__name__
    return name == "TfidfTransformer" or (type(step).__module__.startswith(modules) and name not in _TAKE_CATEGORIES)


def _takes_gaps(ahead: list[Any], final: Needs) -> bool:
    for step in ahead:
        if comes_from(step, "sklearn.impute"):
            return True
        if not getattr(getattr(tags_of(step), "input_tags", None), "allow_nan", False):
            return False
    return final.takes_gaps


def _takes_sparse(ahead: list[Any], final: Needs) -> bool:
    for step in ahead:
        if not getattr(getattr(tags_of(step), "input_tags", None), "sparse", True):
            return False
        if not _is_numeric(step, *_COLUMNWISE):
            return True  # from here on it is the user's own affair
    return final.takes_sparse
