"""The solver behind the `auto` metalearner: a GLM with one non-negative weight a learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from jupyter_stack.data.text import Array

RIDGE = 1e-4
_RAW_RIDGE = 1e-2  # on standardised passthrough columns
_INTERCEPT_RIDGE = 1e-7  # keeps that of an absent class finite
_CHUNK_CELLS = 1_000_000
_SAMPLE = 10_000
# Newton's method squares its error, so a step that promises this little leaves next to none.
_CLOSE = 2e-6

# The mean loss of the scores, and its first derivative for each of them.
Loss = Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class RowLoss:
    """In place of squared error. From the scores: each row's loss, slope and curvature, which is about 1."""

    of: Callable[[Array], tuple[Array, Array, Array]]
    positive: bool = False  # the scores have to be, so the intercept is not negative either


def fit_glm(
    Z: Array, y: Array, shares: Array, classes: int, raw: Any = None, row_loss: RowLoss | None = None
) -> tuple[Array, Array, Array | None]:
    """Weights, intercepts, and coefficients for any standardised `raw` columns.

    `Z` is learners by rows for regression and two classes, and learners by rows by classes otherwise.
    `shares` are the row weights, and sum to 1. For regression, the bulk of `y` has a spread of about 1.
    """
    loss = _loss(y, shares, classes, row_loss)
    count, penalty = len(Z), _penalty(Z, y, shares, classes)
    ridge, bounded = penalty[:count], count + bool(row_loss and row_loss.positive)
    scores, slope = partial(scores_of, Z), partial(_slope, Z)
    theta = np.append(_start(ridge), np.zeros(len(penalty) - count))
    if classes and len(y) > 2 * _SAMPLE:  # from a sample's answer, two steps over all the rows are usually enough
        some = slice(None, None, len(y) // _SAMPLE)
        if np.bincount(y[some], minlength=classes).min() >= 30:
            sample = np.ascontiguousarray(Z[:, some]), y[some], shares[some] / shares[some].sum()
            theta = np.concatenate(fit_glm(*sample, classes)[:2])
    value, residuals = loss(scores(theta))
    for _ in range(100):
        gradient = slope(residuals) + penalty * theta
        curved = shares * row_loss.of(scores(theta))[2] if row_loss else shares
        hessian = _hessian(Z, residuals, y, curved, classes) + np.diag(penalty)
        step = _Quadratic(hessian, bounded).minimum(gradient - hessian @ theta) - theta
        before, promised = value + penalty @ theta**2 / 2, -gradient @ step
        close = 1e-3 * _CLOSE if row_loss else _CLOSE * ridge.min() / RIDGE  # its curvature may be only a bound
        if not (classes or row_loss) or promised < close:  # the quadratic model is exact, or as good
            theta = theta + step
            break
        for _ in range(40):
            value, residuals = loss(scores(theta + step))
            if value + penalty @ (theta + step) ** 2 / 2 <= before + 1e-4 * gradient @ step:
                break
            step = step / 2
        theta = theta + step
    if raw is None:
        return theta[:count].clip(0), theta[count:], None

    # Raw columns add a coefficient for each class, too many for Newton's method.
    shape = (raw.shape[1], *Z.shape[2:])
    penalties = np.append(penalty, np.full(int(np.prod(shape)), _RAW_RIDGE * (ridge.min() / RIDGE if classes else 1)))

    def objective(flat: Array) -> tuple[float, Array]:
        value, residuals = loss(scores(flat[: len(theta)]) + raw @ flat[len(theta) :].reshape(shape))
        return value + penalties @ flat**2 / 2, np.append(slope(residuals), raw.T @ residuals) + penalties * flat

    start = np.append(theta, np.zeros(len(penalties) - len(theta)))
    bounds = [(0, None)] * bounded + [(None, None)] * (len(start) - bounded)
    flat = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x
    return flat[:count], flat[count : len(theta)], flat[len(theta) :].reshape(shape)


def without_each(Z: Array, y: Array, shares: Array, classes: int, fitted: Array) -> Iterator[Array | None]:
    """For each learner, the weights and then the intercepts if its weight is held at 0. None if they need a new fit.

    Every search starts from `fitted` and uses the Hessian there, which is the one costly part of a fit.
    """
    loss, penalty = _loss(y, shares, classes, None), _penalty(Z, y, shares, classes)
    _, residuals = loss(scores_of(Z, fitted))
    hessian = _hessian(Z, residuals, y, shares, classes) + np.diag(penalty)
    quadratic, first = _Quadratic(hessian, len(Z)), _slope(Z, residuals) + penalty * fitted

    def without(missing: int) -> Array | None:
        theta = quadratic.minimum(first - hessian @ fitted, missing)
        if not classes:
            return theta
        for _ in range(20):
            gradient = _slope(Z, loss(scores_of(Z, theta))[1]) + penalty * theta
            step = quadratic.minimum(gradient - hessian @ theta, missing) - theta
            theta += step
            if step @ hessian @ step < 1e-4 * _CLOSE * penalty[0] / RIDGE:
                return theta
        return None

    for missing, copies in enumerate(_copies(Z)):
        yield fitted if fitted[missing] == 0 or copies > 1 else without(missing)


def scores_of(Z: Array, theta: Array) -> Array:
    return np.asarray((theta[: len(Z)] @ Z.reshape(len(Z), -1)).reshape(Z.shape[1:]) + theta[len(Z) :])


def _slope(Z: Array, residuals: Array) -> Array:
    return np.append(Z.reshape(len(Z), -1) @ residuals.ravel(), residuals.sum(axis=0))


def _penalty(Z: Array, y: Array, shares: Array, classes: int) -> Array:
    """On weights, then intercepts. It follows the loss's curvature, to mean the same for any class balance."""
    each = RIDGE * (1 - (np.bincount(y, shares) ** 2).sum() if classes else 1)
    ridge = max(float(each), 1e-12) * _copies(Z)
    return np.append(ridge, np.full(classes if classes > 2 else 1, _INTERCEPT_RIDGE * ridge.min() / RIDGE))


def _start(ridge: Array) -> Array:
    """The average, with copies of a learner sharing one weight."""
    return np.asarray(1 / ridge / (1 / ridge).sum())


def _copies(Z: Array) -> Array:
    """How many learners are the same as each. Multiplying the ridge by this makes copies act as one."""
    flat = Z.reshape(len(Z), -1)
    sums = flat @ np.linspace(1, 2, flat.shape[1])
    return np.asarray(np.isclose(sums[:, None], sums, rtol=1e-12, atol=0).sum(axis=1))


def _loss(y: Array, shares: Array, classes: int, row_loss: RowLoss | None) -> Loss:
    def regression(scores: Array) -> tuple[float, Array]:
        if row_loss:
            losses, slopes, _ = row_loss.of(scores)
            return float(losses @ shares), slopes * shares
        return float((scores - y) ** 2 @ shares / 2), (scores - y) * shares

    def logistic(scores: Array) -> tuple[float, Array]:
        small = np.exp(-np.abs(scores))
        losses = np.log1p(small) + np.maximum(scores, 0) - y * scores
        return float(losses @ shares), (np.where(scores > 0, 1, small) / (1 + small) - y) * shares

    def multinomial(scores: Array) -> tuple[float, Array]:
        logs = special.log_softmax(scores, axis=1)
        residuals = np.exp(logs)
        residuals[np.arange(len(y)), y] -= 1
        return float(-logs[np.arange(len(y)), y] @ shares), residuals * shares[:, None]

    return {0: regression, 2: logistic}.get(classes, multinomial)


def _hessian(Z: Array, residuals: Array, y: Array, shares: Array, classes: int) -> Array:
    """Of the loss, over weights and intercepts. Every row has a share above 0."""
    count = len(Z)
    if classes <= 2:
        p = residuals / shares + y
        curvature = shares * (p * (1 - p)).clip(0) if classes else shares
        weighted, across = Z * np.sqrt(curvature), (Z @ curvature)[:, None]
        return np.block([[weighted @ weighted.T, across], [across.T, np.array([[curvature.sum()]])]])
    hessian = np.zeros((count + classes, count + classes))
    size = max(_CHUNK_CELLS // (count * classes), 1)
    for rows in (slice(first, first + size) for first in range(0, len(y), size)):
        mass = residuals[rows].copy()  # each row's share times its probabilities
        mass[np.arange(len(mass)), y[rows]] += shares[rows]
        p = mass / shares[rows, None]
        centred = Z[:, rows] - np.einsum("lnk,nk->ln", Z[:, rows], p)[:, :, None]
        weighted = centred * mass
        hessian[:count, :count] += weighted.reshape(count, -1) @ centred.reshape(count, -1).T
        hessian[:count, count:] += weighted.sum(axis=1)
        hessian[count:, count:] += np.diag(mass.sum(axis=0)) - mass.T @ p
    hessian[count:, :count] = hessian[:count, count:].T
    return hessian


class _Quadratic:
    """Minimises x'Hx/2 + linear'x with the first `count` of x not negative, by solving for the rest first."""

    def __init__(self, hessian: Array, count: int) -> None:
        self._count, self._inverse = count, np.linalg.inv(hessian[count:, count:])
        self._free = self._inverse @ hessian[count:, :count]
        values, self._vectors = linalg.eigh(hessian[:count, :count] - hessian[:count, count:] @ self._free)
        self._roots = np.sqrt(values.clip(values.max() * 1e-14))

    def minimum(self, linear: Array, held_at_zero: int | None = None) -> Array:
        count, root = self._count, self._roots[:, None] * self._vectors.T
        if held_at_zero is not None:
            root[:, held_at_zero] = 0
        aim = -self._vectors.T @ (linear[:count] - linear[count:] @ self._free) / self._roots
        weights = optimize.nnls(root, aim, maxiter=100 * count)[0]
        weights[weights < 1e-9] = 0
        return np.append(weights, -self._inverse @ linear[count:] - self._free @ weights)
