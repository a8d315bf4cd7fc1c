"""A count of the certificates issued on the same rows, as far as one process can see them."""

from collections import defaultdict
from fractions import Fraction

from riskcert.certificate.records import Assumption
from riskcert.rules.assembly import declared
from riskcert.rules.budget import Budget
from riskcert.torch.warning import warn

# For each hash of rows: the share of δ that each outcome seen so far has spent.
_spent: defaultdict[str, dict[object, Fraction]] = defaultdict(dict)


def count_attempt(row_hashes: set[str], outcome: object, budget: Budget) -> Assumption:
    """Note an attempt, and say what its certificate assumes. A repeated `outcome` is no new one."""
    for rows in row_hashes:
        _spent[rows].setdefault(outcome, Fraction(1, budget.attempts))
    spent = max((_spent[rows] for rows in row_hashes), key=lambda each: sum(each.values()))
    if sum(spent.values()) <= 1:
        if budget.attempts == 1:
            return declared("No other certificate on these rows was tried and passed over.")
        return declared(f"At most {budget.attempts} certificates are tried on these rows.")
    warn(
        f"These rows have now had {len(spent)} certificates, more than were declared. Each holds "
        "on its own, but the best of them does not: to choose among k, give attempts=k to every "
        "one of them from the first, or give sigma as a grid.",
    )
    return declared(
        f"At least {len(spent)} certificates were issued on these rows, more than delta pays for. "
        "This one was not chosen for its value."
    )
