"""Which files a wav.scp command reads, as far as its words show."""

import glob
import os
import re

from jfakit.files.tables import AUDIO_SUFFIXES


def _words(command: str) -> list[str]:
    words = re.findall(r"""'([^']*)'|"([^"]*)"|((?:\\.|[^\s|<>;&()'"])+)""", command)
    return [os.path.expanduser(os.path.expandvars("".join(word).replace("\\ ", " "))) for word in words]


def _files(word: str, folders: list[str]) -> list[str]:
    """The word may be a pattern, or follow an option as in if=a.wav and file:a.wav."""
    for name in (os.path.join(folder, form) for form in (word, re.sub(r"^[\w-]+[=:]", "", word)) for folder in folders):
        if found := [name] if os.path.isfile(name) else sorted(filter(os.path.isfile, glob.glob(name))):
            return found
    return []


def named_files(command: str) -> dict[str, list[str]]:
    """For each of its words, in order. A word may be relative to a folder that the command names, as after cd."""
    words = _words(command)
    folders = ["", *filter(os.path.isdir, words)]
    return {word: _files(word, folders) for word in words}


def is_opaque(command: str) -> bool:
    """Whether it may read audio that it does not name, such as a script that is given an id."""
    named = named_files(command)
    if any(word.lower().endswith(AUDIO_SUFFIXES) and not files for word, files in named.items()):
        return True
    return not any(file.lower().endswith(AUDIO_SUFFIXES) for files in named.values() for file in files)
