#!/usr/bin/env python3
"""Trains a diagonal universal background model by EM on the speech frames.

If FEATS has audio and no features, they are made for this step and not kept.
With ubm.per_gender, each sex trains half of the Gaussians. For wholly separate systems, train on each sex's subset.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from jfakit.audio.read import Audio
from jfakit.devices import Array, place
from jfakit.errors import InputError, some
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.datadir import DataDir
from jfakit.files.text import write_text
from jfakit.gmm import ubm
from jfakit.gmm.mixture import Gmm
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.extractors.front_end import FrontEnd, Hearing
from jfakit.pipeline.origin import Origin, Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import MODEL_FILES, read_origin
from jfakit.runner.recordings import collect_audio
from jfakit.runner.shards import shard_spans
from jfakit.runner.shelf import Shelf, Shelved, taken
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, content_key, require
from jfakit.runner.training_data import Sharded

TASK_FRAMES = 2**14  # a task holds at least this many, or handing it out would cost more than doing it


class TrainUbmArguments(Arguments):
    feats: Path = positional("data directory with feats.scp or wav.scp")


@dataclass(frozen=True)
class Speech:
    """One recording's speech frames."""

    key: float  # to sort by, so that the UBM does not depend on the ids
    source: Stored | Shelved

    def frames(self) -> Array:
        return self.source.frames()[0] if isinstance(self.source, Stored) else taken(self.source)


def hear(front_end: FrontEnd, shelf: Shelf, audio: Audio, channel: int) -> Speech:
    features, speech = Hearing([front_end], audio, channel).all_frames(front_end)
    return Speech(content_key(features), shelf.put(features[speech]))


def read_speech(job: Job, data: DataDir) -> tuple[dict[str, Speech], Origin]:
    if data["feats.scp"] or not data["wav.scp"]:
        require(data, "feats.scp")
        stored = Stored.of(data, data.utterances)
        shards = [stored[part] for part in shard_spans(len(stored), 32)]
        keys = np.concatenate(list(job.executor.map(Stored.content_keys, shards)))
        found = {name: Speech(keys[row], stored[row : row + 1]) for row, name in enumerate(data.utterances)}
        return found, read_origin(data.path).up_to("frames")
    front_end = FrontEnd(job.settings.features)
    work = partial(hear, front_end, Shelf.of(job, "speech", len(data.utterances)))
    found, skipped = collect_audio(job.on_host(), data, work, front_end.sample_rate, "features")
    if skipped:
        write_text(job.out / "skipped", (f"{name} {reason}\n" for name, reason in skipped.items()))
    return found, Origin((front_end,))


def shuffle_frames(data: Path, shelf: Shelf, shard: tuple[list[Speech], list[int]]) -> tuple[Shelved, int, int]:
    """A shard's speech frames in random order, so that any run of them is a random sample; and their shape."""
    recordings, seed = shard
    parts = [each.frames() for each in recordings]
    refuse_mixed_sizes(data, [part.shape[1] for part in parts])
    frames = np.concatenate(parts)
    return (
        shelf.put(frames.take(np.random.default_rng(seed).permutation(len(frames)), axis=0)),
        len(frames),
        frames.shape[1],
    )


def refuse_mixed_sizes(data: Path, sizes: Sequence[int]) -> None:
    if len(set(sizes)) > 1:
        raise InputError(
            f"the features in {data} differ in size, such as {some(set(sizes))}. Make them with one config."
        )


def load_runs(device: str, runs: list[tuple[Shelved, int, int]]) -> Array:
    parts = [taken(shelved, slice(start, stop)) for shelved, start, stop in runs]
    return place(parts[0] if len(parts) == 1 else np.concatenate(parts), device)


def sample(job: Job, shards: list[tuple[Shelved, int]], share: float, seed: int) -> Sharded:
    rng = np.random.default_rng(seed)
    tasks: list[list[tuple[Shelved, int, int]]] = []
    filled = TASK_FRAMES
    for shard, frames in shards:
        count = min(int(np.ceil(share * frames)), frames)
        start = int(rng.integers(frames))
        if filled >= TASK_FRAMES:
            tasks.append([])
            filled = 0
        start = 0 if count == frames else start
        tasks[-1] += [(shard, start, start + count)] + [(shard, 0, start + count - frames)] * (start + count > frames)
        filled += count
    return Sharded(job, tasks, partial(load_runs, job.device))


def train(job: Job, data: Path, recordings: list[Speech], gaussians: int, name: str) -> Gmm:
    recordings = sorted(recordings, key=lambda each: each.key)
    shards = [(recordings[part], [job.settings.seed, n]) for n, part in enumerate(shard_spans(len(recordings), 32))]
    shuffle = partial(shuffle_frames, data, Shelf.of(job, "frames", len(shards)))
    shuffled, counts, dims = zip(*job.executor.map(shuffle, shards, "reading frames"), strict=True)
    refuse_mixed_sizes(data, dims)
    job.log(f"{name}: {sum(counts)} speech frames of {len(recordings)} recordings")
    sampler = partial(sample, job, list(zip(shuffled, counts, strict=True)))
    settings = replace(job.settings.ubm, gaussians=gaussians)
    return ubm.train_ubm(sampler, sum(counts), dims[0], settings, job.settings.seed, job, name)


def train_ubm(job: Job, args: TrainUbmArguments) -> None:
    found, origin = read_speech(job, data := read_checked(args.feats))
    data, size = data.subset(found), job.settings.ubm.gaussians
    sexes = [""]
    if job.settings.ubm.per_gender:
        sexes = sorted(set(data.need("spk2gender", "ubm.per_gender needs it.").values()))
    parts = [
        train(
            job,
            args.feats,
            [found[u] for u in data.utterances if sex in data.sex(u)],
            max(size // len(sexes), 1),
            f"UBM {sex}".strip(),
        )
        for sex in sexes
    ]
    store.save(job.out / "final.npz", Trained(origin.then(BaumWelch(ubm.joined(parts)))))


if __name__ == "__main__":
    Step(__doc__, TrainUbmArguments, MODEL_FILES, ["ubm", "seed", "features", "data"], gpu=True).main(train_ubm)
