"""The whole front end: samples to normalised features and a speech mask."""

import numpy as np

from jfakit.audio.read import Audio
from jfakit.backend import Array
from jfakit.errors import UnusableAudioError
from jfakit.features.cepstra import deltas, frame_sizes, frame_view, high_edge, log_energy, static_cepstra
from jfakit.features.selection import select_speech
from jfakit.settings import Features

MIN_SPEECH_FRAMES = 10
LEVEL = 1000  # of the samples, so that the fixed floors mean the same at any gain


def _levelled(samples: Array) -> tuple[Array, float]:
    centred = samples - samples.mean()
    level = float(np.sqrt(np.mean(np.square(centred))))
    if level < 1e-6 * float(np.abs(samples[0])) + 1e-12:
        raise UnusableAudioError("it is silent. Check the file and the channel, or leave it out.")
    centred *= np.float32(LEVEL / level)
    return centred, LEVEL / level


def _with_deltas(statics: Array, settings: Features) -> Array:
    columns = []
    for order, count in enumerate(settings.cepstra):
        statics = deltas(statics, settings.delta_window) if order else statics
        columns.append(statics[:, int(order not in settings.energy_orders) : 1 + count])
    return np.concatenate(columns, axis=1)


def _normalise(features: Array, speech: Array, settings: Features) -> None:
    selected = features[speech]
    mean = np.ones(len(selected), np.float32) @ selected / len(selected)
    selected -= mean
    spread = np.sqrt(np.einsum("td,td->d", selected, selected) / len(selected))
    if spread.min() < 1e-4:
        raise UnusableAudioError("its frames are all alike, as in a test tone. Leave it out.")
    if settings.energy_reference == "peak" and 0 in settings.energy_orders:
        mean[0] = features[:, 0].max()
    if settings.normalise != "none":
        features -= mean
    if settings.normalise == "cmvn":
        features *= 1 / spread


def extract(audio: Audio, channel: int, settings: Features) -> tuple[Array, Array]:
    """Features (T, D) for all frames, normalised on the speech frames, and the mask (T,) of those."""
    if audio.stored_rate < 2 * (top := high_edge(settings, audio.rate)):
        raise UnusableAudioError(f"its rate of {audio.stored_rate} Hz cannot hold {top:g} Hz. Lower features.high_hz.")
    width, shift = frame_sizes(settings, audio.rate)
    if audio.samples.shape[1] < width + MIN_SPEECH_FRAMES * shift:
        raise UnusableAudioError(f"it lasts only {audio.samples.shape[1] / audio.rate:.2f} s. Leave it out.")
    samples, gain = _levelled(audio.channel(channel))
    statics = static_cepstra(samples, audio.rate, settings)
    other_side = None
    if settings.vad.remove_overlap and len(audio.samples) == 2 and not audio.sides_equal():
        other_side = log_energy(frame_view(audio.samples[2 - channel] * np.float32(gain), width, shift))
    speech = select_speech(statics[:, 0], settings.vad, settings.shift_ms, other_side)
    if speech.sum() < MIN_SPEECH_FRAMES:
        raise UnusableAudioError(f"only {speech.sum()} of its frames hold speech. Check the channel, or leave it out.")
    features = _with_deltas(statics, settings)
    _normalise(features, speech, settings)
    return features, speech
