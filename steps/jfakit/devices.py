"""The few array operations that depend on where an array lives: NumPy on the host, CuPy on a GPU."""

import dataclasses
import importlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from jfakit.errors import InputError

type Array = np.ndarray[Any, np.dtype[Any]]  # CuPy's arrays pass for these: the code uses what the two share
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, perhaps on threads
ELIMINATED_UP_TO = 16  # rows; below this, products of halves cost more to start than to do


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else importlib.import_module("cupy")


@cache
def device_namespace(device: str) -> Any:
    if device == "cpu":
        return np
    try:
        cupy = importlib.import_module("cupy")
        # Unless told to, its Cholesky factor of a matrix that has none is invalid numbers, where NumPy raises an error.
        importlib.import_module("cupyx").seterr(linalg="raise")
        square = cupy.eye(2, dtype="float32") * 2  # these load NVRTC, cuBLAS and cuSOLVER, which CuPy does on first use
        float(cupy.linalg.cholesky(square @ square)[0, 0])
    except (ImportError, RuntimeError, OSError) as error:
        raise InputError(
            f"--device cuda needs a GPU and CuPy with CUDA's libraries (pip install '.[cuda]'): {error}"
        ) from error
    return cupy


def place[T](value: T, device: str) -> T:
    """`value` with its arrays, at any depth, on "cpu" or "cuda"."""
    moved: Any = value
    if hasattr(value, "__cuda_array_interface__"):
        moved = moved.get() if device == "cpu" else moved
    elif isinstance(value, np.ndarray):
        moved = device_namespace(device).asarray(value)
    elif isinstance(value, dict):
        moved = {key: place(item, device) for key, item in value.items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        old = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        new = place(old, device)
        if any(new[name] is not old[name] for name in old):
            moved = dataclasses.replace(moved, **new)
    return moved


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _eliminated(matrices: Array) -> Array:
    """`inverse_cholesky` of small matrices by Gaussian elimination, with the batch along the fastest axis."""
    rows = matrices.transpose(1, 2, 0).copy()
    for pivot, row in enumerate(rows):
        scale = row[pivot] ** -0.5
        row[pivot] = 1
        row *= scale  # W's row up to the pivot, and after it the Cholesky factor's column
        rows[pivot + 1 :, pivot] = 0
        rows[pivot + 1 :] -= row[pivot + 1 :, None] * row
        row[pivot + 1 :] = 0
    return rows.transpose(2, 0, 1)


def inverse_cholesky(matrices: Array, zeros: Array | None = None) -> Array:
    """Lower-triangular W with W A W' = I, for a batch (B, R, R) of positive definite A; in `zeros`, if given.

    Recursion on halves turns the work into batched matrix products. That matches LAPACK's speed, runs on either
    device, and releases the interpreter lock.
    """
    xp = namespace(matrices)
    result = xp.zeros(matrices.shape, matrices.dtype) if zeros is None else zeros

    def fill(a: Array, w: Array) -> None:
        if a.shape[1] <= ELIMINATED_UP_TO:
            w[:] = _eliminated(a)
            return
        half = a.shape[1] // 2
        top, bottom = w[:, :half, :half], w[:, half:, half:]
        fill(a[:, :half, :half], top)
        below = a[:, half:, :half] @ top.swapaxes(1, 2)
        negated = -below
        rest = negated @ below.swapaxes(1, 2)
        rest += a[:, half:, half:]
        fill(rest, bottom)
        xp.matmul(bottom, xp.matmul(negated, top, out=below), out=w[:, half:, :half])

    fill(matrices, result)
    return result


def largest_columns(values: Array, count: int) -> Array:
    """(rows, count): where the largest of each row's positive float32 values are, in any order.

    Each value carries its column in its last bits. Selecting among such integers is several times as fast as
    argpartition, and confuses only values that differ by less than a thousandth.
    """
    xp, columns = namespace(values), values.shape[1]
    mask = 2 ** (columns - 1).bit_length() - 1
    keys = values.view("int32") & ~mask
    keys |= xp.arange(columns, dtype="int32")
    keys.partition(columns - count, axis=1)
    return keys[:, columns - count :] & mask


PRUNED_FROM = 256  # columns; with fewer, a dense product is faster than picking out the survivors
PRUNED_BELOW = 8.0  # nats under a row's best; on speech this drops 0.1% of the posterior mass


def softmax_block_rows(like: Array, columns: int) -> int:
    """How many rows to give `softmax_product` at a time."""
    if namespace(like) is not np:
        return 2**26 // columns
    return 1024 if columns < PRUNED_FROM else 8192


def softmax_product(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """For the rows of left @ right: unnormalised softmax weights, their sums, and the maxima.

    A wide result loses its negligible weights, and on the host it is a sparse matrix.
    """
    xp, rows, columns = namespace(left), len(left), right.shape[1]
    if xp is not np or columns < PRUNED_FROM:
        logs = left @ right
        best = logs.max(axis=1)
        logs -= best[:, None]
        if columns >= PRUNED_FROM:
            logs = xp.where(logs < -PRUNED_BELOW, -xp.inf, logs)
        else:
            xp.clip(logs, -40, 0, out=logs)  # denormal numbers would slow the next product
        xp.exp(logs, out=logs)
        return logs, logs @ xp.ones(columns, logs.dtype), best
    from scipy.sparse import csr_array

    best, places, values = np.empty(rows, left.dtype), [], []
    buffer = np.empty((max(2**19 // columns, 256), columns), left.dtype)  # stays in the cache
    row_starts = np.arange(0, (rows + 1) * columns, columns)
    for part in spans(rows, len(buffer)):
        logs = np.matmul(left[part], right, out=buffer[: part.stop - part.start])
        best[part] = logs.take(row_starts[: len(logs)] + logs.argmax(axis=1))
        kept = np.flatnonzero(logs >= (best[part] - PRUNED_BELOW)[:, None])
        values.append(logs.take(kept))
        places.append(kept + part.start * columns)
    starts = np.searchsorted(kept := np.concatenate(places), row_starts)
    per_row = np.diff(starts)
    weights = np.exp(np.concatenate(values) - best.repeat(per_row))
    kept -= row_starts[:-1].repeat(per_row)
    return csr_array((weights, kept, starts), shape=(rows, columns)), np.add.reduceat(weights, starts[:-1]), best
