"""Speaker verification and forensic voice comparison by factor analysis."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

import jfakit
from jfakit.errors import InputError, reported

SIDES = ("known", "questioned")


def _command() -> str:
    return shlex.join(["jfakit", *sys.argv[1:]])


def _new(args: argparse.Namespace) -> None:
    from jfakit.runner.scaffold import copy_recipes

    copy_recipes(args.dir)
    print(f"The recipes are ready. Try: {shlex.quote(str(args.dir.absolute() / 'egs/demo/run.sh'))}")


def _recordings(args: argparse.Namespace, side: str) -> list[Any]:
    from jfakit.files.tables import channel_number

    files = getattr(args, side)

    def per_file(option: str) -> list[str]:
        values = getattr(args, f"{side}_{option}") or ["-"]
        if len(values) not in (1, len(files)) or (option == "labels" and len(values) < len(files) and values != ["-"]):
            raise InputError(
                f"--{side}-{option} has {len(values)} values for {len(files)} files. Give one for each, with - for "
                "none."
            )
        return ["" if value == "-" else value for value in values] * (len(files) // len(values))

    try:
        channels = [channel_number(text) if text else 0 for text in per_file("channel")]
    except ValueError as error:
        raise InputError(f"--{side}-channel: {error}.") from error
    labels, names = per_file("labels"), per_file("label")
    if any(labels) and len(getattr(args, f"{side}_label") or ()) == 1:  # one name, for all files that have labels
        names = [name if file else "" for file, name in zip(labels, names, strict=True)]
    return [jfakit.Recording(*row) for row in zip(files, channels, labels, names, strict=True)]


def _compare(args: argparse.Namespace) -> None:
    from jfakit.casework.exhibit import sha256
    from jfakit.reports import outputs
    from jfakit.reports.case_report import as_text
    from jfakit.runner.process import tune_process

    if (args.method == "density-ratio") != bool(args.control):
        raise InputError("--method density-ratio and --control go together: it needs two or more control recordings.")
    outputs.refuse_existing(args.out, outputs.COMPARISON_FILES)
    tune_process()
    case = jfakit.read_case(args.case) if args.case else None
    result = jfakit.compare(
        jfakit.load_model(args.model), *(_recordings(args, side) for side in SIDES), case, args.control
    )
    outputs.write_comparison(result, args.out, _command(), sha256(args.model))
    for comparison in result.comparisons:
        print(as_text(comparison), file=sys.stderr if comparison.reason else sys.stdout)
    print(f"Report: {args.out / 'report.html'}")
    sys.exit(2 if any(comparison.reason for comparison in result.comparisons) else 0)


def _validate(args: argparse.Namespace) -> None:
    from jfakit.casework.exhibit import sha256
    from jfakit.reports import outputs
    from jfakit.reports.validation_report import headline
    from jfakit.runner.process import tune_process

    outputs.refuse_existing(args.out, outputs.VALIDATION_FILES)
    tune_process()
    treatments = [
        jfakit.Treatment(*(getattr(args, f"{side}_{name}") for name in ("condition", "degrade", "seconds")))
        for side in SIDES
    ]
    if args.front_end and not args.extractor:
        raise InputError("--front-end goes with --extractor: a model already knows its own.")
    if args.extractor:
        model, model_sha256 = jfakit.load_extractor(args.extractor, front_end=args.front_end), ""
    else:
        model, model_sha256 = jfakit.load_model(args.model), sha256(args.model)
    validated = jfakit.validate(model, args.population, *treatments, args.description, args.nj)
    outputs.write_validation(validated, args.out, _command(), model_sha256)
    for line in validated.unusable:
        print(f"left out {line}", file=sys.stderr)
    for name, value in headline(validated.model.calibrated.validation).items():
        print(f"{name}: {value}")
    print(f"Report: {args.out / 'report.html'}\nCalibrated model: {args.out / 'model.npz'}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jfakit", description=__doc__)
    parser.add_argument("--version", action="version", version=jfakit.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Any, about: str) -> Any:
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(function=function)
        return sub

    command("new", _new, "Copy the recipes into a folder, ready to run.").add_argument("dir", type=Path, metavar="DIR")
    comparing = command("compare", _compare, "Compare questioned recordings with a known speaker's; write a report.")
    validating = command("validate", _validate, "Validate and calibrate a model on a relevant population.")
    compare, validate = comparing.add_argument, validating.add_argument
    about_model = "model.npz from a recipe or from jfakit validate"
    compare("--model", type=Path, required=True, metavar="FILE", help=about_model)
    either = validating.add_mutually_exclusive_group(required=True).add_argument
    either("--model", type=Path, metavar="FILE", help=about_model)
    either("--extractor", metavar="FILE", help="or a pretrained network alone: an ONNX file, or hf://OWNER/REPO/FILE")
    validate("--front-end", metavar="NAME", help="3d-speaker, wespeaker or nemo, if the network's file does not say")
    for add in (compare, validate):
        add(
            "--out",
            type=Path,
            required=True,
            metavar="DIR",
            help="where to write; an existing result is never overwritten",
        )
    validate(
        "--population", type=Path, required=True, metavar="DATA", help="Kaldi data directory, CSV file, or its folder"
    )
    validate("--description", default="", metavar="TEXT", help="who these speakers are and how they were recorded")
    validate("--nj", type=int, default=0, help="parallel jobs (default: all cores)")
    for side in SIDES:
        many: dict[str, Any] = {"nargs": "+", "action": "extend"}
        compare(f"--{side}", **many, required=True, metavar="AUDIO", help=f"the {side} recordings")
        compare(f"--{side}-channel", **many, metavar="N", help="the speaker's channel, from 1: for all, or for each")
        compare(f"--{side}-labels", **many, metavar="FILE", help="Audacity labels or a TextGrid for each; - for none")
        compare(f"--{side}-label", **many, metavar="TEXT", help="the speaker's label or tier: for all, or for each")
        validate(f"--{side}-condition", default="", metavar="NAME", help=f"only this condition plays the {side} side")
        validate(f"--{side}-degrade", default="", choices=("pstn", "gsm", "room"), help="simulate this channel on it")
        validate(f"--{side}-seconds", type=float, default=0, metavar="S", help="cut its recordings to this length")
    compare("--case", type=Path, metavar="FILE", help="the case's id, propositions, sex and population (TOML)")
    compare(
        "--method", choices=("calibrated", "density-ratio"), default="calibrated", help="density-ratio is uncalibrated"
    )
    compare("--control", nargs="+", default=[], metavar="AUDIO", help="further known recordings, for density-ratio")
    return parser


def main() -> None:
    args = _parser().parse_args()
    with reported():
        args.function(args)
