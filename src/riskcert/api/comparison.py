"""Is it better? Paired bounds on each candidate's risk minus a baseline's.

The difference on each row, moved to [0, 1], is a loss like any other. Rows on which two models
agree add no variance to it, and the bound pays only for variance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert.api.arguments import (
    Missing,
    checked_name,
    checked_required,
    issue_for_table,
    judge_of,
    table_mean,
    table_of,
)
from riskcert.api.scopes import Inquiry, certify_scope, refuse_beside
from riskcert.certificate.document import Certificate
from riskcert.certificate.gate import Limit
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.protocol import checked_scope
from riskcert.certificate.quantities import Difference
from riskcert.chance import checked_seed
from riskcert.errors import InputError
from riskcert.evidence.doubts import Doubt, refuse_if_due
from riskcert.evidence.queries import Query, ask
from riskcert.rules.assembly import with_gate, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.methods.table import bound_named
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior, check_prior_choice


def compare(
    losses: Any = None,
    delta: float = 0.05,
    *,
    baseline: str | int,
    scores: Any = None,
    loss_range: tuple[float, float] | None = None,
    missing: Missing = "refuse",
    bound: str | None = None,
    learn_prior: float | None = None,
    seed: int = 0,
    tried: int | None = None,
    two_sided: bool = False,
    attempts: int = 1,
    max_risk: float | None = None,
    min_score: float | None = None,
    require: str | Sequence[str] = (),
    strict: bool = False,
    note: Mapping[str, object] | None = None,
    by: str | None = None,
    macro: str | None = None,
    pass_at: int | None = None,
    judge: str | None = None,
    judge_weight: float | None = None,
) -> Certificate:
    """Bound each candidate's risk minus the baseline's. All the bounds hold together.

    Args:
        losses: The table. This and the arguments not listed here are those of `certify`.
        baseline: The candidate to beat, chosen before the results are seen. An array's columns
            are named by their positions.
        bound: "gaffke" by default. "betting" is wider, and rests on older theory.
        tried: How many challengers were tried in all, if some are not in the table.
        max_risk: A gate on the difference. 0 demands that it is no worse than the baseline.
        min_score: Or for scores: -0.01 allows it to be a point worse.

    Returns:
        A certificate with a claim for each challenger, the least bound first. An `upper` below 0
        certifies that it is better.

    Examples:
        >>> rows = [[1, 1]] * 30 + [[1, 0]] * 10 + [[0, 0]] * 160
        >>> compare(rows, baseline=0).upper < 0
        True
    """
    budget, limit = Budget(delta, attempts), Limit(max_risk, min_score)
    method = bound_named(bound or "gaffke")
    check_prior_choice(None, learn_prior, tried)
    seed = checked_seed(seed)
    if scope := checked_scope(by, macro, pass_at, judge_of(losses, judge), judge_weight):
        refuse_beside(scope, method, {"--learn-prior": learn_prior})
    table = table_of(losses, scores, loss_range, missing, strict, scope)
    baseline = checked_name(baseline, table, "baseline")
    challengers = [name for name in table.names if name != baseline]
    if not challengers:
        raise InputError("The table holds the baseline alone. Add a candidate to compare with it.")
    required = checked_required(require, table)
    if required != "all" and baseline in required:
        raise InputError(f"{baseline!r} is the baseline. Give --require the name of a challenger.")
    prior = Prior.uniform(len(challengers), tried)
    if scope:
        inquiry = Inquiry(
            scope, table, table.options, baseline, method if bound else None, seed=seed
        )
        issued = certify_scope(inquiry, budget, prior, limit, required, two_sided)
        refuse_if_due(map(Doubt, issued.warnings), strict=strict)
        return with_notes(issued, note)

    quantity = Difference(table_mean(table), baseline)
    query = Query(quantity, learn_prior, seed, method.whole_counts, bool(two_sided))
    answers = ask(table, [query])
    (summary,), seeds = answers.summaries, {}
    if learn_prior is not None and (aside := summary.set_aside) is not None:
        prior = Prior.learnt(aside, float(learn_prior), seed, aside.sharpness())
        seeds["split"] = seed
    quantity = Difference(table_mean(table, zero_one=answers.zero_one), baseline)
    event = Event(summary, prior, budget.available, quantity, bound=method, two_sided=two_sided)
    paired = event.argue([Choice.on(leader) for leader in event.leaders(len(challengers))])
    assert isinstance(paired.proof, SelectionProof)
    argument = replace(paired, proof=ComparisonProof(baseline=baseline, paired=paired.proof))
    issued = issue_for_table([argument], budget, table, answers, seeds)
    return with_notes(with_gate(issued, limit, required), note)
