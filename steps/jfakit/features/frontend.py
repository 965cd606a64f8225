"""The whole front end: samples to normalised features and a speech mask."""

import numpy as np

from jfakit.audio.read import Audio
from jfakit.config.settings import Features, Imported
from jfakit.devices import Array
from jfakit.errors import UnusableAudioError
from jfakit.features import cepstra
from jfakit.features.levelled import Levelled
from jfakit.features.selection import audible_frames, select_speech
from jfakit.features.spectra import FLOOR, frame_view, log_energy

MIN_SPEECH_FRAMES = 10
ROOT_FLOOR = 1e-4  # of a band's mean


def _with_deltas(statics: Array, settings: Features) -> Array:
    columns = []
    for order, count in enumerate(settings.cepstra):
        statics = (
            cepstra.deltas(statics[:, : 1 + max(settings.cepstra[order:])], settings.delta_window) if order else statics
        )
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


def finish_imported(features: Array, speech: Array, settings: Imported, delta_window: int) -> Array:
    """Another tool's features (T, D) with their deltas, normalised on the speech frames."""
    orders = [features]
    for _ in range(settings.deltas):
        orders.append(cepstra.deltas(orders[-1], delta_window))
    features = np.hstack(orders)
    if settings.normalise != "none":
        features -= features[speech].mean(axis=0, dtype=float).astype("float32")
    if settings.normalise == "cmvn":
        features /= np.maximum(features[speech].std(axis=0), 1e-5)
    return features


def _compressed(energies: Array, energy: Array, speech: Array, settings: Features) -> Array:
    """(T, filters). Overwrites `energies`."""
    if settings.noise_subtraction:
        energies = cepstra.without_noise(energies, energy, audible_frames(energy))
    if settings.root:  # under a root a channel is no longer an offset, so each band is levelled first
        level = cepstra.mean_rows(energies, speech)
        energies *= 1 / (level + 1e-4 * level.mean())
        energies += ROOT_FLOOR
    return cepstra.compress(energies, settings.root)


def extract(audio: Audio, channel: int, settings: Features) -> tuple[Array, Array]:
    """Features (T, D) for all frames, normalised on the speech frames, and the mask (T,) of those."""
    return extract_from(Levelled(audio, channel, [settings]), settings)


def _bands(signal: Levelled, settings: Features) -> tuple[Array, Array, Array]:
    """The compressed energies (T, filters), each frame's log energy, and the mask of the speech."""
    audio, channel = signal.audio, signal.channel
    if not signal.holds_band(settings):
        top = cepstra.high_edge(settings, audio.rate)
        raise UnusableAudioError(f"its rate of {audio.stored_rate} Hz cannot hold {top:g} Hz. Lower features.high_hz.")
    width, shift = cepstra.frame_sizes(settings, audio.rate)
    if audio.samples.shape[1] < width + MIN_SPEECH_FRAMES * shift:
        raise UnusableAudioError(f"it lasts only {audio.samples.shape[1] / audio.rate:.2f} s. Leave it out.")
    (samples, gain), energies = signal.samples_and_gain, signal.energies(settings)
    if settings.vad.energy == "bands":  # each band counts about equally, so hum and rumble cannot pass for speech
        level = cepstra.mean_rows(energies, np.ones(len(energies), bool))
        energy = np.log(np.maximum(energies @ (level + 1e-4 * level.mean() + FLOOR) ** -0.5, FLOOR))
    else:
        energy = log_energy(frame_view(samples, width, shift))
    other_side = None
    if settings.vad.remove_overlap and len(audio.samples) == 2 and not audio.sides_equal():
        other_side = log_energy(frame_view(audio.samples[2 - channel] * np.float32(gain), width, shift))
    speech = select_speech(energy, settings.vad, settings.shift_ms, other_side)
    if speech.sum() < MIN_SPEECH_FRAMES:
        raise UnusableAudioError(f"only {speech.sum()} of its frames hold speech. Check the channel, or leave it out.")
    return _compressed(energies, energy, speech, settings), energy, speech


def extract_from(signal: Levelled, settings: Features) -> tuple[Array, Array]:
    shared_by = *signal.filters(settings), settings.vad, settings.noise_subtraction, settings.root
    if shared_by not in signal.bands:
        signal.bands.clear()
        signal.bands[shared_by] = _bands(signal, settings)
    compressed, energy, speech = signal.bands[shared_by]
    statics = cepstra.cepstra(compressed, settings)
    if not settings.root:
        statics[:, 0] = energy
    features = _with_deltas(statics, settings)
    _normalise(features, speech, settings)
    if settings.pitch or settings.harmonicity:  # never normalised: their level is the speaker's own
        features = np.concatenate([features, signal.source(settings)], axis=1)
    return features, speech
