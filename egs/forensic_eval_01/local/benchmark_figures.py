#!/usr/bin/env python3
"""The figures that forensic_eval_01 asks for beside the usual ones: mean Cllr, the 95% credible interval, and ECE.

A group is one questioned recording against all of one speaker's known recordings. Mean Cllr judges the groups' mean
ln LRs, and the interval is the pooled spread within the groups, in orders of magnitude.
"""

import json
import math

import numpy as np

from jfakit.files.text import write_text
from jfakit.files.trials import read_trials, scores_for
from jfakit.reports import plots
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring import metrics


def figures(job: Job) -> None:
    from scipy.stats import t

    trials = read_trials(job.args.trials)
    llrs, target = scores_for(trials, job.args.scores), trials.labels()
    _, first, group = np.unique(
        [f"{known[:4]} {test}" for known, test in trials.pairs()], return_index=True, return_inverse=True
    )
    means, freedom = np.bincount(group, llrs) / np.bincount(group), len(llrs) - len(first)
    spread = math.sqrt(((llrs - means[group]) ** 2).sum() / max(freedom, 1))
    pooled = metrics.summarise(llrs, target)
    result = {
        "cllr_pooled": pooled["cllr"],
        "cllr_mean": metrics.cross_entropy(means, target[first]),
        "credible_interval_95": t.ppf(0.975, freedom) * spread / math.log(10) if freedom else None,
        "cllr_min": pooled["cllr_min"],
        "cllr_cal": pooled["cllr"] - pooled["cllr_min"],
        "eer": pooled["eer"],
    }
    write_text(job.out / "metrics.json", json.dumps(result, indent=1) + "\n")
    (job.out / "ece.png").write_bytes(plots.cross_entropy(llrs, target))


if __name__ == "__main__":
    step = Step(__doc__, ["metrics.json"])
    step.input("trials", "labelled trials")
    step.input("scores", "their ln LRs")
    step.main(figures)
