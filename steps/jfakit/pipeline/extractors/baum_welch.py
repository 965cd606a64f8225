"""Frames to their Baum-Welch statistics under a UBM."""

from dataclasses import dataclass, replace

from jfakit.errors import InputError
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import collect
from jfakit.pipeline.extractors import Extracted, Extractor


@dataclass
class BaumWelch(Extractor):
    ubm: Gmm

    takes, gives, name = "frames", "stats", "UBM"

    def extract(self, recordings: Extracted, second_order: bool = False) -> Extracted:
        for frames in recordings.speech:
            if frames.shape[1] != self.ubm.dim:
                raise InputError(
                    f"the UBM has {self.ubm.dim} dimensions and the features have {frames.shape[1]}. Train a UBM on "
                    "these features, or use its front end."
                )
        return replace(recordings, statistics=collect(self.ubm, recordings.speech, second_order))
