"""The stage runner. It gives every step its command line, log, lock, atomic output and record of inputs and options."""

import argparse
import dataclasses
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import jfakit
from jfakit.backend import device_namespace
from jfakit.config import Config
from jfakit.errors import InputError, reported, some
from jfakit.run import fingerprint
from jfakit.run.executor import Executor
from jfakit.run.job import Job
from jfakit.run.output import Output
from jfakit.run.process import available_cores, tune_process
from jfakit.settings import Settings

RUN_OPTIONS = ("out", "nj", "force", "config", "set", "system", "stream", "device")  # they do not change a result


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, action="append", default=[], metavar="FILE", help="TOML; later files win"
    )
    parser.add_argument("--set", action="append", default=[], metavar="TABLE.NAME=VALUE", help="change one setting")


class Step:
    """`makes` names the main files of the output directory; with none, OUT is one file. `uses` names the settings
    that the result depends on."""

    def __init__(
        self,
        about: str | None,
        makes: Sequence[str] = (),
        uses: Sequence[str] | Callable[[Settings], Sequence[str]] = (),
        gpu: bool = False,
    ) -> None:
        self.makes, self.uses = tuple(makes), uses
        self.inputs: dict[str, bool] = {}
        self.name = Path(sys.argv[0]).stem
        self.parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
        add_config_options(self.parser)
        self.option("--system", "apply the config's [system.NAME]", default="", metavar="NAME")
        self.option("--stream", "apply the config's [stream.NAME]", default="", metavar="NAME")
        self.option(
            "--nj",
            "parallel jobs (default: all cores)",
            type=positive,
            default=os.environ.get("JFAKIT_NJ") or available_cores(),
        )
        self.option("--force", "run even if OUT is current", action="store_true")
        if gpu:
            self.option(
                "--device", "where to compute", choices=("cpu", "cuda"), default=os.environ.get("JFAKIT_DEVICE", "cpu")
            )

    def option(self, name: str, about: str, **details: Any) -> None:
        self.parser.add_argument(name, help=about, **details)

    def input(self, name: str, about: str, tree: bool = False, **details: Any) -> None:
        """A file or directory that the result depends on. With `tree`, on everything below it."""
        details.setdefault("metavar", name.lstrip("-").upper())
        action = self.parser.add_argument(name, help=about, type=lambda text: Path(text).resolve(), **details)
        self.inputs[action.dest] = tree

    def main(self, work: Callable[[Job], None]) -> None:
        about = f"directory for {self.makes[0]}" if self.makes else "file to write"
        self.parser.add_argument("out", metavar="OUT", help=about, type=lambda text: Path(text).resolve())
        args = self.parser.parse_intermixed_args()
        with reported():
            _Run(self, args).start(work)


class _Run:
    """A recipe sets JFAKIT_STAGE, and JFAKIT_MODE: "check" for stages before --stage, and "redo" from there on."""

    def __init__(self, step: Step, args: argparse.Namespace) -> None:
        self.step, self.args = step, args
        self.stage, self.mode = os.environ.get("JFAKIT_STAGE", ""), os.environ.get("JFAKIT_MODE", "")
        self.settings = Config(args.config, args.set).settings(args.system, args.stream)
        self.output = Output(args.out, is_file=not step.makes)
        self.products = step.makes or (args.out.name,)
        self.inputs: list[tuple[Path, bool]] = []
        for name, tree in step.inputs.items():
            value = getattr(args, name)
            self.inputs += [(path, tree) for path in (value if isinstance(value, list) else [value]) if path]

    def _describe(self) -> dict[str, Any]:
        uses = self.step.uses(self.settings) if callable(self.step.uses) else self.step.uses
        settings = dataclasses.asdict(self.settings)
        options: dict[str, Any] = {
            f"the setting {name}": reduce(dict.__getitem__, name.split("."), settings) for name in uses
        }
        options |= {f"the argument {name}": value for name, value in vars(self.args).items() if name not in RUN_OPTIONS}
        options |= {"the step": self.step.name, "the output's place": self.args.out}
        files = {name: mark for path, tree in self.inputs for name, mark in fingerprint.of_input(path, tree).items()}
        return dict(json.loads(json.dumps(options | files, default=str)))

    def _changes(self, inputs: dict[str, Any]) -> list[str]:
        old = self.output.record()["inputs"]
        return [name for name in inputs | old if inputs.get(name) != old.get(name)]

    def _same_code(self) -> bool:
        code = self.output.record()["code"]
        return all(os.path.isfile(file) and fingerprint.content(Path(file)) == mark for file, mark in code.items())

    def _absent_inputs(self) -> list[Path]:
        def absent(path: Path) -> bool:
            unmade = (path / ".stage" / "lock").exists() and all(
                entry.name in (".stage", "log") for entry in path.iterdir()
            )
            return not path.exists() or unmade or Output.at(path).is_partial()

        return [path for path, _ in self.inputs if absent(path)]

    def _check_only(self) -> None:
        """For a stage that --stage skips: note a missing output, and stop at one that is out of date."""
        if self.output.users_files(self.products):
            return
        if not self.output.is_whole():
            with open(os.environ["JFAKIT_UNMADE"], "a", encoding="utf-8") as notes:
                print(self.stage, file=notes)
        elif not self._absent_inputs():
            inputs = self._describe()
            if "absent" not in inputs.values() and (changes := self._changes(inputs)):
                raise InputError(
                    f"{self.args.out} is out of date: {some(changes, 2)} changed. Run with --stage {self.stage}."
                )

    def _refuse_bad_paths(self) -> None:
        if absent := self._absent_inputs():
            stages = Path(os.environ["JFAKIT_UNMADE"]).read_bytes().split() if self.stage else []
            mend = f"Stage {int(stages[0])} has not finished: run with --stage {int(stages[0])}" if stages else ""
            raise InputError(
                f"{absent[0]} is missing or unfinished. {mend or 'Check the path, or run the step that makes it'}."
            )
        if any(path == self.args.out for path, _ in self.inputs):
            raise InputError(f"{self.args.out} is both an input and OUT. Choose another OUT.")
        if self.args.out.exists() and self.args.out.is_dir() != bool(self.step.makes):
            raise InputError(
                f"OUT must be a {'directory' if self.step.makes else 'file'}, and {self.args.out} is not one."
            )

    def start(self, work: Callable[[Job], None]) -> None:
        if self.mode == "check":
            self._check_only()
            return
        name, out = self.step.name, self.args.out
        if theirs := self.output.users_files(self.products):
            notice = f"{some(self.output.home / file for file in theirs[:1])} was not written by this step"
            if not self.stage:
                raise InputError(f"{notice}, and is not overwritten. Delete it, or choose another OUT.")
            print(f"{name}: {notice}; using yours. Delete it to have it made again.", file=sys.stderr)
            return
        self._refuse_bad_paths()
        with self.output.locked():
            inputs = self._describe()
            forced = self.args.force or self.mode == "redo"
            if not forced and self.output.is_whole() and not self._changes(inputs) and self._same_code():
                print(f"{name}: {out} is current", file=sys.stderr)
                return
            print(f"{name}: making {out}", file=sys.stderr)
            try:
                self._make(work, inputs)
            finally:
                shutil.rmtree(self.output.staging, ignore_errors=True)

    def _make(self, work: Callable[[Job], None], inputs: dict[str, Any]) -> None:
        output, args, started = self.output, self.args, time.monotonic()
        output.prepare(json.dumps([inputs, fingerprint.loaded_code()]))
        tune_process()
        on_gpu = device_namespace(getattr(args, "device", "cpu")).__name__ != "numpy"
        log = output.home / "log" / f"{self.step.name if self.step.makes else args.out.name}.log"
        log.parent.mkdir(exist_ok=True)
        executor = Executor(1) if on_gpu else Executor(args.nj, os.environ.get("JFAKIT_CMD", "local"), log.parent)
        with log.open("a", encoding="utf-8", errors="backslashreplace") as log_file, executor:
            out = output.staging if self.step.makes else output.staging / args.out.name
            job = Job(args, self.settings, executor, out, args.out, output.scratch, log_file)
            job.log(f"{time.strftime('%F')} jfakit {jfakit.__version__}: {shlex.join(sys.argv)}")
            try:
                work(job)
            except InputError as error:
                job.log(f"error: {error}")
                raise
            record = {"version": jfakit.__version__, "inputs": inputs, "code": fingerprint.loaded_code()}
            if displaced := output.publish(record, self.products):
                job.say(f"your earlier {some(displaced)} moved to {output.home / '.backup'}")
            job.log(f"finished in {time.monotonic() - started:.1f} s")
