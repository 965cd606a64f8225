"""The table of results and the evaluation report that every recipe writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import jfakit
from jfakit.reports import page
from jfakit.scoring.metrics import Row

READING = (
    "EER is the equal error rate of the ROC's convex hull. Cllr reads each score as a natural-log likelihood ratio, "
    "so it and the actual DCFs mean something only for calibrated scores. Cllr_min is Cllr after the best monotonic "
    "calibration. DCFs are normalised: 2008 has a miss cost of 10 and a target prior of 0.01, and 2010 a cost of 1 "
    "and a prior of 0.001. Brackets hold 95% intervals from a bootstrap over speakers."
)


def with_interval(row: Mapping[str, Any], name: str, scale: float = 1, digits: int = 3) -> str:
    value, *limits = (f"{scale * row[key]:.{digits}f}" for key in (name, f"{name}_low", f"{name}_high") if key in row)
    return f"{value} [{limits[0]}, {limits[1]}]" if limits else value


def readable(row: Row, brief: bool = False) -> dict[str, object]:
    cells: dict[str, object] = {"System": row["system"], "Condition": row["condition"], "Targets": row["targets"]}
    cells |= {
        "EER %": with_interval(row, "eer", 100, 1),
        "Cllr": with_interval(row, "cllr"),
        "Cllr_min": f"{row['cllr_min']:.3f}",
    }
    costs = {
        f"{kind} DCF {year}": f"{row[f'{kind}_dcf_{year}']:.3f}" for year in (2008, 2010) for kind in ("min", "act")
    }
    return cells if brief else cells | costs


def as_text(rows: Sequence[Row]) -> str:
    import pandas

    return str(pandas.DataFrame([readable(row, brief=True) for row in rows]).to_string(index=False))


def report(title: str, about: str, rows: Sequence[Row], figures: Sequence[str]) -> str:
    pooled = [row for row in rows if row["condition"] == "all"]
    parts = [page.paragraph(about, "notice")]
    parts += [
        page.heading("All trials"),
        page.paragraph(f"{pooled[0]['targets']} target and {pooled[0]['nontargets']} non-target trials."),
    ]
    parts += [page.table([readable(row) for row in pooled]), page.paragraph(READING), page.heading("Plots"), *figures]
    if len(rows) > len(pooled):
        parts.append(page.heading("By condition and sex"))
        for system in reversed([row["system"] for row in pooled]):
            own = [readable(row) for row in rows if row["system"] == system and row["condition"] != "all"]
            parts += [page.heading(system, 3), page.table(own)]
    return page.document(title, [*parts, page.paragraph(f"Made by jfakit {jfakit.__version__}.")])
