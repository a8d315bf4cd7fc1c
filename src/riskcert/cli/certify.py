"""riskcert certify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.cli.reading import with_table

if TYPE_CHECKING:
    from riskcert.evidence.table import LossTable


@with_table
def certify(
    table: "LossTable",
    delta: options.Delta = 0.05,
    predictor: Annotated[
        Literal["best", "mixture"] | None,
        typer.Option(help="Certify the best candidate (the default) or the best mixture of them."),
    ] = None,
    bound: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="One of the bounds listed below. The default is gaffke, or betting for a mixture.",
        ),
    ] = None,
    lam: options.Lambda = None,
    prior: options.PriorFile = None,
    posterior: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Certify the mixture with these weights.")
    ] = None,
    learn_prior: options.LearnPrior = None,
    seed: options.SplitSeed = 0,
    tried: options.Tried = None,
    attempts: options.Attempts = 1,
    two_sided: options.TwoSided = False,
    max_risk: options.MaxRisk = None,
    min_score: options.MinScore = None,
    require: options.Require = None,
    by: options.By = None,
    macro: options.MacroOver = None,
    pass_at: options.PassAt = None,
    judge: options.Judge = None,
    judge_weight: options.JudgeWeight = None,
    note: options.Notes = None,
    as_json: options.AsJson = False,
    output: options.Output = None,
) -> None:
    """Bound the true risk of the best candidate in a table or in evaluation logs."""
    from riskcert.api import guarantee
    from riskcert.readers.weights import read_weights

    certificate = guarantee.certify(
        table,
        delta,
        predictor=predictor,
        posterior=read_weights(posterior) if posterior else None,
        bound=bound,
        lam=lam,
        prior=read_weights(prior) if prior else None,
        learn_prior=learn_prior,
        seed=seed,
        tried=tried,
        two_sided=two_sided,
        attempts=attempts,
        max_risk=max_risk,
        min_score=min_score,
        require=require or (),
        note=options.notes_of(note),
        by=by,
        macro=macro,
        pass_at=pass_at,
        judge=judge,
        judge_weight=judge_weight,
    )
    deliver(certificate, as_json=as_json, output=output)
