"""The hold-out bound: selection with a single candidate."""

from riskcert.certificate.families import Family
from riskcert.certificate.quantities import AnyQuantity
from riskcert.evidence.summary import Summary
from riskcert.rules.claims import Argument
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior


def argue_holdout(
    summary: Summary, delta: float, quantity: AnyQuantity, family: Family
) -> Argument:
    """Bound one model that never saw the summary's rows."""
    return Event(summary, Prior.uniform(1), delta, quantity).argue([Choice.on(0)], family)
