"""What a rule receives from the verifier and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from flint import arb

from riskcert.certificate.records import LedgerEntry, Predictor, Proof
from riskcert.errors import VerificationError
from riskcert.evidence.table import LossTable


def require(condition: bool, failure: str) -> None:
    """Comparisons of balls are true only if certain, so NaN and doubt both fail here."""
    if not condition:
        raise VerificationError(failure)


class Shares:
    """The ledger entries of one proof. A rule has no other source of δ."""

    def __init__(self, entries: Iterable[LedgerEntry]) -> None:
        self._by_key: dict[str, arb] = {}
        for entry in entries:
            require(entry.key not in self._by_key, f"the ledger repeats the share {entry.key!r}")
            self._by_key[entry.key] = arb(entry.delta)

    def __getitem__(self, key: str) -> arb:
        require(key in self._by_key, f"the ledger has no share {key!r} for a bound that needs it")
        return self._by_key[key]


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What a proof supports for one claim, for the loss rescaled to [0, 1] unless `unbounded`.

    The top of the ball `upper` and the bottom of `lower` are valid bounds. `name` and `subject`
    are compared with the claim's where the proof holds them, and `table_predictor` where the
    certificate is for a table.
    """

    bound: str
    n: int
    empirical_risk: arb
    upper: arb
    randomised: bool
    lower: arb | None = None
    kl: arb | None = None
    name: str | None = None
    table_predictor: Predictor | None = None
    subject: str | None = None
    difference: bool = False
    unbounded: bool = False


@dataclass(frozen=True)
class Replay:
    """A statement for each of the proof's claims, in order, and what the replay covered.

    `statistics` are the figures that the proof gives and only the data could confirm.
    """

    statements: tuple[Statement, ...]
    recomputed: tuple[str, ...]
    statistics: tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """`recount` checks a proof's statistics against a table and returns that table's hash."""

    proof: type[Proof]
    replay: Callable[[Any, Shares], Replay]
    recount: Callable[[Any, LossTable], str] | None = None
