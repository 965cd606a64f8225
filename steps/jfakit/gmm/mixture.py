"""The diagonal Gaussian mixture, and the one Baum-Welch kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jfakit.devices import Array, namespace, softmax_block_rows, softmax_product, spans
from jfakit.errors import InputError


@dataclass
class Moments:
    sums: Array  # (C, 1 + D) or (C, 1 + 2D): posterior-weighted sums of 1, x and x squared
    log_likelihood: float
    frames: int


def powers(frames: Array) -> Array:
    """(T, 1 + 2D): 1, x and x squared. Log densities are linear in these."""
    xp = namespace(frames)
    count, dim = frames.shape
    result = xp.empty((count, 1 + 2 * dim), "float32")
    result[:, 0] = 1
    result[:, 1 : 1 + dim] = frames
    result[:, 1 + dim :] = frames * frames
    return result


@dataclass(frozen=True)
class Gmm:
    weights: Array  # (C,)
    means: Array  # (C, D)
    variances: Array  # (C, D)

    def __post_init__(self) -> None:
        fits = (
            self.means.ndim == 2
            and self.means.shape == self.variances.shape
            and self.weights.shape == self.means.shape[:1]
        )
        if not (fits and (self.variances > 0).all() and (self.weights > 0).all()):
            raise InputError("a mixture needs positive weights and variances, of shapes that match its means.")

    @property
    def size(self) -> int:
        return int(self.means.shape[0])

    @property
    def dim(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def centre(self) -> Array:
        """Frames are measured from here, or float32 squares would lose the digits of uncentred features."""
        return (self.weights @ self.means / self.weights.sum()).astype("float32")

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        """(CD,) each: the means measured from `centre`, and the reciprocal deviations."""
        return (self.means - self.centre).astype("float32").ravel(), (self.variances**-0.5).astype("float32").ravel()

    @cached_property
    def coefficients(self) -> Array:
        """(1 + 2D, C), so that powers(x - centre) @ coefficients is ln w + ln N(x)."""
        xp = namespace(self.means)
        means = self.means - self.centre
        constant = xp.log(self.weights) - 0.5 * (xp.log(2 * np.pi * self.variances) + means**2 / self.variances).sum(
            axis=1
        )
        rows = xp.concatenate([constant[None], (means / self.variances).T, -0.5 / self.variances.T])
        return xp.ascontiguousarray(rows, "float32")

    def _posteriors(self, frames: Array) -> Iterator[tuple[slice, Array, Array, Array, Array]]:
        """For each block of frames: its place, its powers, and what `softmax_product` gives."""
        for part in spans(len(frames), softmax_block_rows(frames, self.size)):
            expanded = powers(frames[part] - self.centre)
            yield part, expanded, *softmax_product(expanded, self.coefficients)

    def moments(self, frames: Array, second_order: bool = False) -> Moments:
        """Eq. 2.5 to 2.7 of the thesis, for frames measured from `centre`."""
        xp = namespace(frames)
        sums = xp.zeros((self.size, 1 + self.dim * (1 + second_order)))
        log_likelihood = 0.0
        for _, expanded, weights, totals, best in self._posteriors(frames):
            sums += weights.T @ (expanded[:, : sums.shape[1]] * (1 / totals)[:, None])
            log_likelihood += (best + xp.log(totals)).sum(dtype="float64")
        return Moments(sums, float(log_likelihood), len(frames))

    def log_likelihoods(self, frames: Array) -> Array:
        """(T,)."""
        xp = namespace(frames)
        return xp.concatenate([best + xp.log(totals) for *_, totals, best in self._posteriors(frames)])

    def expected(self, frames: Array, values: Array) -> Array:
        """(T, n): each frame's posterior mean of the Gaussians' `values` (C, n)."""
        result = namespace(frames).empty((len(frames), values.shape[1]), "float32")
        for part, _, weights, totals, _ in self._posteriors(frames):
            result[part] = (weights @ values) / totals[:, None]
        return result
