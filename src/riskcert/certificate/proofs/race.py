"""Evidence from a race, in which most candidates were dropped before the last row."""

from typing import Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.premises import Premise, Values, premise
from riskcert.certificate.proofs.base import Derived, Proof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.quantities import abridged
from riskcert.certificate.records import Count, Record


class Exit(Record, frozen=True):
    """The candidates that were dropped after so many `rows` of the shuffle."""

    rows: Count
    names: Annotated[tuple[str, ...], Meta(min_length=1)]


class RaceProof(Derived, frozen=True, kw_only=True, tag="race"):
    """The claims of `finish`, a selection among all who started, on the first `rows` of a shuffle.

    Of the `available` units, so many were `planned`. A race that is `staged` may stop at fixed
    looks before that, each with a fixed share of δ. The ledger's key "looks" holds the others'.
    """

    bounds: ClassVar[tuple[str, ...]] = SelectionProof.bounds
    derivation: ClassVar[str] = "where the race could stop, and its share of δ there"

    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    available: Count
    planned: Count
    rows: Count
    staged: bool
    exits: tuple[Exit, ...]
    finish: SelectionProof

    def components(self) -> tuple[Proof, ...]:
        return (self.finish,)

    def dropped(self) -> dict[str, int]:
        """The rows on which each dropped candidate was scored."""
        return {name: each.rows for each in self.exits for name in each.names}

    def share_scored(self) -> float:
        """Of the table of all candidates on all available units, a baseline included."""
        dropped = self.dropped()
        width = self.finish.candidate_count + (self.about().baseline is not None)
        scored = sum(dropped.values()) + (width - len(dropped)) * self.rows
        return scored / (width * self.available)

    def premises(self) -> tuple[Premise, ...]:
        dropped = self.dropped()
        terms: Values = {
            **self.about().terms(),
            "seed": self.seed,
            "available": self.available,
            "planned": self.planned,
            "rows": self.rows,
            "count": self.finish.candidate_count,
            "names": abridged([f"{name} ({dropped[name]:d})" for name in reversed(dropped)]),
        }
        codes = ["race-once", "race-rows", *["race-dropped"] * bool(self.exits)]
        return (*super().premises(), *(premise(code, **terms) for code in codes))

    def purpose(self, key: str) -> str | None:
        if key == "looks" and self.staged:
            return "the other looks at which the race could have stopped"
        return super().purpose(key)
