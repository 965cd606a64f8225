#!/usr/bin/env python3
"""Prints one line per system for the recipes to loop over: name, kind, stream, input, augmented, adapted.

The input is stats, ivectors or embeddings.
"""

import argparse

from jfakit.config import Config, checked_name
from jfakit.errors import InputError, reported
from jfakit.run.step import add_config_options
from jfakit.system import System


def plan(config: Config, asked: str) -> None:
    names = asked.replace(",", " ").split() or config.settings().systems
    if not names:
        raise InputError('no system was chosen. Give --systems "lfa plda", or set systems in the config.')
    spelled = {name.lower(): name for name in config.systems}
    for name in dict.fromkeys(spelled.get(name.lower(), name.lower()) for name in names):
        settings = config.settings(checked_name(name))
        takes = System.concrete_type(settings.kind).takes
        source = "stats" if takes == "stats" else "embeddings" if settings.embeddings else "ivectors"
        adapted = {"jfa": settings.jfa.adapt_to_enrolment, "plda": settings.plda.adapt_to_eval}.get(
            settings.kind, False
        )
        print(
            name,
            settings.kind,
            settings.stream,
            source,
            int(settings.augmented and source != "embeddings"),
            int(adapted),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_options(parser)
    parser.add_argument("systems", nargs="?", default="", help="names separated by spaces (default: the config's)")
    args = parser.parse_args()
    with reported():
        plan(Config(args.config, args.set), args.systems)
