"""Why a certificate of an earlier format may be false, although it follows from its evidence."""

from collections.abc import Iterator

from riskcert.certificate.document import Certificate, leaves_of
from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.proofs.selection import LearntPrior, SelectionProof
from riskcert.certificate.proofs.worst import ProtocolProof
from riskcert.certificate.quantities import Auc, BalancedAccuracy, Judged, Macro, Quantity
from riskcert.migrations.certificates import habits_of

_DEALT: dict[type[Quantity], str] = {
    Macro: "macro average",
    Judged: "judge's scores",
    Auc: "AUC",
    BalancedAccuracy: "balanced accuracy",
}


def reasons_to_reissue(certificate: Certificate, *, doubted: bool) -> tuple[str, ...]:
    """A certificate is `doubted` if it has a warning, or if its data get one today."""
    habits, reasons = habits_of(certificate), []
    if habits.constant_seeds:
        reasons += [
            f"the rows for its {what} were picked by a constant seed, which can follow the "
            "results, so its bound may fail more often than δ allows"
            for what in dict.fromkeys(_left_to_chance(certificate))
        ]
    if habits.unsettled_doubts and doubted and not all(each.vacuous for each in certificate.claims):
        reasons.append("its input raised a doubt, which its bound does not allow for")
    if habits.gates_the_best and (rivals := _passed_over(certificate)):
        reasons.append(f"its gate read only the best of {rivals + 1} candidates, unasked")
    return tuple(f"This certificate should be issued again: {reason}." for reason in reasons)


def _left_to_chance(certificate: Certificate) -> Iterator[str]:
    for leaf in leaves_of(certificate):
        yield from (what for kind, what in _DEALT.items() if leaf.quantity.layer(kind))
        if isinstance(leaf, SelectionProof) and leaf.family == CANDIDATES:
            yield from ["learnt prior"] * isinstance(leaf.prior, LearntPrior)


def _passed_over(certificate: Certificate) -> int:
    """How many candidates a gate passed without reading."""
    gate, proof = certificate.gate, certificate.proofs[0]
    if not gate or not gate.passed or gate.require or isinstance(proof, ProtocolProof):
        return 0
    leaf = proof.leaves()[0]
    is_one = certificate.predictor.name is not None
    return leaf.candidate_count - 1 if is_one and isinstance(leaf, SelectionProof) else 0
