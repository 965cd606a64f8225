"""Training scenes for the detector: speech through a random channel, with or without other sounds, and their labels."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d

from detector import damage, sounds
from detector.sounds import between, unit
from jfakit.audio.augment import random_room
from jfakit.audio.channels import Spectrum, at_peak
from jfakit.audio.read import resample
from jfakit.devices import Array
from jfakit.features.detector import CODING, HOP, HUM, OTHER_SOUND, RATE, SPEECH, band_decibels, cues, spectrogram
from voices import Voice

FRAMES = 500
LENGTH = FRAMES * HOP
ROOT = 0.12  # the compression of the default front end, under which a disturbance is measured
AUDIBLE, LOUD_HUM = 0.05, 0.09  # the disturbances that are labelled one half


def _speech(readers: list[Array], rng: Generator) -> Array:
    """At another speed, which reaches children's voices; now and then a synthetic voice, as the demo has."""
    if rng.random() < 0.05:
        return Voice.draw(str(rng.choice(["m", "f"])), rng).speak(LENGTH / RATE, rng)[:LENGTH]
    speed, reader = rng.choice([1, between(0.8, 1.45, rng)]), readers[rng.integers(len(readers))]
    needed = int(LENGTH * speed) + HOP
    start = rng.integers(max(len(reader) - needed, 1))
    return resample(np.resize(reader[start : start + needed], needed), RATE * speed, RATE)[:LENGTH]


def _stretch(shortest: float, longest: float, rng: Generator) -> slice:
    length = int(RATE * between(shortest, longest, rng))
    start = int(np.clip(rng.integers(-RATE, LENGTH - length + RATE), 0, LENGTH - length))
    return slice(start, start + length)


def _mixed(readers: list[Array], rng: Generator) -> tuple[Array, Array, Array]:
    """The speech with its gaps; sounds in its room; and sounds that are added on the line, after the noise."""
    speech = unit(_speech(readers, rng))
    heard, added = np.zeros(LENGTH, "float32"), np.zeros(LENGTH, "float32")
    if rng.random() < 0.25:
        speech[_stretch(0.3, 7, rng)] = 0
    layout = rng.choice(["none", "events", "under"], p=[0.42, 0.35, 0.23])
    for _ in range({"none": 0, "events": int(rng.integers(1, 4)), "under": 1}[layout]):
        kind, part = sounds.KINDS[rng.integers(len(sounds.KINDS))], _stretch(0.06, 6, rng)
        if layout == "under":
            part, decibels = slice(0, LENGTH) if rng.random() < 0.8 else _stretch(3, 9, rng), rng.uniform(-32, -2)
        else:
            decibels = rng.uniform(-25, 8)
            if rng.random() < 0.15:
                kind, part = sounds.noise if rng.random() < 0.6 else sounds.buzz, _stretch(0.4, 4, rng)
            if rng.random() < 0.65:
                speech[part] = 0
        sound = unit(kind(part.stop - part.start, rng)) * np.float32(10 ** (decibels / 20))
        (heard if rng.random() < 0.5 else added)[part] += sound
    if layout == "none" and rng.random() < 0.08:  # people who talk in the background
        crowd = np.sum([_speech(readers, rng) for _ in range(rng.integers(1, 6))], axis=0)
        heard += unit(crowd) * np.float32(10 ** (rng.uniform(-25, -9) / 20))
    return speech, heard, added


def _through_channel(speech: Array, heard: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """The speech, the room's sounds and a steady noise, after one room and one handset."""
    room = random_room(RATE, rng) if rng.random() < 0.35 else np.ones(1)
    noise = sounds.noise(LENGTH, rng) if rng.random() < 0.25 else rng.standard_normal(LENGTH, "float32")
    spectra = [Spectrum(samples, RATE) for samples in (speech, heard, noise)]
    spectra[2].values *= (spectra[2].hertz + 100) ** np.float32(-rng.uniform())
    colour, telephone = rng.normal(0, rng.uniform(1, 5), rng.integers(5, 16)), rng.random() < 0.5
    band = rng.uniform(50, 400), rng.uniform(3000, 4000)
    for spectrum in spectra:
        spectrum.convolve(room / np.linalg.norm(room))
        spectrum.colour(colour)
        if telephone:
            spectrum.band_pass(*band)
    speech, heard, noise = (spectrum.samples() for spectrum in spectra)
    level = speech.std() + 1e-3
    return speech / level, heard / level, unit(noise) * np.float32(10 ** (-rng.uniform(7, 55) / 20))


def plain_speech(readers: list[Array], rng: Generator) -> Array:
    """Through a random room and handset, with steady noise and at times a faint hum."""
    speech, _, noise = _through_channel(unit(_speech(readers, rng)), np.zeros(LENGTH, "float32"), rng)
    hum = unit(sounds.buzz(LENGTH, rng)) * 10 ** (rng.uniform(-45, -20) / 20) if rng.random() < 0.15 else 0
    return speech + noise + hum


def _disturbance(before: Array, after: Array) -> Array:
    """(FRAMES,): how far the compressed band levels moved."""
    old, new = (10 ** (band_decibels(spectrogram(samples)) / 10) for samples in (before, after))
    usual = old.mean(axis=0) + 1e-3 * old.mean()
    return np.sqrt(np.square((new / usual + 1e-4) ** ROOT - (old / usual + 1e-4) ** ROOT).mean(axis=1))


def scene(readers: list[Array], seed: int) -> tuple[Array, Array]:
    """Cues (FRAMES, n) and labels (FRAMES, n) for the outputs before CODING."""
    rng, labels = np.random.default_rng(seed), np.zeros((FRAMES, CODING))
    dry, heard, added = _mixed(readers, rng)
    labels[:, SPEECH] = maximum_filter1d(np.square(dry).reshape(FRAMES, HOP).mean(axis=1) > 0.02, 5)
    speech, heard, noise = _through_channel(dry, heard, rng)
    plain = speech + noise
    if rng.random() < 0.2:
        hum = unit(sounds.buzz(LENGTH, rng)) * np.float32(10 ** (rng.uniform(-42, -5) / 20))
        labels[:, HUM] = damage.label(_disturbance(plain, plain + hum).mean(), LOUD_HUM)
        plain += hum
    mixture = plain + heard + added
    if heard.any() or added.any():
        labels[:, OTHER_SOUND] = damage.label(_disturbance(plain, mixture), AUDIBLE)

    for output, share, treatment in damage.TREATMENTS:
        if rng.random() < share:
            mixture, labels[:, output] = treatment(at_peak(mixture, 1), rng)
    if rng.random() < 0.1:  # a noise gate, or a call's silence suppression
        mixture *= maximum_filter1d(labels[:, [SPEECH, OTHER_SOUND]].max(axis=1) > 0.5, rng.integers(3, 30)).repeat(HOP)
    if rng.random() < 0.05:
        mixture = damage.denoised(mixture, rng)
    if rng.random() < 0.42:
        mixture = damage.compressed(mixture, rng)
    return cues(unit(mixture - mixture.mean())).astype("float16"), labels.astype("float16")
