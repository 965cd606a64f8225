"""Audio to frames of cepstra and pitch, and the choice of the frames that hold speech."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jfakit.audio.read import Audio
from jfakit.config.settings import Features
from jfakit.devices import Array
from jfakit.features.frontend import extract
from jfakit.pipeline.extractors import Extracted, Extractor


@dataclass
class FrontEnd(Extractor):
    features: Features

    takes, gives, name = "audio", "frames", "front end"

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    def all_frames(self, audio: Audio, channel: int) -> tuple[Array, Array]:
        """Features (T, D), and the mask (T,) of the speech among them."""
        return extract(audio.at(self.sample_rate), channel, self.features)

    def extract(self, recordings: Extracted) -> Extracted:
        speech, times = [], []
        for frames, selected in (self.all_frames(*each) for each in recordings.audio):
            speech.append(frames[selected])
            times.append((np.flatnonzero(selected) * self.features.shift_ms + self.features.window_ms / 2) / 1000)
        return Extracted(speech=speech, times=times)

    def difference(self, other: Self) -> str:
        ours, theirs = vars(self.features), vars(other.features)
        name = next(name for name in ours if ours[name] != theirs[name])
        return (
            f": features.{name} is {ours[name]} for the first and {theirs[name]} for the second. Make both with one "
            "config"
        )
