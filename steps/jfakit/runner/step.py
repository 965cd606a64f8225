"""The stage runner. It gives every step its command line, log, lock, atomic output and record of inputs and options."""

import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import jfakit
from jfakit.config.reading import CATALOGUE, Config
from jfakit.config.settings import Settings
from jfakit.devices import device_namespace
from jfakit.errors import InputError, reported, some
from jfakit.runner import digests, handmade, staleness
from jfakit.runner.arguments import Arguments, declarations, listed, make_parser, parse, resolved
from jfakit.runner.executor import Executor
from jfakit.runner.job import Job
from jfakit.runner.output import Output, set_aside
from jfakit.runner.process import tune_process
from jfakit.runner.swap import run_swapped
from jfakit.runner.unchanged import WATCH

AND = "--and"


@dataclass
class Step[Given: Arguments]:
    about: str | None
    arguments: type[Given]
    makes: Sequence[str] = ()  # the main files of the output directory; with none, OUT is one file
    uses: Sequence[str] | Callable[[Settings], Sequence[str]] = ()  # the settings that the result depends on
    gpu: bool = False
    is_report: bool = False  # no step reads it, so in a recipe an edited copy is set aside, never used
    system: Callable[[Given], str] = lambda _: ""  # whose settings apply without --system
    is_volatile: Callable[[Given], bool] = lambda _: False  # whether its inputs can change unseen
    also_reads: Callable[[Given], Sequence[Path]] = lambda _: ()  # what its arguments only lead to

    def main(self, work: Callable[[Job, Given], None]) -> None:
        with self._calls() as runs:
            for run in runs:
                with run.started() as job:
                    if job:
                        work(job, run.args)

    def main_together(self, work: Callable[[Sequence[tuple[Job, Given]]], None], data: Callable[[Given], Path]) -> None:
        """For a step that can share work between calls that follow each other and have the same `data`. `work` gets
        those of them that have something to do."""
        with self._calls() as runs:
            for _, alike in groupby(runs, lambda run: data(run.args)):
                with ExitStack() as stack:
                    work([(job, run.args) for run in alike if (job := stack.enter_context(run.started()))])

    @contextmanager
    def _calls(self) -> Iterator[list[_Run[Given]]]:
        """A command may hold several, joined by --and, each with its own options and its own record."""
        parser = make_parser(self.arguments, self.about)
        if self.gpu:
            default = os.environ.get("JFAKIT_DEVICE", "cpu")
            parser.add_argument("--device", help="where to compute", choices=("cpu", "cuda"), default=default)
        about = f"directory for {self.makes[0]}" if self.makes else "file to write"
        parser.add_argument("out", metavar="OUT", help=about, type=resolved)
        parser.epilog = f"Several calls, each with all its arguments, may be joined by {AND}."
        calls = [list(words) for is_and, words in groupby(sys.argv[1:], AND.__eq__) if not is_and] or [[]]
        parsed = [parse(self.arguments, parser, words) for words in calls]
        with reported():
            if len({args.out for args in parsed}) < len(parsed):
                raise InputError(f"two calls that are joined by {AND} have the same OUT. Give each its own.")
            yield (runs := [_Run(self, args, words) for args, words in zip(parsed, calls, strict=True)])
            if all(run.written for run in runs):
                message = "\n".join(f"{run.name}: {run.args.out} is current" for run in runs)
                WATCH.finish([file for run in runs for file in run.written], message)


def _named_and_loaded(typed: list[str]) -> list[str]:
    """What decides a step's settings and inputs. The words are taken as typed, since a link may get a new target."""
    words = [word.partition("=")[2] if word.startswith("--") else word for word in (sys.argv[0], *typed[:-1])]
    modules = [str(module.__file__) for name, module in list(sys.modules.items()) if name.startswith("jfakit")]
    return [*words, *modules, str(CATALOGUE), *os.environ.get("JFAKIT_SYSTEMS", "").split(":")]


class _Run[Given: Arguments]:
    """A recipe sets JFAKIT_STAGE; JFAKIT_MODE, which is "check" for stages before --stage and "redo" from there on; and
    JFAKIT_SWAP, the program to run in this step's place."""

    def __init__(self, step: Step[Given], args: Given, words: list[str]) -> None:
        self.step, self.args, self.words, self.name = step, args, words, Path(sys.argv[0]).stem
        self.written: list[Path] = []  # set once the output is current, if a recipe may rely on that
        self.stage, self.mode = os.environ.get("JFAKIT_STAGE", ""), os.environ.get("JFAKIT_MODE", "")
        self.swapped = Path(program) if (program := os.environ.get("JFAKIT_SWAP")) else None
        WATCH.add(_named_and_loaded(words))
        args.system = args.system or step.system(args)
        self.settings = Config(args.config, args.set).settings(args.system, args.stream)
        self.output = Output(args.out, is_file=not step.makes)
        self.products = tuple(step.makes) or (args.out.name,)
        common = declarations(Arguments)
        self.own = {name: declared for name, declared in declarations(step.arguments).items() if name not in common}
        self.inputs = [
            (value, declared.tree)
            for name, declared in self.own.items()
            for value in listed(getattr(args, name))
            if isinstance(value, Path)
        ]
        further = [(path, False) for path in step.also_reads(args) if (path, False) not in self.inputs]
        self.inputs += further
        if further or self.swapped or resolved(words[-1]) != args.out:
            WATCH.give_up()

    def _describe(self, without: Sequence[Path] = ()) -> staleness.Description:
        """`without` are inputs that an earlier release's step did not take."""
        inputs = [each for each in self.inputs if each[0] not in without]
        uses = self.step.uses(self.settings) if callable(self.step.uses) else self.step.uses
        arguments = {name: getattr(self.args, name) for name in self.own}
        found = staleness.describe(self.settings, [*uses, *["options"] * bool(self.swapped)], arguments, inputs)
        if self.swapped:
            found["the swapped program"] = f"{self.swapped} {digests.content(self.swapped)}"
        return found | {"the step": self.name, "the output's place": str(self.args.out)}

    def _is_current(self, inputs: staleness.Description) -> bool:
        if self.args.force or self.mode == "redo" or not self.output.is_whole() or self.step.is_volatile(self.args):
            return False
        record = self.output.record()
        return not staleness.changes(record["inputs"], inputs) and digests.same_code(record["code"])

    def _absent_inputs(self) -> list[Path]:
        def absent(path: Path) -> bool:
            unmade = (path / ".stage" / "lock").exists() and all(
                entry.name in (".stage", "log") for entry in path.iterdir()
            )
            return not path.exists() or unmade or Output.at(path).is_partial()

        return [path for path, _ in self.inputs if absent(path)]

    def _check_only(self) -> None:
        """For a stage that --stage skips: note a missing output, and stop at one that is out of date."""
        if not self.output.is_whole():
            with open(os.environ["JFAKIT_UNMADE"], "a", encoding="utf-8") as notes:
                print(self.stage, file=notes)
        elif not self._absent_inputs():
            recorded = self.output.record()["inputs"]
            newer = [getattr(self.args, name) for name in self.own if staleness.ARGUMENT + name not in recorded]
            inputs = self._describe(without=[path for value in newer for path in listed(value)])
            if "absent" not in inputs.values() and (changed := staleness.changes(recorded, inputs)):
                raise InputError(
                    f"{self.args.out} is out of date: {some(changed, 2)} changed. Run with --stage {self.stage}."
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

    def _say(self, message: str) -> None:
        print(f"{self.name}: {message}\n", end="", file=sys.stderr)  # one write, since steps run side by side

    def _uses_handmade(self) -> bool:
        """Whether the user's files take this step's place. Those that cannot are moved out of its way."""
        if not (theirs := self.output.users_files(self.products)):
            return False
        home, notice = self.output.home, f"{self.output.home / theirs[0]} was not written by this step"
        if not self.stage:
            raise InputError(f"{notice}, and is not overwritten. Delete it, or choose another OUT.")
        if unusable := theirs if self.step.is_report else handmade.damaged(self.output, theirs):
            for name in unusable:
                cause = "was edited" if self.step.is_report else "is damaged"
                self._say(f"{home / name} {cause}; it has been moved to {set_aside(home, name)}")
                (home / name).unlink()
            return self._uses_handmade()
        if not self._absent_inputs():
            handmade.accept(self.output, theirs, self._describe())
        if self.mode != "check":
            self._say(f"{notice}; using yours. Delete it to have it made again.")
        return True

    def _note_current(self) -> None:
        """The output is named as typed here too."""
        if WATCH.note and not self.step.is_volatile(self.args):
            home = Path(self.words[-1]) if self.step.makes else Path(self.words[-1]).parent
            self.written = [home / name for name in {*self.output.record()["files"], *self.products}]
            self.written.append(self.output.record_path)

    @contextmanager
    def started(self) -> Iterator[Job | None]:
        """The job, whose output is published if the block succeeds; or None if the step itself has nothing to do."""
        if self._uses_handmade():
            yield None
        elif self.mode == "check":
            self._check_only()
            yield None
        else:
            self._refuse_bad_paths()
            with self.output.locked(), self._made_unless_current() as job:
                yield job
            self._note_current()

    @contextmanager
    def _made_unless_current(self) -> Iterator[Job | None]:
        if self._is_current(inputs := self._describe()):
            self._say(f"{self.args.out} is current")
            yield None
            return
        self._say(f"making {self.args.out}" + (f" with {self.swapped}" if self.swapped else ""))
        if self.swapped:
            with self.output.written_in_place({"version": jfakit.__version__, "inputs": inputs, "code": {}}):
                run_swapped(self.swapped, self.args, self.settings, self.output, self.products)
            yield None
            return
        try:
            with self._making(inputs) as job:
                yield job
        finally:
            shutil.rmtree(self.output.staging, ignore_errors=True)

    @contextmanager
    def _making(self, inputs: staleness.Description) -> Iterator[Job]:
        output, args, started = self.output, self.args, time.monotonic()
        output.prepare(json.dumps([inputs, digests.loaded_code()]))
        tune_process()
        on_gpu = device_namespace(args.device).__name__ != "numpy"
        log = output.home / "log" / f"{self.name if self.step.makes else args.out.name}.log"
        log.parent.mkdir(exist_ok=True)
        cores = Executor(args.nj, "local" if on_gpu else os.environ.get("JFAKIT_CMD", "local"), log.parent)
        executor = Executor(1) if on_gpu else cores
        with log.open("a", encoding="utf-8", errors="backslashreplace") as log_file, cores, executor:
            out = output.staging if self.step.makes else output.staging / args.out.name
            job = Job(self.settings, executor, args.device, out, args.out, output.scratch, log_file, cores)
            job.log(f"{time.strftime('%F')} jfakit {jfakit.__version__}: {shlex.join([sys.argv[0], *self.words])}")
            try:
                yield job
            except InputError as error:
                job.log(f"error: {error}")
                raise
            record = {"version": jfakit.__version__, "inputs": inputs, "code": digests.loaded_code()}
            if displaced := output.publish(record, self.products):
                job.say(f"your earlier {some(displaced)} moved to {output.home / '.backup'}")
            job.log(f"finished in {time.monotonic() - started:.1f} s")
