#!/usr/bin/env python3
"""Writes a NIST SRE10 submission: train type, test type, sex, model, segment, side, decision and score."""

from jfakit.files.datadir import DataDir
from jfakit.files.text import write_text
from jfakit.files.trials import read_scores, scores_for
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring import metrics
from jfakit.stages.evaluation import scored_trials


def submit(job: Job) -> None:
    args = job.args
    threshold = metrics.bayes_threshold(args.cost)
    if args.threshold == "dev":
        dev, _ = scored_trials(job, args.dev_trials, args.dev_scores)
        threshold = metrics.best_threshold(scores_for(dev, args.dev_scores), dev.labels(), args.cost)
    job.say(f"accepting scores from {threshold:.3f} ({args.threshold} threshold, {args.cost} cost)")
    (trials, scores), enroll = read_scores(args.scores), DataDir.read(args.enroll)
    lines = (
        f"{args.task} {args.task} {enroll.sex(model)} {model} {test[:-2]} {test[-1]} "
        f"{'ft'[score >= threshold]} {score:.6f}\n"
        for (model, test), score in zip(trials.pairs(), scores.tolist(), strict=True)
    )
    write_text(job.out, lines)


if __name__ == "__main__":
    step = Step(__doc__, uses=["scoring.allow_missing"])
    step.option("--task", "the train and test type", default="core")
    step.option(
        "--threshold", "the one of least cost on SRE08, or the Bayes threshold", choices=("dev", "bayes"), default="dev"
    )
    step.option("--cost", "which year's detection cost decides", choices=tuple(metrics.COSTS), default="2010")
    step.input("dev_trials", "SRE08's labelled trials")
    step.input("dev_scores", "the system's scores on them")
    step.input("enroll", "SRE10's enrolment data directory")
    step.input("scores", "the system's scores on SRE10")
    step.main(submit)
