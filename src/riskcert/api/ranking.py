"""Which candidates lead? A range of ranks for each, all valid together."""

from collections.abc import Mapping
from typing import Any

from riskcert.api.arguments import Missing, issue_for_table, table_mean, table_of
from riskcert.certificate.document import Certificate
from riskcert.errors import InputError
from riskcert.evidence.pairs import Pairs
from riskcert.evidence.queries import ask
from riskcert.rules.assembly import with_notes
from riskcert.rules.budget import Budget, checked_count
from riskcert.rules.ranks import argue_ranks
from riskcert.rules.selection.priors import Prior


def rank(
    losses: Any = None,
    delta: float = 0.05,
    *,
    scores: Any = None,
    loss_range: tuple[float, float] | None = None,
    missing: Missing = "refuse",
    top: int = 3,
    tried: int | None = None,
    attempts: int = 1,
    strict: bool = False,
    note: Mapping[str, object] | None = None,
) -> Certificate:
    """Give every candidate a range of ranks. All the ranges hold together.

    Args:
        losses: The table. This and the arguments not listed here are those of `certify`.
        top: Reports say who is surely among so many of the best. It changes no range.
        tried: How many candidates were tried in all, if the table holds a shortlist. The ranks
            are among those in the table.

    Returns:
        A certificate with a claim for each candidate, the best on the sample first. A claim's
        `lower` is its best possible rank and `upper` its worst; rank 1 has the least risk.

    Examples:
        >>> rows = [[0, 0, 1]] * 30 + [[0, 1, 1]] * 2 + [[0, 0, 0]] * 100
        >>> [(claim.lower, claim.upper) for claim in rank(rows).claims]
        [(1.0, 2.0), (1.0, 2.0), (3.0, 3.0)]
    """
    budget, top = Budget(delta, attempts), checked_count(top, "top")
    table = table_of(losses, scores, loss_range, missing, strict)
    if (count := len(table.names)) < 2:
        raise InputError("The table holds one candidate. Add another to rank it against.")
    Prior.uniform(count, tried)  # refuses fewer tried than the table holds
    answers = ask(table, [Pairs.of_block])
    argument = argue_ranks(
        answers.summaries[0],
        table_mean(table, zero_one=answers.zero_one),
        budget.available,
        tried=int(tried or count),
        top=min(top, count),
    )
    return with_notes(issue_for_table([argument], budget, table, answers), note)
