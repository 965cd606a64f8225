"""Cuts a step's work into shards, each of which writes its own archives, and joins their tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jfakit.devices import Array, spans
from jfakit.files.archive import ArchiveWriter
from jfakit.files.datadir import DataDir
from jfakit.files.tables import Table
from jfakit.runner.job import Job
from jfakit.runner.kaldi_form import write_for_kaldi


@dataclass
class ShardWriter(ExitStack):
    """One shard's archives and table rows."""

    folder: Path
    home: Path
    number: int
    tables: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self) -> None:
        super().__init__()
        self.archives: dict[str, ArchiveWriter] = {}

    def add(self, name: str, utterance: str, array: Array) -> None:
        if name not in self.archives:
            self.archives[name] = self.enter_context(ArchiveWriter(self.folder, f"{name}.{self.number}.ark", self.home))
        self.tables[f"{name}.scp"][utterance] = self.archives[name].add(utterance, array)


def _run_shard(
    work: Callable[..., None], places: list[tuple[Path, Path]], shard: tuple[int, Any]
) -> list[dict[str, Table]]:
    with ExitStack() as stack:
        writers = [stack.enter_context(ShardWriter(folder, home, shard[0])) for folder, home in places]
        work(shard[1], *writers)
    return [dict(writer.tables) for writer in writers]


def write_shards_of(
    jobs: Sequence[Job], work: Callable[..., None], shards: Sequence[Any], label: str
) -> list[dict[str, Table]]:
    """`work` gets a shard, and a writer for each job. The first job's workers do it."""
    job = jobs[0]
    if len(shards) < job.executor.jobs:
        job.say(f"using {len(shards)} of {job.executor.jobs} jobs: there is no more work to share out")
    merged: list[dict[str, Table]] = [{} for _ in jobs]
    task = partial(_run_shard, work, [(each.out, each.home) for each in jobs])
    for parts in job.executor.map(task, list(enumerate(shards, 1)), label, processes=job.device == "cpu"):
        for tables, part in zip(merged, parts, strict=True):
            for name, table in part.items():
                tables.setdefault(name, {}).update(table)
    return merged


def write_shards(
    job: Job, work: Callable[[Any, ShardWriter], None], shards: Sequence[Any], label: str
) -> dict[str, Table]:
    """Run `work` on each shard, and merge the tables that it wrote."""
    return write_shards_of([job], work, shards, label)[0]


def shard_spans(count: int, largest: int = 64, smallest: int = 1) -> list[slice]:
    """At least 16 shards where the data allows, and at most 2,000."""
    return spans(count, max(min(largest, -(-count // 16)), -(-count // 2000), smallest))


def write_result(job: Job, data: DataDir, keep: Sequence[str], tables: dict[str, Table]) -> None:
    """A data directory of the usable utterances: the tables of `data` named in `keep`, and the new ones."""
    left_out = tables.get("skipped", {}).keys() - data["skipped"].keys()
    usable = [utterance for utterance in data.utterances if utterance not in left_out]
    write_for_kaldi(data.subset(usable, keep).updated(tables), job.out, job.map)
