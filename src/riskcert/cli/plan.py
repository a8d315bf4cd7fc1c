"""riskcert plan"""

import dataclasses
import json
import math
from typing import Annotated, Any

import typer

from riskcert.api.keywords import SAMPLED
from riskcert.cli.flags import AsJson, opened, with_flags_for
from riskcert.errors import refusal


@with_flags_for("delta", "baseline", "judge", "strata", "shares", *SAMPLED)
def plan(
    pilot: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Results like those to come.")
    ] = None,
    risk: Annotated[
        float | None,
        typer.Option(
            metavar="R",
            help="The true risk you expect of the best model, or its difference from a baseline.",
        ),
    ] = None,
    target: Annotated[
        float | None,
        typer.Option(metavar="X", help="The risk, or difference, that you want to certify."),
    ] = None,
    n: Annotated[
        int | None, typer.Option("--n", metavar="N", help="Forecast for this many examples.")
    ] = None,
    candidates: Annotated[
        int | None, typer.Option(metavar="K", help="How many candidates it is picked from.")
    ] = None,
    kl: Annotated[
        float | None, typer.Option(metavar="K", help="Or the KL that you expect of a posterior.")
    ] = None,
    disagreement: Annotated[
        float | None,
        typer.Option(metavar="D", help="Compare two models: just one is right on this share."),
    ] = None,
    spread: Annotated[
        float | None, typer.Option(metavar="S", help="The standard deviation of a graded loss.")
    ] = None,
    paired: Annotated[
        bool, typer.Option("--paired", help="The spread is of the difference from a baseline.")
    ] = False,
    judge_agreement: Annotated[
        float | None,
        typer.Option(metavar="A", help="Plan trusted labels for a judge that is right this often."),
    ] = None,
    chance: Annotated[
        float, typer.Option(metavar="P", help="The chance of certifying the target to aim for.")
    ] = 0.8,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find how many examples a target needs, or the bound to expect.

    All figures are losses: for scores, the top of the range minus the score.
    """
    from riskcert.api import planning
    from riskcert.certificate.statement import rounded

    table, baseline, judge = None, options.get("baseline"), options.get("judge")
    if pilot:
        table, options = opened(pilot, options)
    elif options.keys() & {*SAMPLED} - {"loss_range"}:
        raise refusal("The flags for reading results are for a file. Give {pilot='FILE'} too.")
    found = planning.plan(
        risk=risk,
        target=target,
        n=n,
        candidates=candidates,
        kl=kl,
        chance=chance,
        disagreement=disagreement,
        spread=spread,
        paired=paired,
        pilot=table,
        judge_agreement=judge_agreement,
        **options,
    )
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(found)))
        return
    judged = judge is not None or judge_agreement is not None
    sample = (
        f"{found.n} {'trusted labels' if judged else f'{table.unit}s' if table else 'examples'}"
    )
    if "strata" in options or (table and table.options.unpaired):
        sample += f" in the smallest {'stratum' if 'strata' in options else 'arm'}"
    if n is None:
        beside = ", and many times as many examples that only the judge scores" * judged
        typer.echo(f"You need {sample}{beside}.")
    graded = found.bound == "gaffke"
    compared = paired or disagreement is not None or baseline is not None
    measure = "difference in loss" if compared else "mean loss" if graded else "error rate"
    if found.chance is not None and (graded or found.allowed_errors is not None):
        percent = math.floor(1000 * found.chance) / 10
        odds = f"about {found.chance:.0%}" if graded else f"{percent:g}%"
        takes = "" if graded else f": it takes at most {found.allowed_errors} errors"
        typer.echo(f"With {sample}, the chance of certifying {target:g} is {odds}{takes}.")
    elif target is not None:
        typer.echo(f"{found.n} examples cannot certify {target:g}, even with no errors.")
    typer.echo(
        f"At a true {measure} of {found.risk:g}, the median {found.bound} bound from {sample} "
        f"is {rounded(found.upper, upward=True, like=found.upper)}. This is a forecast, "
        "not a certificate."
    )
