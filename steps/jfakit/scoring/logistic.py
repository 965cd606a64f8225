"""Prior-weighted logistic regression, as FoCal does it: the result is a log-likelihood ratio, whatever the prior."""

import math

import numpy as np

from jfakit.devices import Array

MAX_STEPS = 100


def _newton_step(hessian: Array, gradient: Array, coefficients: Array, signs: Array) -> Array:
    """What to subtract to reach the quadratic model's minimum, among the coefficients of the allowed signs."""
    step = np.linalg.solve(hessian, gradient)
    if (signs * (coefficients - step) >= 0).all():
        return step
    from scipy.optimize import nnls

    root, identity = np.linalg.cholesky(hessian).T, np.eye(len(signs))
    directions = np.hstack([identity[:, signs >= 0], -identity[:, signs <= 0]])
    amounts = nnls(root @ directions, root @ (coefficients - step), maxiter=100 * len(signs))[0]
    return coefficients - directions @ amounts


def fit_logistic(
    design: Array,
    target: Array,
    prior: float,
    penalty: Array,
    weights: Array | None = None,
    start: Array | None = None,
    signs: Array | None = None,
) -> Array:
    """Coefficients c (K,) for `design` (N, K) by Newton's method. Each class weighs its prior in all, and the loss
    gains c' `penalty` c / 2. Where `signs` (K,) is 1 or -1, a coefficient has that sign or is 0."""
    weights = np.ones(len(target)) if weights is None else weights
    weights = weights * np.where(target, prior / (weights @ target), (1 - prior) / (weights @ ~target))
    sign, offset = np.where(target, 1.0, -1.0), math.log(prior / (1 - prior))
    signs = np.zeros(design.shape[1]) if signs is None else signs

    def evaluate(coefficients: Array) -> tuple[float, Array]:
        """The loss, and each trial's posterior of the wrong class."""
        margin = sign * (design @ coefficients + offset)
        tail = np.exp(-np.abs(margin))
        loss = weights @ (np.log1p(tail) - np.minimum(margin, 0)) + coefficients @ penalty @ coefficients / 2
        return float(loss), np.where(margin > 0, tail, 1) / (1 + tail)

    coefficients = np.zeros(design.shape[1]) if start is None else start
    loss, wrong = evaluate(coefficients)
    gain = math.inf
    for _ in range(MAX_STEPS):
        gradient = penalty @ coefficients - (weights * sign * wrong) @ design
        if gain > 1e-4:  # close to the optimum the curvature hardly changes, and it is the costly part
            scaled = design * np.sqrt(weights * wrong * (1 - wrong))[:, None]
            hessian = scaled.T @ scaled + penalty + 1e-10 * np.eye(len(penalty))
        step = _newton_step(hessian, gradient, coefficients, signs)
        if (gain := float(step @ gradient)) < 1e-11:
            return coefficients - step
        while (result := evaluate(coefficients - step))[0] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients, (loss, wrong) = coefficients - step, result
    return coefficients
