"""Replays proofs that are made of proofs, from what their components prove."""

from collections.abc import Sequence

from flint import arb

from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.metrics import F1Proof
from riskcert.certificate.proofs.transfer import TransferProof
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.certificate.quantities import Disagreement, Jaccard, Mean, Quantity
from riskcert.verifier.arithmetic import at_most_one
from riskcert.verifier.ranges import reach
from riskcert.verifier.replay import Components, Proved, require


def _is_error_rate(quantity: Quantity) -> bool:
    plain = isinstance(quantity, Mean) and quantity.loss in ("0-1", "error rate")
    return plain and not quantity.mean.weighing and reach(quantity) == reach(Mean())


def comparison(proof: ComparisonProof, components: Components) -> Sequence[Proved]:
    require(proof.about().baseline == proof.baseline, "the differences are from another baseline")
    return components[0]


def f1(proof: F1Proof, components: Components) -> Sequence[Proved]:
    of = proof.jaccard.quantity
    require(
        isinstance(of, Jaccard) and of.mean.loss == "0-1" and _is_error_rate(of.of),
        "F1 follows only from the Jaccard index of single rows",
    )

    def shortfall(loss: arb) -> arb:
        return loss / (2 - loss)

    def mapped(jaccard: Proved) -> Proved:
        return Proved(
            empirical_risk=shortfall(jaccard.empirical_risk),
            upper=at_most_one(shortfall(jaccard.upper)),
            steps=lambda: [shortfall(step) for step in jaccard.steps()],
            lower=None if jaccard.lower is None else shortfall(jaccard.lower),
            kl=jaccard.kl,
        )

    return [mapped(jaccard) for jaccard in components[0]]


def transfer(proof: TransferProof, components: Components) -> Sequence[Proved]:
    about, apart = proof.source.about(), proof.disagreement.quantity
    sources, gaps = components
    require(
        len(sources) > 0
        and _is_error_rate(about)
        and not about.mean.worst_run
        and proof.source.outlines()[0].predictor.kind != "randomised",
        "only the error rate of a fixed model or a vote can be carried",
    )
    require(
        len(gaps) == 1
        and isinstance(apart, Disagreement)
        and (reach(apart), apart.mean.unit) == (reach(about), about.mean.unit)
        and proof.disagreement.family.code == "carried",
        "what is added is not one model's disagreement, on the same units",
    )
    source, gap = sources[0], gaps[0]
    carried = Proved(
        empirical_risk=source.empirical_risk,
        upper=at_most_one(source.upper + gap.upper),
        steps=lambda: [source.upper, source.upper + gap.empirical_risk],
    )
    return [carried]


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
