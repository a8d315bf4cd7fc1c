"""What a front end finds when it runs a model on its rows again, for the verifier to compare."""

from collections.abc import Mapping
from dataclasses import dataclass

from riskcert.certificate.premises import Premise
from riskcert.evidence.cuts import Cuts
from riskcert.evidence.summary import Summary

Finding = Summary | Cuts | Mapping[str, float] | None
"""The summary behind a proof, or its fields by name, or None if it is not about this model."""


@dataclass(frozen=True)
class Rerun:
    """`findings` has an entry for each leaf of the certificate's proofs, in order.

    `premises` are the checks that were made again. A certificate's check with one of their codes
    must be among them.
    """

    data_hash: str | None
    model_hash: str | None
    premises: tuple[Premise, ...]
    findings: tuple[Finding, ...]
