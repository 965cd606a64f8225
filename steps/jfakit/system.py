"""All that a system of your own needs to import (docs/extending.md). These names stay here from release to release."""

from jfakit.config.settings import Settings
from jfakit.devices import Array, namespace
from jfakit.gmm.stats import Grouping, Stats
from jfakit.gmm.training import Trainer
from jfakit.systems import Block, Recordings, System, TrainingSet

__all__ = [
    "Array",
    "Block",
    "Grouping",
    "Recordings",
    "Settings",
    "Stats",
    "System",
    "Trainer",
    "TrainingSet",
    "namespace",
]
