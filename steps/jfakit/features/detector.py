"""Two small networks that say, every 20 ms, whether someone speaks, and what else is heard or was done to the speech.

They take steady noise, rooms, handsets and good codecs as ordinary. local/detector/train.py makes the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from jfakit.devices import Array, spans
from jfakit.features.background import fine_decibels
from jfakit.features.cepstra import filter_bank
from jfakit.features.pitch import PITCH, pitch_features
from jfakit.features.quick import decibels, quantiles, run_sums, smoothed
from jfakit.features.spectra import frame_view, magnitudes, squares_about

RATE, HOP, WINDOW = 8000, 160, 512
FRAMES_PER_SECOND = RATE // HOP
OUTPUTS = SPEECH, OTHER_SOUND, HUM, DISTORTION, GAIN_CHANGES, FILTERING, CODING = range(7)
BANDS, BROAD_BANDS = 24, 10
LAGS = (3, 8)  # frames over which a partial may hold its frequency; a voice's hardly do
DILATIONS = (1, 2, 4, 8, 16, 32, 1)
BLOCK, CONTEXT = 3000, 100  # frames at a time, and more on each side than the cues and the network reach
# What of the cues tells of a recording's texture: the columns that are averaged for each.
TEXTURES = {
    "depth of the low partials": slice(25, 28),
    "depth of the high partials": slice(28, 33),
    "steadiness": slice(35, 43),
    "periodicity": slice(55, 56),
    "abruptness": slice(57, 59),
    "peakedness of the waveform": slice(59, 60),
}
# The share of a frame's power at one frequency that no voice reaches, by band. Below the first edge it would be hum.
PURE_EDGES_HZ, PURE_SHARES = (260, 500, 1000), (1, 0.9985, 0.995, 0.92)
NETWORKS = ("sounds", "coding")  # the second gives only the last output


def _centred_frames(samples: Array, width: int) -> Array:
    """Frame t is centred on the middle of hop t."""
    return frame_view(np.pad(samples, ((width - HOP) // 2, width)), width, HOP)[: len(samples) // HOP]


def _bank(bands: int) -> Array:
    return filter_bank(RATE, WINDOW, 1500, bands, 40, 3950)


def spectrogram(samples: Array) -> Array:
    """(T, WINDOW / 2 + 1) powers, for samples of about unit level."""
    blocks = magnitudes(_centred_frames(samples, WINDOW), np.hanning(WINDOW))
    return np.concatenate([block * block for _, block in blocks]) + np.float32(1e-7)


def band_decibels(powers: Array) -> Array:
    """(T, BANDS)."""
    return decibels(powers @ _bank(BANDS))


def fine_structure(powers: Array) -> Array:
    """The log spectrum less its envelope: a sound's partials, without its level or its channel."""
    logs = np.log(powers + np.float32(0.03) * smoothed(powers, 9))
    return logs - smoothed(logs, 17)


def _steadiness(ripple: Array, strength: Array, bank: Array, lag: int) -> Array:
    """(T, BROAD_BANDS): how the fine structure correlates across `lag` frames."""
    shared = (ripple[lag:] * ripple[:-lag]) @ bank / np.sqrt(strength[lag:] * strength[:-lag])
    return np.pad(shared, ((lag // 2, lag - lag // 2), (0, 0)))


def _abruptness(samples: Array) -> Array:
    """(T, 2): how far the loudest 2 ms of a frame, and of its high frequencies, stand above the whole frame."""
    whole = samples[: len(samples) // HOP * HOP]
    squares = np.square([whole, np.diff(whole, prepend=whole[:1])])
    powers = run_sums(squares, 16).reshape(2, -1, HOP // 16).T.copy() + 1e-8  # (parts, T, 2)
    return np.log(powers.max(axis=0) / powers.mean(axis=0))


def _wave_shape(samples: Array) -> Array:
    """(T, 3): how peaked and how lopsided the waveform is, and its peak beside the highest of its neighbours'."""
    from scipy.ndimage import maximum_filter1d

    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    frames = frames - run_sums(frames, HOP) / HOP
    squares = np.square(frames) + np.float32(1e-8)
    power, peak = run_sums(squares, HOP)[:, 0] / HOP, np.log(squares.max(axis=1))
    kurtosis = np.vecdot(squares, squares) / HOP / power**2
    skew = np.abs(np.vecdot(squares, frames)) / HOP / power**1.5
    return np.stack([2 * np.log(kurtosis / 3), skew.clip(max=3), np.exp(peak - maximum_filter1d(peak, 51))], axis=1)


def cues(samples: Array, loud: Array | None = None, powers: Array | None = None) -> Array:
    """(T, n): the network's input. Levels count from `loud` (BANDS,), whose own shape is given beside them."""
    powers = spectrogram(samples) if powers is None else powers
    levels, ripple = band_decibels(powers), fine_structure(powers)
    loud = loud_levels(levels) if loud is None else loud
    bank = _bank(BROAD_BANDS) / _bank(BROAD_BANDS).sum(axis=0)
    strength = np.square(ripple) @ bank + np.float32(1e-3)
    source = pitch_features(samples, RATE, HOP, HOP)
    source[:, PITCH] -= 5
    columns = [
        ((levels - loud).clip(-60, 40) + 12) / 12,
        np.log(strength),
        *(3 * _steadiness(ripple, strength, bank, lag) for lag in LAGS),
        source * np.array([2, 4, 20], "float32"),
        _abruptness(samples),
        _wave_shape(samples),
        np.broadcast_to((loud - np.median(loud)) / 12, levels.shape),
    ]
    return np.concatenate(columns, axis=1, dtype="float32")


def loud_levels(levels: Array) -> Array:
    """Each band's level in the louder frames, however much of the recording is silent."""
    total = levels.mean(axis=1)
    loud = quantiles(levels[total >= quantiles(total, 0.97) - 30].T, 0.8)
    return np.maximum(loud, loud.max() - 60)


@cache
def _weights(network: str) -> dict[str, Array]:
    with np.load(Path(__file__).with_name(f"{network}.npz")) as stored:
        return {name: stored[name].astype("float32") for name in stored}


def _network(network: str, inputs: Array) -> Array:
    """Residual convolutions over time, of width 3."""
    weights = _weights(network)
    hidden = inputs @ weights["input"] + weights["input_bias"]
    reach, count = max(DILATIONS), len(hidden)
    padded = np.zeros((count + 2 * reach, hidden.shape[1]), hidden.dtype)
    for layer, step in enumerate(DILATIONS):
        hidden.clip(0, np.inf, out=padded[reach:-reach])
        hidden += weights[f"bias{layer}"]
        for tap, matrix in enumerate(weights[f"taps{layer}"], -1):
            hidden += padded[reach + tap * step :][:count] @ matrix
    logits = np.maximum(hidden, 0) @ weights["output"] + weights["output_bias"]
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def _pure_tones(powers: Array) -> Array:
    """(T,): frames that, like a neighbour, are loud and all one frequency."""
    peak, total = powers.argmax(axis=1).clip(2, powers.shape[1] - 3), powers.sum(axis=1)
    share = np.take_along_axis(powers, peak[:, None] + np.arange(-2, 3), axis=1).sum(axis=1) / total
    needed = np.array(PURE_SHARES)[np.searchsorted(PURE_EDGES_HZ, peak * RATE / WINDOW)]
    pure = (share > needed) & (total > 0.01 * total.mean())
    held = pure[1:] & pure[:-1] & (peak[1:] == peak[:-1])
    return np.append(held, False) | np.append(False, held)


@cache
def _texture_weights(count: int) -> Array:
    """(cues, len(TEXTURES))."""
    return np.column_stack([np.eye(count, dtype="float32")[columns].mean(axis=0) for columns in TEXTURES.values()])


@dataclass(frozen=True)
class Detection:
    outputs: Array  # (T, len(OUTPUTS)), from 0 to 1
    levels: Array  # (T, BANDS) in dB
    fine_levels: Array  # the same in background.BANDS
    textures: Array  # (T, len(TEXTURES))
    tones: Array  # (T,) true for a pure tone, which may be too short for the network


def detect(samples: Array, networks: Sequence[str] = NETWORKS) -> Detection:
    """For samples at RATE."""
    offset = float(samples.mean())
    spread = (squares_about(offset, samples) / len(samples)) ** 0.5 + 1e-12
    blocks = spans(len(samples) // HOP, BLOCK)

    def in_context(part: slice) -> tuple[Array, slice]:
        start = max(part.start - CONTEXT, 0)
        piece = (samples[start * HOP : (part.stop + CONTEXT) * HOP] - offset) / spread
        return piece, slice(part.start - start, part.stop - start)

    bands, fine_bands, tones, outputs, textures = [], [], [], [], []
    for piece, own in map(in_context, blocks):
        powers = spectrogram(piece)
        bands.append(band_decibels(powers[own]))
        fine_bands.append(fine_decibels(powers[own], RATE))
        tones.append(_pure_tones(powers[own]))
    loud = loud_levels(levels := np.concatenate(bands))
    for piece, own in map(in_context, blocks):
        inputs = cues(piece, loud, powers if len(blocks) == 1 else None)
        outputs.append(np.hstack([_network(network, inputs)[own] for network in networks]))
        textures.append(inputs[own] @ _texture_weights(inputs.shape[1]))
    return Detection(np.concatenate(outputs), levels, *map(np.concatenate, (fine_bands, textures, tones)))
