"""Frames to their mean."""

from dataclasses import dataclass, replace

import numpy as np

from jfakit.pipeline.extractors import Extracted, Extractor


@dataclass
class Pooling(Extractor):
    takes, gives, name = "frames", "vectors", "pooling"

    def extract(self, recordings: Extracted) -> Extracted:
        means = [frames.sum(axis=0, dtype=float) / max(len(frames), 1) for frames in recordings.speech]
        return replace(recordings, embeddings=np.array(means, "float32"))
