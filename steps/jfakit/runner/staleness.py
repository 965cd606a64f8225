"""What a step's result depends on, and whether that has changed since it was recorded."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from jfakit.config.settings import Settings
from jfakit.runner import digests

Description = dict[str, Any]  # by a name that a message can show
SETTING, ARGUMENT = "the setting ", "the argument "


def describe(
    settings: Settings, uses: Sequence[str], arguments: Mapping[str, Any], inputs: Sequence[tuple[Path, bool]]
) -> Description:
    """`inputs` are paths, each with whether everything below it counts."""
    tables = dataclasses.asdict(settings)
    found: Description = {SETTING + name: reduce(dict.__getitem__, name.split("."), tables) for name in uses}
    found |= {ARGUMENT + name: value for name, value in arguments.items()}
    for path, tree in inputs:
        found |= digests.of_input(path, tree)
    return dict(json.loads(json.dumps(found, default=str)))


def _by_key(description: Description) -> Description:
    """With each table of settings spread out. The keys of [options] are the user's, so it stays whole."""
    spread: Description = {}
    for name, value in description.items():
        if name.startswith(SETTING) and isinstance(value, dict) and name != f"{SETTING}options":
            spread |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            spread[name] = value
    return spread


def changes(recorded: Description, present: Description) -> list[str]:
    """A setting or argument that only one of the two knows belongs to another release, and is no change."""
    old, new = _by_key(recorded), _by_key(present)
    comparable = (name for name in new | old if not name.startswith((SETTING, ARGUMENT)) or name in old.keys() & new)
    return [name for name in comparable if old.get(name) != new.get(name)]
