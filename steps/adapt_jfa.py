#!/usr/bin/env python3
"""Re-estimates m, V and D on the target speakers' enrolment recordings (thesis 3.5).

U, Sigma and the orientation of the speaker space stay as they are.
"""

from dataclasses import replace

from jfakit.factor.regimens import adapt_to_population
from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.stages.origin import check_origin, read_factor_system
from jfakit.stages.training_data import TrainingData
from jfakit.system import Trained


def adapt(job: Job) -> None:
    origin, system = read_factor_system(job.args.model)
    population = TrainingData.read(job, job.args.stats, "first.scp")
    check_origin(origin, job.args.model, population.origin, job.args.stats[0])
    model = adapt_to_population(system.model, population.corpus(), job.settings.jfa.adaptation_prior, job)
    store.save(job.out / "final.npz", Trained(origin, replace(system, model=model)))


if __name__ == "__main__":
    step = Step(__doc__, ["final.npz"], ["jfa.adaptation_prior"], gpu=True)
    step.input("model", "directory of a JFA model")
    step.input("stats", "statistics of the enrolment recordings", nargs="+")
    step.main(adapt)
