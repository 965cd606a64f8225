"""Joint factor analysis: m + Vy + Dz + Ux."""

from dataclasses import dataclass
from typing import Self

from jfakit.factor.regimens import train_jfa
from jfakit.settings import Settings
from jfakit.system import TrainingSet
from jfakit.systems.map import Map, empty_model
from jfakit.training import Trainer


@dataclass
class Jfa(Map):
    uses = ("jfa", "seed")

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        (ubm, empty), held_out = empty_model(data), None
        if settings.jfa.diagonal == "decoupled":
            data, others = data.split(settings.jfa.decoupled_share)
            held_out = others.corpus()
        return cls(ubm, train_jfa(empty, data.corpus(), held_out, settings.jfa, settings.seed, trainer))
