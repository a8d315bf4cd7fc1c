"""Makes the table of a race again, from its journal or from the table that it replayed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskcert.certificate.proofs.race import RaceProof
from riskcert.errors import VerificationError
from riskcert.evidence.raced import Course
from riskcert.evidence.table import LossTable
from riskcert.readers.journal import is_journal, read_journal
from riskcert.verifier.replay import require
from riskcert.verifier.rules.race import early_looks


def raced_table(proof: RaceProof, data: Any, read: Callable[[], LossTable]) -> LossTable:
    """`read` opens data that are no journal."""
    path = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    journal = read_journal(path) if is_journal(path) else None
    results = journal.results if journal else None
    course = results.course() if results else Course.of_table(read(), proof.seed)
    names, dropped = course.table.names, proof.dropped()
    require(len(course.order) == proof.available, "the data have another number of rows")
    require(dropped.keys() <= {*names}, "the data lack a candidate that it says was dropped")
    _check_plan(proof, journal.header.settings if journal else None)
    reached = np.array([dropped.get(name, proof.rows) for name in names])
    if results:
        require(results.entries.seed == proof.seed, "the journal has another shuffle")
        for rows in np.unique(reached):
            needed = results.keys(course.order[:rows], np.flatnonzero(reached == rows))
            if not all(map(results.told.__contains__, needed)):
                raise VerificationError("the journal lacks results that the certificate rests on")
    return course.raced(reached)


def _check_plan(proof: RaceProof, settings: dict[str, Any] | None) -> None:
    """An early stop must not pass for the planned end, which has more of δ."""
    require(
        proof.planned == proof.available or bool(settings and settings.get("max_calls")),
        "it plans fewer rows than the data have, and its race had no budget of calls",
    )
    if settings and any(settings.get(limit) is not None for limit in ("min_score", "max_risk")):
        require(
            proof.staged or not early_looks(proof.planned),
            "it does not pay for the looks at which the journal's race could have stopped",
        )
