"""Which candidates lead? A range of ranks for each, all valid together."""

from typing import Any

from riskcert.api.keywords import RANK, taking
from riskcert.api.pipeline import (
    issue_for_table,
    settings_of,
    source_of,
    table_mean,
    table_of,
    tried_with_rivals,
    unjudged,
)
from riskcert.certificate.document import Certificate
from riskcert.errors import InputError
from riskcert.evidence.pairs import ContestQuery, Differences, Pairs
from riskcert.evidence.queries import ask
from riskcert.rules.assembly import with_notes
from riskcert.rules.budget import Budget, checked_count
from riskcert.rules.ranks import argue_ranks
from riskcert.rules.selection.priors import Prior


@taking(*RANK)
def rank(
    losses: Any = None, delta: float = 0.05, *, scores: Any = None, top: int = 3, **options: Any
) -> Certificate:
    """Give every candidate a range of ranks. All the ranges hold together.

    Args:
        losses: The table. This, `delta` and `scores` are those of `certify`.
        top: Reports say who is surely among so many of the best. It changes no range.

    Returns:
        A certificate with a claim for each candidate, the best on the sample first. A claim's
        `lower` is its best possible rank and `upper` its worst; rank 1 has the least risk.

    Examples:
        >>> rows = [[0, 0, 1]] * 30 + [[0, 1, 1]] * 2 + [[0, 0, 0]] * 100
        >>> [(claim.lower, claim.upper) for claim in rank(rows).claims]
        [(1.0, 2.0), (1.0, 2.0), (3.0, 3.0)]
    """
    settings, top = settings_of(options), checked_count(top, "top")
    budget = Budget(delta, settings.attempts)
    table = unjudged(table_of(*source_of(losses, scores, options)))
    if (count := len(table.names)) < 2:
        raise InputError("The table holds one candidate. Add another to rank it against.")
    tried = tried_with_rivals(table, count, settings.tried)
    Prior.uniform(count, tried)  # refuses fewer tried than the table holds
    answers = ask(table, [Pairs.of_block])

    def read(query: ContestQuery) -> Differences:
        again = ask(table, [query])
        if again.data_hash != answers.data_hash:
            raise InputError("The results changed while they were read. Rank them again.")
        differences: Differences = again.summaries[0]
        return differences

    argument = argue_ranks(
        answers.summaries[0],
        read,
        table_mean(table, zero_one=answers.zero_one),
        budget.available,
        tried=tried,
        top=min(top, count),
    )
    return with_notes(issue_for_table([argument], budget, table, answers), settings.note)
