"""riskcert bound"""

from typing import Annotated, Any

import typer

from riskcert.cli.flags import AsJson, Output, with_flags_for
from riskcert.cli.output import Explain, deliver


@with_flags_for("delta", "lam", "two_sided", "note")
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
    n: Annotated[int, typer.Option("--n", metavar="N", help="The number of examples.")],
    kl: Annotated[
        float | None,
        typer.Option(metavar="K", help="KL(posterior‖prior); for one of M models, ln M."),
    ] = None,
    bits: Annotated[
        float | None,
        typer.Option(metavar="S", help="In place of --kl, one model's description length in bits."),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="M", help="The risk is a mean over M draws, each scored on the whole sample."
        ),
    ] = None,
    sampling_delta: Annotated[
        float | None,
        typer.Option(
            metavar="D", help="The part of δ that pays for the draws; a tenth by default."
        ),
    ] = None,
    variance: Annotated[
        float | None,
        typer.Option(metavar="V", help="An unbounded loss's declared variance or second moment."),
    ] = None,
    tail_scale: Annotated[
        float | None, typer.Option(metavar="C", help="The declared scale of a sub-gamma tail.")
    ] = None,
    as_json: AsJson = False,
    explain: Explain = False,
    output: Output = None,
    **options: Any,
) -> None:
    """Calculate a bound from an empirical risk and a KL that you already have."""
    from riskcert.rules.calculation import calculate

    certificate = calculate(
        name,
        risk=risk,
        kl=kl,
        n=n,
        bits=bits,
        draws=draws,
        sampling_delta=sampling_delta,
        variance=variance,
        tail_scale=tail_scale,
        **options,
    )
    deliver(certificate, as_json=as_json, output=output, explain=explain)
