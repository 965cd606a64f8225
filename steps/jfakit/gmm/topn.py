"""Frame-level log-likelihood ratios of mean-adapted models, on each frame's best Gaussians only."""

from collections.abc import Iterator
from dataclasses import dataclass

from jfakit.devices import Array, namespace, spans
from jfakit.gmm.mixture import Gmm, powers


def model_table(offsets: Array, gaussians: int) -> Array:
    """(C, D + 1, M) from whitened mean offsets (M, CD), so that [z, 1] @ table[c] is each model's gain in ln N."""
    xp = namespace(offsets)
    offsets = offsets.reshape(len(offsets), gaussians, -1)
    table = xp.empty((gaussians, offsets.shape[2] + 1, len(offsets)), "float32")
    table[:, :-1] = offsets.transpose(1, 2, 0)
    table[:, -1] = -0.5 * xp.einsum("mcd,mcd->cm", offsets, offsets)
    return table


@dataclass(frozen=True)
class Alignment:
    """Each frame's top Gaussians. The (frame, Gaussian) pairs sit in equal chunks that share one Gaussian each, which
    turns the scoring of many models into one batched matrix product."""

    chunk_gaussian: Array  # (K,)
    whitened: Array  # (K, width, D + 1)
    slot: Array  # (T, N): each pair's row in the flattened chunks
    posterior: Array  # (T, N)

    @classmethod
    def of(cls, ubm: Gmm, frames: Array, top: int) -> "Alignment":
        xp = namespace(frames)
        top = min(top, ubm.size)
        chosen, posterior = xp.empty((len(frames), top), "int16"), xp.empty((len(frames), top), "float32")
        for part in spans(len(frames), max(2**17 // ubm.size, 256) if xp.__name__ == "numpy" else len(frames)):
            logs = powers(frames[part] - ubm.centre) @ ubm.coefficients
            chosen[part] = best = xp.argpartition(logs, ubm.size - top, axis=1)[:, ubm.size - top :]
            logs -= logs.max(axis=1, keepdims=True)
            density = xp.exp(xp.maximum(logs, -80, out=logs), out=logs)
            posterior[part] = xp.take_along_axis(density, best, axis=1) / density.sum(axis=1, keepdims=True)

        gaussian = chosen.ravel()
        counts = xp.bincount(gaussian, minlength=ubm.size)
        width = max(len(gaussian) // ubm.size // 2, 4)
        chunks = -(-counts // width)
        order = xp.argsort(gaussian, kind="stable")
        slot = xp.empty(len(gaussian), "int64")
        padding = chunks * width - counts
        slot[order] = xp.arange(len(gaussian)) + (xp.cumsum(padding) - padding)[gaussian[order]]
        chunk_gaussian = xp.searchsorted(xp.cumsum(chunks), xp.arange(int(chunks.sum())), side="right")
        source = xp.zeros(len(chunk_gaussian) * width, "int64")
        source[slot] = xp.arange(len(gaussian)) // top

        def widened(values: Array, last: float) -> Array:
            return xp.concatenate([values, xp.full((len(values), 1), last)], axis=1).astype("float32")

        whitened = widened(frames, 1).take(source, axis=0).reshape(len(chunk_gaussian), width, -1)
        whitened -= widened(ubm.means, 0)[chunk_gaussian, None]
        whitened *= widened(ubm.variances**-0.5, 1)[chunk_gaussian, None]
        return cls(chunk_gaussian, whitened, slot.reshape(-1, top), posterior)

    def log_ratios(self, table: Array) -> Array:
        """(M,) summed over frames. As in ALIZE, a model shares the UBM's likelihood outside the top Gaussians."""
        xp = namespace(table)
        gains = xp.empty((*self.whitened.shape[:2], table.shape[2]), "float32")
        for part in spans(len(gains), 32 if xp.__name__ == "numpy" else len(gains)):  # the gathered rows stay cached
            xp.matmul(self.whitened[part], table[self.chunk_gaussian[part]], out=gains[part])
        gains = gains.reshape(-1, table.shape[2]).take(self.slot, axis=0)  # (T, N, M)
        ratios = (self.posterior[:, None] @ xp.exp(xp.clip(gains, -80, 80, out=gains), out=gains))[:, 0]
        ratios += xp.maximum(1 - self.posterior.sum(axis=1, keepdims=True), 1e-7)
        return xp.log(ratios).sum(axis=0, dtype="float64")


def alignments(ubm: Gmm, frames: Array, top: int) -> Iterator[Alignment]:
    """In pieces, so that memory does not grow with a recording's length."""
    return (Alignment.of(ubm, frames[part], top) for part in spans(len(frames), 4096))
