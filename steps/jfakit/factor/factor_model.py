"""The joint factor analysis model M = m + Vy + Dz + Ux (eq. 2.4), and the posteriors of its factors.

Relevance MAP, eigenvoice MAP, LFA and the i-vector model are this model with some parts empty.
"""

from dataclasses import dataclass, replace

import numpy as np

from jfakit.devices import Array, Mapper, namespace
from jfakit.factor import diagonal
from jfakit.factor.joint import Equations
from jfakit.factor.lowrank import Subspace
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import SpeakerBatch, Stats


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
    def empty(cls, gaussians: int, dim: int) -> FactorModel:
        none, zeros = np.zeros((0, gaussians * dim), "float32"), np.zeros(gaussians * dim, "float32")
        return cls(gaussians, none, none, zeros, zeros, zeros + 1)

    def with_relevance(self, relevance: float) -> FactorModel:
        """Eq. 2.22; an infinite relevance factor gives d = 0."""
        return replace(self, diagonal=namespace(self.shift).full_like(self.shift, relevance**-0.5))

    def centred(self, stats: Stats) -> Stats:
        stats = stats.minus(self.shift) if self.shift.any() else stats
        return stats.scaled(1 / self.scale) if (self.scale != 1).any() else stats

    def rescaled(self, ratio: Array) -> FactorModel:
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
    pooled: Stats  # one row per speaker
    equations: Equations | None  # which y and x solve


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
        """The joint posterior mean of y, z and every recording's x."""
        xp, model, stats, grouping = namespace(batch.stats.first), self.model, batch.stats, batch.grouping()
        pooled = stats.pooled(grouping)
        z_variance = 1 / diagonal.precision(model.diagonal, pooled.counts)
        y, x = xp.zeros((len(grouping), 0), "float32"), xp.zeros((len(stats), 0), "float32")
        unexplained, equations = pooled.first, None
        if self.rank or len(model.channels):
            sessions = self.channels if len(model.channels) else None
            equations = Equations(self.both, sessions, model.diagonal, z_variance, stats, grouping)
            y, x = equations.solve(pooled.first, tolerance)
            if self.has_diagonal:
                unexplained = unexplained - equations.explained(y @ model.voices, x)
        return Posterior(y, z_variance * model.diagonal * unexplained, x, pooled, equations)
