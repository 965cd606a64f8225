"""A model with no training corpus: a pretrained network, and a back end that learns from the population itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jfakit.devices import Array
from jfakit.pipeline.engine import Analysis, Engine
from jfakit.pipeline.extractors.network import Network
from jfakit.pipeline.extractors.pooling import Pooling
from jfakit.pipeline.origin import Origin
from jfakit.pipeline.plan import NEURAL
from jfakit.pipeline.scorer import Scorer
from jfakit.systems.whitened import Whitened, unit

FOLDS = 12


def untrained_engine(network: Network) -> Engine:
    """It can analyse recordings, but not score them."""
    return Engine({NEURAL: Scorer(Origin((network, Pooling())), Whitened(np.zeros(0), np.zeros((0, 0))))})


def trained_engine(engine: Engine, recordings: Sequence[Analysis], speakers: Array) -> Engine:
    """The cohort only serves the ratio of densities: normalising by it gained nothing."""
    seen = engine.seen_by(NEURAL, recordings)
    system = Whitened.fit(seen.vectors(), speakers)
    cohort = system.enroll(seen, [1] * len(seen))
    return Engine({NEURAL: replace(engine.scorers[NEURAL], system=system, cohort_models=(cohort,))})


def plain_cosines(engine: Engine, known: Sequence[Analysis], questioned: Sequence[Analysis]) -> Array:
    """(known, questioned, 1), with no back end."""
    first, second = (unit(engine.network_vectors(side)) for side in (known, questioned))
    return (first @ second.T)[:, :, None]


def held_out_scores(engine: Engine, recordings: Sequence[Analysis], speakers: Array, pairs: Array) -> Array:
    """(N, 1) for `pairs` (2, N) of places in `recordings`, each from a back end that has seen neither speaker.

    Speakers are dealt into folds, and each pair of folds is left out in turn.
    """
    vectors, folds = engine.network_vectors(recordings), speakers % FOLDS
    low, high = np.sort(folds[pairs], axis=0)
    scores = np.empty(pairs.shape[1])
    for cell in np.unique(cells := low * FOLDS + high):
        out = np.isin(folds, divmod(cell, FOLDS))
        projected = Whitened.fit(vectors[~out], speakers[~out]).project(vectors[out])
        first, second = (np.cumsum(out) - 1)[pairs[:, cells == cell]]
        scores[cells == cell] = (projected @ projected.T)[first, second]
    return scores[:, None]
