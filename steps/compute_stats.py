#!/usr/bin/env python3
"""Computes each recording's Baum-Welch statistics, centred and whitened by the UBM: zeroth.scp and first.scp.

If DATA has audio and no features, they are computed on the way with the UBM's front end and never stored.
Calls that are joined by --and then share one pass over it.
"""

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from pathlib import Path

from jfakit.devices import Array, place
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.tables import LABEL_TABLES, Table
from jfakit.pipeline.extractors import Extracted, Extractor
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.extractors.front_end import Hearing
from jfakit.pipeline.origin import Origin
from jfakit.runner.arguments import Arguments, option, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_model, read_origin
from jfakit.runner.shards import ShardWriter, shard_spans, write_result, write_shards
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, require
from jfakit.runner.streams import StreamWork, run_streams


class ComputeStatsArguments(Arguments):
    front_end: Path | None = option(
        "features directory whose front end to use on audio, if not the UBM's", metavar="FEATS"
    )
    ubm: Path = positional("UBM directory, or a Kaldi or ALIZE UBM file")
    data: Path = positional("data directory with feats.scp or wav.scp")


class Collector:
    def __init__(self, job: Job, extractor: BaumWelch) -> None:
        self.extractor, self.device = job.place(extractor), job.device
        self.second_order, self.gaussians = job.settings.stats.second_order, extractor.ubm.size
        extractor.ubm.moments(extractor.ubm.means[:1])  # or each forked worker would load the kernel's libraries

    def write(self, utterance: str, frames: Array, writer: ShardWriter) -> None:
        found = self.extractor.extract(Extracted(speech=[place(frames, self.device)]), self.second_order)
        stats = place(found.stats(), "cpu")
        writer.add("zeroth", utterance, stats.counts[0])
        writer.add("first", utterance, stats.first.reshape(self.gaussians, -1))
        if stats.second is not None:
            writer.add("second", utterance, stats.second.reshape(self.gaussians, -1))

    def from_features(self, recordings: Stored, writer: ShardWriter) -> None:
        for index, row in enumerate(recordings.rows):
            self.write(row["utt"], recordings[index : index + 1].frames()[0], writer)

    def from_audio(self, front_end: Extractor, utterance: str, hearing: Hearing, writer: ShardWriter) -> None:
        self.write(utterance, hearing.by(front_end).speech[0], writer)


class Call:
    """One call's inputs, checked against each other."""

    def __init__(self, job: Job, args: ComputeStatsArguments) -> None:
        origin, self.data = read_model(args.ubm).origin, read_checked(args.data)
        if not isinstance(extractor := origin.taking("frames"), BaumWelch):
            raise InputError(f"{args.ubm} holds no UBM. Pass the output of steps/train_ubm.py.")
        self.takes_audio = bool(self.data["wav.scp"] and not self.data["feats.scp"])
        if self.takes_audio:
            job, source = job.on_host(), args.front_end or args.ubm
            if not (front_end := (read_origin(source) if args.front_end else origin).taking("audio")):
                raise InputError(
                    f"the front end of {source} is not known, so {self.data.path} cannot be given the same features. "
                    "Make them first or, in a recipe, use --swap make_feats=PROGRAM or set augmented = false."
                )
            made_by = Origin((front_end,))
        else:
            require(self.data, "feats.scp")
            made_by, source = read_origin(self.data.path).up_to("frames"), self.data.path
        check_origin(origin, args.ubm, made_by, source)
        self.job, self.origin, self.collector = job, made_by.then(extractor), Collector(job, extractor)

    def work(self) -> StreamWork:
        front_end = self.origin.chain[0]
        return StreamWork(self.job, self.data, front_end, partial(self.collector.from_audio, front_end))

    def finish(self, tables: dict[str, Table]) -> None:
        write_result(self.job, self.data, [*LABEL_TABLES, "feats.scp", "vad.scp"], tables)
        store.save(self.job.out / "origin.npz", self.origin)


def compute_stats(given: Sequence[tuple[Job, ComputeStatsArguments]]) -> None:
    calls = list(starmap(Call, given))
    for call in (call for call in calls if not call.takes_audio):
        recordings = Stored.of(call.data, call.data.utterances)
        shards = [recordings[part] for part in shard_spans(len(recordings))]
        call.finish(write_shards(call.job, call.collector.from_features, shards, "statistics"))
    on_audio = [call for call in calls if call.takes_audio]
    for call, tables in zip(on_audio, run_streams([call.work() for call in on_audio], "statistics"), strict=True):
        call.finish(tables)


if __name__ == "__main__":
    step = Step(__doc__, ComputeStatsArguments, ["first.scp"], ["stats", "data"], gpu=True)
    step.main_together(compute_stats, lambda args: args.data)
