"""Options that several commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated

import typer


def _checked_delta(delta: float) -> float:
    """The library checks δ too, but only after a large table has been opened."""
    if not 0 < delta < 1:
        raise typer.BadParameter(f"delta is {delta}. Give a chance between 0 and 1, such as 0.05.")
    return delta


def _checked_notes(notes: list[str] | None) -> list[str] | None:
    keys = [note.partition("=")[0] for note in notes or () if "=" in note[1:]]
    if len(set(keys)) < len(notes or ()):
        raise typer.BadParameter("Give each note as KEY=VALUE, with a key of its own.")
    return notes


def notes_of(notes: list[str] | None) -> dict[str, str]:
    return {key: value for key, _, value in (note.partition("=") for note in notes or ())}


Delta = Annotated[
    float,
    typer.Option(
        "--delta",
        callback=_checked_delta,
        help="The chance, over the sample, that the result is wrong.",
    ),
]
TwoSided = Annotated[bool, typer.Option("--two-sided", help="Give an interval.")]
Lambda = Annotated[
    float | None,
    typer.Option(
        "--lambda",
        metavar="X",
        help="λ (or Catoni's C), declared fixed in advance. Without it, a grid is paid for.",
    ),
]
Tried = Annotated[
    int | None,
    typer.Option("--tried", metavar="K", help="Candidates tried in all, the file's included."),
]
PriorFile = Annotated[
    Path | None,
    typer.Option("--prior", metavar="FILE", help="Weights of the candidates, fixed in advance."),
]
LearnPrior = Annotated[
    float | None,
    typer.Option(
        metavar="FRACTION", help="Learn the prior on this share of rows; certify on the rest."
    ),
]
SplitSeed = Annotated[
    int, typer.Option(metavar="N", help="Seeds that split, or --macro. Fix it in advance.")
]
Attempts = Annotated[
    int,
    typer.Option(
        "--attempts", metavar="K", help="Declare K certificates on these rows; each gets δ/K."
    ),
]
MaxRisk = Annotated[
    float | None,
    typer.Option("--max-risk", metavar="X", help="Exit 1 unless the certified risk is at most X."),
]
MinScore = Annotated[
    float | None,
    typer.Option(
        "--min-score", metavar="X", help="Exit 1 unless the certified score is at least X."
    ),
]
Require = Annotated[
    list[str] | None,
    typer.Option(
        "--require",
        metavar="NAME|all",
        help="The gate reads this candidate, not the best one. Repeatable.",
    ),
]
By = Annotated[
    str | None,
    typer.Option("--by", metavar="COLUMN", help="Bound each slice; with a gate, the worst slice."),
]
MacroOver = Annotated[
    str | None,
    typer.Option(
        "--macro", metavar="COLUMN", help="The mean over these tasks, each weighing the same."
    ),
]
PassAt = Annotated[
    int | None,
    typer.Option("--pass-at", metavar="K", help="The chance that one of K runs passes."),
]
Judge = Annotated[
    str | None,
    typer.Option(
        "--judge",
        metavar="COLUMN",
        help="A judge's score of every example. --value is then a trusted label, or empty.",
    ),
]
JudgeWeight = Annotated[
    float | None,
    typer.Option(
        "--judge-weight",
        metavar="W",
        help="How far to lean on the judge, up to 1. Default: 0.6, or less with few labels.",
    ),
]
Notes = Annotated[
    list[str] | None,
    typer.Option(
        "--note",
        metavar="KEY=VALUE",
        callback=_checked_notes,
        help="Record a note of your own, such as commit=9f2c. Repeatable.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the certificate.")
]
