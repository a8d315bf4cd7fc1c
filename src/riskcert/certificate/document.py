"""The certificate itself."""

import os
import pkgutil
from typing import Annotated

import msgspec

from riskcert.atomic import write_atomically
from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.gate import Gate
from riskcert.certificate.ledger import History
from riskcert.certificate.premises import Premise
from riskcert.certificate.proofs import AnyProof
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.quantities import Quantity
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import (
    Assumption,
    Claim,
    Count,
    LedgerEntry,
    Predictor,
    Probability,
    Record,
)
from riskcert.certificate.statement import Statement
from riskcert.migrations.certificates import as_saved, restored
from riskcert.text import printable

FORMAT_VERSION = 3

MIRRORED = ("upper", "lower", "empirical_risk", "n", "kl", "kl_reason", "bound", "predictor")
"""The fields that the top level repeats from the first claim."""

# Notebooks look for their hook on the object, but the view belongs to the report. Like an entry
# point, it is found by name when a notebook asks.
_NOTEBOOK_VIEW = "riskcert.report.html:notebook_fragment"
_OUTCOME = "riskcert.report.verdicts:outcome_of"


class Certificate(Record, frozen=True, kw_only=True):
    """With probability at least 1 − `delta` over the sample, all of `claims` hold together.

    All figures are losses: for scores, the top of the range minus the score. `str()` gives the
    guarantee in a sentence, then a model's other claims and any warnings. `at_least`, `at_most`
    and `observed` give the first claim in the direction and units of the results.

    Attributes:
        upper: The first claim's bound on the true risk. `lower`, `empirical_risk`, `n`, `kl`,
            `kl_reason`, `bound` and `predictor` repeat the first claim too.
        delta: The chance that any claim is wrong. `ledger` lists its shares.
        claims: The statements, each with the position of its proof in `proofs`.
        assumptions: What was checked, and what is taken on the issuer's word.
        warnings: Where the input was read cautiously, each with the option that tightens it.
        gate: None if no limit was set. `gate.verdict` is "met", "missed" or "undecided",
            `gate.passed` says that it is "met", and `gate.blocks` that a command exits with 1.
        history: The `outcomes` of the earlier attempts, if it was revealed from a history.
        notes: The issuer's own words, which nothing checks.

    Examples:
        >>> import riskcert
        >>> certificate = riskcert.certify([1] * 40 + [0] * 160, max_risk=0.3)
        >>> round(certificate.upper, 5), certificate.gate.passed
        (0.26223, True)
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
    warnings: tuple[str, ...] = ()
    gate: Gate | None = None
    notes: dict[str, str] = msgspec.field(default_factory=dict)
    attempts: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)] = 1
    ledger: tuple[LedgerEntry, ...]
    assumptions: tuple[Assumption, ...]
    claims: Annotated[tuple[Claim, ...], msgspec.Meta(min_length=1)]
    data_hash: str | None
    model_hash: str | None
    seeds: dict[str, int]
    reading: ReadOptions | None
    columns: Columns | None = None
    premises: tuple[Premise, ...] = ()
    proofs: tuple[AnyProof, ...]
    history: History | None = None

    def __post_init__(self) -> None:
        # Here rather than in `load`, since an estimator's pickle holds its certificate too.
        for name, value in restored(self).items():
            msgspec.structs.force_setattr(self, name, value)

    @property
    def at_least(self) -> float | None:
        """The least that the first claim's true value can be, in the results' own terms."""
        return self.claims[0].at_least

    @property
    def at_most(self) -> float | None:
        """The most that it can be, in the same terms. An end that is not claimed is None."""
        return self.claims[0].at_most

    @property
    def observed(self) -> float:
        """The first claim's figure on the sample, in the same terms."""
        return self.claims[0].observed

    def to_json(self) -> str:
        """Return the text that `save` writes.

        Examples:
            >>> import json, riskcert
            >>> json.loads(riskcert.certify([0, 0, 1]).to_json())["n"]
            3
        """
        return msgspec.json.format(msgspec.json.encode(as_saved(self)), indent=1).decode() + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate as JSON.

        Args:
            path: The file. An earlier one is replaced whole or not at all.

        Examples:
            >>> import riskcert, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     riskcert.certify([0, 0, 1]).save(f"{folder}/certificate.json")
        """
        write_atomically(path, self.to_json().encode())

    def __repr__(self) -> str:
        names = ["at_least", "at_most", "observed", "n", "delta", "bound", "predictor"]
        names += [name for name in ("gate", "warnings") if getattr(self, name)]
        return f"Certificate({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __str__(self) -> str:
        lines = [guarantee(self), *_other_guarantees(self)]
        lines += (f"Warning: {printable(text)}" for text in self.warnings)
        if self.gate:
            lines.append(pkgutil.resolve_name(_OUTCOME)(self).line)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return str(pkgutil.resolve_name(_NOTEBOOK_VIEW)(self))


def leaves_of(certificate: Certificate) -> list[Direct]:
    """The proofs in it that rest on evidence of their own."""
    return [leaf for proof in certificate.proofs for leaf in proof.leaves()]


def statements(certificate: Certificate) -> list[Statement]:
    """Each claim with the quantity that its proof is about."""
    quantities = [proof.about() for proof in certificate.proofs]
    return [_stated(certificate, claim, quantities[claim.proof]) for claim in certificate.claims]


def headline(certificate: Certificate) -> Statement:
    claim = certificate.claims[0]
    return _stated(certificate, claim, certificate.proofs[claim.proof].about())


def _stated(certificate: Certificate, claim: Claim, quantity: Quantity) -> Statement:
    gate = certificate.gate
    return Statement(claim, quantity, as_written=gate.as_written if gate else None)


def _other_guarantees(certificate: Certificate) -> list[str]:
    """What else is certified of a model. A table's other candidates are too many to print."""
    if certificate.proofs[0].leaves()[0].family == CANDIDATES:
        return []
    clauses: dict[str, str] = {}
    for each in statements(certificate):  # of several bounds on one thing, the first is the least
        clauses.setdefault(each.quantity.phrase(each.claim.predictor.description), each.clause())
    return [printable(f"At the same time, {clause}.") for clause in list(clauses.values())[1:]]


def guarantee(certificate: Certificate) -> str:
    """The first claim, as a sentence."""
    first, gate = headline(certificate), certificate.gate
    margin = None
    if gate and first.quantity.baseline is not None:
        margin = gate.limit.ceiling(first.quantity)
    return printable(first.sentence(certificate.delta, margin))
