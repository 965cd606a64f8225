#!/usr/bin/env python3
"""Compares systems on one trial list: OUT/report.html, OUT/results.csv and OUT/summary.txt.

Each system is named by its score file. The last one is taken as the calibrated result.
"""

import math
from functools import partial
from pathlib import Path
from typing import Any

from jfakit.devices import Array
from jfakit.files.text import read_text, write_csv, write_text
from jfakit.files.trials import scores_for
from jfakit.reports import page, plots, results
from jfakit.runner.arguments import option, positional
from jfakit.runner.evaluation import SEX_NAMES, Evaluation, EvaluationArguments
from jfakit.runner.job import Job
from jfakit.runner.step import Step


class MakeReportArguments(EvaluationArguments):
    title: str = option("the report's title", default="Speaker verification results")
    about: Path | None = option("text file that says what speech this is")
    note: str = option("a sentence to add to that text", default="", metavar="TEXT")
    scores: list[Path] = positional("score files")


def figures(evaluation: Evaluation, scores: dict[str, Array]) -> list[str]:
    target, (name, final) = evaluation.trials.labels(), list(scores.items())[-1]
    drawn = {
        "DET curves of all systems": plots.det(
            {system: plots.det_curve(values, target) for system, values in scores.items()}
        ),
        f"Tippett plot of {name}": plots.tippett(final, target),
        f"Densities of {name}": plots.densities(final / math.log(10), target, "log10 LR"),
    }
    for caption, by_sex in ((f"DET curves of {name} by sex", True), (f"DET curves of {name} by condition", False)):
        groups = {group: kept for group, kept in evaluation.groups.items() if (group in SEX_NAMES.values()) == by_sex}
        if 0 < len(groups) <= 12:
            drawn[caption] = plots.det(
                {group: plots.det_curve(final[kept], target[kept]) for group, kept in groups.items()}
            )
    return [page.figure(image, caption) for caption, image in drawn.items()]


def section(evaluation: Evaluation, scores: dict[str, Array], system: str) -> list[Any]:
    """A system's rows or, for no system, the figures: the two take about as long, and run side by side."""
    return (
        evaluation.rows(system, scores[system], system == list(scores)[-1]) if system else figures(evaluation, scores)
    )


def make_report(job: Job, args: MakeReportArguments) -> None:
    evaluation = Evaluation.of(job, args, args.scores[-1])
    scores = {path.stem: scores_for(evaluation.trials, path) for path in args.scores}
    order = ["", *reversed(scores)]
    drawn, *tables = job.executor.map(partial(section, evaluation, scores), order, processes=True)
    rows = [row for table in reversed(tables) for row in table]
    about = read_text(args.about).strip() if args.about else f"Your own corpus: {args.trials}."
    about = f"{about} {args.note}".strip()
    if evaluation.unscored:
        about += f" {evaluation.unscored} trials could not be scored and are left out."
    write_csv(job.out / "results.csv", rows)
    write_text(job.out / "report.html", results.report(args.title, about, rows, drawn))
    shown = [row for row in rows if row["condition"] == "all" or row["system"] == order[1]]
    write_text(job.out / "summary.txt", f"{about}\n{results.as_text(shown)}\n")


if __name__ == "__main__":
    Step(
        __doc__,
        MakeReportArguments,
        ["report.html", "results.csv"],
        ["evaluation", "scoring.allow_missing"],
        is_report=True,
    ).main(make_report)
