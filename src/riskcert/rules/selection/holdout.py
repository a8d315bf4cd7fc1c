"""The hold-out bound: selection with a single candidate."""

from dataclasses import replace

import msgspec

from riskcert.certificate.proofs.selection import BoundName
from riskcert.certificate.records import Predictor, Scale
from riskcert.evidence.summary import Summary
from riskcert.rules.assembly import Argument
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior


def argue_holdout(
    summary: Summary, *, delta: float, predictor: Predictor, loss: str, scale: Scale, zero_one: bool
) -> Argument:
    """Bound one model that never saw the summary's rows.

    `zero_one` says that the loss is 0-1 by its definition, whatever these rows happen to hold.
    """
    bound: BoundName = "exact" if zero_one else "tiered-betting"
    event = Event(summary, Prior.uniform(1), delta, bound=bound, scale=scale, loss=loss)
    argument = event.argue([Choice.on(0)])
    named = msgspec.structs.replace(predictor, name=summary.names[0])
    return replace(argument, claims=(msgspec.structs.replace(argument.claims[0], predictor=named),))
