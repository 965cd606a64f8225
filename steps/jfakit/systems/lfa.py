"""Latent factor analysis: m + Dy + Ux."""

from dataclasses import dataclass, replace
from typing import Self

from jfakit.config.settings import Settings
from jfakit.errors import InputError
from jfakit.factor import regimens
from jfakit.gmm.training import Trainer
from jfakit.systems import TrainingSet
from jfakit.systems.map import Map, empty_model


@dataclass
class Lfa(Map):
    uses = ("lfa", "seed")

    @classmethod
    def train(cls, data: TrainingSet, settings: Settings, trainer: Trainer) -> Self:
        (ubm, empty), lfa = empty_model(data), settings.lfa
        if lfa.weights and lfa.combine != "scaled":
            raise InputError('lfa.weights would have no effect. Set lfa.combine = "scaled", or remove them.')
        if lfa.combine == "joined":
            parts, models = data.parts(), []
            each = replace(lfa, rank=lfa.rank and max(lfa.rank // len(parts), 1))
            for name, part in parts.items():
                try:
                    models.append(
                        regimens.train_lfa(empty, part.corpus(), each, settings.seed, trainer, f"U of {name}")
                    )
                except InputError as error:
                    raise InputError(f'lfa.combine = "joined" trains on {name} alone, and {error}') from error
            return cls(ubm, regimens.join_channels(models))
        data = data.weighted(lfa.weights) if lfa.combine == "scaled" else data
        return cls(ubm, regimens.train_lfa(empty, data.corpus(), lfa, settings.seed, trainer))
