"""Keeps models and data of one chain of extractors together."""

from pathlib import Path

from jfakit.errors import InputError
from jfakit.files import store
from jfakit.files.exchange import read_ubm
from jfakit.gmm.mixture import Gmm
from jfakit.pipeline.extractors.baum_welch import BaumWelch
from jfakit.pipeline.origin import Origin, Trained
from jfakit.runner.output import Output
from jfakit.systems.map import Map

MODEL_FILES = ("final.npz", "final.dubm", "final.gmm")


def read_origin(folder: Path) -> Origin:
    if not (folder / "origin.npz").is_file():
        return Origin()
    origin, output = store.load(folder / "origin.npz", Origin), Output.at(folder)
    changed = [*output.users_files(), *output.record().get("edited", [])]
    replaced = any(name.endswith((".ark", "feats.scp", "vectors.scp")) and "vad" not in name for name in changed)
    return origin.without_audio() if replaced else origin


def read_model(path: Path) -> Trained:
    """A model file or its directory. A UBM from Kaldi or ALIZE that the user put there comes first."""
    if path.is_dir():
        found = [path / name for name in reversed(MODEL_FILES) if (path / name).is_file()]
        if not found:
            raise InputError(f"{path} holds no model (final.npz). Run the step that trains it.")
        path = found[0]
    return store.load(path, Trained) if path.suffix == ".npz" else Trained(Origin((BaumWelch(Gmm(*read_ubm(path))),)))


def check_origin(model: Origin, model_path: Path, data: Origin, data_path: Path) -> None:
    for ours in model.chain:
        if (theirs := data.taking(ours.takes)) and ours.identity() != theirs.identity():
            detail = ours.difference(theirs) if type(theirs) is type(ours) else ""
            raise InputError(f"{model_path} and {data_path} come from different {ours.name}s{detail}.")


def read_factor_system(path: Path) -> tuple[Origin, Map]:
    model = read_model(path)
    if not isinstance(model.system, Map):
        raise InputError(
            f"{path} holds no LFA or JFA model. Pass the output of steps/train_lfa.py or steps/train_jfa.py."
        )
    return model.origin, model.system
