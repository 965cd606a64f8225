"""Statistics drawn from a known factor model."""

from dataclasses import replace

import numpy as np
from scipy.linalg import subspace_angles

from jfakit.factor.factor_model import FactorModel
from jfakit.factor.regimens import Corpus
from jfakit.gmm.stats import SpeakerBatch, Stats
from jfakit.gmm.training import InMemory

GAUSSIANS, DIM = 8, 5
SIZE = GAUSSIANS * DIM
EMPTY = FactorModel.empty(GAUSSIANS, DIM)


def model(voices=3, channels=2, diagonal=0.0, seed=0):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 0.4, (voices + channels, SIZE)).astype("float32")
    spread = (diagonal * rng.uniform(0.5, 1.5, SIZE)).astype("float32")
    return replace(EMPTY, voices=loadings[:voices], channels=loadings[voices:], diagonal=spread)


def draw(truth, sizes, seed=0, frames=30):
    rng, count = np.random.default_rng(seed), sum(sizes)
    speakers = (
        rng.normal(size=(len(sizes), len(truth.voices))) @ truth.voices
        + rng.normal(size=(len(sizes), SIZE)) * truth.diagonal
    )
    means = truth.shift + truth.scale * (
        speakers.repeat(sizes, axis=0) + rng.normal(size=(count, len(truth.channels))) @ truth.channels
    )
    counts = rng.integers(2, 2 * frames, (count, GAUSSIANS))
    each = counts.repeat(DIM, axis=1)
    first = each * means + truth.scale * np.sqrt(each) * rng.normal(size=means.shape)
    second = first**2 / each + truth.scale**2 * rng.chisquare(each - 1)
    return SpeakerBatch(Stats(*(array.astype("float32") for array in (counts, first, second))), list(sizes))


def corpus(truth, speakers=300, sessions=4, seed=0):
    batches = [draw(truth, [sessions] * (speakers // 2), 2 * seed + half) for half in (0, 1)]
    return Corpus(InMemory(batches), speakers, speakers * sessions)


def angle(a, b):
    """The largest angle between two row spaces, in degrees."""
    return np.degrees(subspace_angles(a.T, b.T).max())
