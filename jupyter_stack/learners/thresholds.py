"""The probability above which a classifier's own `predict` says "positive". It isn't always a half."""

import re
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from jupyter_stack.data.table import Table
from jupyter_stack.data.text import Array
from jupyter_stack.learners.anatomy import spine
from jupyter_stack.learners.labels import places_of
from jupyter_stack.learners.libraries import comes_from
from jupyter_stack.learners.member import Member

_SAMPLE = 1_000
_PLAIN = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "jupyter_stack.ensemble")
_DECIDE_OTHERWISE = ("sklearn.model_selection._classification_threshold", "sklearn.svm", "sklearn.frozen")


def own_threshold(member: Member, table: Table, rows: Array, labels: list[Any]) -> float | None:
    """None if it is a half, or if its answers don't follow from its probabilities. `labels` are those that it got.

    The threshold that it declares is taken if that gives its answers for some of its training rows. Failing that, those
    answers show where the threshold lies.
    """
    if member.target.n_classes != 2 or not _may_have_one(member):
        return None
    sample = table.take(rows[:: 1 + len(rows) // _SAMPLE])
    with suppress(Exception):  # a stack needs no `predict` of a classifier, so one that fails is no mistake
        answers, places = np.unique(
            np.ravel(member.estimator.predict(member.preparation.apply(sample))), return_inverse=True
        )
        is_called = places_of(answers, labels)[places] == member.target.positive
        probabilities = member.target.reduced(member.output(sample))
        below, above = probabilities[~is_called].max(initial=0), probabilities[is_called].min(initial=1)
        for candidate in (*_declared(member), 0.5, (below + above) / 2):
            if ((probabilities > candidate) == is_called).all():
                return None if candidate == 0.5 else float(candidate)
    return None


def _may_have_one(member: Member) -> bool:
    return member.calibrator is not None or any(
        comes_from(part, *_DECIDE_OTHERWISE)
        or not getattr(type(part), "predict", type(part)).__module__.startswith(_PLAIN)
        for part in spine(member.estimator)
    )


def _declared(member: Member) -> list[float]:
    fitted = [
        member.estimator,
        getattr(member.estimator, "best_estimator_", None),
        getattr(member.estimator, "estimator", None),
    ]
    values = [
        float(value)
        for part in (part for one in fitted if one is not None for part in spine(one))
        for name, value in getattr(part, "__dict__", {}).items()
        if re.search("thresh|cutoff", name) and isinstance(value, Real)
    ]
    if member.calibrator is not None and member.calibrator.model.n_features_in_ == 1:
        assert member.seen is not None
        column = list(member.seen).index(member.target.positive)
        return list(member.calibrator.model.predict_proba([[margin] for margin in (*values, 0)])[:, column])
    # scikit-learn calls a row that is just at the threshold positive. A class may also have the other class's.
    return [one for value in values if 0 < value < 1 for one in (np.nextafter(value, 0), value, 1 - value)]
