"""Random choices among recordings that do not depend on their ids, their order or their gain."""

import numpy as np

from jfakit.devices import Array


def content_seed(samples: Array) -> int:
    """0 for a silent or very short recording."""
    if len(samples) < 80 or not (span := np.ptp(samples)):
        return 0
    hops = samples[: len(samples) // 80 * 80].reshape(-1, 80)
    loudest = int(np.einsum("tn,tn->t", hops, hops).argmax())
    return int(np.random.default_rng([len(samples), loudest, int(20 * span / samples.std())]).integers(2**62))
