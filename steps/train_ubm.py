#!/usr/bin/env python3
"""Trains a diagonal universal background model by EM on the speech frames.

If FEATS has audio and no features, they are made for this step and not kept.
With ubm.per_gender, each sex trains half of the Gaussians. For wholly separate systems, train on each sex's subset.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from jfakit.devices import Array, place
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.checks import read_checked
from jfakit.files.datadir import DataDir
from jfakit.files.text import write_text
from jfakit.gmm import ubm
from jfakit.gmm.mixture import Gmm
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.origin import Origin, Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import MODEL_FILES, read_origin
from jfakit.runner.shards import shard_spans
from jfakit.runner.step import Step
from jfakit.runner.stored import Stored, require
from jfakit.runner.streams import run_streams, storing_features
from jfakit.runner.training_data import Sharded

TASK_FRAMES = 2**14  # a task holds at least this many, or handing it out would cost more than doing it


class TrainUbmArguments(Arguments):
    feats: Path = positional("data directory with feats.scp or wav.scp")


def shuffle_frames(shard: tuple[Stored, Path, list[int]]) -> tuple[int, int]:
    """Save a shard's speech frames in random order, so that any run of them is a random sample."""
    recordings, path, seed = shard
    parts = recordings.frames()
    if len({part.shape[1] for part in parts}) > 1:
        raise InputError(f"the features near {recordings.rows[0]['utt']} differ in size. Make them with one config.")
    frames = np.concatenate(parts)
    store.save_array(path, frames.take(np.random.default_rng(seed).permutation(len(frames)), axis=0))
    return len(frames), frames.shape[1]


def load_runs(device: str, runs: list[tuple[Path, int, int]]) -> Array:
    parts = [np.asarray(np.load(path, mmap_mode="r"))[start:stop] for path, start, stop in runs]
    return place(parts[0] if len(parts) == 1 else np.concatenate(parts), device)


def sample(job: Job, files: dict[Path, int], share: float, seed: int) -> Sharded:
    rng = np.random.default_rng(seed)
    tasks: list[list[tuple[Path, int, int]]] = []
    filled = TASK_FRAMES
    for path, frames in files.items():
        count = min(int(np.ceil(share * frames)), frames)
        start = int(rng.integers(frames))
        if filled >= TASK_FRAMES:
            tasks.append([])
            filled = 0
        start = 0 if count == frames else start
        tasks[-1] += [(path, start, start + count)] + [(path, 0, start + count - frames)] * (start + count > frames)
        filled += count
    return Sharded(job, tasks, partial(load_runs, job.device))


def train(job: Job, data: DataDir, utterances: Sequence[str], gaussians: int, name: str) -> Gmm:
    unsorted = Stored.of(data, utterances)
    parts = shard_spans(len(utterances), 32)
    keys = np.concatenate(list(job.executor.map(Stored.content_keys, [unsorted[part] for part in parts])))
    recordings = Stored.of(data, [utterances[i] for i in np.argsort(keys, kind="stable")])
    shards = [
        (recordings[part], job.scratch / f"frames.{n}.npy", [job.settings.seed, n]) for n, part in enumerate(parts)
    ]
    counts, dims = zip(*job.executor.map(shuffle_frames, shards, "reading frames"), strict=True)
    if len(set(dims)) > 1:
        raise InputError(f"the features in {data.path} differ in size. Make them with one config.")
    job.log(f"{name}: {sum(counts)} speech frames of {len(utterances)} recordings")
    sampler = partial(sample, job, {shard[1]: count for shard, count in zip(shards, counts, strict=True)})
    settings = replace(job.settings.ubm, gaussians=gaussians)
    return ubm.train_ubm(sampler, sum(counts), dims[0], settings, job.settings.seed, job, name)


def with_features(job: Job, data: DataDir) -> tuple[DataDir, Origin]:
    if data["feats.scp"] or not data["wav.scp"]:
        require(data, "feats.scp")
        return data, read_origin(data.path).up_to("frames")
    (tables,) = run_streams([work := storing_features(job.on_host(), data)], "features", is_scratch=True)
    if tables["skipped"]:
        write_text(job.out / "skipped", (f"{name} {reason}\n" for name, reason in tables["skipped"].items()))
    return data.subset(tables["feats.scp"]).updated(tables), Origin((work.front_end,))


def train_ubm(job: Job, args: TrainUbmArguments) -> None:
    (data, origin), size = with_features(job, read_checked(args.feats)), job.settings.ubm.gaussians
    sexes = [""]
    if job.settings.ubm.per_gender:
        sexes = sorted(set(data.need("spk2gender", "ubm.per_gender needs it.").values()))
    parts = [
        train(
            job,
            data,
            [u for u in data.utterances if sex in data.sex(u)],
            max(size // len(sexes), 1),
            f"UBM {sex}".strip(),
        )
        for sex in sexes
    ]
    store.save(job.out / "final.npz", Trained(origin.then(BaumWelch(ubm.joined(parts)))))


if __name__ == "__main__":
    Step(__doc__, TrainUbmArguments, MODEL_FILES, ["ubm", "seed", "features", "data"], gpu=True).main(train_ubm)
