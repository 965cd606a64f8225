"""The stand-in's .trn, .ndx and key files, in each corpus's own format."""

import gzip
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from jfakit.files.text import write_text

KEYS08 = "LDC2011S08/data/keys/NIST_SRE08_KEYS.v0.1"
ROOT10 = "LDC2017S06/data/eval"
SEXES = {"m": "male", "f": "female"}


@dataclass(frozen=True)
class Take:
    corpus: str
    stem: str
    side: str
    pin: int
    sex: str
    session: str
    style: str = "tel"  # tel, mic (a call heard by a room microphone) or interview
    effort: int = 0
    microphone: int = 0

    @property
    def folder10(self) -> str:
        return "interview/3min" if self.style == "interview" else f"phonecall/{self.style}"

    @property
    def path(self) -> str:
        folder = {
            "sre04": "LDC2006S44/r93_5_1/sp04-05/test/data",
            "sre05": "LDC2011S04/data/speech",
            "sre08": "LDC2011S08/data/test/data/short3",
            "sre10": f"{ROOT10}/data/{self.folder10}",
            "fisher": "LDC2004S13/fe_03_p1_sph1/audio/000",
        }[self.corpus]
        return f"{folder}/{self.stem}.sph"


def _flags(corpus: str, model: Take, test: Take) -> list[bool]:
    styles, same_microphone = (model.style, test.style), model.microphone == test.microphone
    interviews, calls = styles == ("interview", "interview"), styles == ("tel", "tel")
    by_microphone = [interviews and same_microphone, interviews and not same_microphone]
    if corpus == "sre08":
        english = [calls, calls and test.microphone < 2, calls and test.microphone < 1]  # arbitrary nested subsets
        return [interviews, *by_microphone, styles == ("interview", "tel"), styles == ("tel", "mic"), *english]
    normal = [
        styles == pair and not test.effort for pair in (("interview", "tel"), ("interview", "mic"), ("tel", "tel"))
    ]
    return (
        by_microphone
        + normal
        + [styles == (style, style) and test.effort == e for e in (1, -1) for style in ("tel", "mic")]
    )


def _background(lines: dict[str, list[str]], takes: list[Take]) -> None:
    calls = defaultdict(list)
    for number, take in enumerate(takes, 1000):
        if take.corpus == "sre04":
            lines["keys/sre04_key-v2.txt.gz"].append(f"{take.stem} ENG {number} a 1s {take.pin} {take.sex}")
        elif take.corpus == "sre05":
            model = f"{take.sex.upper()}{number}"
            key = [model, take.stem, "ENG", number, take.side, take.pin, "x", "x", take.sex, *["x"] * 12]
            lines["keys/sre05-key-v7b.txt.gz"].append(" ".join(map(str, key)))
            if take.style == "tel":
                lines[f"LDC2011S01/data/{SEXES[take.sex]}/1conv4w.trn"].append(
                    f"{model} {take.stem}.sph:{take.side.upper()}"
                )
            else:
                lines["LDC2011S04/data/trials/1conv4w-1convmic-v2.ndx"].append(
                    f"{model} {take.sex} {take.stem} {take.side}"
                )
        elif take.corpus == "fisher":
            calls[take.stem[-5:]].append(f"{take.pin},{take.sex}.a,x,1,1")
    table = lines["LDC2004T19/fe_03_p1_tran/doc/fe_03_p1_calldata.tbl"]
    table.append(
        "CALL_ID,DATE_TIME,TOPICID,SIG_GRADE,CNV_GRADE,"
        + ",".join(f"{s}PIN,{s}SX.DL,{s}PHNUM,{s}PHSET,{s}PHTYP" for s in "AB")
    )
    table += [f"{call},20030101_120000,ENG01,4,4,{','.join(sides)}" for call, sides in calls.items()]


def _task(lines: dict[str, list[str]], corpus: str, takes: list[Take]) -> None:
    """A recording at normal effort is a model, and is tried against other sessions of its sex in any condition."""
    lines[f"{KEYS08}/model-keys/NIST_SRE08_short2.model.key"][:1] = ["model_id,gender,segment:channel,speaker_id"]
    for number, model in enumerate((take for take in takes if not take.effort), 10001):
        name = f"{model.stem}.sph:{model.side.upper()}"
        if corpus == "sre08":
            lines[f"LDC2011S05/data/train/{SEXES[model.sex]}/short2.trn"].append(f"{number} {name}")
            lines[f"{KEYS08}/model-keys/NIST_SRE08_short2.model.key"].append(
                f"{number},{model.sex},{model.stem}:{model.side},{model.pin}"
            )
        for task in ("core", "coreext") if corpus == "sre10" else ():
            lines[f"{ROOT10}/train/{task}.trn"].append(f"{number} {model.sex} {model.folder10}/{name}")
            lines[f"{ROOT10}/keys/{task}.modelkey.csv"].append(f"{number},{model.pin}")
        for place, test in enumerate(takes):
            flags, target = _flags(corpus, model, test), model.pin == test.pin
            if test.sex != model.sex or (target and test.session == model.session) or not any(flags):
                continue
            side = f"{test.stem}.sph:{test.side.upper()}"
            key = f"{number},{test.stem},{test.side},{'target' if target else 'nontarget'}"
            marks = ",".join("NY"[flag] for flag in flags)
            if corpus == "sre08":
                lines["LDC2011S08/data/trials/short2-short3.ndx"].append(f"{number} {model.sex} {side}")
                lines[f"{KEYS08}/trial-keys/NIST_SRE08_short2-short3.trial.key"].append(f"{key},{marks}")
                continue
            for task in ("core", "coreext") if target or (place + number) % 2 else ("coreext",):
                lines[f"{ROOT10}/trials/{task}-{task}.ndx"].append(f"{number} {model.sex} {test.folder10}/{side}")
                lines[f"{ROOT10}/keys/{task}-{task}.trialkey.csv"].append(f"{key},Y,{marks}")


def write_lists(root: Path, takes: list[Take]) -> None:
    lines: dict[str, list[str]] = defaultdict(list)
    _background(lines, takes)
    for corpus in ("sre08", "sre10"):
        _task(lines, corpus, [take for take in takes if take.corpus == corpus])
    for name, rows in lines.items():
        write_text(root / name, (f"{row}\n" for row in rows))
        if name.endswith(".gz"):
            (root / name).write_bytes(gzip.compress((root / name).read_bytes(), mtime=0))
