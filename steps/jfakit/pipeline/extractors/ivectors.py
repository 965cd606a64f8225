"""Baum-Welch statistics to i-vectors."""

from dataclasses import dataclass, replace

from jfakit.devices import Mapper, namespace, spans
from jfakit.factor.factor_model import FactorModel
from jfakit.factor.lowrank import Subspace
from jfakit.pipeline.extractors import Extracted, Extractor


@dataclass
class Ivectors(Extractor):
    model: FactorModel

    takes, gives, name = "stats", "vectors", "i-vector extractor"

    def warm_up(self, mapper: Mapper) -> None:
        self.subspace = Subspace.of(self.model.voices, self.model.gaussians, mapper)

    def extract(self, recordings: Extracted) -> Extracted:
        stats = recordings.stats()
        vectors = [self.subspace.factors(stats[part]) for part in spans(len(stats), 256)]
        return replace(recordings, embeddings=namespace(stats.first).concatenate(vectors))
