#!/usr/bin/env python3
"""Writes the lists that egs/custom/run.sh loops over, one file each, under EXP/.stage/plan.

What earlier runs made for parts and systems that are no longer planned moves to a .dropped folder beside it, and moves
back when they are planned again.
"""

import shutil
import tempfile
from pathlib import Path

from jfakit.config.reading import Config
from jfakit.errors import InputError, reported
from jfakit.files.text import write_text
from jfakit.files.trials import read_trials
from jfakit.pipeline.plan import Material, Plan
from jfakit.runner.arguments import ConfigArguments, make_parser, option, parse, positional
from jfakit.runner.output import STATE

Lists = dict[str, list[str] | list[Path]]


class WritePlanArguments(ConfigArguments):
    systems: str = option("names separated by spaces (default: the config's)", default="")
    network: bool = option("--extractor names a network")
    swapped: list[str] = option("a step that is swapped for another program")
    corpus: Path = positional("the corpus, or DATA if the run starts after its import")
    data: Path = positional("the recipe's data/")
    exp: Path = positional("the recipe's exp/")


def corpus_lists(corpus: Path) -> Lists:
    parts = ["dev", "eval"] if (corpus / "dev").is_dir() else ["eval"]
    trials = {part: read_trials(file) for part in parts if (file := corpus / part / "trials").is_file()}
    if parts[0] in trials:
        trials[parts[0]].labels()
    reported_part = parts[0] if "eval" in trials and trials["eval"].target is None else "eval"
    return {
        "parts": parts,
        "sets": ["train", *(f"{part}/{side}" for part in parts for side in ("enroll", "test"))],
        "calibration_part": parts[:1],
        "reported_part": [reported_part],
    }


def system_lists(plan: Plan, data: Path, exp: Path, swapped: list[str]) -> Lists:
    # Augmented copies normally go from audio to statistics in one step, but a user's features need the user's program.
    stores_augmented = "make_feats" in swapped
    adapted_jfa = [s.name for s in plan.systems if s.settings.kind == "jfa" and s.settings.jfa.adapt_to_enrolment]
    adapted_plda = [s.name for s in plan.systems if s.settings.kind == "plda" and s.settings.plda.adapt_to_eval]
    lists: Lists = {
        "systems": [system.name for system in plan.systems],
        "plain_systems": [system.name for system in plan.systems if system.name not in adapted_jfa + adapted_plda],
        "adapted_jfa_systems": adapted_jfa,
        "adapted_plda_systems": adapted_plda,
        "streams": plan.streams(),
        "augmented_streams": plan.streams(augmented=True),
        "streams_with_augmented_feats": plan.streams(augmented=True) if stores_augmented else [],
        "ivector_streams": list(plan.extractors()),
    }
    neural = [system for system in plan.systems if system.source == "network"]
    lists["augmented_systems"] = [system.name for system in plan.systems if system.augmented]
    lists["further_network_sets"] = ["augmented"] if any(system.augmented for system in neural) else []
    for stream in plan.streams(augmented=True):
        lists[f"augmented/{stream}"] = [exp / stream / "feats/augmented" if stores_augmented else data / "augmented"]
    for stream, system in plan.extractors().items():
        lists[f"stats/{stream}"] = [exp / system.stream / "stats"]
        lists[f"training_stats/{stream}"] = [exp / system.stream / "stats" / name for name in system.training_sets]
        lists[f"further_sets/{stream}"] = list(system.training_sets[1:])
    for system in plan.systems:
        lists[f"inputs/{system.name}"] = [system.inputs(data, exp)]
        lists[f"training/{system.name}"] = [system.inputs(data, exp) / name for name in system.training_sets]
    return lists


def show_only(folder: Path, made: set[str], planned: set[str]) -> None:
    """`made` names what the recipe has put in `folder`; anything else there is the user's. Nothing is deleted."""
    for name in made:
        shown, dropped = folder / name, folder / ".dropped" / name
        if name in planned and dropped.exists() and not shown.exists():
            dropped.replace(shown)
        elif name not in planned and shown.exists():
            if dropped.exists():
                dropped.replace(Path(tempfile.mkdtemp(prefix="earlier-", dir=dropped.parent), name))
            dropped.parent.mkdir(exist_ok=True)
            shown.replace(dropped)


def drop_unplanned(lists: Lists, data: Path, exp: Path) -> None:
    parts = set(map(str, lists["parts"]))
    for folder in (data, exp / "scores"):
        if "dev" in parts or (folder / "dev" / STATE).is_dir():
            show_only(folder, {"dev"}, parts)
    for part in parts:
        folder = exp / "scores" / part
        planned = {f"{system}.txt" for system in lists["systems"]}
        planned |= {"final.txt"} if part in ("eval", *lists["reported_part"]) else set()
        show_only(folder, {entry.name for entry in (folder / STATE).glob("*.txt")}, planned)


def write_plan(args: WritePlanArguments) -> None:
    if any("\n" in str(path) for path in (args.data, args.exp)):
        raise InputError("the work directory's name holds a line break. Choose another --work.")
    train = args.corpus / "train"
    has_audio = (train / "wav.scp").exists() or not (train / "utt2spk").exists()
    has_features = any((train / f"feats.{form}").exists() for form in ("scp", "ark"))
    material = Material(has_audio, has_audio or has_features, args.network)
    plan = Plan.of(Config(args.config, args.set), args.systems.replace(",", " ").split(), material)
    lists = corpus_lists(args.corpus) | system_lists(plan, args.data, args.exp, args.swapped)
    shutil.rmtree(folder := args.exp / STATE / "plan", ignore_errors=True)
    for name, items in lists.items():
        write_text(folder / name, "".join(f"{item}\n" for item in items))
    drop_unplanned(lists, args.data, args.exp)


if __name__ == "__main__":
    arguments = parse(WritePlanArguments, make_parser(WritePlanArguments, __doc__))
    with reported():
        write_plan(arguments)
