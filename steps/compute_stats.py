#!/usr/bin/env python3
"""Computes each recording's Baum-Welch statistics, centred and whitened by the UBM: zeroth.scp and first.scp.

If DATA has audio and no features, they are computed on the way with the UBM's front end and never stored.
"""

from dataclasses import replace
from functools import partial

from jfakit.audio.read import Audio
from jfakit.backend import Array, place
from jfakit.errors import InputError
from jfakit.features.frontend import extract
from jfakit.files import store
from jfakit.files.tables import LABEL_TABLES
from jfakit.files.validation import read_checked
from jfakit.gmm.mixture import Gmm
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.settings import Features
from jfakit.stages.origin import check_origin, read_model, read_origin
from jfakit.stages.recordings import ShardWriter, map_audio, shard_spans, write_result, write_shards
from jfakit.stages.stored import Stored, require
from jfakit.stats import collect
from jfakit.system import Origin


class Collector:
    def __init__(self, job: Job, ubm: Gmm) -> None:
        self.ubm, self.device, self.second_order = job.place(ubm), job.device, job.settings.stats.second_order
        self.source = f"{job.args.ubm} has {ubm.dim} dimensions and the features in {job.args.data}"

    def write(self, utterance: str, frames: Array, writer: ShardWriter) -> None:
        if frames.shape[1] != self.ubm.dim:
            raise InputError(
                f"{self.source} have {frames.shape[1]}. Train a UBM on these features, or use its front end."
            )
        stats = place(collect(self.ubm, [place(frames, self.device)], self.second_order), "cpu")
        writer.add("zeroth", utterance, stats.counts[0])
        writer.add("first", utterance, stats.first.reshape(self.ubm.size, -1))
        if stats.second is not None:
            writer.add("second", utterance, stats.second.reshape(self.ubm.size, -1))

    def from_features(self, recordings: Stored, writer: ShardWriter) -> None:
        for index, row in enumerate(recordings.rows):
            self.write(row["utt"], recordings[index : index + 1].frames()[0], writer)

    def from_audio(self, settings: Features, utterance: str, audio: Audio, channel: int, writer: ShardWriter) -> None:
        features, speech = extract(audio, channel, settings)
        self.write(utterance, features[speech], writer)


def compute_stats(job: Job) -> None:
    origin, data = read_model(job.args.ubm).origin, read_checked(job.args.data)
    if not origin.ubm:
        raise InputError(f"{job.args.ubm} holds no UBM. Pass the output of steps/train_ubm.py.")
    collector, features = Collector(job, origin.ubm), origin.features
    if data["wav.scp"] and not data["feats.scp"]:
        source = job.args.front_end or job.args.ubm
        features = read_origin(source).features if job.args.front_end else features
        if not features:
            raise InputError(
                f"the front end of {source} is not known, so {data.path} cannot be given the same features. Make them "
                "first or, in a recipe, set augmented = false."
            )
        check_origin(origin, job.args.ubm, Origin(features), source)
        tables = map_audio(job, data, partial(collector.from_audio, features), features.sample_rate, "statistics")
    else:
        require(data, "feats.scp")
        check_origin(origin, job.args.ubm, made_by := read_origin(data.path), data.path)
        features, recordings = made_by.features, Stored.of(data, data.utterances)
        shards = [recordings[part] for part in shard_spans(len(recordings))]
        tables = write_shards(job, collector.from_features, shards, "statistics")
    write_result(job, data, [*LABEL_TABLES, "feats.scp", "vad.scp"], tables)
    store.save(job.out / "origin.npz", replace(origin, features=features, extractor=None))


if __name__ == "__main__":
    step = Step(__doc__, ["first.scp"], ["stats", "data"], gpu=True)
    step.input("--front-end", "features directory whose front end to use on audio, if not the UBM's", metavar="FEATS")
    step.input("ubm", "UBM directory, or a Kaldi or ALIZE UBM file")
    step.input("data", "data directory with feats.scp or wav.scp")
    step.main(compute_stats)
