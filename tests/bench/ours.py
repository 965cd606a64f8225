"""jfakit's kernels on the shared workloads, one thread, in-process."""

from dataclasses import replace
from functools import partial

import numpy as np
import workloads as w

from jfakit.config.settings import Features, Scoring
from jfakit.devices import spans
from jfakit.factor import em
from jfakit.factor.factor_model import FactorModel
from jfakit.factor.margin import Negatives
from jfakit.features import cepstra, spectra
from jfakit.gmm.mixture import Gmm
from jfakit.gmm.stats import SpeakerBatch, Stats, collect
from jfakit.gmm.training import InMemory
from jfakit.gmm.ubm import em_iteration
from jfakit.pipeline.extractors import Extracted
from jfakit.runner.process import tune_process
from jfakit.systems.map import Map


def report(work, amount, function):
    w.report(work, "jfakit", amount, function)


MFCC = Features(window="hamming", warp_hz=700, filters=24, cepstra=(19,), energy_orders=(0,), root=0)


def mfcc(recordings, settings=MFCC):
    for samples in recordings:
        energies = cepstra.filter_energies(samples, 8000, settings)[0]
        statics = cepstra.cepstra(cepstra.compress(energies, settings.root), settings)
        statics[:, 0] = spectra.log_energy(spectra.frame_view(samples, 200, 80))


def subspaces():
    counts, first = w.statistics()
    stats = Stats(counts, first.reshape(len(first), -1))
    empty = FactorModel.empty(w.GAUSSIANS, w.DIM)
    for name, rank in w.RANKS.items():
        sessions, part = 1 if name == "i-vector" else w.SESSIONS, "channels" if name == "U" else "voices"
        model = replace(
            empty.with_relevance(14) if name == "U" else empty, **{part: w.loadings(rank).astype("float32")}
        )
        batches = [
            SpeakerBatch(Stats(counts[p], stats.first[p]), [sessions] * (200 // sessions))
            for p in spans(len(stats), 200)
        ]
        model = em.iterate(model, part, InMemory(batches), em.Update())[0]  # a random start would be easier to solve
        report(f"{name} iteration", len(stats), partial(em.iterate, model, part, InMemory(batches), em.Update()))


def scoring():
    ubm = Gmm(*w.mixture(w.GAUSSIANS))
    counts, first = w.statistics(w.LINEAR, 1)
    tests = Extracted(speech=[counts[:0]] * len(counts), statistics=Stats(counts, first.reshape(len(first), -1)))
    linear = Map.from_ubm(ubm, 14)
    linear.warm_up(map)
    models = linear.enroll(tests, [1] * w.LINEAR)
    report("linear scoring", w.LINEAR**2, lambda: linear.score(models, linear.prepare(tests)))

    top = linear.configured(Scoring(method="frames"))
    top.warm_up(map)
    block = {"frames": w.frames(w.GAUSSIANS, 20_000), "ends": 1000 * np.arange(1, 21)}
    report("top-10 scoring", 20 * 50, lambda: top.score({"offsets": models["offsets"][:50]}, block))

    impostors, positives, probes = w.supervectors()
    solver = Negatives(impostors)  # like the peer's precomputed kernel of the impostors

    def svm():
        weights, bias = solver.separate(positives, np.ones((len(positives), len(impostors)), bool))
        return weights @ probes.T + bias[:, None]

    report("SVM with its kernel products", w.SVM_MODELS, svm)
    positives, probes = positives - solver.centre, probes - solver.centre
    own, across, tested = positives @ solver.vectors.T, positives @ probes.T, solver.vectors @ probes.T
    report("SVM on a precomputed kernel", w.SVM_MODELS, lambda: across - solver.hull.nearest(own, own == own) @ tested)


if __name__ == "__main__":
    tune_process()
    square = np.ones((2000, 2000), "float32")
    report("float32 product", 16, lambda: square @ square.copy())
    report("MFCC", w.AUDIO_FILES * w.AUDIO_SECONDS, partial(mfcc, w.audio()))
    for size in (512, 2048):
        gmm, frames = Gmm(*w.mixture(size)), w.frames(size)
        report(f"UBM EM {size}", w.FRAMES, partial(em_iteration, gmm, InMemory([frames]), 0.01))
        report(f"statistics {size}", w.FRAMES, partial(collect, gmm, np.split(frames, 8)))
    subspaces()
    scoring()
