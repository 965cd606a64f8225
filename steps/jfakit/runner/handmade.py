"""Files that the user put in a step's place. They are used until what they replaced would have changed."""

import json
import shlex
import zipfile

from jfakit.errors import InputError, some
from jfakit.files.text import write_text
from jfakit.runner import digests
from jfakit.runner.output import Output
from jfakit.runner.staleness import Description, changes


def damaged(output: Output, files: list[str]) -> list[str]:
    """Those of `files` that nobody can have meant: a model that does not open, or an archive that changed in size
    under its scp file."""
    recorded, indexed_anew = output.record().get("files", {}), any(name.endswith(".scp") for name in files)

    def is_damaged(name: str) -> bool:
        if name.endswith(".npz"):
            return not zipfile.is_zipfile(output.home / name)
        if name.endswith(".ark") and name in recorded and not indexed_anew:
            return not recorded[name].startswith(f"{(output.home / name).stat().st_size}:")
        return False

    return list(filter(is_damaged, files))


def accept(output: Output, files: list[str], inputs: Description) -> None:
    """Stops the run if the step's inputs are not those that the files were made for. Touching them after that stop
    says that they are meant for the new inputs too."""
    note = json.loads(output.note_path.read_bytes()) if output.note_path.is_file() else {}
    stamps = {name: digests.stamp(output.home / name) for name in files}
    made_for = note.get("made_for") or output.record().get("inputs") or inputs
    if "stopped_at" in note and note["stamps"] != stamps:
        made_for = note["stopped_at"]
    changed = changes(made_for, inputs)
    note = {"made_for": made_for, "stamps": stamps} | ({"stopped_at": inputs} if changed else {})
    write_text(output.note_path, json.dumps(note))
    if changed:
        paths = [shlex.quote(str(output.home / name)) for name in files]
        shown = " ".join(paths) if len(paths) < 5 else f"-r {shlex.quote(str(output.path))}"
        raise InputError(
            f"{some(paths, 3)} is your own, and what it replaces would now be different: {some(changed, 2)} changed.\n"
            f"  To keep it all the same:  touch {paths[0]}\n"
            f"  To have it made again:    rm {shown}\n"
            "Then run again. A program given with --swap would be rerun for you."
        )
