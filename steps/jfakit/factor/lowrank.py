"""The one low-rank posterior and the one low-rank EM update (thesis 2.2.2).

Eigenvoices, eigenchannels and the i-vector matrix are this update on different groupings and residuals.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from jfakit.devices import Array, Mapper, inverse_cholesky, namespace, spans
from jfakit.gmm.stats import Stats
from jfakit.sums import LARGE

RIDGE = 1e-6  # keeps the update of a Gaussian that saw no frames defined
WELL_CONDITIONED = 300  # up to this product of a diagonal entry and its inverse's, float32 solves the M-step


@cache
def _triangle(xp: Any, rank: int) -> tuple[Array, Array]:
    """Where a packed lower triangle's entries are in the full matrix, and the reverse."""
    rows, columns = xp.tril_indices(rank)
    position = xp.empty((rank, rank), "int64")
    position[rows, columns] = position[columns, rows] = xp.arange(len(rows))
    return rows * rank + columns, position.ravel()


def pack(matrices: Array) -> Array:
    rank = matrices.shape[1]
    return matrices.reshape(len(matrices), -1).take(_triangle(namespace(matrices), rank)[0], axis=1)


def unpack(packed: Array, rank: int) -> Array:
    return packed.take(_triangle(namespace(packed), rank)[1], axis=1).reshape(-1, rank, rank)


def _blocks(count: int, rank: int, like: Array) -> list[slice]:
    """Runs of (rank, rank) matrices, long enough to hide the cost of each call; a GPU wants far longer ones."""
    entries = 2**23 if namespace(like).__name__ == "numpy" else 2**27
    return spans(count, min(max(entries // rank**2, 16), entries // 2**16))


@dataclass(frozen=True)
class Precision:
    """A batch of posterior precisions l = I + W' N W, held as inverse Cholesky factors."""

    root: Array  # (B, R, R)

    @classmethod
    def of(cls, packed: Array, rank: int, prior: Array | None = None) -> Precision:
        """From W' N W, which it overwrites. `prior` (B, R) is the diagonal of the prior precision, if that is not 1."""
        xp = namespace(packed)
        steps = xp.arange(rank)
        packed[:, steps * (steps + 3) // 2] += 1 if prior is None else prior
        root = xp.zeros((len(packed), rank, rank), "float32")
        for part in _blocks(len(packed), rank, root):
            inverse_cholesky(unpack(packed[part], rank), root[part])
        return cls(root)

    def solve(self, vectors: Array) -> Array:
        return ((self.root @ vectors[:, :, None]).swapaxes(1, 2) @ self.root)[:, 0]

    def log_determinants(self) -> Array:
        return -2 * namespace(self.root).log(self.root.diagonal(axis1=1, axis2=2)).sum(axis=1, dtype="float64")


@dataclass(frozen=True)
class Subspace:
    loadings: Array  # (R, CD)
    gram: Array  # (C, R(R+1)/2): each Gaussian's W_c' W_c, packed

    @classmethod
    def of(cls, loadings: Array, gaussians: int, mapper: Mapper = map) -> Subspace:
        xp, rank = namespace(loadings), len(loadings)
        gram = xp.empty((gaussians, rank * (rank + 1) // 2), "float32")
        per_gaussian = loadings.reshape(rank, gaussians, -1).swapaxes(0, 1)

        def fill(part: slice) -> None:
            block = xp.ascontiguousarray(per_gaussian[part])
            gram[part] = pack(block @ xp.ascontiguousarray(block.swapaxes(1, 2)))

        list(mapper(fill, _blocks(gaussians, rank, gram)))
        return cls(loadings, gram)

    @property
    def rank(self) -> int:
        return len(self.loadings)

    def leading(self, rank: int) -> Subspace:
        return Subspace(self.loadings[:rank], self.gram[:, : rank * (rank + 1) // 2])

    @cached_property
    def per_gaussian(self) -> Array:
        """(C, R, D)."""
        blocks = self.loadings.reshape(self.rank, len(self.gram), -1).swapaxes(0, 1)
        return namespace(blocks).ascontiguousarray(blocks)

    def precision(self, counts: Array, prior: Array | None = None) -> Precision:
        return Precision.of(counts @ self.gram, self.rank, prior)

    def factors(self, stats: Stats) -> Array:
        """(B, R) posterior means (2.2.2.1)."""
        return self.precision(stats.counts).solve(stats.first @ self.loadings.T)


@dataclass
class LowRankSums:
    weighted_moment: Array = field(metadata=LARGE)  # (C, R(R+1)/2), eq. 2.13
    cross: Array = field(metadata=LARGE)  # (R, CD), eq. 2.14
    mean: Array  # (R,), eq. 2.20 times the count
    moment: Array  # (R(R+1)/2,), eq. 2.21 likewise
    count: float
    frames: Array  # (C,), eq. 2.12
    second: Array | None  # (CD,)
    objective: float


def expect(subspace: Subspace, stats: Stats, weights: Array | None = None) -> LowRankSums:
    """The E-step, with one hidden vector per row of `stats`. The objective is the gain over loadings of zero."""
    return expect_given(subspace.precision(stats.counts), stats.first @ subspace.loadings.T, stats, weights)


def expect_given(precision: Precision, projection: Array, stats: Stats, weights: Array | None) -> LowRankSums:
    """`expect`, where each row's precision and W' F are known."""
    xp, rank = namespace(projection), projection.shape[1]
    means = precision.solve(projection)
    moments = xp.empty((len(stats), rank * (rank + 1) // 2), "float32")
    for part in _blocks(len(stats), rank, moments):
        stacked = xp.concatenate([precision.root[part], means[part, None]], axis=1)  # its square is cov + mean mean'
        moments[part] = pack(stacked.swapaxes(1, 2) @ stacked)
    weights = xp.ones(len(stats), "float32") if weights is None else weights
    gains = 0.5 * ((means * projection).sum(axis=1, dtype="float64") - precision.log_determinants())
    counts, means = weights[:, None] * stats.counts, weights[:, None] * means
    return LowRankSums(
        counts.T @ moments,
        means.T @ stats.first,
        means.sum(axis=0),
        weights @ moments,
        float(weights.sum()),
        counts.sum(axis=0),
        None if stats.second is None else weights @ stats.second,
        float((weights * gains).sum()),
    )


def _solved(packed: Array, right: Array) -> Array:
    """(B, R, D). Matrices that float32 cannot be trusted with are solved again in float64."""
    xp, rank = namespace(packed), right.shape[1]
    matrices, steps = unpack(packed, rank), xp.arange(rank)
    # The factor covers the rounding error of the float32 products that were summed.
    matrices[:, steps, steps] = diagonal = matrices[:, steps, steps] * (1 + 1e-5) + RIDGE
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        root = inverse_cholesky(matrices)
        solved = root.swapaxes(1, 2) @ (root @ right)
        is_sound = (diagonal * xp.einsum("bij,bij->bj", root, root)).max(axis=1) < WELL_CONDITIONED
    if packed.dtype == "float32" and len(again := xp.flatnonzero(~is_sound)):
        solved[again] = _solved(packed[again].astype("float64"), right[again].astype("float64"))
    return solved


def maximise(sums: LowRankSums, mapper: Mapper = map) -> Array:
    """New loadings by eq. 2.16, a block of Gaussians at a time."""
    xp, rank, gaussians = namespace(sums.cross), len(sums.cross), len(sums.frames)
    cross = sums.cross.reshape(rank, gaussians, -1)
    loadings = xp.empty(cross.shape, "float32")

    def solve(part: slice) -> None:
        right = xp.ascontiguousarray(cross[:, part].swapaxes(0, 1))
        loadings[:, part] = _solved(sums.weighted_moment[part], right).swapaxes(0, 1)

    list(mapper(solve, _blocks(gaussians, rank, loadings)))
    return loadings.reshape(rank, -1)


def minimum_divergence(loadings: Array, sums: LowRankSums, move_mean: bool, prior: float = 0) -> tuple[Array, Array]:
    """Loadings, and a shift of the mean, under which the factors are standard normal again (eq. 2.18 to 2.21).

    `prior` adds that many speakers who fit the present model.
    """
    xp, rank = namespace(loadings), len(loadings)
    mean = sums.mean / (sums.count + prior) * move_mean
    covariance = (unpack(sums.moment[None], rank)[0] + prior * xp.eye(rank)) / (sums.count + prior) - xp.outer(
        mean, mean
    )
    return xp.linalg.cholesky(covariance).T.astype("float32") @ loadings, mean.astype("float32") @ loadings
