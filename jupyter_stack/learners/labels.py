"""The labels that an estimator is given, so that its options about classes mean what its library says."""

from typing import Any

from jupyter_stack.learners.anatomy import params_of, parts

_ABOUT_THE_POSITIVE = ("scale_pos_weight", "monotone_constraints", "monotonic_cst")


def reads_positive(estimator: Any) -> bool:
    return any(params_of(part).get(name) is not None for part in parts(estimator) for name in _ABOUT_THE_POSITIVE)
