"""Evidence for fixed predictors that are bounded through a randomised one: votes, linear models."""

from typing import Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.records import Count, Fraction01, Probability, Proof, Record


class OutOfBagMean(Record, frozen=True):
    """The mean, over voters or pairs of voters, of a 0-1 loss's rate on their out-of-bag rows.

    `n` is the fewest rows that any of them has, and `rate` is rounded up. `bets` were fixed from
    `n` and δ alone, and have equal weights.
    """

    n: Count
    rate: Fraction01
    bets: Annotated[tuple[Probability, ...], Meta(min_length=1, max_length=100)]


class OutOfBagProof(Proof, frozen=True, kw_only=True, tag="out-of-bag"):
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

    def premises(self, unit: str) -> tuple[str, ...]:
        return (f"The forest's settings, size and seed were not tuned on these {unit}s.",)


class MeanWeightsProof(Proof, frozen=True, kw_only=True, tag="mean-weights"):
    """A linear classifier errs at most twice as often as the Gaussian posterior centred on it.

    The first claim is about the mean weights, whose `error` on the sample only describes. The
    second is the claim of `gibbs`, whose ledger keys this proof takes.
    """

    bounds: ClassVar[tuple[str, ...]] = ("twice-gibbs",)

    gibbs: PosteriorProof
    error: Fraction01


VoteProof = OutOfBagProof | MeanWeightsProof
