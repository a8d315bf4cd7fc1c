"""Evidence for a chain of posteriors, each of which is the prior of the next."""

from typing import Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.proofs.base import Direct, Outline
from riskcert.certificate.proofs.posterior import Pairing, Sampling
from riskcert.certificate.records import Fraction01, NonNegative, Record


class Stage(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One posterior, scored on the `n` rows that its prior had not seen; `kl` is from that prior.

    The first stage has one mean, of the 0-1 loss ℓ, and a `gamma` of 0. A later one has the means
    of 1[ℓ ≥ ℓ′], ℓ and 1[ℓ > ℓ′], where ℓ′ is that of an independent draw from the stage before.
    They were estimated by `sampling`, or with one of `pairings` for each.
    """

    n: Annotated[int, Meta(ge=1, le=10**12)]
    kl: NonNegative
    means: tuple[Fraction01, ...]
    gamma: Fraction01
    sampling: Sampling | None = None
    pairings: tuple[Pairing, ...] = ()

    def records(self) -> tuple[Sampling | Pairing, ...]:
        """How each mean was sampled."""
        return (self.sampling,) * len(self.means) if self.sampling else self.pairings


class RecursiveProof(Direct, frozen=True, kw_only=True, tag="recursive"):
    """Recursive PAC-Bayes for the 0-1 loss of the last stage's randomised predictor.

    Each mean gets an allowance for sampling and then the kl bound. With U₁, U₂, U₃ the results,
    a stage's bound is γ(U₁ + U₃ − 1) + (1 − γ)U₂ plus γ times the bound of the stage before.
    The claim's n, KL and empirical risk are the last stage's.
    Ledger keys: "theorem t.j" and "sampling t.j" for mean j of stage t, both counted from 1.
    """

    bounds: ClassVar[tuple[str, ...]] = ("recursive",)

    stages: Annotated[tuple[Stage, ...], Meta(min_length=1, max_length=64)]

    def outlines(self) -> tuple[Outline, ...]:
        outline = Outline(
            predictor=self.family.predictor(randomised=True),
            bound="recursive",
            n=self.stages[-1].n,
            steps=("sampling and complexity of all stages",),
        )
        return (outline,)

    def purpose(self, key: str) -> str | None:
        purposes = {
            f"{kind} {number}.{j}": f"{words} of stage {number}, mean {j}"
            for kind, words in (("theorem", "the kl bound"), ("sampling", "sampling error"))
            for number, stage in enumerate(self.stages, start=1)
            for j in range(1, len(stage.means) + 1)
        }
        return purposes.get(key)
