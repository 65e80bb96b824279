"""A rough guess at how long a fit takes, for ordering fits before any has been timed."""

import math
from typing import Any

from jupyter_stack.learners.anatomy import is_search, params_of, spine
from jupyter_stack.learners.libraries import ROUNDS, comes_from, library_of

# Seconds for a million cells, for scikit-learn's learners that have no rounds.
_QUICK = {
    "sklearn.dummy": 0.01, "sklearn.naive_bayes": 0.05, "sklearn.linear_model._base": 0.3,
    "sklearn.linear_model._logistic": 1.0, "sklearn.linear_model._ridge": 0.5, "sklearn.tree": 1.0,
    "sklearn.discriminant_analysis": 0.3, "sklearn.neighbors": 1.0, "jupyter_stack.ensemble": 0.05,
}  # fmt: skip
_HARMLESS_STEPS = ("sklearn.preprocessing._data", "sklearn.impute._base", "sklearn.pipeline")


def guess_seconds(estimator: Any, rows: int, columns: int, classes: int) -> float:
    """The guess is generous for anything unknown, so that it is never taken for a quick fit."""
    *wrappers, last = spine(estimator)
    millions = rows * (columns + 1) / 1e6
    params = params_of(last)
    per_million, least, default_rounds = library_of(last).cost
    if default_rounds:
        rounds = next((params[name] for name in ROUNDS if isinstance(params.get(name), int)), default_rounds)
        seconds = rounds * (least + per_million * millions) * (classes if classes > 2 else 1) ** 0.7
    elif rate := next((rate for module, rate in _QUICK.items() if comes_from(last, module)), None):
        seconds = 0.005 + rate * millions * max(math.log2(classes or 2), 1) * max(
            (params.get("max_iter") or 0) / 1e3, 1
        )
    else:
        seconds = 0.5 + 20 * millions
    for wrapper in wrappers:
        steps = [step for _, step in getattr(wrapper, "steps", [])[:-1]]
        if not all(comes_from(one, *_HARMLESS_STEPS) for one in (wrapper, *steps)):
            seconds = 0.5 + seconds * (20 if is_search(wrapper) else 2)
    return float(seconds + 0.5 * ("cv" in params))
