"""The peers on the shared workloads. Usage: peers.py hyperion|sidekit|sklearn|bob|kaldi, in that peer's environment."""

import subprocess
import sys
import tempfile
import warnings
import wave
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import workloads as w


def restore_removed_names():
    """hyperion and SIDEKIT predate NumPy 2, and import packages that these kernels do not use."""
    import scipy.signal

    vars(np).update(str=str, int=int, float=float, object=object, in1d=np.isin)
    np.lib.pad = np.pad
    vars(scipy.signal).update({name: getattr(scipy.signal.windows, name) for name in ("hamming", "hann", "blackman")})
    for name in ("sidekit.nnet", "torch", "hyperion.io", "hyperion.feats", "hyperion.helpers", "jsonargparse"):
        sys.modules[name] = MagicMock()


def hyperion():
    restore_removed_names()
    from hyperion.pdfs import GMMDiagCov

    for size in (512, 2048):
        weights, means, variances = w.mixture(size)
        gmm, frames = GMMDiagCov(mu=means, Lambda=1 / variances, pi=weights, num_comp=size, x_dim=w.DIM), w.frames(size)
        for work in ("UBM EM", "statistics"):  # it has one routine for both
            w.report(f"{work} {size}", "hyperion", w.FRAMES, partial(gmm.Estep, frames, batch_size=1000))


def sidekit():
    restore_removed_names()
    import sidekit

    audio = w.audio()
    mfcc = partial(sidekit.mfcc, lowfreq=100, maxfreq=3800, fs=8000, nceps=19)
    w.report("MFCC", "SIDEKIT", audio.size / 8000, lambda: [mfcc(samples) for samples in audio])
    for size in (512, 2048):
        gmm, (weights, means, variances) = sidekit.Mixture(), w.mixture(size)
        gmm.w, gmm.mu, gmm.invcov = weights, means, 1 / variances
        gmm._compute_all()

        def first_order(gmm=gmm, parts=np.split(w.frames(size), 40)):  # noqa: B008
            for frames in parts:
                posteriors = sidekit.mixture.sum_log_probabilities(gmm.compute_log_posterior_probabilities(frames))[0]
                posteriors.sum(axis=0), frames.T @ posteriors

        w.report(f"statistics {size}", "SIDEKIT", w.FRAMES, first_order)
    counts, first = w.statistics()
    mean, sigma = np.zeros(first[0].size), np.ones(first[0].size)

    def iterate(name):
        server = sidekit.StatServer()
        server.segset = np.arange(len(counts)).astype(str)
        server.modelset = (np.arange(len(counts)) // (w.SESSIONS if name == "V" else 1)).astype(str)
        server.start = server.stop = np.full(len(counts), None)
        server.stat0, server.stat1 = counts.astype(float), first.reshape(len(first), -1).astype(float)
        estimate = server.estimate_between_class if name == "V" else server.estimate_within_class
        estimate(1, w.loadings(w.RANKS[name]).T.copy(), mean, sigma)

    for name in "UV":
        w.report(f"{name} iteration", "SIDEKIT", len(counts), partial(iterate, name))


def sklearn():
    from sklearn.svm import SVC

    impostors, positives, probes = w.supervectors()
    kernel, labels = np.zeros((len(impostors) + 1,) * 2), np.arange(len(impostors) + 1) == 0
    kernel[1:, 1:] = impostors @ impostors.T

    own, across, tested = positives @ impostors.T, positives @ probes.T, impostors @ probes.T

    def solve(products):
        weights, bias = np.zeros((len(positives), len(kernel)), "float32"), np.zeros((len(positives), 1))
        for index, row in enumerate(products):
            kernel[0, 0], kernel[0, 1:], kernel[1:, 0] = positives[index] @ positives[index], row, row
            machine = SVC(C=1e6, kernel="precomputed").fit(kernel, labels)
            weights[index, machine.support_], bias[index] = machine.dual_coef_[0], machine.intercept_
        return weights[:, :1], weights[:, 1:], bias

    def precomputed():
        positive, negative, bias = solve(own)
        return positive * across + negative @ tested + bias

    def whole():
        positive, negative, bias = solve(positives @ impostors.T)
        return (positive * positives + negative @ impostors) @ probes.T + bias

    w.report("SVM on a precomputed kernel", "scikit-learn", w.SVM_MODELS, precomputed)
    w.report("SVM with its kernel products", "scikit-learn", w.SVM_MODELS, whole)


def bob():
    from bob.learn.em import GMMMachine, GMMStats, ISVMachine, linear_scoring

    ubm = GMMMachine(w.GAUSSIANS)
    ubm.weights, ubm.means, ubm.variances = w.mixture(w.GAUSSIANS)
    counts, first = w.statistics()
    stats = [GMMStats(w.GAUSSIANS, w.DIM) for _ in counts]
    for each, n, f in zip(stats, counts.astype(float), first, strict=True):
        each.n, each.t, each.sum_px = n, n.sum(), f * ubm.variances**0.5 + n[:, None] * ubm.means
    speakers = np.arange(len(stats)) // w.SESSIONS
    w.report("U iteration", "bob", len(stats), lambda: ISVMachine(w.RANKS["U"], 1, 14, ubm=ubm).fit(stats, speakers))
    models = ubm.means + first / (counts[:, :, None] + 14)
    w.report("linear scoring", "bob", w.LINEAR**2, lambda: linear_scoring(models, ubm, stats, 0, True))


def kaldi():
    """Kaldi has only programs, so its times include reading and writing files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = partial(subprocess.run, shell=True, cwd=folder, check=True, stderr=subprocess.DEVNULL)
        for number, samples in enumerate(w.audio()):
            with wave.open(str(folder / f"{number}.wav"), "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(samples.astype("<i2").tobytes())
        (folder / "wav.scp").write_text("".join(f"u{n} {n}.wav\n" for n in range(w.AUDIO_FILES)))
        mfcc = (
            "compute-mfcc-feats --sample-frequency=8000 --num-mel-bins=24 --num-ceps=20 --dither=0 scp:wav.scp "
            "ark:/dev/null"
        )
        w.report("MFCC", "Kaldi", w.AUDIO_FILES * w.AUDIO_SECONDS, partial(run, mfcc))
        if len(sys.argv) > 2 and sys.argv[2] not in "i-vector iteration":
            return
        from jfakit.files.archive import ArchiveWriter
        from jfakit.files.exchange import write_kaldi_ubm
        from jfakit.gmm.mixture import Gmm

        count = w.SPEAKERS * w.SESSIONS
        write_kaldi_ubm(folder / "ubm", Gmm(*w.mixture(w.GAUSSIANS)))
        with ArchiveWriter(folder, "feats", folder) as archive:  # short, so that collecting statistics costs little
            for number, frames in enumerate(np.split(w.frames(w.GAUSSIANS, 300 * count), count)):
                archive.add(f"u{number:04d}", frames)
        run("gmm-global-get-post --n=20 --min-post=0.025 ubm ark:feats ark:post && gmm-global-to-fgmm ubm full")
        run(f"ivector-extractor-init --ivector-dim={w.RANKS['i-vector']} --use-weights=false full model")
        step = (
            "ivector-extractor-acc-stats --update-variances=false model ark:feats ark:post acc && "
            "ivector-extractor-est model acc /dev/null"
        )
        w.report("i-vector iteration", "Kaldi", count, partial(run, step))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {function.__name__: function for function in (hyperion, sidekit, sklearn, bob, kaldi)}[sys.argv[1]]()
