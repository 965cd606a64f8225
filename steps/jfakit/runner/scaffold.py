"""`jfakit new`: a working copy of the recipes that uses the installed library."""

import shutil
import sys
from pathlib import Path

from jfakit.errors import InputError

FOLDERS = ("egs", "steps", "utils", "local")


def copy_recipes(target: Path) -> None:
    package = Path(__file__).resolve().parents[1]
    source = package / "recipes" if (package / "recipes").is_dir() else package.parents[1]  # installed, or a checkout
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} already holds files. Name a new or empty folder.")
    left_behind = shutil.ignore_patterns("__pycache__", "*.egg-info", "jfakit", "data", "exp", "steps", "utils")
    for folder in FOLDERS:
        shutil.copytree(source / folder, target / folder, ignore=left_behind)
    for recipe in (target / "egs").glob("*/run.sh"):
        for folder in ("steps", "utils"):
            recipe.with_name(folder).symlink_to(f"../../{folder}")
    for file in [*target.rglob("*.py"), *target.rglob("*.sh")]:
        if file.read_bytes().startswith(b"#!"):
            file.chmod(0o755)
    (target / ".python").write_text(sys.executable, encoding="utf-8")
