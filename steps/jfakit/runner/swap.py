"""Runs the user's program in a step's place (run.sh --swap), with the step's own arguments and bookkeeping."""

import dataclasses
import filecmp
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from jfakit.config.settings import Settings
from jfakit.errors import InputError
from jfakit.files.tables import LABEL_TABLES
from jfakit.runner.arguments import ENVIRONMENT_PREFIX, Arguments, declarations, listed
from jfakit.runner.output import Output

RECIPE_VARIABLES = ("JFAKIT_SWAP", "JFAKIT_STAGE", "JFAKIT_MODE")  # steps that the program calls are not the recipe's


def _environment(args: Arguments, settings: Settings) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in RECIPE_VARIABLES}
    for name, declared in declarations(type(args)).items():
        if declared.is_option and (values := listed(getattr(args, name))):
            environment[ENVIRONMENT_PREFIX + name.upper()] = "\n".join(map(str, values))
    environment["JFAKIT_STEP"] = os.path.abspath(sys.argv[0])
    return environment | {"JFAKIT_OUT": str(args.out), "JFAKIT_SETTINGS": json.dumps(dataclasses.asdict(settings))}


def _positionals(args: Arguments) -> list[str]:
    names = [name for name, declared in declarations(type(args)).items() if not declared.is_option]
    return [str(value) for name in names for value in listed(getattr(args, name))]


def _inherit_labels(source: Path, out: Path) -> None:
    """Unless the program has made a list of utterances of its own."""
    if not (out / "utt2spk").exists() or filecmp.cmp(source / "utt2spk", out / "utt2spk", shallow=False):
        for name in LABEL_TABLES:
            if (source / name).is_file() and not (out / name).exists():
                shutil.copy(source / name, out)


def run_swapped(program: Path, args: Arguments, settings: Settings, output: Output, products: tuple[str, ...]) -> None:
    """The program writes straight into OUT, because an scp file names its archive's final place."""
    inputs = _positionals(args)
    try:
        status = subprocess.run([program, *inputs, args.out], env=_environment(args, settings), check=False).returncode
    except OSError as error:
        raise InputError(
            f"{program} cannot be run ({error.strerror}). Check that its first line is a #! line."
        ) from error
    if status:
        raise InputError(f"{program} failed with status {status} while making {args.out}. Mend it, and run again.")
    if any(args.out.glob("*.scp")):
        _inherit_labels(Path(inputs[-1]), args.out)
    if not any((output.home / name).is_file() and (output.home / name).stat().st_size for name in products):
        raise InputError(f"{program} did not write {output.home / products[0]}. Its last argument is where to write.")
