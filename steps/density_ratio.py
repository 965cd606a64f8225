#!/usr/bin/env python3
"""The thesis's forensic method: LR = p(E|H0) / p(E|H1) from two score densities, written as ln LR (eq. 3.17).

The result is not calibrated. The log records each density's bandwidth.
"""

import numpy as np

from jfakit.errors import InputError
from jfakit.files.trials import read_scores, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.density import bandwidth, density_ratio


def compute(job: Job) -> None:
    trials, evidence = read_scores(job.args.evidence)
    (controls, control_scores), (population, population_scores) = read_scores(job.args.h0), read_scores(job.args.h1)
    same, others = controls.by_id("model", control_scores), population.by_id("test", population_scores)
    for names, known, path in ((trials.models, same, job.args.h0), (trials.tests, others, job.args.h1)):
        for name in names:
            if len(set(known.get(name, []))) < 2:
                raise InputError(f"{path} has fewer than two different scores for {name}. Score more recordings.")
            job.log(f"{path.name}: {name} has {len(known[name])} scores, bandwidth {bandwidth(known[name]):.5g}")
    ratios = [
        density_ratio(score, same[suspect], others[trace])
        for (suspect, trace), score in zip(trials.pairs(), evidence, strict=True)
    ]
    write_scores(job.out, trials, np.array(ratios))


if __name__ == "__main__":
    step = Step(__doc__)
    step.input("evidence", "scores 'suspect trace E'")
    step.input("h0", "scores of each suspect's model against that suspect's control recordings")
    step.input("h1", "scores of the population's models against each trace")
    step.main(compute)
