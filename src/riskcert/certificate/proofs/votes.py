"""Evidence for fixed predictors that are bounded through a randomised one: votes, linear models."""

from dataclasses import replace
from typing import Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Derived, Direct, Outline, Proof
from riskcert.certificate.proofs.posterior import CENTRE_LOST, PosteriorProof
from riskcert.certificate.records import Count, Fraction01, Predictor, Probability, Record

_MEAN_WEIGHTS = Predictor("fixed", "the linear classifier with the posterior's mean weights")

_OUT_OF_BAG_SHARES = {
    "wrong": "the upper bound on one tree's error",
    "right": "the lower bound on one tree's error",
    "both_wrong": "the upper bound on two trees erring together",
    "alike": "the lower bound on exactly one of two trees erring",
}


class OutOfBagMean(Record, frozen=True):
    """The mean, over voters or pairs of voters, of a 0-1 loss's rate on their out-of-bag rows.

    `n` is the fewest rows that any of them has, and `rate` is rounded up. `bets` were fixed from
    `n` and δ alone, and have equal weights.
    """

    n: Count
    rate: Fraction01
    bets: Annotated[tuple[Probability, ...], Meta(min_length=1, max_length=100)]


class OutOfBagProof(Direct, frozen=True, kw_only=True, tag="out-of-bag"):
    """Bounds on the uniform hard vote of a bagged ensemble: a claim for each name in `order`.

    Four means are bounded, each on the ledger share of its own name: that a voter is `wrong`, that
    it is `right`, that two voters are `both_wrong`, and that two are `alike` (both right or both
    wrong). `shift` is the μ of the Chebyshev-Cantelli bound; any would be valid. `vote_error` only
    describes: it is the error of each row's out-of-bag voters.
    """

    bounds: ClassVar[tuple[str, ...]] = ("first-order", "tandem", "chebyshev-cantelli", "c-bound")

    wrong: OutOfBagMean
    right: OutOfBagMean
    both_wrong: OutOfBagMean
    alike: OutOfBagMean
    shift: Annotated[float, Meta(lt=0.5)]
    vote_error: Fraction01
    order: tuple[str, ...]

    def outlines(self) -> tuple[Outline, ...]:
        sizes = [
            (self.wrong if name == "first-order" else self.both_wrong).n for name in self.order
        ]
        return tuple(
            Outline(
                predictor=self.family.predictor(randomised=False),
                bound=name,
                n=n,
                steps=("from trees to vote", "concentration"),
                obstacle=None if n else "a tree, or a pair of trees, has no out-of-bag row",
                first_obstacle="the trees err too often for this bound",
            )
            for name, n in zip(self.order, sizes, strict=True)
        )

    def own_premises(self) -> tuple[Premise, ...]:
        return (premise("forest-untuned", **self.quantity.terms()),)

    def purpose(self, key: str) -> str | None:
        return _OUT_OF_BAG_SHARES.get(key)


class MeanWeightsProof(Derived, frozen=True, kw_only=True, tag="mean-weights"):
    """A linear classifier errs at most twice as often as the Gaussian posterior centred on it.

    The first claim is about the mean weights, whose `error` on the sample only describes. The
    second is the claim of `gibbs`, whose ledger keys this proof takes.
    """

    bounds: ClassVar[tuple[str, ...]] = ("twice-gibbs",)
    derivation: ClassVar[str] = "the factor 2 for the mean weights"

    gibbs: PosteriorProof
    error: Fraction01

    def components(self) -> tuple[Proof, ...]:
        return (self.gibbs,)

    def outlines(self) -> tuple[Outline, ...]:
        (gibbs,) = self.gibbs.outlines()
        mean = replace(
            gibbs,
            predictor=_MEAN_WEIGHTS,
            bound="twice-gibbs",
            steps=("Gibbs bound", "factor 2"),
            obstacle=gibbs.obstacle or "the Gibbs bound is at least ½",
        )
        return mean, gibbs

    def purpose(self, key: str) -> str | None:
        return CENTRE_LOST if key == "centre" else super().purpose(key)
