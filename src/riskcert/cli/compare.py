"""riskcert compare"""

from typing import TYPE_CHECKING, Annotated

import typer

from riskcert.cli import options
from riskcert.cli.output import deliver
from riskcert.cli.reading import with_table

if TYPE_CHECKING:
    from riskcert.evidence.table import LossTable


@with_table
def compare(
    table: "LossTable",
    baseline: Annotated[
        str, typer.Option(metavar="NAME", help="The candidate to beat, chosen in advance.")
    ],
    delta: options.Delta = 0.05,
    bound: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="gaffke (the default), or another such as betting."),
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
    """Bound how much better than a baseline each candidate is.

    The gate is on the best candidate's difference: --max-risk 0 demands that it is no worse than
    the baseline, and --min-score 0.02 that it scores at least 0.02 more.
    """
    from riskcert.api import comparison

    certificate = comparison.compare(
        table,
        delta,
        baseline=baseline,
        bound=bound,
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
