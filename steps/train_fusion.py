#!/usr/bin/env python3
"""Learns a calibrated fusion of systems from development trials, by prior-weighted logistic regression."""

from dataclasses import replace
from pathlib import Path

from jfakit.files import store
from jfakit.runner.arguments import positional
from jfakit.runner.fusing import USES, FusionArguments, Fusions, Scored, background_clusters, say_if_uninformative
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class TrainFusionArguments(FusionArguments):
    trials: Path = positional("labelled development trials")
    scores: list[Path] = positional("each system's scores on them")


def train(job: Job, args: TrainFusionArguments) -> None:
    scored, settings = Scored.labelled(job, args, args.trials, args.scores), job.settings.calibration
    blind = scored.learner(background_clusters(args), replace(settings, use_conditions=False)).fusion
    pairs = sorted(scored.sides.labelled_pairs()) if scored.sides else []
    labelled = scored.learner(None, settings).fusion if pairs else None
    systems = tuple(path.stem for path in args.scores)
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
    Step(__doc__, TrainFusionArguments, ["final.npz"], USES).main(train)
