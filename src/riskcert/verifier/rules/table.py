"""The verifier's table of rules. It has no default: a proof that is not here cannot be verified."""

import pkgutil

from riskcert.certificate.proofs.base import Derived, Proof
from riskcert.certificate.proofs.race import RaceProof
from riskcert.verifier.replay import Replay, Shares, require
from riskcert.verifier.rules.race import check_look

REPLAYS = {
    "selection": "selection:replay_selection",
    "posterior": "posterior:replay_posterior",
    "drawn": "posterior:replay_drawn",
    "gibbs": "gibbs:replay_gibbs",
    "recursive": "recursive:replay_recursive",
    "out-of-bag": "out_of_bag:replay_out_of_bag",
    "calculation": "calculation:replay_calculation",
    "tails": "calculation:replay_tails",
    "ranks": "ranks:replay_ranks",
    "threshold": "thresholds:replay_threshold",
    # A derived rule turns the figures of its components' claims into those of its own.
    "comparison": "derived:comparison",
    "mean-weights": "derived:mean_weights",
    "f1": "derived:f1",
    "transfer": "derived:transfer",
    "race": "race:race",
    "worst-slice": "worst:worst_slice",
    "protocol": "protocol:greatest_shortfall",
}
"""By name, so that a certificate is checked by the code of its own rules and no other."""


def replay_proof(proof: Proof, shares: Shares) -> Replay:
    rule = pkgutil.resolve_name(f"{__package__}.{REPLAYS[str(proof.__struct_config__.tag)]}")
    if not isinstance(proof, Derived):
        unbounded = proof.about().mean.scale is None
        require(
            unbounded == (proof.__struct_config__.tag == "tails"), "a range does not fit its rule"
        )
        replay: Replay = rule(proof, shares)
        return replay
    if isinstance(proof, RaceProof):
        check_look(proof, shares)
    parts = [
        replay_proof(part, shares.within(proof.prefix(position)))
        for position, part in enumerate(proof.components())
    ]
    return Replay(
        tuple(rule(proof, [part.proved for part in parts])),
        (*(text for part in parts for text in part.recomputed), proof.derivation),
        tuple(text for part in parts for text in part.statistics),
        (*(text for part in parts for text in part.declared), *proof.trusted),
    )
