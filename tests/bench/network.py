"""A pretrained network's speed and memory. Usage: network.py WORK CORPUS NETWORK.onnx [NETWORK.pt]

NETWORK has 3D-Speaker's front end. With the same network as TorchScript, and torch installed, PyTorch takes part.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import sherpa_onnx
import soundfile
from timing import heading, row, timed

import jfakit
from jfakit.audio.read import decode, resample
from jfakit.files.datadir import DataDir, from_rows
from jfakit.pipeline.extractors import Extracted
from jfakit.runner.process import tune_process

FILES, ROUNDS = 12, 3  # of each set; the fastest round counts


def wideband(file):
    return decode(file).at(16000).channel(0)


def in_sherpa(work, path, dim):
    model = onnx.load(path)
    metadata = {"framework": "3d-speaker", "feature_normalize_type": "global-mean", "language": "any"}
    onnx.helper.set_model_props(
        model, metadata | {"sample_rate": "16000", "normalize_samples": "1", "output_dim": str(dim)}
    )
    onnx.save(model, work / "sherpa.onnx")
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(work / "sherpa.onnx"), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def vector(file):
        stream = extractor.create_stream()
        stream.accept_waveform(16000, wideband(file))
        stream.input_finished()
        return extractor.compute(stream)

    return vector


def in_pytorch(path, banks):
    import torch

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    module = torch.jit.load(path)
    return lambda file: module(torch.from_numpy(banks.features(wideband(file))[None]))


def speed(work, corpus, path, script=None):
    network = jfakit.load_extractor(path)

    def ours(file):
        return network.extract(Extracted([(decode(file, network.sample_rate), 0)]))

    sets = {name: list(DataDir.read(corpus / name)["wav.scp"].values()) for name in ("eval/test", "eval/enroll")}
    runners = {"jfakit": ours, "sherpa-onnx": in_sherpa(work, path, ours(sets["eval/test"][0]).speech[0].shape[1])}
    runners |= {"PyTorch": in_pytorch(script, network.banks)} if script else {}
    heading("Times real time, one core", *runners)
    for name, files in sets.items():
        files, best = files[:: len(files) // FILES][:FILES], dict.fromkeys(runners, np.inf)
        for peer, run in [*runners.items()] * ROUNDS:
            start = time.perf_counter()
            list(map(run, files))
            best[peer] = min(best[peer], time.perf_counter() - start)
        seconds = sum(soundfile.info(file).duration for file in files)
        row(f"{name}, {seconds / FILES:.0f} s each", *(round(seconds / each) for each in best.values()))


def memory(work, corpus, path):
    """Three hours at 16 kHz, with a beep to leave out."""
    files = list(DataDir.read(corpus / "eval/enroll")["wav.scp"].values())
    with soundfile.SoundFile(work / "long.wav", "w", 16000, 1) as long:
        long.write(0.2 * np.sin(np.arange(8000) / 2))
        while long.frames < 3 * 3600 * 16000:
            audio = decode(files[long.frames // 960000 % len(files)])
            long.write(resample(audio.channel(0), audio.rate, 16000).clip(-1, 1))
    from_rows([{"utt": "a", "utt2spk": "a", "wav.scp": str(work / "long.wav")}]).write(work / "data")
    timed("steps/import_network.py", path, work / "network")
    heading("Three hours in one file", "Seconds", "Peak GB")
    row("screen_audio", *timed("steps/screen_audio.py", work / "data", work / "screened"))
    row("measure_quality", *timed("steps/measure_quality.py", work / "screened", work / "quality"))
    row("run_network", *timed("steps/run_network.py", work / "network", work / "screened", work / "vectors"))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    work, corpus = Path(sys.argv[1], "network").absolute(), Path(sys.argv[2])
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    tune_process()
    speed(work, corpus, *sys.argv[3:])
    memory(work, corpus, sys.argv[3])
