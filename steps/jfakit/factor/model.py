"""The joint factor analysis model M = m + Vy + Dz + Ux (eq. 2.4), and the joint posterior of y, z and x.

Relevance MAP, eigenvoice MAP, LFA and the i-vector model are this model with some parts empty.
"""

from dataclasses import dataclass, replace

import numpy as np

from jfakit.backend import Array, Mapper, namespace
from jfakit.factor import diagonal
from jfakit.factor.lowrank import Subspace
from jfakit.gmm.mixture import Gmm
from jfakit.stats import Grouping, SpeakerBatch, Stats, times_counts

MAX_SOLVER_STEPS = 100


@dataclass(frozen=True)
class FactorModel:
    """`shift` is m and `scale` the root of Sigma, whitened by the UBM. V, U and D are in units of `scale`."""

    gaussians: int
    voices: Array  # V', (Rs, CD)
    channels: Array  # U', (Rc, CD)
    diagonal: Array  # d, (CD,)
    shift: Array  # (CD,)
    scale: Array  # (CD,)

    @classmethod
    def empty(cls, gaussians: int, dim: int) -> "FactorModel":
        none, zeros = np.zeros((0, gaussians * dim), "float32"), np.zeros(gaussians * dim, "float32")
        return cls(gaussians, none, none, zeros, zeros, zeros + 1)

    def with_relevance(self, relevance: float) -> "FactorModel":
        """Eq. 2.22; an infinite relevance factor gives d = 0."""
        return replace(self, diagonal=namespace(self.shift).full_like(self.shift, relevance**-0.5))

    def centred(self, stats: Stats) -> Stats:
        stats = stats.minus(self.shift) if self.shift.any() else stats
        return stats.scaled(1 / self.scale) if (self.scale != 1).any() else stats

    def rescaled(self, ratio: Array) -> "FactorModel":
        """The same V, U and D with Sigma multiplied by `ratio` squared."""
        ratio = ratio.astype("float32")
        parts = {name: getattr(self, name) / ratio for name in ("voices", "channels", "diagonal")}
        return replace(self, scale=self.scale * ratio, **parts)

    def world(self, ubm: Gmm) -> Gmm:
        """The mixture with means m and covariances Sigma."""
        shift, scale = self.shift.reshape(ubm.means.shape), self.scale.reshape(ubm.means.shape)
        return Gmm(ubm.weights, ubm.means + shift * ubm.variances**0.5, ubm.variances * scale**2)


@dataclass(frozen=True)
class Posterior:
    y: Array  # (speakers, Rs)
    z: Array  # (speakers, CD)
    x: Array  # (recordings, Rc)


class Inference:
    """A model with the per-Gaussian products that its posteriors need. Statistics given to it are already centred."""

    def __init__(self, model: FactorModel, mapper: Mapper = map) -> None:
        self.model = model
        self.rank = len(model.voices)
        self.has_diagonal = bool(model.diagonal.any())
        if self.rank or len(model.channels):
            stacked = namespace(model.shift).concatenate([model.voices, model.channels])
            self.both = Subspace.of(stacked, model.gaussians, mapper)
            self.voices = self.both.leading(self.rank)
        if len(model.channels):
            self.channels = Subspace.of(model.channels, model.gaussians, mapper) if self.rank else self.both

    def speaker_offsets(self, posterior: Posterior) -> Array:
        """(speakers, CD): Vy + Dz, the true-speaker model less m (eq. 2.3, 3.1)."""
        offsets = posterior.z * self.model.diagonal
        return offsets + posterior.y @ self.model.voices if self.rank else offsets

    def session_offsets(self, stats: Stats) -> Array:
        """(B, CD): Ux of each recording alone, measured against m (eq. 3.4)."""
        if not len(self.model.channels):
            return namespace(stats.first).zeros_like(stats.first)
        return self.channels.factors(stats) @ self.model.channels

    def posterior(self, batch: SpeakerBatch, tolerance: float = 1e-4) -> Posterior:
        """The joint posterior mean.

        z has a diagonal precision and is eliminated exactly. What remains, y and every recording's x, is solved for by
        conjugate gradients: a direct solve would cost the cube of a speaker's number of recordings.
        """
        xp, model, stats, grouping = namespace(batch.stats.first), self.model, batch.stats, batch.grouping()
        pooled = stats.pooled(grouping)
        z_variance = 1 / diagonal.precision(model.diagonal, pooled.counts)
        y = xp.zeros((len(grouping), self.rank), "float32")
        x = xp.zeros((len(stats), len(model.channels)), "float32")
        unexplained = pooled.first
        if self.rank or len(model.channels):
            y, x = _Equations(self, stats.counts, grouping, z_variance).solve(stats.first, tolerance)
            if self.has_diagonal:
                unexplained = unexplained - grouping.sum(times_counts(stats.counts, self.offsets(y, x, grouping)))
        return Posterior(y, z_variance * model.diagonal * unexplained, x)

    def offsets(self, y: Array, x: Array, grouping: Grouping) -> Array:
        """(recordings, CD): Vy + Ux."""
        if not x.shape[1]:
            return grouping.spread(y @ self.model.voices)
        offsets = x @ self.model.channels
        if self.rank:
            offsets += grouping.spread(y @ self.model.voices)
        return offsets


class _Equations:
    """The normal equations of (y, x) for a batch of speakers, with z integrated out."""

    def __init__(self, inference: Inference, counts: Array, grouping: Grouping, z_variance: Array) -> None:
        xp, model = namespace(counts), inference.model
        self.inference, self.model, self.counts, self.grouping = inference, model, counts, grouping
        self.absorbed = z_variance * model.diagonal**2  # of a speaker's pooled residual, the part that Dz takes

        # The preconditioner solves exactly for y and for an x that a speaker's recordings share, as if d were constant
        # within each Gaussian, and treats the differences between the recordings' x apart.
        pooled = grouping.sum(counts)
        effective = pooled * z_variance.reshape(*pooled.shape, -1).mean(axis=2)
        prior = xp.ones((len(grouping), inference.both.rank), "float32")
        prior[:, inference.rank :] = xp.asarray(grouping.sizes, "float32")[:, None]
        self.shared = inference.both.precision(effective, prior)
        self.apart = not grouping.single and len(model.channels) > 0
        if self.apart:
            self.each = inference.channels.precision(counts)
            self.together = inference.channels.precision(pooled, prior[:, inference.rank :])
        per_gaussian = model.diagonal.reshape(model.gaussians, -1)
        self.exact = not self.apart and bool((per_gaussian == per_gaussian[:, :1]).all())

    def _project(self, residual: Array) -> tuple[Array, Array]:
        pooled = self.grouping.sum(residual)
        if self.inference.has_diagonal:
            residual = residual - times_counts(self.counts, self.grouping.spread(self.absorbed * pooled))
            pooled = self.grouping.sum(residual) if self.inference.rank else pooled
        return pooled @ self.model.voices.T, residual @ self.model.channels.T

    def _apply(self, y: Array, x: Array) -> tuple[Array, Array]:
        data_y, data_x = self._project(times_counts(self.counts, self.inference.offsets(y, x, self.grouping)))
        return y + data_y, x + data_x

    def _precondition(self, y: Array, x: Array) -> tuple[Array, Array]:
        rank, summed = self.inference.rank, self.grouping.sum(x)
        shared = self.shared.solve(namespace(y).concatenate([y, summed], axis=1))
        if not self.apart:
            return shared[:, :rank], self.grouping.spread(shared[:, rank:])
        return shared[:, :rank], self.each.solve(x) + self.grouping.spread(
            shared[:, rank:] - self.together.solve(summed)
        )

    def _dot(self, a: tuple[Array, Array], b: tuple[Array, Array]) -> Array:
        return (a[0] * b[0]).sum(axis=1, keepdims=True) + self.grouping.sum((a[1] * b[1]).sum(axis=1, keepdims=True))

    def _step(self, a: tuple[Array, Array], size: Array, b: tuple[Array, Array]) -> tuple[Array, Array]:
        return a[0] + size * b[0], a[1] + self.grouping.spread(size) * b[1]

    def solve(self, first: Array, tolerance: float) -> tuple[Array, Array]:
        residual = self._project(first)
        direction = self._precondition(*residual)
        if self.exact:
            return direction
        solution = (0 * direction[0], 0 * direction[1])
        error = self._dot(residual, direction)
        goal = tolerance**2 * error
        for _ in range(MAX_SOLVER_STEPS):
            if not (active := error > goal).any():
                break
            applied = self._apply(*direction)
            size = active * error / (self._dot(direction, applied) + 1e-30)
            solution, residual = self._step(solution, size, direction), self._step(residual, -size, applied)
            improved = self._precondition(*residual)
            error, previous = self._dot(residual, improved), error
            direction = self._step(improved, active * error / (previous + 1e-30), direction)
        return solution
