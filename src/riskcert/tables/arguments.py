"""From the arguments of a library call to a table, and what is assumed of any table."""

from collections.abc import Sequence
from typing import Any, Literal

from riskcert.certificate.records import Assumption, Scale
from riskcert.errors import InputError
from riskcert.evidence.summary import Summary
from riskcert.evidence.table import LossTable
from riskcert.readers.opening import read
from riskcert.rules.assembly import checked, declared

Missing = Literal["refuse", "worst"]


def table_of(
    losses: Any, scores: Any, loss_range: tuple[float, float] | None, missing: Missing
) -> LossTable:
    if (losses is None) == (scores is None):
        raise InputError("Give either losses (lower is better) or scores= (higher is better).")
    source = scores if losses is None else losses
    if not isinstance(source, LossTable):
        direction: Literal["losses", "scores"] = "scores" if losses is None else "losses"
        source = read(source, direction=direction, loss_range=loss_range, missing=missing)
    elif scores is not None or loss_range is not None or missing != "refuse":
        raise InputError(
            "A table from riskcert.read already has its direction, range and rule for missing "
            "results. Give those to read, and pass the table as the first argument."
        )
    table: LossTable = source
    try:
        "".join(table.names).encode()
    except UnicodeEncodeError:
        raise InputError("A candidate's name is not valid Unicode text. Rename it.") from None
    return table


def table_assumptions(
    summary: Summary, scale: Scale, unit: str = "example", of_reading: Sequence[Assumption] = ()
) -> list[Assumption]:
    subject = "The candidate was" if len(summary.names) == 1 else "The candidates were"
    kind = "score" if scale.scores else "loss"
    span = f"[{scale.low:g}, {scale.high:g}]"
    assumptions = [
        declared(
            f"{subject} fixed before these {unit}s were seen. One that was written or "
            "tuned by looking at them is not covered, and needs fresh ones."
        ),
        declared(f"No {kind} can fall outside {span}."),
        checked(f"Every {kind} in the sample lies in {span}."),
        *of_reading,
    ]
    if missing := summary.missing:
        assumptions.append(checked(f"Missing results ({missing}) count against the claim."))
    return assumptions
