"""Solves for the speaker factors y and every recording's session factors x together, with z integrated out.

A direct solve would cost the cube of a speaker's number of recordings, so this uses conjugate gradients, for a batch
of speakers at once. Each step works on one supervector per speaker, however many recordings that speaker has.
"""

from jfakit.devices import Array, namespace
from jfakit.factor.lowrank import Precision, Subspace, unpack
from jfakit.gmm.stats import Grouping, Stats, times_counts

MAX_STEPS = 100
Factors = tuple[Array, Array]  # y (speakers, Rs) and x (recordings, Rc)


class Equations:
    """`both` stacks V on U, and `z_variance` (speakers, CD) is z's posterior variance given y and x."""

    def __init__(
        self,
        both: Subspace,
        channels: Subspace | None,
        diagonal: Array,
        z_variance: Array,
        stats: Stats,
        grouping: Grouping,
    ) -> None:
        xp, counts, gaussians = namespace(stats.counts), stats.counts, stats.counts.shape[1]
        self.rank = both.rank - (channels.rank if channels else 0)
        self.voices, self.channels = both.loadings[: self.rank], both.loadings[self.rank :]
        self.pooled_counts, self.grouping = grouping.sum(counts), grouping
        self.projection = stats.first @ self.channels.T  # U' F
        self.z_variance, self.absorbed = z_variance, z_variance * diagonal**2  # Dz is `absorbed` times the residual

        # The preconditioner solves exactly for y and for an x that a speaker's recordings share, as if d were constant
        # within each Gaussian, and treats the differences between the recordings' x apart.
        effective = self.pooled_counts * z_variance.reshape(len(grouping), gaussians, -1).mean(axis=2)
        prior = xp.ones((len(grouping), both.rank), "float32")
        prior[:, self.rank :] = xp.asarray(grouping.sizes, "float32")[:, None]
        self.shared = both.precision(effective, prior)
        self.apart = bool(channels) and not grouping.single
        per_gaussian = diagonal.reshape(gaussians, -1)
        self.exact = not self.apart and bool((per_gaussian == per_gaussian[:, :1]).all())
        self.products = xp.zeros((len(counts), 0, 0))
        if channels and not self.exact:
            packed = counts @ channels.gram
            self.products = unpack(packed, channels.rank)  # U' N U
        if channels and self.apart:
            self.together = Precision.of(grouping.sum(packed), channels.rank, prior[:, self.rank :])
            self.each = Precision.of(packed, channels.rank)
            self.padded_counts = grouping.padded(counts)  # (speakers, H, C)
            self.per_gaussian = channels.per_gaussian

    def _by_gaussian(self, supervectors: Array) -> Array:
        """(C, speakers, D), a view."""
        return supervectors.reshape(len(supervectors), len(self.per_gaussian), -1).swapaxes(0, 1)

    def _counted(self, x: Array) -> Array:
        """(C, speakers, Rc): the sum of N x over each speaker's recordings."""
        xp = namespace(x)
        sums = xp.empty((len(self.per_gaussian), len(self.grouping), x.shape[1]), x.dtype)
        xp.matmul(self.padded_counts.swapaxes(1, 2), self.grouping.padded(x), out=sums.swapaxes(0, 1))
        return sums

    def crossed(self, x: Array, supervectors: Array) -> Array:
        """(Rc, CD): the sum over the recordings of x times N times the speaker's supervector."""
        return (
            (self._counted(x).swapaxes(1, 2) @ self._by_gaussian(supervectors)).swapaxes(0, 1).reshape(x.shape[1], -1)
        )

    def explained(self, voice_offsets: Array, x: Array) -> Array:
        """(speakers, CD): the sum of N (Vy + Ux) over each speaker's recordings."""
        if not self.apart:
            return times_counts(self.pooled_counts, voice_offsets + x @ self.channels if x.shape[1] else voice_offsets)
        sessions = (self._counted(x) @ self.per_gaussian).swapaxes(0, 1).reshape(len(self.grouping), -1)
        return sessions + times_counts(self.pooled_counts, voice_offsets) if self.rank else sessions

    def onto_channels(self, supervectors: Array) -> Array:
        """(recordings, Rc): U' N of each recording times its speaker's supervector."""
        if not self.apart:
            return self.grouping.spread(times_counts(self.pooled_counts, supervectors) @ self.channels.T)
        blocks = self._by_gaussian(supervectors) @ self.per_gaussian.swapaxes(1, 2)
        return self.grouping.unpadded(self.padded_counts @ blocks.swapaxes(0, 1))

    def _apply(self, y: Array, x: Array) -> Factors:
        voice_offsets = y @ self.voices
        explained = self.explained(voice_offsets, x)
        own = (self.products @ x[:, :, None])[:, :, 0].astype("float32")
        return y + (self.z_variance * explained) @ self.voices.T, x + own + self.onto_channels(
            voice_offsets - self.absorbed * explained
        )

    def _precondition(self, y: Array, x: Array) -> Factors:
        summed = self.grouping.sum(x)
        shared = self.shared.solve(namespace(y).concatenate([y, summed], axis=1))
        y, common = shared[:, : self.rank], shared[:, self.rank :]
        if not self.apart:
            return y, self.grouping.spread(common)
        return y, self.each.solve(x) + self.grouping.spread(common - self.together.solve(summed))

    def _dot(self, a: Factors, b: Factors) -> Array:
        return (a[0] * b[0]).sum(axis=1, keepdims=True) + self.grouping.sum((a[1] * b[1]).sum(axis=1, keepdims=True))

    def _step(self, a: Factors, size: Array, b: Factors) -> Factors:
        return a[0] + size * b[0], a[1] + self.grouping.spread(size) * b[1]

    def solve(self, pooled_first: Array, tolerance: float) -> Factors:
        residual = (
            (self.z_variance * pooled_first) @ self.voices.T,
            self.projection - self.onto_channels(self.absorbed * pooled_first),
        )
        direction = self._precondition(*residual)
        if self.exact:
            return direction
        solution = (0 * direction[0], 0 * direction[1])
        error = self._dot(residual, direction)
        goal = tolerance**2 * error
        for _ in range(MAX_STEPS):
            if not (active := error > goal).any():
                break
            applied = self._apply(*direction)
            size = active * error / (self._dot(direction, applied) + 1e-30)
            solution, residual = self._step(solution, size, direction), self._step(residual, -size, applied)
            improved = self._precondition(*residual)
            error, previous = self._dot(residual, improved), error
            direction = self._step(improved, active * error / (previous + 1e-30), direction)
        return solution
