"""Training directories as the batches, splits and cohorts that systems ask for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from jfakit.devices import place
from jfakit.errors import InputError, some
from jfakit.factor.regimens import Corpus
from jfakit.files.checks import read_checked
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import SpeakerBatch
from jfakit.pipeline.origin import Origin
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_origin
from jfakit.runner.stored import Stored, require

BATCH_RECORDINGS = {"cpu": 200, "cuda": 1024}
SHARDS = 8  # at least, for small corpora; never the number of jobs, so that results do not depend on it
Row = dict[str, str]


def _apply(load: Callable[[Any], Any], function: Callable[[Any], Any], shard: Any) -> Any:
    return function(load(shard))


@dataclass
class Sharded:
    """Batches that each worker loads for itself."""

    job: Job
    shards: Sequence[Any]
    load: Callable[[Any], Any]

    def total(self, function: Callable[[Any], Any]) -> Any:
        return self.job.executor.total(partial(_apply, self.load, function), self.shards)


def _load_speakers(weights: dict[str, float] | None, shard: tuple[Stored, list[int]]) -> SpeakerBatch:
    recordings, sizes = shard
    each = np.array([weights[row["part"]] for row in recordings.rows], "float32") if weights else None
    return SpeakerBatch(recordings.stats(), sizes, place(each, recordings.device))


@dataclass
class TrainingData:
    job: Job
    origin: Origin
    rows: list[Row]  # as in `Stored`, plus "speaker" and "part"
    weights: dict[str, float] | None = None

    @classmethod
    def read(cls, job: Job, folders: Sequence[Path], table: str) -> TrainingData:
        if len(set(folders)) < len(folders):
            raise InputError(f"{max(folders, key=folders.count)} is given twice. Give each directory once.")
        origin, rows = read_origin(folders[0]), []
        for number, folder in enumerate(folders):
            data = read_checked(folder)
            require(data, table)
            if number:
                check_origin(origin, folders[0], read_origin(folder), folder)
            name = folder.name if len({other.name for other in folders}) == len(folders) else str(folder)
            for row in Stored.of(data, data.utterances).rows:
                part = name if len(folders) > 1 else data["utt2cond"].get(row["utt"], name)
                rows.append(row | {"speaker": data["utt2spk"][row["utt"]], "part": part})
        if table == "first.scp" and not origin.ubm:
            raise InputError(
                f"{folders[0]} does not say which UBM made it (origin.npz). Make it with steps/compute_stats.py."
            )
        return cls(job, origin, rows)

    @property
    def ubm(self) -> Gmm:
        assert self.origin.ubm
        return self.origin.ubm

    def _speakers(self, by_content: bool = False) -> list[list[Row]]:
        rows = self.rows
        if by_content:
            rows = [rows[i] for i in np.argsort(Stored(rows).content_keys(), kind="stable")]
        groups = defaultdict(list)
        for row in rows:
            groups[row["speaker"]].append(row)
        return list(groups.values())

    def each_recording_a_speaker(self) -> Self:
        return replace(self, rows=[row | {"speaker": str(index)} for index, row in enumerate(self.rows)])

    def corpus(self) -> Corpus:
        size = min(BATCH_RECORDINGS[self.job.device], max(-(-len(self.rows) // SHARDS), 64))
        speakers, filled = self._speakers(), size
        batches: list[list[list[Row]]] = []
        for speaker in sorted(speakers, key=len):  # the joint posterior pads a batch to its largest speaker
            if filled >= size or len(speaker) * len(batches[-1]) > 4 * size:
                batches.append([])
                filled = 0
            batches[-1].append(speaker)
            filled += len(speaker)
        shards = [(self._stored(batch), list(map(len, batch))) for batch in batches]
        return Corpus(Sharded(self.job, shards, partial(_load_speakers, self.weights)), len(speakers), len(self.rows))

    def _stored(self, speakers: list[list[Row]]) -> Stored:
        return Stored([row for speaker in speakers for row in speaker], self.job.device)

    def _sample(self, limit: int) -> list[Row]:
        if limit >= len(self.rows):
            return self.rows
        order = np.argsort(Stored(self.rows).content_keys(), kind="stable")
        picks = np.random.default_rng(self.job.settings.seed).choice(order, limit, replace=False)
        return [self.rows[index] for index in picks]

    def by_speaker(self, limit: int | None = None) -> tuple[Stored, list[int]]:
        speakers = (self if limit is None else replace(self, rows=self._sample(limit)))._speakers()
        return self._stored(speakers), list(map(len, speakers))

    def sampled_by_part(self, limit: int) -> Self:
        """Up to `limit` recordings of each part."""
        return replace(self, rows=[row for part in self._parts().values() for row in part._sample(limit)])

    def split(self, share: float) -> tuple[Self, Self]:
        speakers = self._speakers(by_content=True)
        count = max(round(share * len(speakers)), 2)
        if len(speakers) < count + 2:
            raise InputError(
                f"{len(speakers)} speakers are too few to train on two separate sets. Choose another jfa.diagonal."
            )
        order = np.random.default_rng(self.job.settings.seed).permutation(len(speakers))
        first, second = ([row for i in half for row in speakers[i]] for half in (order[count:], order[:count]))
        return replace(self, rows=first), replace(self, rows=second)

    def _parts(self) -> dict[str, Self]:
        return {
            name: replace(self, rows=[row for row in self.rows if row["part"] == name], weights=None)
            for name in sorted({row["part"] for row in self.rows})
        }

    def parts(self) -> dict[str, Self]:
        if len(parts := self._parts()) < 2:
            raise InputError("lfa.combine needs several data sets. Pass several directories, or one with a utt2cond.")
        return parts

    def weighted(self, weights: dict[str, float]) -> Self:
        sizes = {name: len(part.rows) for name, part in self.parts().items()}
        given, folded = list(weights), {name.casefold(): weight for name, weight in weights.items()}
        weights = {name: weights.get(name, folded.get(name.casefold(), -1)) for name in sizes}
        if len(given) != len(sizes) or min(weights.values()) < 0 or abs(sum(weights.values()) - 1) > 1e-2:
            raise InputError(
                f"lfa.weights needs one weight for each of {some(sizes, 20)}, and they must sum to 1. It names "
                f"{some(given, 20) or 'none'}."
            )
        rows = [row for row in self.rows if weights[row["part"]]]
        return replace(
            self, rows=rows, weights={name: weights[name] * len(rows) / size for name, size in sizes.items()}
        )
