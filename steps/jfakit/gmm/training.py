"""What a training routine asks of its caller, so that the maths knows no file, job or device."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from jfakit.sums import summed, widened


class Batches[Batch](Protocol):
    """Training data in fixed shards."""

    def total[T](self, function: Callable[[Batch], T]) -> T:
        """The sum over the shards of a function that returns a dataclass of sums."""


@dataclass
class InMemory[Batch]:
    batches: list[Batch]

    def total[T](self, function: Callable[[Batch], T]) -> T:
        return widened(summed(map(function, self.batches)))


class Trainer:
    """Runs iterations. A step passes a subclass that also logs, checkpoints and uses several cores."""

    def __init__(self) -> None:
        self.objectives: dict[str, list[float]] = {}
        self.remarks: list[str] = []

    def say(self, message: str) -> None:
        """What the user should know about the result."""
        self.remarks.append(message)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        return map(function, items)

    def place[T](self, model: T) -> T:
        """`model` on the device where the batches will be."""
        return model

    def loop[T](
        self, name: str, model: T, iterations: int, update: Callable[[T, int], tuple[T, float]], host: bool = False
    ) -> T:
        """`update` returns the next model, and the objective per frame of the model that it was given.

        With `host` the model stays off the GPU.
        """
        for iteration in range(iterations):
            model, objective = update(model, iteration)
            self.objectives.setdefault(name, []).append(objective)
        return model
