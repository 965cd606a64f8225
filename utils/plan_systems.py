#!/usr/bin/env python3
"""Prints one line per system for the recipes to loop over: name, kind, stream, input, augmented, adapted.

The input is stats, ivectors or embeddings.
"""

import argparse
from pathlib import Path

from jfakit.config import Config, checked_name
from jfakit.errors import InputError, reported
from jfakit.run.step import add_config_options
from jfakit.system import System


def plan(config: Config, asked: str, train: Path) -> None:
    """Without audio there is one front end and no augmentation, so the default becomes what is still possible."""
    has_audio = (train / "wav.scp").exists() or not (train / "utt2spk").exists()
    has_features = has_audio or (train / "feats.scp").exists()
    default = config.settings().systems if has_audio else ("lfa", "plda") if has_features else ("embeddings",)
    names = asked.replace(",", " ").split() or default
    if not names:
        raise InputError('no system was chosen. Give --systems "lfa plda", or set systems in the config.')
    spelled = {name.lower(): name for name in config.systems}
    for name in dict.fromkeys(spelled.get(name.lower(), name.lower()) for name in names):
        settings = config.settings(checked_name(name))
        source = "embeddings" if settings.embeddings or not has_features else "ivectors"
        source = "stats" if System.concrete_type(settings.kind).takes == "stats" else source
        augmented = settings.augmented and has_audio and source != "embeddings"
        adapted = {"jfa": settings.jfa.adapt_to_enrolment, "plda": settings.plda.adapt_to_eval}.get(
            settings.kind, False
        )
        print(
            name,
            settings.kind,
            settings.stream,
            source,
            int(augmented),
            int(adapted),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_options(parser)
    parser.add_argument("train", type=Path, help="the training data directory")
    parser.add_argument("systems", nargs="?", default="", help="names separated by spaces (default: the config's)")
    args = parser.parse_args()
    with reported():
        plan(Config(args.config, args.set), args.systems, args.train)
