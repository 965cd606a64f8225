"""What a running step works with: its arguments, settings, log, executor and checkpoints."""

import hashlib
import math
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from jfakit.config.settings import Settings
from jfakit.devices import place
from jfakit.errors import InputError
from jfakit.files import store
from jfakit.gmm.training import Trainer
from jfakit.runner.executor import Executor, progress

# Iterations are cheaper to repeat than to save until they have taken this long, and a second more for so many bytes.
CHECKPOINT_SECONDS, CHECKPOINT_BYTES = 0.25, 2e6


@dataclass
class Job(Trainer):
    settings: Settings
    executor: Executor
    device: str
    out: Path  # where to write; the runner moves it to `home` when the step has succeeded
    home: Path
    scratch: Path  # survives an interruption
    log_file: TextIO
    host_executor: Executor | None = None  # all the cores, where `executor` is the one thread that drives a GPU

    def on_host(self) -> Job:
        """For work on audio, which a GPU would only wait for."""
        return replace(self, device="cpu", executor=self.host_executor or self.executor)

    def log(self, message: str) -> None:
        print(time.strftime("%H:%M:%S"), message, file=self.log_file, flush=True)

    def say(self, message: str) -> None:
        self.log(message)
        print(f"  {message}", file=sys.stderr)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        return self.executor.threads(function, items)

    def place[T](self, model: T) -> T:
        return place(model, self.device)

    def loop[T](
        self, name: str, model: T, iterations: int, update: Callable[[T, int], tuple[T, float]], host: bool = False
    ) -> T:
        checkpoint = make_dataclass("Checkpoint", [("done", int), ("model", type(model))])
        path, done = self.scratch / f"{hashlib.sha1(name.encode()).hexdigest()}.npz", 0
        if path.exists():
            saved: Any = store.load(path, checkpoint)
            done, model = saved.done, saved.model
            self.say(f"{name}: resuming after iteration {done} of {iterations}")
        model, saved_at = model if host else self.place(model), time.monotonic()
        for iteration in progress(range(done, iterations), iterations - done, name):
            model, objective = update(model, iteration)
            if not math.isfinite(objective):
                raise InputError(f"{name}: training diverged. Check that the features are finite and of a sane size.")
            size = sum(getattr(part, "nbytes", 0) for part in vars(model).values())
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS + size / CHECKPOINT_BYTES:
                store.save(path, checkpoint(iteration + 1, model))
                saved_at = time.monotonic()
            self.log(f"{name}, iteration {iteration + 1} of {iterations}: objective {objective:.6f}")
        return place(model, "cpu")
