"""Replays proofs that are made of proofs, from what their components prove."""

from collections.abc import Sequence

from flint import arb

from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.verifier.arithmetic import at_most_one
from riskcert.verifier.replay import Proved, require

Components = Sequence[Sequence[Proved]]


def comparison(proof: ComparisonProof, components: Components) -> Sequence[Proved]:
    require(proof.about().baseline == proof.baseline, "the differences are from another baseline")
    return components[0]


def mean_weights(proof: MeanWeightsProof, components: Components) -> Sequence[Proved]:
    require(not proof.gibbs.single_draw, "the factor 2 needs the risk of the whole posterior")
    require(
        proof.gibbs.family.code == "linear" and proof.about().mean.loss == "0-1",
        "the factor 2 holds only for the errors of a linear classifier",
    )
    ((gibbs,),) = components
    mean = Proved(
        empirical_risk=arb(proof.error),
        upper=at_most_one(2 * gibbs.upper),
        steps=lambda: [gibbs.upper],
        kl=gibbs.kl,
    )
    return mean, gibbs
