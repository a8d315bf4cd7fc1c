"""The words of the ledger and of the assumptions, as they follow from a certificate's proofs."""

from collections.abc import Iterable, Sequence

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Proof
from riskcert.certificate.records import Assumption, Record

# Shares that are paid although no bound in the certificate draws on them.
_FORFEITED = {
    "restart": "sampling again in blocks, if the fast path is stopped",
    "carried": "the rest of the δ of the certificate that was carried over",
    "hold-out": "the prior's own hold-out bound, whose fast path was stopped",
    "posterior": "the trained posterior, whose bound was no lower than its prior's",
    "learnt": "learnt weights, whose bound was no lower",
}


class History(Record, frozen=True):
    """Whether each earlier attempt on the same rows passed. It sets this one's share of δ."""

    outcomes: tuple[bool, ...]

    def premise(self) -> Premise:
        return premise("history-kept", attempt=len(self.outcomes) + 1)


def purpose_of(key: str, proof: Proof | None, attempts: int) -> str | None:
    """What a share is for, or None if there is no such share. A reserve has no `proof`."""
    if proof is not None:
        return proof.purpose(key) or _FORFEITED.get(key)
    if key == "attempts" and attempts > 1:
        return f"held for the other {attempts - 1} of {attempts} declared attempts"
    return "not spent" if key == "unspent" else None


def assumptions_of(
    proofs: Sequence[Proof], recorded: Iterable[Premise], attempts: int
) -> tuple[Assumption, ...]:
    """All that a certificate must list, each thing once."""
    premises = [*(needed for proof in proofs for needed in proof.premises()), *recorded]
    if attempts > 1:
        premises.append(premise("attempts", attempts=attempts))
    return tuple(dict.fromkeys(each.worded() for each in premises))
