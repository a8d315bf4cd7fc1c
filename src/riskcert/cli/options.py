"""Options that several commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated

import typer


def _checked_delta(delta: float) -> float:
    """The library checks δ too, but only after a large table has been opened."""
    if not 0 < delta < 1:
        raise typer.BadParameter(f"delta is {delta}. Give a chance between 0 and 1, such as 0.05.")
    return delta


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
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the certificate.")
]
