"""What the releases that wrote certificate formats 1 and 2 did differently from today's.

Other code asks `habits_of(certificate)` for the habit that concerns it, and never for a version.
"""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from riskcert.certificate.gate import Gate
from riskcert.certificate.statement import Statement
from riskcert.errors import RiskcertError

_GATE_FIELDS_OF_2 = ("passed", "max_risk", "min_score", "require")
_FIELDS_SINCE_2 = ("warnings", "gate", "notes", "columns", "attempts", "premises")


@dataclass(frozen=True)
class Habits:
    """How an old certificate was issued. Today's have none of these habits."""

    unsettled_doubts: bool = False
    """Formats 1 and 2. A doubt was only a warning, and the table was certified as first read."""
    constant_seeds: bool = False
    """Formats 1 and 2. Deals and a learnt prior's split were keyed by a constant seed."""
    gates_the_best: bool = False
    """Formats 1 and 2. With no `require`, a gate read the best of several candidates."""
    fewer_records: bool = False
    """Format 1. Its proofs did not say what they were about, and its readers checked less."""
    former_names: bool = False
    """Format 1. The runs in logs had other names."""
    split_by_position: bool = False
    """Format 1. Estimators and networks split their rows by position, whatever those held."""
    blunt_prior: bool = False
    """Format 1. A learnt prior had the `blunt_sharpness` of its number of rows."""
    loose_claims: bool = False
    """Format 1. A claim was vacuous by its upper bound alone, and promised no more than to hold."""

    def reworded(self, text: str) -> str:
        """Evens out two slips of format 1's wording, for comparing it with today's."""
        if not self.fewer_records:
            return text
        if text == "the mean bounded":
            return "the mean loss"
        return text.replace("The candidate was fixed", "The candidates were fixed")

    @property
    def taken_on_trust(self) -> list[str]:
        """For the verifier's list, so that nothing is gained unseen by claiming to be old."""
        unchecked = (
            "warnings and assumptions" if self.fewer_records else "warnings and declarations"
        )
        text = f"that an earlier riskcert issued it, whose {unchecked} the data cannot confirm"
        return [text] * (self != TODAY)


TODAY = Habits()
_OF_FORMAT_2 = Habits(unsettled_doubts=True, constant_seeds=True, gates_the_best=True)
_OF_FORMAT_1 = replace(
    _OF_FORMAT_2,
    fewer_records=True,
    former_names=True,
    split_by_position=True,
    blunt_prior=True,
    loose_claims=True,
)


_HABITS = {1: _OF_FORMAT_1, 2: _OF_FORMAT_2}


class _Saved(Protocol):
    """A certificate. Its class asks this module to restore it, so it cannot be imported here."""

    @property
    def format_version(self) -> int: ...


def habits_of(certificate: _Saved) -> Habits:
    return _HABITS.get(certificate.format_version, TODAY)


def has_its_fields(version: int, fields: Collection[str]) -> bool:
    return all((name in fields) == (version > 1) for name in _FIELDS_SINCE_2)


def restored(saved: Any) -> dict[str, Any]:
    """The fields that its file did not have, or had less of."""
    if saved.format_version == 2:
        return {"gate": saved.gate and _with_verdict(saved), "history": None}
    if saved.format_version != 1:
        return {}
    from riskcert.migrations.certificate1 import recovered

    return recovered(saved.proofs, saved.claims, saved.assumptions, saved.data_hash) | {
        "history": None
    }


def _with_verdict(saved: Any) -> Gate:
    """Format 2's gate only passed or failed. A lower bound that it claims may show a miss."""
    gate = Gate(**{name: getattr(saved.gate, name) for name in _GATE_FIELDS_OF_2})
    # What is wrong with a damaged certificate is for the verifier to say.
    with suppress(RiskcertError, LookupError):
        said = [Statement(claim, saved.proofs[claim.proof].about()) for claim in saved.claims]
        found = gate.limit.gate(said, gate.require)
        return found if found and found.passed == gate.passed else gate
    return gate


def as_saved(certificate: _Saved) -> object:
    """What to encode, so that an old certificate is saved as it was."""
    if certificate.format_version not in _HABITS:
        return certificate
    document = msgspec.to_builtins(certificate)
    del document["history"]
    if gate := document["gate"]:
        document["gate"] = {name: gate[name] for name in _GATE_FIELDS_OF_2}
    if certificate.format_version == 2:
        return document
    from riskcert.migrations import certificate1

    return certificate1.as_saved(document, _FIELDS_SINCE_2)


def blunt_sharpness(rows: int) -> float:
    """Format 1's sharpness of a prior that was learnt on so many rows."""
    return 3 / math.sqrt(max(rows, 1))
