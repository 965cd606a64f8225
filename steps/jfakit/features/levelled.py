"""A channel at a fixed level, and the spectra and pitch that several front ends compute from it alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jfakit.audio.read import Audio
from jfakit.config.settings import Features
from jfakit.devices import Array
from jfakit.errors import UnusableAudioError
from jfakit.features import cepstra
from jfakit.features.pitch import HARMONICITY, SLOPE, pitch_features
from jfakit.features.spectra import squares_about

LEVEL = 1000  # of the samples, so that the fixed floors mean the same at any gain


def offset_and_gain(samples: Array) -> tuple[float, float]:
    """What to subtract, and then to multiply by, for a fixed level."""
    offset = float(samples.mean())
    level = (squares_about(offset, samples) / len(samples)) ** 0.5
    if level < 1e-6 * float(np.abs(samples[0])) + 1e-12:
        raise UnusableAudioError("it is silent. Check the file and the channel, or leave it out.")
    return offset, LEVEL / level


def _framing(settings: Features) -> tuple[Any, ...]:
    return settings.window_ms, settings.shift_ms, settings.window, settings.preemphasis


@dataclass
class Levelled:
    audio: Audio
    channel: int
    front_ends: Sequence[Features]  # all that will ask; each gets just what it would alone
    bands: dict[tuple[Any, ...], Any] = field(default_factory=dict)  # the last front end's, which the next may share
    _energies: dict[tuple[Any, ...], Array] = field(default_factory=dict)
    _sources: dict[tuple[int, int], Array] = field(default_factory=dict)

    @cached_property
    def samples_and_gain(self) -> tuple[Array, float]:
        offset, gain = offset_and_gain(samples := self.audio.channel(self.channel))
        return (samples - offset) * gain, gain

    def holds_band(self, settings: Features) -> bool:
        return self.audio.stored_rate >= 2 * cepstra.high_edge(settings, self.audio.rate)

    def filters(self, settings: Features) -> tuple[Any, ...]:
        return *_framing(settings), *cepstra.bank_shape(settings, self.audio.rate)

    def energies(self, settings: Features) -> Array:
        """(T, filters), a copy. One transform serves every front end that has the same frames."""
        if self.filters(settings) not in self._energies:
            alike = {
                self.filters(other): other
                for other in self.front_ends
                if _framing(other) == _framing(settings) and self.holds_band(other)
            }
            found = cepstra.filter_energies(self.samples_and_gain[0], self.audio.rate, *alike.values())
            self._energies |= zip(alike, found, strict=True)
        return self._energies[self.filters(settings)].copy()

    def source(self, settings: Features) -> Array:
        """Those of `pitch_features` that the settings ask for."""
        if (sizes := cepstra.frame_sizes(settings, self.audio.rate)) not in self._sources:
            harmonicity = any(other.harmonicity for other in self.front_ends)
            self._sources[sizes] = pitch_features(self.samples_and_gain[0], self.audio.rate, *sizes, harmonicity)
        return self._sources[sizes][:, 0 if settings.pitch else SLOPE : None if settings.harmonicity else HARMONICITY]
