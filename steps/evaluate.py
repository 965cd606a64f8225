#!/usr/bin/env python3
"""Judges a score file: OUT/metrics.json, OUT/results.csv by condition, and DET, Tippett and density plots."""

import json
from pathlib import Path

from jfakit.files.text import write_csv, write_text
from jfakit.files.trials import scores_for
from jfakit.reports import plots
from jfakit.reports.results import as_text
from jfakit.runner.arguments import positional
from jfakit.runner.evaluation import Evaluation, EvaluationArguments
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class EvaluateArguments(EvaluationArguments):
    scores: Path = positional("lines 'enroll test score', in any order")


def evaluate(job: Job, args: EvaluateArguments) -> None:
    evaluation, name = Evaluation.of(job, args, args.scores), args.scores.stem
    scores, target = scores_for(evaluation.trials, args.scores), evaluation.trials.labels()
    rows = evaluation.rows(name, scores)
    write_csv(job.out / "results.csv", rows)
    pooled = {key: value for key, value in rows[0].items() if key not in ("system", "condition")}
    write_text(job.out / "metrics.json", json.dumps(pooled, indent=1) + "\n")
    (job.out / "det.png").write_bytes(plots.det({name: plots.det_curve(scores, target)}))
    (job.out / "tippett.png").write_bytes(plots.tippett(scores, target))
    (job.out / "densities.png").write_bytes(plots.densities(scores, target))
    print(as_text(rows))


if __name__ == "__main__":
    Step(__doc__, EvaluateArguments, ["metrics.json"], ["evaluation", "scoring.allow_missing"], is_report=True).main(
        evaluate
    )
