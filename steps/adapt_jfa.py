#!/usr/bin/env python3
"""Re-estimates m, V and D on the target speakers' enrolment recordings (thesis 3.5).

U, Sigma and the orientation of the speaker space stay as they are.
"""

from dataclasses import replace
from pathlib import Path

from jfakit.factor.regimens import adapt_to_population
from jfakit.files import store
from jfakit.pipeline.origin import Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.origins import check_origin, read_factor_system
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData


class AdaptJfaArguments(Arguments):
    model: Path = positional("directory of a JFA model")
    stats: list[Path] = positional("statistics of the enrolment recordings")


def adapt(job: Job, args: AdaptJfaArguments) -> None:
    origin, system = read_factor_system(args.model)
    population = TrainingData.read(job, args.stats, "first.scp")
    check_origin(origin, args.model, population.origin, args.stats[0])
    model = adapt_to_population(system.model, population.corpus(), job)
    store.save(job.out / "final.npz", Trained(origin, replace(system, model=model)))


if __name__ == "__main__":
    Step(__doc__, AdaptJfaArguments, ["final.npz"], gpu=True).main(adapt)
