"""NIST size and a tenth of it, on generated statistics of 2048 Gaussians by 50 dimensions. Usage: scale.py WORK [JOBS]

It needs 15 GB of disk.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import workloads as w
from timing import heading, row, timed

from jfakit.files import store
from jfakit.files.archive import ArchiveWriter
from jfakit.files.datadir import from_rows
from jfakit.files.trial_list import Trials
from jfakit.files.trials import write_scores, write_trials
from jfakit.gmm.mixture import Gmm
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.origin import Origin

GAUSSIANS, SESSIONS = 2048, 5


def write_statistics(folder, recordings, seed):
    folder.mkdir(parents=True)
    rows = []
    with ArchiveWriter(folder, "stats.ark", folder) as archive:
        for start in range(0, recordings, 500):
            counts, first = w.statistics(min(recordings - start, 500) // SESSIONS, SESSIONS, GAUSSIANS, seed + start)
            for number, pair in enumerate(zip(counts, first, strict=True), start):
                places = {
                    name: archive.add("u", array) for name, array in zip(("zeroth.scp", "first.scp"), pair, strict=True)
                }
                rows.append({"utt": f"u{number:05d}", "utt2spk": f"s{number // SESSIONS}"} | places)
    from_rows(rows).write(folder)
    store.save(folder / "origin.npz", Origin((BaumWelch(Gmm(*w.mixture(GAUSSIANS))),)))


def write_lists(folder, name, models, tests):
    model, test = np.indices((models, tests), np.int32).reshape(2, -1)
    ids = [f"u{number:05d}" for number in range(max(models, tests))]
    trials = Trials(ids[:models], ids[:tests], model, test, model // SESSIONS == test // SESSIONS)
    write_trials(folder / name, trials)
    return trials


def one_size(folder, tenths, jobs):
    shutil.rmtree(folder, ignore_errors=True)
    write_statistics(folder / "train", 2000 * tenths, 0)
    write_statistics(folder / "eval", 3000, 10**6)
    write_lists(folder, "trials", 200 * tenths, 3000)
    long = write_lists(folder, "long", 1000 * tenths, 5000)
    write_scores(
        folder / "long.txt",
        long.subset(slice(None, None, -1)),
        (np.random.default_rng(0).normal(size=len(long)) + 3 * long.target)[::-1],
    )
    del long
    sizes = [
        "--nj",
        jobs,
        "--set",
        "jfa={eigenvoices=300, eigenchannels=100, iterations=1, pca_passes=1}",
        "--set",
        'norm.method="zt"',
    ]
    steps = {
        "train_jfa: one pass each of PCA and EM for U and V": ["train_jfa", "train", "jfa"],
        "score_gmm with a cohort of 600": ["score_gmm", "--cohort", "train", "jfa", "eval", "eval", "trials", "raw"],
        "normalize_scores, ZT": ["normalize_scores", "raw", "zt.txt"],
        "evaluate, on the long list in another order": ["evaluate", "long", "long.txt", "judged"],
    }
    results = {
        name: timed(f"steps/{step}.py", *sizes, *(word if word[0] == "-" else folder / word for word in words))
        for name, (step, *words) in steps.items()
    }
    shutil.rmtree(folder)
    return results


def main(work, jobs=2):
    small, large = (one_size(Path(work, "scale"), tenths, jobs) for tenths in (1, 10))
    print("Full size: 20,000 training recordings, 6 million scored trials, and a long list of 50 million.")
    heading("Step", "A tenth, s", "GB", "Full size, s", "GB")
    for name in small:
        row(name, *small[name], *large[name])


if __name__ == "__main__":
    main(*sys.argv[1:])
