#!/usr/bin/env python3
"""Fuses systems' scores into calibrated natural-log likelihood ratios.

With --model it applies a fusion from train_fusion.py. With --trials it cross-validates one on these scores, so that
no trial's speakers are in its own calibration data.
"""

from jfakit.backend import Array
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.trials import read_scores, write_scores
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.fusing import USES, Fusions, Scored, add_fusion_inputs, background_clusters, say_if_uninformative


def apply_model(job: Job, scored: Scored) -> Array:
    fusions, names = store.load(job.args.model / "final.npz", Fusions), [path.stem for path in job.args.scores]
    if len(names) != len(fusions.systems) or (
        tuple(names) != fusions.systems and sorted(names) == sorted(fusions.systems)
    ):
        raise InputError(
            f"{job.args.model} fuses {', '.join(fusions.systems)}. Give one score file for each, in that order."
        )
    pairs = scored.sides.labelled_pairs() if scored.sides else set()
    if fusions.labelled and pairs and pairs <= set(fusions.labelled_pairs):
        return fusions.labelled.apply(scored.scores, scored.sides)
    if fusions.labelled:
        job.say(
            "not every pair of conditions was labelled in the development trials too; judging them from the samples"
        )
    return fusions.blind.apply(scored.scores, scored.sides)


def fuse(job: Job) -> None:
    if bool(job.args.model) == bool(job.args.trials):
        raise InputError("give either --model, to apply a fusion, or --trials, to cross-validate one.")
    if job.args.model:
        scored = Scored.read(job, read_scores(job.args.scores[0])[0], job.args.scores)
        llrs = apply_model(job, scored)
    else:
        scored = Scored.labelled(job, job.args.trials, job.args.scores)
        learner = scored.learner(background_clusters(job), job.settings.calibration)
        say_if_uninformative(job, learner.fusion)
        llrs = learner.held_out(scored.speakers(), job.map)
    write_scores(job.out, scored.trials, llrs)


if __name__ == "__main__":
    step = Step(__doc__, uses=USES)
    step.input("--model", "output of train_fusion.py")
    step.input("--trials", "labels of these trials")
    add_fusion_inputs(step)
    step.input("scores", "each system's scores", nargs="+")
    step.main(fuse)
