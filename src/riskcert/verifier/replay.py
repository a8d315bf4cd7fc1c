"""What a rule receives from the verifier and what it gives back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from riskcert.errors import VerificationError

# Plans are made in floats, from shares that were rounded.
_PLAN_TOLERANCE = 1e-6


def require(condition: bool, failure: str) -> None:
    """Comparisons of balls are true only if certain, so NaN and doubt both fail here."""
    if not condition:
        raise VerificationError(failure)


def close(given: float, planned: float | Fraction) -> bool:
    return math.isclose(given, planned, rel_tol=_PLAN_TOLERANCE)


def require_default(given: Sequence[float], planned: Sequence[float], what: str) -> None:
    require(
        len(given) == len(planned) and all(map(close, given, planned)),
        f"{what} are not those that n and δ give, so they may have been tuned on the data",
    )


class Shares:
    """The ledger entries of one proof. A rule has no other source of δ."""

    def __init__(self, by_key: Mapping[str, float], prefix: str = "") -> None:
        self._by_key, self._prefix = by_key, prefix

    def __getitem__(self, key: str) -> arb:
        return arb(self.stated(key))

    def stated(self, key: str) -> float:
        key = self._prefix + key
        require(key in self._by_key, f"the ledger has no share {key!r} for a bound that needs it")
        return self._by_key[key]

    def within(self, prefix: str) -> "Shares":
        return Shares(self._by_key, self._prefix + prefix)

    def total(self, start: str = "") -> float:
        """Of the shares whose keys start so."""
        start = self._prefix + start
        return math.fsum(share for key, share in self._by_key.items() if key.startswith(start))

    def require_split(self, parts: Mapping[str, float]) -> None:
        """That the shares with these keys are in the proportions of these `parts`."""
        given = [self.stated(key) for key in parts]
        unit = math.fsum(given) / sum(parts.values())
        require_default(given, [unit * part for part in parts.values()], "its shares of δ")


@dataclass(frozen=True, kw_only=True)
class Proved:
    """The figures that a proof supports for one claim, for the variable that it bounds.

    The top of the ball `upper` and the bottom of `lower` are valid bounds. `steps` gives the value
    after each of the outline's steps but the last. It is slow, and asked only for the first claim.
    """

    empirical_risk: arb
    upper: arb
    steps: Callable[[], Sequence[arb]]
    lower: arb | None = None
    kl: arb | None = None


Components = Sequence[Sequence[Proved]]
"""The figures of the proofs that a derived one is made of."""


@dataclass(frozen=True)
class Replay:
    """The figures for each of the proof's claims, in order, and what the replay covered.

    `statistics` are figures that the proof gives and only the data could confirm. `declared` are
    choices that not even the data could.
    """

    proved: tuple[Proved, ...]
    recomputed: tuple[str, ...]
    statistics: tuple[str, ...]
    declared: tuple[str, ...] = ()
