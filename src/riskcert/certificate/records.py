"""The small records that every certificate is made of.

These are the file format. A field's meaning is permanent, a field added later has a default, and
changed behaviour gets a new rule or a new format version.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

Count = Annotated[int, Meta(ge=0, le=10**12)]
Fraction01 = Annotated[float, Meta(ge=0, le=1)]
Probability = Annotated[float, Meta(gt=0, lt=1)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]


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
    counts and the risk averages over.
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
