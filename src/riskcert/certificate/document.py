"""The certificate itself."""

import os
from typing import Annotated

import msgspec

from riskcert.atomic import write_atomically
from riskcert.certificate.proofs import AnyProof
from riskcert.certificate.reading import ReadOptions
from riskcert.certificate.records import (
    Assumption,
    Claim,
    Count,
    LedgerEntry,
    Predictor,
    Probability,
    Record,
)

FORMAT_VERSION = 1

MIRRORED = ("upper", "lower", "empirical_risk", "n", "kl", "kl_reason", "bound", "predictor")
"""The fields that the top level repeats from the first claim."""


class Certificate(Record, frozen=True, kw_only=True):
    """With probability at least 1 − `delta` over the sample, all of `claims` hold together.

    `upper`, `lower`, `empirical_risk`, `n`, `kl`, `bound` and `predictor` repeat the first claim.
    All figures are losses: for scores, the top of the range minus the score.
    """

    format_version: int
    upper: float
    lower: float | None
    empirical_risk: float
    n: Count
    delta: Probability
    kl: float | None
    kl_reason: str | None
    bound: str
    predictor: Predictor
    ledger: tuple[LedgerEntry, ...]
    assumptions: tuple[Assumption, ...]
    claims: Annotated[tuple[Claim, ...], msgspec.Meta(min_length=1)]
    data_hash: str | None
    model_hash: str | None
    seeds: dict[str, int]
    reading: ReadOptions | None
    proofs: tuple[AnyProof, ...]

    def to_json(self) -> str:
        """The text that `save` writes."""
        return msgspec.json.format(msgspec.json.encode(self), indent=1).decode() + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate as JSON. An earlier file is replaced whole or not at all."""
        write_atomically(path, self.to_json().encode())

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{name}={getattr(self, name)!r}"
            for name in ("upper", "lower", "empirical_risk", "n", "delta", "bound", "predictor")
        )
        return f"Certificate({shown})"

    # Python and notebooks look for these hooks on the object, so they reach up to the report layer.
    def __str__(self) -> str:
        from riskcert.report.wording import guarantee_sentence

        return guarantee_sentence(self)

    def _repr_html_(self) -> str:
        from riskcert.report.html import notebook_fragment

        return notebook_fragment(self)
