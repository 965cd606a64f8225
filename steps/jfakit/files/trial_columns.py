"""Which column of a trial list or a score file is which: by its headings, or by the layouts that other tools write."""

import difflib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jfakit.errors import InputError
from jfakit.files.rows import Cells, TableLayout

LABELS = dict.fromkeys(("target", "tgt", "true", "1", "1.0", "same"), True) | dict.fromkeys(
    ("nontarget", "non-target", "non_target", "imp", "impostor", "imposter", "false", "0", "0.0", "-1", "different"),
    False,
)
_ID = "(id|name|file|path|wav|utt|utterance|segment|recording)?"
# For each role, the headings that mean it, without their punctuation: the surest first.
HEADINGS = {
    "enroll": (
        f"(enroll?|enroll?ment|model|known|reference|ref){_ID}|(utt|file|path|wav|id|sourceid)1",
        "imageid|(enroll?)?(speaker|spk)(id)?",
    ),
    "test": (
        f"(test|probe|questioned|trace|query|com){_ID}|(utt|file|path|wav|id|sourceid)2",
        "segment(id)?|seg|utt(erance)?(id)?",
    ),
    "side": ("side",),
    "label": ("label|targettype|key|samespeaker|samesource|istarget", "target|type|truth|class|same|y"),
    "score": (r"scores?|llrs?0?|(ln|log10)lr", r"\w+(score|llr)|similarity|cosine"),
}
# Headings over ones and zeros that are not the truth about the speakers, and over scores that are no logarithms.
OTHER_FLAGS = re.compile("non|impost|diff|decision|predict|gender|sex|channel|side|lang|phone|fold|batch")
PLAIN_RATIO = re.compile("lrs?|likelihoodratios?")
# Kaldi's and its kin; VoxCeleb's and VoxSRC's; SpeechBrain's; WeSpeaker's; and NIST's. After a label, more may follow.
TRIAL_LAYOUTS = ("enroll test", "enroll test label", "label enroll test", "enroll test side", "enroll test side label")
SCORE_LAYOUTS = (
    *("enroll test score", "score enroll test", "label enroll test score"),
    *("enroll test label score", "enroll test score label", "enroll test side score"),
)


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text.replace(",", ".")))
    except ValueError:
        return False


HOLDS: dict[str, Callable[[str], bool]] = {
    "label": lambda text: text.lower() in LABELS,
    "score": is_number,
    "side": lambda text: text.lower() in ("a", "b"),
}


def _mostly(role: str, column: Sequence[str]) -> bool:
    """One mistyped line must not change what a column is taken for."""
    some = column[:: len(column) // 2000 + 1]
    return 2 * sum(map(HOLDS[role], some)) >= len(some) and (
        role == "score" or not any(is_number(text) and not HOLDS[role](text) for text in some)
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _by_heading(headings: Sequence[str]) -> dict[str, list[int]]:
    plain = list(map(_plain, headings))
    found = {
        role: ([n for n, h in enumerate(plain) if re.fullmatch(form, h)] for form in forms)
        for role, forms in HEADINGS.items()
    }
    return {role: places for role, by_form in found.items() if (places := next(filter(None, by_form), []))}


def could_be_trial(cells: Cells) -> bool:
    return len(cells) == 2 or any(HOLDS["label"](cell) or is_number(cell) for cell in cells)


def are_headings(cells: Cells, below: Sequence[Cells]) -> bool:
    """By their names; or by standing over a column of labels or numbers with none, where that is no mistyped row."""
    if any(map(is_number, cells)) or any(cell in row for row in below for cell in cells[:2] if row != cells):
        return False
    if {"enroll", "test"} <= (named := _by_heading(cells)).keys() or {"label", "score"} <= named.keys():
        return True
    columns = list(zip(*(row for row in below if len(row) == len(cells)), strict=True))
    typed = [cell for cell, own in zip(cells, columns, strict=False) if _mostly("label", own) or _mostly("score", own)]
    mistyped = any(
        re.search(r"\d.*\d|^(nan|n/?a|-?inf|-*)$", cell.lower())
        or difflib.get_close_matches(cell.lower(), LABELS, 1, 0.7)
        for cell in typed
    )
    return (
        bool(typed)
        and not mistyped
        and (len(cells) > 2 or "label" in named)
        and not any(re.search(r"\d.*\d|/", cell) for cell in cells)
    )


@dataclass(frozen=True)
class Columns:
    places: dict[str, int]  # by role; a file without ids has neither enroll nor test
    scale: float = 1  # makes natural logarithms of the scores


def _by_values(layout: TableLayout, columns: Sequence[Cells], wanted: str) -> dict[str, int]:
    def matches(roles: list[str]) -> bool:
        fits = len(roles) == len(columns) or (len(roles) < len(columns) and "label" in roles)
        return fits and all(
            _mostly(role, column) for role, column in zip(roles, columns, strict=False) if role in HOLDS
        )

    layouts = [each.split() for each in (SCORE_LAYOUTS if wanted == "score" else TRIAL_LAYOUTS + SCORE_LAYOUTS[3:5])]
    found = list(filter(matches, layouts))
    if len(columns) == 3 and wanted == "score" and len(found) == 2:  # its ids are numbers too
        whole = [all(text.lstrip("+-").isdecimal() for text in filter(is_number, columns[n])) for n in (0, 2)]
        found = found[whole == [False, True] :]
    elif (
        len(columns) > 3
        and len({(roles.index(wanted), roles.index("test")) for roles in found if wanted in roles}) != 1
    ):
        raise InputError(
            f"{layout.path} has {len(columns)} columns, and which is the {wanted} is not clear. Add a first line that "
            f"heads them, with enroll, test and {wanted} among the headings; an id cannot hold spaces."
        )
    elif len(columns) == 2 and wanted == "score":
        raise InputError(f"{layout.path} has two columns. It needs lines 'enroll test score'.")
    roles = found[0] if found else ["enroll", "test", wanted]  # reading the column then names the line
    return {role: place for place, role in enumerate(roles)}


def find_columns(layout: TableLayout, columns: Sequence[Cells], wanted: str) -> Columns:
    """`wanted` is "label" or "score", and `columns` hold the first rows."""
    named = _by_heading(layout.headings) if len(layout.headings) == len(columns) else {}
    others = [n for n in range(len(columns)) if not any(n in places for places in named.values())]
    if (
        without_ids := "label" in named
        and not named.keys() & {"enroll", "test"}
        and all(_mostly("score", columns[n]) for n in others)
    ):
        named.setdefault("score", others[-1:])  # lir writes a column for each step of its pipeline
    elif not {"enroll", "test"} <= named.keys():
        named = {role: [place] for role, place in _by_values(layout, columns, wanted).items()}
        others = []
    if "side" in named and not _mostly("side", columns[named["side"][0]]):
        del named["side"]
    named.setdefault(wanted, [n for n in others if _mostly(wanted, columns[n])])
    if wanted == "score" and not named["score"]:
        raise InputError(f"{layout.path} has no column of scores. Add one, headed 'score'.")
    for role in ("enroll", "test", wanted):
        if len(places := named.get(role, [])) > 1:
            some = " or ".join(repr(layout.headings[place]) for place in places)
            raise InputError(f"{layout.path}: the {role} could be {some}. Head one column '{role}', and no other.")
    chosen = {role: places[0] for role, places in named.items() if places}
    has_heading = wanted in chosen and len(layout.headings) == len(columns)
    heading = _plain(layout.headings[chosen[wanted]]) if has_heading else ""
    is_flags = has_heading and "target" not in "".join(columns[chosen[wanted]][:100]).lower()
    if PLAIN_RATIO.fullmatch(heading) or (wanted == "label" and is_flags and OTHER_FLAGS.search(heading)):
        mend = (
            "Give its logarithm, as log10_lr or ln_lr"
            if wanted == "score"
            else "Head the column in which 1 is a target 'label'"
        )
        raise InputError(
            f"{layout.path}: the column {layout.headings[chosen[wanted]]!r} would be misread as the {wanted}. {mend}."
        )
    is_lirs = without_ids and heading != "lnlr" and ("llr" in heading or "batch" in layout.headings)
    return Columns(chosen, math.log(10) if is_lirs or re.search("log10|base10", heading) else 1)
