"""Is it better? Paired bounds on each candidate's risk minus a baseline's.

The difference on each row, moved to [0, 1], is a loss like any other. Rows on which two models
agree add no variance to it, and the betting bound pays only for variance.
"""

import difflib
from fractions import Fraction
from typing import Any, cast

from riskcert.bounds.rounding import float_down, float_up
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.selection import ZERO_ONE_PREMISE, SelectionProof
from riskcert.certificate.records import Claim, Scale
from riskcert.errors import InputError
from riskcert.evidence.pairing import pair_up
from riskcert.evidence.table import LossTable, named
from riskcert.rules.assembly import Argument, declared, issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import make_claim
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior
from riskcert.tables.arguments import Missing, table_assumptions, table_of


def compare(
    losses: Any = None,
    delta: float = 0.05,
    *,
    baseline: str | int,
    scores: Any = None,
    loss_range: tuple[float, float] | None = None,
    missing: Missing = "refuse",
    tried: int | None = None,
    two_sided: bool = False,
    attempts: int = 1,
) -> Certificate:
    """Bound each candidate's risk minus the baseline's. All the bounds hold together.

    The first claim is the candidate with the least bound; `upper` below 0 certifies that it is
    better. `baseline` is a column's name, which for an array is its position, and must be chosen
    before the results are seen. `tried` counts the challengers. The rest is as for `certify`.

    >>> rows = [[1, 1]] * 30 + [[1, 0]] * 10 + [[0, 0]] * 160
    >>> compare(rows, baseline=0).upper < 0
    True
    """
    budget = Budget(delta, attempts)
    table = table_of(losses, scores, loss_range, missing)
    baseline = _checked_baseline(named(str(baseline), table.names, table.aliases), table.names)
    prior = Prior.uniform(len(table.names) - 1, tried)
    pairs = pair_up(table, baseline)
    summary, zero_one = pairs.summary, pairs.zero_one and not table.averaged

    event = Event(
        summary,
        prior,
        budget.available,
        bound="betting",
        scale=Scale(),
        loss="0-1" if zero_one else "bounded",
        two_sided=two_sided,
        paired=True,
    )
    halved = event.argue([Choice.on(leader) for leader in event.leaders(len(summary.names))])
    argument = Argument(
        ComparisonProof(baseline=baseline, paired=cast("SelectionProof", halved.proof)),
        halved.shares,
        tuple(_as_difference(claim, baseline, table) for claim in halved.claims),
    )
    assumptions = table_assumptions(summary, table.scale, table.unit, table.assumptions)
    if zero_one:
        assumptions.append(declared(ZERO_ONE_PREMISE))
    return issue(
        [argument],
        budget,
        assumptions=assumptions,
        data_hash=pairs.data_hash,
        reading=table.options,
    )


def _checked_baseline(baseline: str, names: tuple[str, ...]) -> str:
    if baseline not in names:
        nearest = difflib.get_close_matches(baseline, names, n=3, cutoff=0)
        raise InputError(
            f"The baseline {baseline!r} is not among the table's {len(names)} candidates. "
            f"The nearest names are {', '.join(map(repr, nearest))}."
        )
    if len(names) == 1:
        raise InputError("The table holds the baseline alone. Add a candidate to compare with it.")
    return baseline


def _as_difference(halved: Claim, baseline: str, table: LossTable) -> Claim:
    def above(value: float) -> float:
        return float_up(2 * Fraction(value) - 1)

    risk, concentration, _ = (part.value for part in halved.parts)
    return make_claim(
        quantity="difference",
        subject=baseline,
        predictor=halved.predictor,
        loss=halved.loss,
        scale=table.scale,
        unit=table.unit,
        bound=halved.bound,
        n=halved.n,
        kl=halved.kl,
        empirical_risk=above(halved.empirical_risk),
        upper=above(halved.upper),
        lower=None if halved.lower is None else float_down(2 * Fraction(halved.lower) - 1),
        steps={"concentration": above(risk + concentration), "complexity": above(halved.upper)},
    )
