"""Families of classes that are found by name, one per file, so that a new member needs no registration."""

import importlib
import inspect
import pkgutil
from typing import ClassVar, Self

from jfakit.errors import InputError


class Kind:
    """A family's base class names the package whose modules are its kinds."""

    package: ClassVar[str]
    family: ClassVar[str]  # for messages

    @classmethod
    def kind(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @classmethod
    def concrete_type(cls, kind: str) -> type[Self]:
        kinds = sorted({module.name for module in pkgutil.iter_modules(importlib.import_module(cls.package).__path__)})
        if kind not in kinds:
            raise InputError(f"there is no kind of {cls.family} {kind!r}. Choose from {', '.join(kinds)}.")
        try:
            module = importlib.import_module(f"{cls.package}.{kind}")
        except ImportError as error:
            raise InputError(f"the {cls.family} {kind} cannot be loaded ({error}). See docs/extending.md.") from error
        for _, value in inspect.getmembers(module, inspect.isclass):
            if issubclass(value, cls) and value.__module__ == module.__name__:
                return value
        raise InputError(f"{module.__file__} defines no subclass of {cls.__name__}.")
