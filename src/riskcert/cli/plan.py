"""riskcert plan"""

import dataclasses
import json
import math
from typing import Annotated

import typer

from riskcert.cli import options


def plan(
    risk: Annotated[
        float, typer.Option(metavar="R", help="The true error rate you expect of the best model.")
    ],
    target: Annotated[
        float | None, typer.Option(metavar="X", help="The error rate that you want to certify.")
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
    delta: options.Delta = 0.05,
    chance: Annotated[
        float, typer.Option(metavar="P", help="The chance of certifying the target to aim for.")
    ] = 0.8,
    as_json: options.AsJson = False,
) -> None:
    """Find how many examples a target needs, or the bound to expect."""
    from riskcert.certificate.statement import rounded
    from riskcert.tables import planning

    found = planning.plan(
        risk=risk, target=target, n=n, candidates=candidates, kl=kl, delta=delta, chance=chance
    )
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(found)))
        return
    if n is None:
        typer.echo(f"You need {found.n} examples.")
    if found.allowed_errors is not None and found.chance is not None:
        percent = math.floor(1000 * found.chance) / 10
        typer.echo(
            f"With {found.n} examples, the chance of certifying {target:g} is {percent:g}%: "
            f"it takes at most {found.allowed_errors} errors."
        )
    elif target is not None:
        typer.echo(f"{found.n} examples cannot certify {target:g}, even with no errors.")
    typer.echo(
        f"At a true error rate of {risk:g}, the median {found.bound} bound from {found.n} examples "
        f"is {rounded(found.upper, upward=True, like=found.upper)}. This is a forecast, "
        "not a certificate."
    )
