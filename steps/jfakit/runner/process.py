"""The cores that this process may use, and its set-up for array work."""

import atexit
import ctypes
import gc
import os

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tune_process() -> None:
    """--nj counts the cores in use, so BLAS must not start its own threads in each job."""
    from threadpoolctl import threadpool_limits

    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    atexit.register(gc.freeze)  # a last search for garbage among the libraries' objects takes a tenth of a second
    # glibc hands large freed arrays back to the kernel, and faulting them in again takes a quarter of the run time.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, 2**28)
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_ARENA_MAX, 1)
