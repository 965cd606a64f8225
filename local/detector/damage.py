"""What equipment and editing do to speech. Each takes samples that peak at 1, and returns others with their label."""

import io

import numpy as np
from numpy.random import Generator
from scipy import signal

from detector.sounds import between, wander
from jfakit.audio.augment import CODECS
from jfakit.audio.channels import Spectrum, at_peak, through_codec
from jfakit.devices import Array
from jfakit.features.detector import DISTORTION, FILTERING, GAIN_CHANGES, RATE

FILE_CODECS = (("MP3", "MPEG_LAYER_III"), ("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS"))
HARMFUL_DISTORTION = 10 ** (-11 / 20)  # the residue beside the signal; a handset's saturation stays under it
HARMFUL_GAIN_DB = 4.5  # the spread of the gain


def label(amount: Array, harmful: float) -> Array:
    """From 0 to 1, and one half where `amount` is `harmful`."""
    return amount**3 / (amount**3 + harmful**3)


def distorted(samples: Array, rng: Generator) -> tuple[Array, float]:
    gain = np.float32(between(1, 50, rng))
    curves = [
        np.clip(gain * samples, -1, 1),
        np.clip(gain * samples, -rng.uniform(0.5, 2), 1),
        np.tanh(gain * samples),
        np.tanh(gain**0.4 * samples),
        np.round(samples * between(2, 40, rng)),
        np.maximum(samples, rng.uniform(-1, 0.5) * samples) if rng.random() < 0.5 else np.sin(gain**0.7 * samples),
    ]
    result = curves[rng.integers(len(curves))].astype("float32")
    result -= result.mean()
    linear = samples * (result @ samples / (samples @ samples))
    amount = (result - linear).std() / (linear.std() + 1e-9)
    if rng.random() < 0.4:  # a line or a resampler after the overload rounds the flat tops
        spectrum = Spectrum(result, RATE)
        spectrum.values *= np.exp(1j * rng.uniform(0, 600) / (spectrum.hertz + 100))
        spectrum.band_pass(rng.uniform(50, 400), rng.uniform(3200, 4000))
        result = spectrum.samples()
    return result, float(label(amount, HARMFUL_DISTORTION))


def regained(samples: Array, rng: Generator) -> tuple[Array, float]:
    """By a compressor, a flutter or lost packets."""
    time, kind = np.arange(len(samples)) / RATE, rng.integers(4)
    if kind < 2:
        pace = 1 / (RATE * between(0.01, 0.3, rng))
        gain = (signal.lfilter([pace], [1, pace - 1], samples**2) + 1e-3 * samples.var()) ** -rng.uniform(0.1, 0.5)
    elif kind == 2:
        speed = between(6, 60, rng)
        curve = np.sin(2 * np.pi * speed * time) if rng.random() < 0.7 else wander(len(samples), 2 * speed, rng)
        gain = (1 + rng.uniform(0.2, 1) * curve).clip(0.03)
    else:
        packet = (time / rng.choice([0.01, 0.02, 0.03, 0.06])).astype(int)
        gain = np.where(rng.random(packet[-1] + 1) < between(0.01, 0.3, rng), 0.01, 1)[packet]
    spread = np.std(20 * np.log10(gain).clip(np.log10(np.median(gain)) - 1))
    return (samples * gain).astype("float32"), float(label(spread, HARMFUL_GAIN_DB))


def filtered(samples: Array, rng: Generator) -> tuple[Array, float]:
    """Without part of the telephone band, combed, or moved in frequency."""
    kind, order, low = rng.integers(5), rng.integers(4, 13), between(500, 2200, rng)
    if kind == 0:
        moved = np.exp(2j * np.pi * rng.choice([-1, 1]) * between(30, 300, rng) / RATE * np.arange(len(samples)))
        return (signal.hilbert(samples) * moved).real.astype("float32"), 1
    if kind == 1:
        return samples + np.float32(rng.uniform(0.85, 1)) * np.roll(samples, rng.integers(6, 60)), 1
    edges = [rng.uniform(1000, 2400), rng.uniform(650, 1200), [low, low * rng.uniform(1.3, 1.7)]][kind - 2]
    sections = signal.butter(order, edges, ["lowpass", "highpass", "bandstop"][kind - 2], fs=RATE, output="sos")
    return signal.sosfilt(sections, samples).astype("float32"), 1


def compressed(samples: Array, rng: Generator) -> Array:
    """Through a real codec. At low rates these leave chirps and holes, which are not to be taken for other sounds."""
    import soundfile

    samples = at_peak(samples, 0.9)
    if rng.random() < 0.45:
        return through_codec(samples, RATE, str(rng.choice(CODECS)))
    container, subtype = FILE_CODECS[rng.integers(len(FILE_CODECS))]
    file = io.BytesIO()
    mode = "CONSTANT" if container == "MP3" else None
    strength = rng.uniform(0.97, 0.995) if subtype == "OPUS" else rng.uniform(0.6, 0.99)
    soundfile.write(file, samples, RATE, subtype, format=container, compression_level=strength, bitrate_mode=mode)
    decoded = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    delay = int(signal.correlate(decoded[: 3 * RATE], samples[: 2 * RATE], "valid", "fft").argmax())
    return np.resize(decoded[delay:], len(samples))


def denoised(samples: Array, rng: Generator) -> Array:
    """By spectral subtraction, as phones and editors do it."""
    spectra = signal.stft(samples, nperseg=256)[2]
    powers = np.abs(spectra) ** 2 + 1e-20
    noise = np.quantile(powers, 0.2, axis=1, keepdims=True) * rng.uniform(2, 10)
    gains = np.sqrt(np.maximum(1 - noise / powers, between(1e-3, 0.1, rng)))
    return signal.istft(spectra * gains, nperseg=256)[1][: len(samples)].astype("float32")


TREATMENTS = ((DISTORTION, 0.2, distorted), (GAIN_CHANGES, 0.1, regained), (FILTERING, 0.08, filtered))  # with shares
