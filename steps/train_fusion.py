#!/usr/bin/env python3
"""Learns a calibrated fusion of systems from development trials, by prior-weighted logistic regression."""

from dataclasses import replace

from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.fusing import USES, Fusions, Scored, add_fusion_inputs, background_clusters, say_if_uninformative


def train(job: Job) -> None:
    scored, settings = Scored.labelled(job, job.args.trials, job.args.scores), job.settings.calibration
    blind = scored.learner(background_clusters(job), replace(settings, use_conditions=False)).fusion
    pairs = sorted(scored.sides.labelled_pairs()) if scored.sides else []
    labelled = scored.learner(None, settings).fusion if pairs else None
    systems = tuple(path.stem for path in job.args.scores)
    say_if_uninformative(job, blind)
    weights = blind.weights.coefficients[: len(systems)] / blind.layout.spread
    job.log(
        "least weights: " + ", ".join(f"{name} {weight:.4g}" for name, weight in zip(systems, weights, strict=True))
    )
    store.save(
        job.out / "final.npz",
        Fusions(systems, blind, labelled if labelled and labelled.layout.conditions else None, tuple(pairs)),
    )


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], USES)
    add_fusion_inputs(step)
    step.input("trials", "labelled development trials")
    step.input("scores", "each system's scores on them", nargs="+")
    step.main(train)
