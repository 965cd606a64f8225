"""Generated inputs that jfakit and its peers share. Only NumPy is needed, so any peer's environment can import it."""

import json
import os
import sys
import time

import numpy as np

DIM, GAUSSIANS, SPEAKERS, SESSIONS = 50, 512, 100, 8
FRAMES, AUDIO_FILES, AUDIO_SECONDS = 40_000, 40, 30
RANKS = {"U": 40, "V": 100, "i-vector": 200}
LINEAR, SVM_MODELS, IMPOSTORS = 800, 200, 800
# The share of variance between the Gaussians. At this value as many of them survive pruning as with real speech
# (LIA's LFCC; docs/performance.md). Well-separated Gaussians would flatter a kernel that prunes.
SEPARATION = 0.3


def mixture(size):
    means = np.random.default_rng(size).normal(0, SEPARATION**0.5, (size, DIM))
    return np.full(size, 1 / size), means, np.full((size, DIM), 1 - SEPARATION)


def frames(size, count=FRAMES):
    _, means, variances = mixture(size)
    rng = np.random.default_rng(1)
    return (rng.choice(means, count) + rng.normal(size=(count, DIM)) * variances[0] ** 0.5).astype("float32")


def audio():
    return (1000 * np.random.default_rng(2).standard_normal((AUDIO_FILES, 8000 * AUDIO_SECONDS))).astype("float32")


def statistics(speakers=SPEAKERS, sessions=SESSIONS, gaussians=GAUSSIANS, seed=3):
    """Counts (B, C) and centred, whitened sums (B, C, D) from a model with speaker and session subspaces."""
    planted = np.random.default_rng(0).standard_normal((60, gaussians * DIM), "float32") * np.float32(0.03)
    rng, count = np.random.default_rng(seed), speakers * sessions
    factors = np.hstack([rng.normal(size=(speakers, 30)).repeat(sessions, axis=0), rng.normal(size=(count, 30))])
    counts = rng.gamma(2, 3000 / gaussians / 2, (count, gaussians, 1)).astype("float32")
    first = (factors.astype("float32") @ planted).reshape(count, gaussians, DIM) * counts
    first += rng.standard_normal(first.shape, "float32") * np.sqrt(counts)
    return counts[:, :, 0], first


def loadings(rank):
    return np.random.default_rng(rank).normal(0, 0.1 / rank**0.5, (rank, GAUSSIANS * DIM))


def supervectors():
    """Impostors, models and tests."""
    counts, first = statistics(IMPOSTORS + SVM_MODELS + LINEAR, 1)
    vectors = (first / (counts[:, :, None] + 14)).reshape(len(first), -1)
    return np.split(vectors, [IMPOSTORS, IMPOSTORS + SVM_MODELS])


def report(work, who, amount, function, repeats=3):
    """Prints the best rate, in processor time so that other load on the machine matters less."""
    if len(sys.argv) > 2 and sys.argv[2] not in work:
        return

    def clock():
        return time.process_time() + sum(os.times()[2:4])

    best = float("inf")
    for _ in range(repeats):
        start = clock()
        function()
        best = min(best, clock() - start)
        if best > 3:
            break
    print("RATE", json.dumps([work, who, amount / best]), flush=True)
