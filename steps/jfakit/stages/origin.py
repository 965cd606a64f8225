"""Keeps models and data of one front end, one UBM and one extractor together."""

import dataclasses
from pathlib import Path

from jfakit.errors import InputError
from jfakit.exchange import read_ubm
from jfakit.files import store
from jfakit.run.output import Output
from jfakit.system import Origin, Trained
from jfakit.systems.map import Map

MODEL_FILES = ("final.npz", "final.dubm", "final.gmm")


def read_origin(folder: Path) -> Origin:
    if not (folder / "origin.npz").is_file():
        return Origin()
    origin = store.load(folder / "origin.npz", Origin)
    replaced = any(name.endswith((".ark", "feats.scp", "vectors.scp")) for name in Output.at(folder).users_files())
    return dataclasses.replace(origin, features=None) if replaced else origin


def read_model(path: Path) -> Trained:
    """A model file or its directory. A UBM from Kaldi or ALIZE that the user put there comes first."""
    if path.is_dir():
        found = [path / name for name in reversed(MODEL_FILES) if (path / name).is_file()]
        if not found:
            raise InputError(f"{path} holds no model (final.npz). Run the step that trains it.")
        path = found[0]
    return store.load(path, Trained) if path.suffix == ".npz" else Trained(Origin(ubm=read_ubm(path)))


def check_origin(model: Origin, model_path: Path, data: Origin, data_path: Path) -> None:
    if model.features and data.features and model.features != data.features:
        ours, theirs = vars(model.features), vars(data.features)
        name = next(name for name in ours if ours[name] != theirs[name])
        raise InputError(
            f"{model_path} and {data_path} come from different front ends: features.{name} is {ours[name]} for the "
            f"first and {theirs[name]} for the second. Make both with one config."
        )
    for name, step in (("ubm", "compute_stats.py"), ("extractor", "extract_vectors.py")):
        ours, theirs = getattr(model, name), getattr(data, name)
        if ours and theirs and store.digest(ours) != store.digest(theirs):
            raise InputError(
                f"{model_path} and {data_path} come from different {name}s. Run {step} again with the model's."
            )


def read_factor_system(path: Path) -> tuple[Origin, Map]:
    model = read_model(path)
    if not isinstance(model.system, Map):
        raise InputError(
            f"{path} holds no LFA or JFA model. Pass the output of steps/train_lfa.py or steps/train_jfa.py."
        )
    return model.origin, model.system
