"""Changes that a case's recordings may have been through, and the population's not. Each is for samples at RATE."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np

from jfakit.audio.augment import random_room
from jfakit.audio.channels import Spectrum, at_peak, through_codec
from jfakit.audio.read import resample
from jfakit.devices import Array

RATE = 8000


def _at_speed(speed: float, samples: Array) -> Array:
    return resample(samples, speed * RATE, RATE)


def _coded(subtype: str, samples: Array) -> Array:
    return through_codec(at_peak(samples, 0.9), RATE, subtype)


def _as_small_mp3(samples: Array) -> Array:
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, at_peak(samples, 0.9), RATE, "MPEG_LAYER_III", format="MP3", compression_level=0.99)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]


def _in_spectrum(change: Callable[[Spectrum, np.random.Generator], None], samples: Array) -> Array:
    change(spectrum := Spectrum(samples, RATE), np.random.default_rng(int(samples.argmax())))
    return spectrum.samples()


def _gated(samples: Array) -> Array:
    """As a crude noise suppressor leaves it: only the cells of the spectrogram that stand out."""
    from scipy import signal

    cells = signal.stft(samples, nperseg=256)[2]
    kept = np.abs(cells) > 2 * np.median(np.abs(cells), axis=1, keepdims=True)
    return signal.istft(cells * kept)[1].astype("float32")


# By what a recording sounds like after it.
PROBES: dict[str, Callable[[Array], Array]] = {
    "higher voices, such as children's": partial(_at_speed, 1.25),
    "deeper voices, or slowed speech": partial(_at_speed, 0.82),
    "speech from a mobile phone's codec": partial(_coded, "GSM610"),
    "coarsely coded speech": partial(_coded, "NMS_ADPCM_16"),
    "speech from a small MP3 file": _as_small_mp3,
    "speech with a narrower band": partial(_in_spectrum, lambda spectrum, _: spectrum.band_pass(400, 2800)),
    "noisier speech": partial(_in_spectrum, lambda spectrum, rng: spectrum.add_noise(8, rng)),
    "more reverberant speech": partial(_in_spectrum, lambda spectrum, rng: spectrum.convolve(random_room(RATE, rng))),
    "speech whose noise was suppressed": _gated,
    "distorted speech": lambda samples: np.tanh(2 * samples / (samples.std() + np.float32(1e-12))),
}
