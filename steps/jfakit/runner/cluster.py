"""Dask: a running scheduler, or workers that Slurm or SGE starts."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jfakit.errors import InputError
from jfakit.runner.process import tune_process


class Sealed:
    """Keeps Dask from taking a function apart, and lets it rebuild its copy after a worker dies."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def opened(self) -> "Sealed":
        tune_process()
        return self

    @staticmethod
    def call(sealed: "Sealed", shard: Any) -> Any:
        return sealed.function(shard)


def queue_cluster(words: list[str], jobs: int, logs: Path) -> Any:
    from dask_jobqueue.sge import SGECluster
    from dask_jobqueue.slurm import SLURMCluster

    parser = argparse.ArgumentParser(prog=f"JFAKIT_CMD={words[0]}")
    for name, default in (
        ("queue", None),
        ("account", None),
        ("interface", None),
        ("mem", "4GB"),
        ("time", "04:00:00"),
    ):
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--host", help="the address on which workers reach this machine")
    parser.add_argument("--directive", action="append", default=[], help="a further line for the job script")
    options = parser.parse_args(words[1:])
    kind = SLURMCluster if words[0] == "slurm" else SGECluster
    cluster = kind(
        cores=1,
        processes=1,
        memory=options.mem,
        walltime=options.time,
        queue=options.queue,
        interface=options.interface,
        job_extra_directives=options.directive,
        log_directory=str(logs),
        local_directory=str(logs),
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        | ({"host": options.host} if options.host else {}),
        security=True,
        shared_temp_directory=str(logs),  # without TLS, anyone on the network could submit code
        **{"account" if words[0] == "slurm" else "project": options.account},
    )
    cluster.scale(jobs=jobs)
    return cluster


def connect(words: list[str], jobs: int, logs: Path, stack: ExitStack) -> Any:
    """A client for the words of JFAKIT_CMD. `stack` closes it, and any workers that were started for it."""
    try:
        from distributed import Client

        where = words[0] if "://" in words[0] else stack.enter_context(queue_cluster(words, jobs, logs))
        return stack.enter_context(Client(where, set_as_default=False))
    except ImportError as error:
        raise InputError(f"JFAKIT_CMD={words[0]} needs Dask: pip install '.[cluster]'.") from error
