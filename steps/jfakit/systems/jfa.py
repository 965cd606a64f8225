"""Joint factor analysis: m + Vy + Dz + Ux."""

from dataclasses import dataclass
from typing import Self

from jfakit.config.settings import Settings
from jfakit.factor.regimens import train_jfa
from jfakit.gmm.training import Trainer
from jfakit.systems import TrainingSet
from jfakit.systems.map import Map, empty_model

DECOUPLED_SHARE = 0.25  # of the speakers, kept for D and Sigma


@dataclass
class Jfa(Map):
    uses = ("jfa", "seed")

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        (ubm, empty), held_out = empty_model(data), None
        if settings.jfa.diagonal == "decoupled":
            data, others = data.split(DECOUPLED_SHARE)
            held_out = others.corpus()
        return cls(ubm, train_jfa(empty, data.corpus(), held_out, settings.jfa, settings.seed, trainer))
