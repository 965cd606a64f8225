"""Maps a function over shards, here or on a Dask cluster. Results come back in order, so sums never depend on --nj."""

import multiprocessing
import os
import shlex
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from jfakit.devices import spans
from jfakit.errors import InputError
from jfakit.runner.cluster import QUEUES, Cluster
from jfakit.sums import BRANCHES, summed, widened

_PROGRESS_LOCK = threading.RLock()
_inherited: Any = None  # the function that a worker process runs


def progress[T](items: Iterable[T], total: int, label: str) -> Iterable[T]:
    """A bar with the time left, once the work has lasted long enough to need one."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would make forking unsafe
    tqdm.set_lock(_PROGRESS_LOCK)  # its own would start a process, to keep track of a semaphore
    wait = 1 if sys.stderr.isatty() else 30
    return tqdm(items, label, total, leave=False, delay=wait, mininterval=wait, miniters=1, disable=not label)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _inherited
    _inherited = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    parent = multiprocessing.parent_process()
    assert parent

    def die_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def _call_inherited(shard: Any) -> Any:
    return _inherited(shard)


def _in_order(submit: Callable[[Any], Any], shards: Iterable[Any], window: int) -> Iterator[Any]:
    """At most `window` results are in flight, which bounds memory."""
    pending: deque[Any] = deque()
    try:
        for shard in shards:
            pending.append(submit(shard))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _sum_of[T](function: Callable[[Any], T], shards: Sequence[Any]) -> T:
    return summed(map(function, shards))


class Executor(ExitStack):
    """`command` is "local", a Dask scheduler's address, or "slurm" or "sge" with options."""

    def __init__(self, jobs: int, command: str = "local", logs: Path = Path()) -> None:
        super().__init__()
        self.jobs, self.words, self.logs = jobs, shlex.split(command) or ["local"], logs
        self._cluster: Cluster | None = None
        if self.words[0] not in ("local", *QUEUES) and "://" not in self.words[0]:
            raise InputError(f"JFAKIT_CMD is {command!r}. In cmd.sh, set it to local, tcp://HOST:PORT, slurm or sge.")

    @property
    def is_local(self) -> bool:
        return self.words[0] == "local"

    @property
    def cluster(self) -> Cluster:
        self._cluster = self._cluster or Cluster.connect(self.words, self.jobs, self.logs, self)
        return self._cluster

    def threads[T](self, function: Callable[[Any], T], shards: Iterable[Any]) -> Iterator[T]:
        """Always on this machine. For linear algebra: threads share the model and release the interpreter lock."""
        if self.jobs == 1:
            yield from map(function, shards)
            return
        with ThreadPoolExecutor(self.jobs) as pool:
            yield from _in_order(lambda shard: pool.submit(function, shard), shards, self.jobs + 1)

    def _processes[T](self, function: Callable[[Any], T], shards: Sequence[Any]) -> Iterator[T]:
        forking = multiprocessing.get_context("fork")  # workers share the model, and need no copy of the function
        with ProcessPoolExecutor(min(self.jobs, len(shards)), forking, _start_worker, (function,)) as pool:
            try:
                yield from _in_order(lambda shard: pool.submit(_call_inherited, shard), shards, 4 * self.jobs)
            except BaseException as error:
                for child in multiprocessing.active_children():
                    child.kill()
                if isinstance(error, BrokenExecutor):
                    raise InputError(
                        "a worker was killed, most likely for lack of memory. Lower --nj and run again."
                    ) from error
                raise

    def map[T](
        self, function: Callable[[Any], T], shards: Sequence[Any], label: str = "", processes: bool = False
    ) -> Iterable[T]:
        """`processes` suits work that holds the interpreter lock and returns little, such as decoding audio."""
        results: Iterator[T]
        if not self.is_local:
            results = _in_order(self.cluster.submitter(function), shards, 2 * self.cluster.width)
        elif processes and min(self.jobs, len(shards)) > 1:
            results = self._processes(function, shards)
        else:
            results = self.threads(function, shards)
        if label:  # an error or Ctrl-C in the caller's loop must end the workers too
            self.callback(results.close)  # type: ignore[attr-defined]
        return progress(results, len(shards), label)

    def total[T](self, function: Callable[[Any], T], shards: Sequence[Any]) -> T:
        """Of a function that returns a dataclass of sums. A cluster's workers each add up whole branches of `summed`'s
        tree, so they send back a few sums each, and the total is the same however many they are."""
        size = 1
        while not self.is_local and len(spans(len(shards), BRANCHES * size)) >= max(self.cluster.width, 2):
            size *= BRANCHES
        return widened(
            summed(self.map(partial(_sum_of, function), [shards[part] for part in spans(len(shards), size)]))
        )
