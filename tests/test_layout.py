"""The rules of docs/architecture.md that a reader of one file cannot see."""

import ast
import subprocess
import sys
from collections import Counter

from helpers import ROOT

LIBRARY = ROOT / "steps/jfakit"
LAYERS = [
    "errors",
    "devices",
    "sums",
    "config",
    "files",
    "audio",
    "features",
    "gmm",
    "factor",
    "systems",
    "scoring",
    "pipeline",
]
LAYERS += ["runner", "casework", "reports", "system", "commands", "cli", "__init__", "__main__"]
MODULES = {file: ast.parse(file.read_text(encoding="utf-8")) for file in sorted(LIBRARY.rglob("*.py"))}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_each_layer_imports_only_from_those_above():
    wrong = [
        (file.name, name[1])
        for file, tree in MODULES.items()
        for name in imported(tree)
        if name[0] == "jfakit" and len(name) > 1
        if LAYERS.index(name[1]) > LAYERS.index(file.relative_to(LIBRARY).parts[0].removesuffix(".py"))
    ]
    assert wrong == []
    assert [file.name for file, tree in MODULES.items() if any(n[0] == "kaldiio" for n in imported(tree))] == [
        "archive.py"
    ]


def test_no_two_modules_or_classes_share_a_name():
    names = [file.name for file in MODULES if file.name != "__init__.py"]
    names += [node.name for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_types_refuse_a_wrong_array_and_an_unknown_option(tmp_path):
    step = (ROOT / "steps/evaluate.py").read_text(encoding="utf-8").replace("args.scores.stem", "args.no_such_option")
    (tmp_path / "wrong.py").write_text(
        f'{step}\nfrom jfakit.scoring.metrics import summarise\nsummarise("scores", None)\n'
    )
    found = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "wrong.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert (
        'no attribute "no_such_option"' in found.stdout and found.stdout.count('to "summarise" has incompatible') == 2
    )
