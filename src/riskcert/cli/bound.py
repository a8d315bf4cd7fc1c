"""riskcert bound"""

from typing import Annotated

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.errors import InputError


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
    from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
    from riskcert.rules.assembly import with_notes
    from riskcert.rules.calculation import calculate, calculate_with_tails
    from riskcert.rules.methods.table import standard_name

    name = standard_name(name)
    if name in CalculationProof.bounds:
        if variance is not None or tail_scale is not None:
            raise InputError(f"The {name} bound has no tail: drop --variance and --tail-scale.")
        certificate = calculate(
            name, risk=risk, kl=kl, n=n, delta=delta, lam=lam, two_sided=two_sided
        )
    elif name in TailProof.bounds:
        if variance is None or (tail_scale is not None) != (name == "sub-gamma"):
            needed = "and" if name == "sub-gamma" else "and no"
            raise InputError(f"The {name} bound needs --variance {needed} --tail-scale.")
        if two_sided:
            raise InputError("A declared tail gives an upper bound only. Drop --two-sided.")
        certificate = calculate_with_tails(
            name,
            risk=risk,
            kl=kl,
            n=n,
            delta=delta,
            lam=lam,
            variance=variance,
            tail_scale=tail_scale or 0.0,
        )
    else:
        known = ", ".join(CalculationProof.bounds + TailProof.bounds)
        raise InputError(f"The calculator has no bound called {name!r}. Choose from {known}.")
    deliver(with_notes(certificate, options.notes_of(note)), as_json=as_json, output=output)
