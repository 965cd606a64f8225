"""The training step, which is the same for every system."""

from pathlib import Path

from jfakit.config.settings import Settings
from jfakit.files import store
from jfakit.pipeline.origin import Trained
from jfakit.runner.arguments import Arguments, positional
from jfakit.runner.job import Job
from jfakit.runner.step import Step
from jfakit.runner.training_data import TrainingData
from jfakit.runner.trial_scoring import table_for
from jfakit.systems import System


class TrainingArguments(Arguments):
    data: list[Path] = positional("directories of training statistics or vectors")


def main(about: str | None, kind: str = "") -> None:
    """Without `kind`, --system chooses."""

    def system_type(settings: Settings) -> type[System]:
        return System.concrete_type(kind or settings.kind)

    def uses(settings: Settings) -> tuple[str, ...]:
        return "kind", *system_type(settings).uses

    def train(job: Job, args: TrainingArguments) -> None:
        chosen = system_type(job.settings)
        data = TrainingData.read(job, args.data, table_for(chosen))
        store.save(job.out / "final.npz", Trained(data.origin, chosen.train(data, job.settings, job)))

    Step(about, TrainingArguments, ["final.npz"], uses, gpu=True).main(train)
