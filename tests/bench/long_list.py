"""VoxCeleb1-E's shape and a tenth of it, from scoring to report, on generated data. Usage: long_list.py WORK

The recordings have vectors, statistics at the default size, and quality measures. It needs 8 GB of disk.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from timing import heading, row, timed

from jfakit.devices import spans
from jfakit.features import quality
from jfakit.files import store
from jfakit.files.archive import ArchiveWriter
from jfakit.files.datadir import from_rows
from jfakit.files.pairing import trials_within
from jfakit.files.trials import write_trials
from jfakit.gmm.mixture import Gmm
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.origin import Origin

RECORDINGS, TRIALS, PER_SPEAKER, PER_SESSION = 145_000, 580_000, 116, 6
GAUSSIANS, DIM, VECTOR, FRAMES, ROOM = 256, 28, 256, 600, 1600
SYSTEMS = ("embeddings", "lfa")


def write_recordings(folder, count, per_speaker, seed):
    """One archive for each 256 recordings, as the steps write them."""
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), []
    planted = np.random.default_rng(0).standard_normal((60, GAUSSIANS * DIM + VECTOR), "float32")
    voices = rng.standard_normal((count // per_speaker + 1, 30), "float32")
    for part in spans(count, 256):
        numbers, size = np.arange(part.start, part.stop), part.stop - part.start
        own = voices[numbers // per_speaker] + 0.9 * rng.standard_normal((size, 30), "float32")
        offsets = np.hstack([own, rng.standard_normal((size, 30), "float32")]) @ planted
        counts = rng.gamma(2, FRAMES / GAUSSIANS / 2, (size, GAUSSIANS, 1)).astype("float32")
        first = 0.03 * offsets[:, VECTOR:].reshape(size, GAUSSIANS, DIM) * counts
        first += rng.standard_normal(first.shape, "float32") * np.sqrt(counts)
        measures = rng.normal([6, 30, -10, -5, -10], [1, 6, 2, 4, 4], (size, len(quality.MEASURES)))
        arrays = {
            "vectors.scp": offsets[:, :VECTOR] + rng.standard_normal((size, VECTOR), "float32"),
            "zeroth.scp": counts[:, :, 0],
            "first.scp": first,
            "quality.scp": np.hstack([measures.clip(-30), rng.standard_normal((size, ROOM), "float32") / ROOM**0.5]),
        }
        with ArchiveWriter(folder, f"{part.start}.ark", folder) as archive:
            for place, number in enumerate(numbers):
                speaker = number // per_speaker
                labels = {"utt": f"id{speaker:05d}/{number:06d}.wav", "utt2spk": f"id{speaker:05d}"}
                labels |= {"utt2sess": f"{speaker}/{number // PER_SESSION}", "spk2gender": "mf"[speaker % 2]}
                rows.append(labels | {name: archive.add("u", array[place]) for name, array in arrays.items()})
    (data := from_rows(rows)).write(folder)
    ubm = Gmm(np.full(GAUSSIANS, 1 / GAUSSIANS), np.zeros((GAUSSIANS, DIM)), np.ones((GAUSSIANS, DIM)))
    store.save(folder / "origin.npz", Origin((BaumWelch(ubm),)))
    return data


def one_size(folder, tenths):
    shutil.rmtree(folder, ignore_errors=True)
    train, tested, trials = folder / "train", folder / "eval", folder / "trials"
    write_recordings(train, 3000, 10, 1)
    data = write_recordings(tested, RECORDINGS * tenths // 10, PER_SPEAKER, 2)
    write_trials(trials, trials_within(data, TRIALS * tenths // 10, 0))
    results, sides = {}, ["--enroll", tested, "--test", tested]
    scores = [folder / f"{system}.txt" for system in SYSTEMS]

    def step(name, *arguments):
        return timed(f"steps/{name}.py", "--nj", 2, *arguments)

    for system, file in zip(SYSTEMS, scores, strict=True):
        chosen, model, raw = ["--system", system], folder / system, folder / f"{system}_raw"
        step("train_system", *chosen, train, model)
        scoring = [*chosen, "--cohort", train, model, tested, tested, trials, raw]
        results[f"`score_system`, {system}"] = step("score_system", *scoring)
        results[f"`normalize_scores`, {system}"] = step("normalize_scores", raw, file)
    fusing = [*sides, "--background", train, "--trials", trials, *scores, folder / "final.txt"]
    results["`fuse_scores`"] = step("fuse_scores", *fusing)
    results["`make_report`"] = step("make_report", *sides, trials, *scores, folder / "final.txt", folder / "report")
    print((folder / "report/summary.txt").read_text())
    shutil.rmtree(folder)
    return results | {"All": (sum(each[0] for each in results.values()), max(each[1] for each in results.values()))}


def main(work):
    small, large = (one_size(Path(work, "sparse"), tenths) for tenths in (1, 10))
    heading("Step", "A tenth, s", "GB", "Full size, s", "GB")
    for name in small:
        row(name, *small[name], *large[name])


if __name__ == "__main__":
    main(*sys.argv[1:])
