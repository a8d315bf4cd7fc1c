"""The small records that every certificate is made of.

These are the file format. A field's meaning is permanent, a field added later has a default, and
changed behaviour gets a new rule or a new format version.
"""

import math
from fractions import Fraction
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

Count = Annotated[int, Meta(ge=0, le=10**12)]
Fraction01 = Annotated[float, Meta(ge=0, le=1)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]

ROOM = "room for a miss"
"""The last part of a claim that meets its limit: what it gave up so that a miss could be shown."""


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """Plain, frozen data."""


class Scale(Record, frozen=True):
    """The declared range of the input. With `scores`, the loss is `high` minus the score."""

    low: float = 0.0
    high: float = 1.0
    scores: bool = False


class Predictor(Record, frozen=True):
    """What a claim is about: one fixed model, a model drawn afresh for each input, or a vote.

    With a `threshold`, it accepts the inputs whose confidence is at or above it. That is null if no
    threshold passed.
    """

    kind: Literal["fixed", "randomised", "vote"]
    description: str
    name: str | None = None
    threshold: float | UnsetType | None = UNSET


class Part(Record, frozen=True):
    """One term of an upper bound. A claim's parts add up to it."""

    name: str
    value: float


class Claim(Record, frozen=True, kw_only=True):
    """One statement. Figures are losses in the units of `scale`, which is null if unbounded.

    Every field follows from the proof at `proof`, and the verifier derives it again. `subject`
    names the class of a class risk, or the baseline that a difference subtracts. `unit` is what `n`
    counts and the risk averages over. `at_least`, `at_most` and `observed` are not saved: they give
    the figures in the direction and units of the results.
    """

    quantity: str = "risk"
    subject: str | None = None
    predictor: Predictor
    loss: str
    unit: str = "example"
    scale: Scale | None
    upper: float
    lower: float | None = None
    empirical_risk: float
    n: Count
    kl: NonNegative | None
    kl_reason: str | None = None
    bound: str
    parts: tuple[Part, ...]
    vacuous: bool = False
    vacuous_reason: str | None = None
    proof: Count = 0

    @property
    def at_least(self) -> float | None:
        """The least that the true value can be, as a score if the results were scores."""
        return self._as_score(self.upper, -1) if self._is_of_scores else self.lower

    @property
    def at_most(self) -> float | None:
        """The most that it can be, in the same terms. Each end is None if it is not claimed."""
        return self._as_score(self.lower, 1) if self._is_of_scores else self.upper

    @property
    def observed(self) -> float:
        """The figure on the sample, in the same terms."""
        return self._top - self.empirical_risk if self._is_of_scores else self.empirical_risk

    @property
    def has_room(self) -> bool:
        """Whether `upper` was raised towards a limit that the bound itself is strictly within."""
        return bool(self.parts) and self.parts[-1].name == ROOM and self.parts[-1].value > 0

    @property
    def _is_of_scores(self) -> bool:
        return self.scale is not None and self.scale.scores and self.quantity != "rank"

    @property
    def _top(self) -> float:
        """The score that goes with a loss of 0."""
        return 0.0 if self.scale is None or "difference" in self.quantity else self.scale.high

    def _as_score(self, loss: float | None, outward: int) -> float | None:
        if loss is None:
            return None
        score = self._top - loss
        # A limit on a score is the decimal that was written, and a claim that meets it shows that.
        meant = Fraction(repr(score)) if self.has_room else Fraction(score)
        is_inside = outward * (Fraction(self._top) - Fraction(loss) - meant) > 0
        return math.nextafter(score, outward * math.inf) if is_inside else score


class LedgerEntry(Record, frozen=True):
    """One share of δ. A proof draws it by `key`; a share with no proof is held in reserve."""

    delta: Probability
    key: str
    purpose: str
    proof: Count | None = None


class Assumption(Record, frozen=True):
    """A premise in words: either checked when issuing, or taken on the user's word."""

    status: Literal["declared", "checked"]
    text: str
