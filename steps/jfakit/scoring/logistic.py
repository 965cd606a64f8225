"""Prior-weighted logistic regression, as FoCal does it: the result is a log-likelihood ratio, whatever the prior."""

import math

import numpy as np

from jfakit.backend import Array

MAX_STEPS = 100


def fit_logistic(
    design: Array, target: Array, prior: float, penalty: Array, weights: Array | None = None, start: Array | None = None
) -> Array:
    """Coefficients (K,) for `design` (N, K) by Newton's method. Each class weighs its prior in all, and the loss gains
    half of `penalty` (K,) times each squared coefficient."""
    weights = np.ones(len(target)) if weights is None else weights
    weights = weights * np.where(target, prior / (weights @ target), (1 - prior) / (weights @ ~target))
    sign, offset = np.where(target, 1.0, -1.0), math.log(prior / (1 - prior))

    def evaluate(coefficients: Array) -> tuple[float, Array]:
        """The loss, and each trial's posterior of the wrong class."""
        margin = sign * (design @ coefficients + offset)
        tail = np.exp(-np.abs(margin))
        loss = weights @ (np.log1p(tail) - np.minimum(margin, 0)) + penalty @ coefficients**2 / 2
        return float(loss), np.where(margin > 0, tail, 1) / (1 + tail)

    coefficients = np.zeros(design.shape[1]) if start is None else start
    loss, wrong = evaluate(coefficients)
    gain = math.inf
    for _ in range(MAX_STEPS):
        gradient = penalty * coefficients - (weights * sign * wrong) @ design
        if gain > 1e-4:  # close to the optimum the curvature hardly changes, and it is the costly part
            scaled = design * np.sqrt(weights * wrong * (1 - wrong))[:, None]
            hessian = scaled.T @ scaled + np.diag(penalty + 1e-12)
        step = np.linalg.solve(hessian, gradient)
        if (gain := float(step @ gradient)) < 1e-11:
            return coefficients - step
        while (result := evaluate(coefficients - step))[0] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients, (loss, wrong) = coefficients - step, result
    return coefficients
