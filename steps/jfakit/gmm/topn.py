"""Frame-level log-likelihood ratios of mean-adapted models, on each frame's best Gaussians only."""

from collections.abc import Sequence
from dataclasses import dataclass

from jfakit.devices import Array, largest_columns, namespace, spans
from jfakit.gmm.mixture import Gmm, powers


def model_table(ubm: Gmm, offsets: Array) -> Array:
    """(C, 1 + D, M) from whitened mean offsets (M, CD): [1, x - centre] @ table[c] is each model's gain in ln N."""
    xp = namespace(offsets)
    offsets = offsets.reshape(len(offsets), ubm.size, -1)
    means, scale = (each.reshape(ubm.size, -1) for each in ubm.whitening)
    table = xp.empty((ubm.size, 1 + ubm.dim, len(offsets)), "float32")
    table[:, 0] = -xp.einsum("mcd,mcd->cm", offsets, means * scale + 0.5 * offsets)
    table[:, 1:] = (offsets * scale).transpose(1, 2, 0)
    return table


@dataclass(frozen=True)
class Alignment:
    """Each frame's top Gaussians. The (frame, Gaussian) pairs sit in equal chunks that share one Gaussian each, which
    turns the scoring of many models into one batched matrix product."""

    frames: Array  # (T, 1 + D): 1 and x - centre
    chunk_gaussian: Array  # (K,)
    chunk_frames: Array  # (K, width)
    slot: Array  # (T, N): each pair's row in the flattened chunks
    posterior: Array  # (T, N)

    @classmethod
    def of(cls, ubm: Gmm, frames: Array, top: int) -> Alignment:
        xp, top = namespace(frames), min(top, ubm.size)
        expanded, ones = powers(frames - ubm.centre), xp.ones(ubm.size, "float32")
        chosen, posterior = xp.empty((len(frames), top), "int16"), xp.empty((len(frames), top), "float32")
        for part in spans(len(frames), max(2**17 // ubm.size, 256) if xp.__name__ == "numpy" else len(frames)):
            logs = expanded[part] @ ubm.coefficients
            rows = xp.arange(len(logs))[:, None]
            logs -= logs[rows, logs.argmax(axis=1)[:, None]]
            density = xp.exp(xp.clip(logs, -80, 0, out=logs), out=logs)
            chosen[part] = best = largest_columns(density, top)
            posterior[part] = density[rows, best] / (density @ ones)[:, None]

        gaussian = chosen.ravel()
        counts = xp.bincount(gaussian, minlength=ubm.size)
        width = max(len(gaussian) // ubm.size // 3, 4)
        chunks = -(-counts // width)
        order = xp.argsort(gaussian, kind="stable")
        slot = xp.empty(len(gaussian), "int64")
        padding = chunks * width - counts
        slot[order] = xp.arange(len(gaussian)) + (xp.cumsum(padding) - padding)[gaussian[order]]
        chunk_gaussian = xp.searchsorted(xp.cumsum(chunks), xp.arange(int(chunks.sum())), side="right")
        chunk_frames = xp.zeros(len(chunk_gaussian) * width, "int64")
        chunk_frames[slot] = xp.arange(len(gaussian)) // top
        linear = xp.ascontiguousarray(expanded[:, : 1 + ubm.dim])
        return cls(linear, chunk_gaussian, chunk_frames.reshape(-1, width), slot.reshape(-1, top), posterior)

    def log_ratios(self, table: Array) -> Array:
        """(T, M). As in ALIZE, a model shares the UBM's likelihood outside the top Gaussians."""
        xp, models = namespace(table), table.shape[2]
        is_host = xp.__name__ == "numpy"  # where what is gathered should stay in the cache
        gains = xp.empty((*self.chunk_frames.shape, models), "float32")
        for part in spans(len(gains), 32 if is_host else len(gains)):
            frames, own = self.frames.take(self.chunk_frames[part], axis=0), table[self.chunk_gaussian[part]]
            block = xp.matmul(frames, own, out=gains[part])
            xp.exp(xp.clip(block, -80, 80, out=block), out=block)
        gains, ratios = gains.reshape(-1, models), xp.empty((len(self.slot), 1, models), "float32")
        for part in spans(len(ratios), 128 if is_host else len(ratios)):
            xp.matmul(self.posterior[part, None], gains.take(self.slot[part], axis=0), out=ratios[part])
        return xp.log(ratios[:, 0] + xp.maximum(1 - self.posterior.sum(axis=1, keepdims=True), 1e-7))


def mean_log_ratios(ubm: Gmm, table: Array, frames: Array, ends: Sequence[int], top: int) -> Array:
    """(tests, M) for tests whose frames follow each other and stop at `ends`.

    It works in pieces, which several short tests share, and which keep memory from growing with a long one.
    """
    xp, starts = namespace(table), [0, *ends[:-1]]
    totals = xp.zeros((len(ends), table.shape[2]))
    for part in spans(len(frames), 4096 if xp.__name__ == "numpy" else 2**16):
        ratios = Alignment.of(ubm, frames[part], top).log_ratios(table)
        for test, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start < part.stop and end > part.start:
                totals[test] += ratios[max(start - part.start, 0) : end - part.start].sum(axis=0, dtype="float64")
    return totals / xp.asarray([end - start for start, end in zip(starts, ends, strict=True)])[:, None]
