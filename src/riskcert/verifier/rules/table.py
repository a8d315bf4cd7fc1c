"""The verifier's table of rules. It has no default: a proof that is not here cannot be verified."""

from collections.abc import Callable, Sequence
from typing import Any

from riskcert.certificate.proofs.base import Derived, Proof
from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.metrics import F1Proof
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.ranks import RankProof
from riskcert.certificate.proofs.recursive import RecursiveProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.proofs.thresholds import ThresholdProof
from riskcert.certificate.proofs.transfer import TransferProof
from riskcert.certificate.proofs.votes import MeanWeightsProof, OutOfBagProof
from riskcert.certificate.proofs.worst import ProtocolProof, WorstSliceProof
from riskcert.verifier.replay import Proved, Replay, Shares, require
from riskcert.verifier.rules import (
    calculation,
    derived,
    out_of_bag,
    posterior,
    ranks,
    recursive,
    selection,
    thresholds,
    worst,
)

DIRECT: dict[type[Proof], Callable[[Any, Shares], Replay]] = {
    SelectionProof: selection.replay_selection,
    PosteriorProof: posterior.replay_posterior,
    RecursiveProof: recursive.replay_recursive,
    OutOfBagProof: out_of_bag.replay_out_of_bag,
    CalculationProof: calculation.replay_calculation,
    TailProof: calculation.replay_tails,
    RankProof: ranks.replay_ranks,
    ThresholdProof: thresholds.replay_threshold,
}

DERIVED: dict[type[Proof], Callable[[Any, Sequence[Sequence[Proved]]], Sequence[Proved]]] = {
    ComparisonProof: derived.comparison,
    WorstSliceProof: worst.worst_slice,
    ProtocolProof: worst.protocol,
    MeanWeightsProof: derived.mean_weights,
    F1Proof: derived.f1,
    TransferProof: derived.transfer,
}
"""Each turns the figures of its components' claims into those of its own."""


def replay_proof(proof: Proof, shares: Shares) -> Replay:
    if not isinstance(proof, Derived):
        unbounded = proof.about().mean.scale is None
        require(unbounded == isinstance(proof, TailProof), "a range does not fit its rule")
        return DIRECT[type(proof)](proof, shares)
    parts = [
        replay_proof(part, shares.within(proof.prefix(position)))
        for position, part in enumerate(proof.components())
    ]
    return Replay(
        tuple(DERIVED[type(proof)](proof, [part.proved for part in parts])),
        (*(text for part in parts for text in part.recomputed), proof.derivation),
        tuple(text for part in parts for text in part.statistics),
        tuple(text for part in parts for text in part.declared),
    )
