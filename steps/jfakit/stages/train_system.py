"""The training step, which is the same for every system."""

from jfakit.files import store
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.settings import Settings
from jfakit.stages.score_trials import table_for
from jfakit.stages.training_data import TrainingData
from jfakit.system import System, Trained


def main(about: str | None, kind: str = "") -> None:
    """Without `kind`, --system chooses."""

    def system_type(settings: Settings) -> type[System]:
        return System.concrete_type(kind or settings.kind)

    def train(job: Job) -> None:
        chosen = system_type(job.settings)
        data = TrainingData.read(job, job.args.data, table_for(chosen))
        store.save(job.out / "final.npz", Trained(data.origin, chosen.train(data, job.settings, job)))

    step = Step(about, ["final.npz"], lambda settings: ("kind", *system_type(settings).uses), gpu=True)
    step.input("data", "directories of training statistics or vectors", nargs="+")
    step.main(train)
