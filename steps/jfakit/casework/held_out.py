"""Scores a population's trials, each with nothing that was learned from its own speakers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jfakit.devices import Array
from jfakit.files.trial_list import Trials
from jfakit.pipeline import population_only
from jfakit.pipeline.adaptation import Adaptation
from jfakit.pipeline.engine import Analysis, Engine
from jfakit.scoring.speakers import TrialSpeakers


@dataclass(frozen=True)
class HeldOut:
    scores: Array  # (N, systems)
    speakers: TrialSpeakers
    engine: Engine  # with the adaptation, it gives such scores to other people
    adaptation: Adaptation | None = None


@dataclass(frozen=True)
class PopulationTrials:
    trials: Trials
    known: list[Analysis]  # for each of the trials' models
    questioned: list[Analysis]
    utt2spk: Mapping[str, str]

    @property
    def _places(self) -> Array:
        """(2, N): each trial's recordings, among the known and then the questioned."""
        return np.stack([self.trials.model, len(self.known) + self.trials.test])

    def _speakers(self, scores: Array) -> tuple[TrialSpeakers, Array]:
        """Those of the trials, and each recording's."""
        speakers = TrialSpeakers.link(self.trials, self.utt2spk, self.utt2spk, scores[:, 0])
        speaker_of = np.zeros(len(self.known) + len(self.questioned), int)
        speaker_of[self._places] = speakers.model, speakers.test
        return speakers, speaker_of

    def adapting(self, engine: Engine) -> HeldOut:
        """For systems that were trained on other people."""
        models, tests = engine.models(self.known), engine.tests(self.questioned)
        scores = engine.between(models, tests)[pairs := (self.trials.model, self.trials.test)]
        speakers, speaker_of = self._speakers(scores)
        adaptation, members = Adaptation.choose(engine, self.known + self.questioned, speaker_of)
        if adaptation:
            absent = members[speakers.model], members[speakers.test]
            scores = adaptation.adapted(engine, models, tests, scores, pairs, absent)
        return HeldOut(scores, speakers, engine, adaptation)

    def training(self, engine: Engine) -> HeldOut:
        """For a network whose back end is made from these recordings."""
        cosines = population_only.plain_cosines(engine, self.known, self.questioned)
        speakers, speaker_of = self._speakers(cosines[self.trials.model, self.trials.test])
        recordings = self.known + self.questioned
        scores = population_only.held_out_scores(engine, recordings, speaker_of, self._places)
        return HeldOut(scores, speakers, population_only.trained_engine(engine, recordings, speaker_of))
