"""riskcert bound"""

from typing import Annotated

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver


def bound(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="For a loss in [0, 1], one of the bounds listed below. For an unbounded loss: "
            "sub-gaussian, sub-gamma or second-moment.",
        ),
    ],
    risk: Annotated[float, typer.Option(metavar="R", help="The mean loss on the sample.")],
    kl: Annotated[
        float, typer.Option(metavar="K", help="KL(posterior‖prior); for one of M models, ln M.")
    ],
    n: Annotated[int, typer.Option("--n", metavar="N", help="The number of examples.")],
    delta: options.Delta = 0.05,
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="M", help="The risk is a mean over M draws, each scored on the whole sample."
        ),
    ] = None,
    lam: options.Lambda = None,
    two_sided: options.TwoSided = False,
    variance: Annotated[
        float | None,
        typer.Option(metavar="V", help="An unbounded loss's declared variance or second moment."),
    ] = None,
    tail_scale: Annotated[
        float | None, typer.Option(metavar="C", help="The declared scale of a sub-gamma tail.")
    ] = None,
    note: options.Notes = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Calculate a bound from an empirical risk and a KL that you already have."""
    from riskcert.rules.calculation import calculate

    certificate = calculate(
        name,
        risk=risk,
        kl=kl,
        n=n,
        delta=delta,
        draws=draws,
        lam=lam,
        two_sided=two_sided,
        variance=variance,
        tail_scale=tail_scale,
        note=options.notes_of(note),
    )
    deliver(certificate, as_json=as_json, output=output)
