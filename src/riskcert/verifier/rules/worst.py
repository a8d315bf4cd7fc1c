"""Replays the worst of several bounds.

Its components may draw on one share of δ because, for each candidate, only the component that is
truly worst has to be right. Which one that is differs between candidates, so each component must
bound single candidates, and give each the same part of δ as the other components do.
"""

from collections.abc import Sequence
from fractions import Fraction

from flint import arb
from msgspec.structs import replace

from riskcert.certificate.families import CANDIDATES
from riskcert.certificate.proofs.methods import PER_CANDIDATE
from riskcert.certificate.proofs.selection import LearntPrior
from riskcert.certificate.proofs.worst import Guided, WorstSliceProof
from riskcert.verifier.arithmetic import exact_top
from riskcert.verifier.ranges import Ruler
from riskcert.verifier.replay import Components, Proved, require

_GUIDE_SLACK = Fraction(1, 10**5)
_CLOSE = Fraction(1, 10**7)


def worst_slice(proof: WorstSliceProof, components: Components) -> Sequence[Proved]:
    first = proof.slices[0]
    for part, proved in zip(proof.slices, components, strict=True):
        check_component(part, proved)
        require(
            replace(part.slice, value="") == replace(first.slice, value=""),
            "its slices do not all ask the same question",
        )
        require(_prior(part) == _prior(first), "its slices differ in their candidates or prior")
    check_distinct(proof.slices)
    return [_worst(own) for own in zip(*components, strict=True)]


def _prior(part: Guided) -> object:
    proof = part.evidence
    masses = {each.name: each.prior for each in proof.candidates}
    return part.names, masses, proof.prior, proof.candidate_count


def _worst(own: Sequence[Proved]) -> Proved:
    def greatest(balls: Sequence[arb]) -> arb:
        return max(balls, key=exact_top)

    return Proved(
        empirical_risk=greatest([each.empirical_risk for each in own]),
        upper=greatest([each.upper for each in own]),
        steps=lambda: [*map(greatest, zip(*(each.steps() for each in own), strict=False))],
        kl=own[0].kl,
    )


def check_distinct(parts: Sequence[Guided]) -> None:
    require(len({part.slice.value for part in parts}) == len(parts), "it lists a slice twice")


def check_component(part: Guided, proved: Sequence[Proved]) -> None:
    proof, ruler = part.evidence, Ruler(part.evidence.quantity)
    require(
        proof.bound in PER_CANDIDATE
        and proof.family == CANDIDATES
        and all(len(each.members) == 1 for each in proof.posteriors)
        and not (proof.two_sided or proof.anytime or isinstance(proof.prior, LearntPrior)),
        "a worst-of needs one-sided bounds on single candidates, under one prior",
    )
    require(
        len(part.guides) == len(proved) == len({*part.names}), "its guides do not match its bounds"
    )
    for guide, own in zip(part.guides, proved, strict=True):
        require(own.upper.is_finite(), "a guide cannot be recomputed")
        excess = Fraction(guide.upper) - ruler.top(own.upper)
        error = Fraction(guide.empirical_risk) - ruler.top(own.empirical_risk)
        require(
            0 <= excess <= ruler.size * _GUIDE_SLACK and abs(error) <= ruler.size * _CLOSE,
            "a guide is not the figure that its evidence gives",
        )
