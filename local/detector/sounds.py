"""Random sounds that are not speech, for the detector to learn from. Each takes a length in samples and a generator."""

import numpy as np
from numpy.random import Generator

from jfakit.audio.channels import Spectrum
from jfakit.devices import Array
from jfakit.features.detector import RATE


def between(low: float, high: float, rng: Generator) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit(samples: Array) -> Array:
    return (samples / (samples.std() + 1e-9)).astype("float32")


def _seconds(length: int) -> Array:
    return np.arange(length, dtype="float32") / RATE


def wander(length: int, hertz: float, rng: Generator) -> Array:
    """A random curve of unit spread that turns about `hertz` times a second."""
    knots = rng.standard_normal(int(length / RATE * hertz) + 3)
    return np.interp(_seconds(length) * hertz + rng.random(), np.arange(len(knots)), knots).astype("float32")


def _timbre(rng: Generator) -> tuple[Array, Array]:
    """Partials' frequencies, as multiples of the lowest, and their amplitudes."""
    order = np.arange(1.0, 1 + int(between(1, 30, rng)))
    order = 2 * order - 1 if rng.random() < 0.2 else order
    gains = order ** -rng.uniform(0, 2) * rng.lognormal(0, rng.uniform(0, 1), len(order))
    return (order ** rng.uniform(0.7, 1.6) if rng.random() < 0.15 else order), gains


def _partials(hertz: Array, timbre: tuple[Array, Array], rng: Generator) -> Array:
    phase = (2 * np.pi / RATE * np.cumsum(hertz, dtype=float)).astype("float32")
    total, scatter = np.zeros(len(hertz), "float32"), rng.choice([0, 2 * np.pi])
    for multiple, gain in zip(*(part.astype("float32") for part in timbre), strict=True):
        if multiple == 1 or multiple * hertz.mean() < RATE / 2:
            total += gain * np.sin(multiple * phase + np.float32(scatter * rng.random()))
    return total


def noise(length: int, rng: Generator) -> Array:
    """Of any colour, at times in one band only."""
    spectrum = Spectrum(rng.standard_normal(length, "float32"), RATE)
    spectrum.colour(rng.normal(0, rng.uniform(0, 12), rng.integers(3, 30)))
    if rng.random() < 0.5:
        low = between(40, 2500, rng)
        spectrum.band_pass(low, max(low * between(1.3, 20, rng), 300))
    return unit(spectrum.samples())


def tones(length: int, rng: Generator) -> Array:
    """Beeps, key tones and ringing: one to three frequencies, switched on and off."""
    timbre = (np.ones(1), np.ones(1)) if rng.random() < 0.7 else _timbre(rng)
    on, off = int(RATE * between(0.05, 3, rng)), int(RATE * between(0.02, 2, rng))
    pitches = [[between(150, 3800, rng) for _ in range(rng.choice([1, 1, 2, 3]))] for _ in range(rng.choice([1, 2, 6]))]
    total, fade = np.zeros(length, "float32"), rng.choice([0, 0, between(1, 20, rng)])
    for start in range(0, length, on + off):
        beep = sum(_partials(np.full(on, hertz), timbre, rng) for hertz in pitches[rng.integers(len(pitches))])
        total[start : start + on] = (beep * np.exp(-fade * _seconds(on)))[: length - start]
    return total


def glides(length: int, rng: Generator) -> Array:
    """Sirens, sweeps, whistles and cries: pure tones at any pitch, or rich ones above any voice's."""
    time, pure = _seconds(length), rng.random() < 0.5
    speed = between(0.2, 8, rng)
    curve = [np.sin(2 * np.pi * speed * time), 2 * (speed * time % 1) - 1, 0.5 * wander(length, 2 * speed, rng)]
    hertz = between(250 if pure else 650, 2800, rng) * np.exp(rng.uniform(-0.8, 0.8) * curve[rng.integers(3)])
    sound = _partials(hertz.clip(100 if pure else 500, 3900), (np.ones(1), np.ones(1)) if pure else _timbre(rng), rng)
    if rng.random() < 0.5:
        rough = 1 + rng.uniform(0, 1) * wander(length, between(30, 400, rng), rng)
        sound *= rough * (wander(length, between(2, 10, rng), rng) + 0.3).clip(0)
    return sound


def _strike(rng: Generator) -> Array:
    """A click, knock, drum or bell."""
    decay = between(4, 1500, rng)
    time = _seconds(int(RATE * min(6 / decay, 0.8)))
    ringing = np.zeros(len(time))
    for _ in range(rng.integers(1, 6)):
        hertz = between(50, 3500, rng) * (1 + rng.choice([0, 0, 1]) * np.exp(-40 * time))
        ringing += np.sin(2 * np.pi / RATE * np.cumsum(hertz)) * np.exp(-decay * rng.uniform(0, 2) * time)
    share = rng.choice([0, 1, rng.random()])
    return unit((share * noise(len(time), rng) + (1 - share) * ringing) * np.exp(-decay * time))


def strikes(length: int, rng: Generator) -> Array:
    """Drums, typing, footsteps and crackle: in time, or at random."""
    kit, gap = [_strike(rng) for _ in range(rng.integers(1, 5))], RATE * between(0.03, 0.7, rng)
    total, start, in_time = np.zeros(length, "float32"), 0, rng.random() < 0.6
    while start < length:
        hit = kit[rng.integers(len(kit))][: length - start]
        total[start : start + len(hit)] += hit * np.float32(rng.lognormal(0, 0.4))
        start += int(gap * (rng.choice([1, 1, 1, 2]) if in_time else rng.exponential())) + 1
    return total


def _instrument(length: int, beat: float, rng: Generator) -> Array:
    timbre, lowest = _timbre(rng), between(45, 900, rng)
    attack, decay = between(5, 1000, rng), rng.choice([0, between(0.5, 12, rng)])
    vibrato, speed = rng.choice([0, 0, rng.uniform(0.003, 0.03)]), rng.uniform(4.5, 7)
    chord, ring = [0, 4, 7, 12][: rng.choice([1, 1, 1, 2, 3, 4])], rng.choice([0.7, 1, 1, 2])
    total, start, beat = np.zeros(length, "float32"), 0, beat * rng.choice([1, 1, 2, 4])
    while start < length:
        step = int(RATE * beat * rng.choice([1, 1, 1, 2]))
        time, note = _seconds(min(int(step * ring), length - start)), rng.integers(15)
        hertz = lowest * (1 + vibrato * np.sin(2 * np.pi * speed * time))
        sound = sum(_partials(hertz * 2 ** ((note + above) / 12), timbre, rng) for above in chord)
        total[start : start + len(time)] += sound * (1 - np.exp(-attack * time)) * np.exp(-decay * time)
        start += step
    return unit(total)


def music(length: int, rng: Generator) -> Array:
    beat = between(0.1, 0.5, rng)
    parts = [_instrument(length, beat, rng) for _ in range(rng.choice([1, 1, 2, 3]))]
    parts += [unit(strikes(length, rng))] * (rng.random() < 0.35)
    return np.sum([part * np.float32(rng.lognormal(0, 0.5)) for part in parts], axis=0)


def buzz(length: int, rng: Generator) -> Array:
    """Mains, motors and interference: steady partials."""
    hertz = rng.choice([50, 60, 100, 120, between(30, 500, rng), between(300, 3800, rng)])
    drift = rng.choice([0, 0, between(0.001, 0.02, rng)]) * wander(length, 1, rng)
    return _partials(hertz * (1 + drift), _timbre(rng), rng)


def gusts(length: int, rng: Generator) -> Array:
    """Noise that swells and fades: wind, handling, machines and passing traffic."""
    speed = between(1, 25, rng)
    curve = np.sin(2 * np.pi * speed * _seconds(length)) if rng.random() < 0.4 else wander(length, speed, rng)
    return noise(length, rng) * np.exp(rng.uniform(0.8, 1.6) * curve)


KINDS = (tones, tones, glides, strikes, strikes, music, music, music, music, gusts)
