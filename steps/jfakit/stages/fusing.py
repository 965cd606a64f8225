"""Reads what the fusion steps share: score files joined by trial, and each side's conditions and quality."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jfakit.backend import Array
from jfakit.errors import InputError
from jfakit.files.datadir import DataDir
from jfakit.files.trials import scores_for
from jfakit.files.validation import read_checked, unknown_ids
from jfakit.gmm.mixture import Gmm
from jfakit.run.job import Job
from jfakit.run.step import Step
from jfakit.scoring.fusion import Fusion
from jfakit.scoring.learning import Learner
from jfakit.scoring.side import Side, TrialSides, find_conditions
from jfakit.scoring.speakers import TrialSpeakers
from jfakit.settings import Calibration
from jfakit.stages.evaluation import scored_trials, speakers_of
from jfakit.stages.stored import Stored
from jfakit.trials import Trials

USES = ("calibration", "scoring.allow_missing")


@dataclass(frozen=True)
class Fusions:
    """The content of a fusion's final.npz."""

    systems: tuple[str, ...]
    blind: Fusion  # needs no utt2cond
    labelled: Fusion | None
    labelled_pairs: tuple[tuple[str, ...], ...]  # the pairs of conditions that `labelled` has seen


def add_fusion_inputs(step: Step) -> None:
    step.input("--enroll", "enrolment data directory, for its speakers, utt2cond and quality.scp")
    step.input("--test", "test data directory, likewise")
    step.input("--background", "training data directory with quality.scp, in which conditions are found without labels")


def qualities_of(data: DataDir, utterances: Sequence[str]) -> Array | None:
    return Stored.of(data, utterances).stack("quality.scp") if data["quality.scp"] else None


def _side(data: DataDir, names: Sequence[str]) -> Side:
    members = [data.members(name) for name in names]
    utterances = [utterance for group in members for utterance in group]
    labels = [data["utt2cond"][utterance] for utterance in utterances] if data["utt2cond"] else None
    return Side(np.array(list(map(len, members))), qualities_of(data, utterances), labels)


@dataclass
class Scored:
    """Trials with each system's scores (N, S)."""

    trials: Trials
    scores: Array
    enroll: DataDir | None = None
    test: DataDir | None = None
    sides: TrialSides | None = None

    @classmethod
    def read(cls, job: Job, trials: Trials, files: Sequence[Path]) -> "Scored":
        scored = cls(trials, np.stack([scores_for(trials, path) for path in files], axis=1))
        if bool(job.args.enroll) != bool(job.args.test):
            raise InputError("give both --enroll and --test, or neither.")
        if job.args.enroll:
            scored.enroll, scored.test = read_checked(job.args.enroll), read_checked(job.args.test)
            if message := unknown_ids(trials, scored.enroll, scored.test)[1]:
                raise InputError(message)
            scored.sides = TrialSides(
                _side(scored.enroll, trials.models), _side(scored.test, trials.tests), trials.model, trials.test
            )
        return scored

    @classmethod
    def labelled(cls, job: Job, trials: Path, files: Sequence[Path]) -> "Scored":
        return cls.read(job, scored_trials(job, trials, files[0])[0], files)

    def learner(self, clusters: Gmm | None, settings: Calibration) -> Learner:
        return Learner(self.scores, self.trials.labels(), self.sides, clusters, settings)

    def speakers(self) -> TrialSpeakers:
        return speakers_of(self.trials, self.enroll, self.test, self.scores[:, 0])


def say_if_uninformative(job: Job, fusion: Fusion) -> None:
    if not fusion.weights.coefficients.any():
        job.say(
            "within the same conditions, targets score no higher than non-targets beyond chance, so the LR is 1. If "
            "a lower score means more alike, negate the scores."
        )


def background_clusters(job: Job) -> Gmm | None:
    if not job.args.background:
        return None
    data = read_checked(job.args.background)
    qualities = qualities_of(data, data.utterances)
    return None if qualities is None else find_conditions(qualities)
