#!/usr/bin/env python3
"""Judges a score file: OUT/metrics.json, OUT/results.csv by condition, and DET, Tippett and density plots."""

import json

from jfakit.files.text import write_csv, write_text
from jfakit.files.trials import scores_for
from jfakit.reports import plots
from jfakit.reports.results import as_text
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.evaluation import Evaluation, add_evaluation_inputs


def evaluate(job: Job) -> None:
    evaluation, name = Evaluation.of(job, job.args.scores), job.args.scores.stem
    scores, target = scores_for(evaluation.trials, job.args.scores), evaluation.trials.labels()
    rows = evaluation.rows(name, scores)
    write_csv(job.out / "results.csv", rows)
    pooled = {key: value for key, value in rows[0].items() if key not in ("system", "condition")}
    write_text(job.out / "metrics.json", json.dumps(pooled, indent=1) + "\n")
    (job.out / "det.png").write_bytes(plots.det({name: plots.det_curve(scores, target)}))
    (job.out / "tippett.png").write_bytes(plots.tippett(scores, target))
    (job.out / "densities.png").write_bytes(plots.densities(scores, target))
    print(as_text(rows))


if __name__ == "__main__":
    step = Step(__doc__, ["metrics.json"], ["evaluation", "scoring.allow_missing"])
    add_evaluation_inputs(step)
    step.input("scores", "lines 'enroll test score', in any order")
    step.main(evaluate)
