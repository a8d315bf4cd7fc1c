"""A count of the certificates issued on the same rows, as far as one process can see them."""

from collections import defaultdict
from collections.abc import Hashable
from fractions import Fraction

from riskcert.evidence.rows.findings import Findings

# For each hash of rows: the share of δ that each outcome seen so far has spent.
_spent: defaultdict[str, dict[Hashable, Fraction]] = defaultdict(dict)


def count_attempt(
    row_hashes: set[str], outcome: Hashable, attempts: int, findings: Findings
) -> None:
    """Note one of `attempts` declared. An `outcome` that was seen before is no new attempt."""
    for rows in row_hashes:
        _spent[rows].setdefault(outcome, Fraction(1, attempts))
    spent = max((_spent[rows] for rows in row_hashes), key=lambda each: sum(each.values()))
    if sum(spent.values()) > 1:
        findings.doubt(
            f"These rows have now had {len(spent)} certificates, more than were declared. Each "
            "holds on its own, but the best of them does not: to choose among k, give attempts=k "
            "to every one of them from the first, or search a grid in one call."
        )
        findings.record("attempts-unpaid")
    elif attempts == 1:
        findings.record("only-attempt")


def forget_attempts() -> None:
    """For tests and simulations, which meet the same rows again on purpose."""
    _spent.clear()
