"""Evidence for the ranks of all the candidates in a table."""

from fractions import Fraction
from typing import Annotated, ClassVar

from msgspec import Meta

from riskcert.certificate.families import CANDIDATES, Family
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Direct, Outline
from riskcert.certificate.proofs.selection import Counted
from riskcert.certificate.quantities import Mean, Qualified, Span
from riskcert.certificate.records import Count, Probability, Record


class Rank(Qualified, frozen=True, tag="rank"):
    """A candidate's place among `among`, where the least risk is first and ties fall any way.

    It is no mean, so only this rule can bound it. Its variable is the place itself.
    """

    name: ClassVar[str] = "rank"
    whole: ClassVar[bool] = True

    of: Mean
    among: Count

    @property
    def scores(self) -> bool:
        return False

    def span(self) -> Span:
        return Span(Fraction(0), Fraction(1))

    def extent(self) -> Span:
        return Span(Fraction(1), Fraction(self.among - 1))

    def measure(self) -> str:
        return "rank"

    def topic(self) -> str:
        return f"rank by {self.of.topic()}"

    def phrase(self, predictor: str) -> str:
        unit = self.of.unit
        averaged = "" if unit == "example" else f" averaged over {unit}s,"
        return f"the true rank of {predictor}, by {self.of.measure()}{averaged} among {self.among},"


class Powers(Record, frozen=True, array_like=True):
    """The k-th of `sums` is Σ (the better's loss − the worse's)^k in steps of 2^-20.

    It may be off by n·2^(k+1) steps. Any `tilt` is valid.
    """

    tilt: Probability
    sums: tuple[int, int, int, int, int, int]


class Win(Record, frozen=True, omit_defaults=True):
    """The candidate at `better` is shown to have a lower risk than the one at `worse`.

    For 0-1 results, `paired` counts the rows that only the better got right, then those that only
    the worse did. For others it holds (1 + the better's loss − the worse's) / 2, or only the
    `powers` of the differences where those are enough.
    """

    better: Count
    worse: Count
    paired: tuple[Count, Count] | Counted | None = None
    powers: Powers | None = None


class Sweep(Record, frozen=True):
    """Many wins on 0-1 results, all at one step.

    In the hexadecimal number `beaten[i]`, bit k says that the candidate at i beats the one at
    i + k + 1. Each such pair has at least the wins, and at most the losses, of one of `closest`.
    The sign test only gains from more wins and fewer losses, so those few tests settle them all.
    """

    closest: tuple[tuple[Count, Count], ...]
    beaten: tuple[Annotated[str, Meta(pattern="^[0-9a-f]+$")], ...]


class RankProof(Direct, frozen=True, kw_only=True, tag="ranks"):
    """A range of ranks for each of `names`, from Holm's steps over all ordered pairs.

    Each of `sweeps` and then of `wins` is tested in turn, at δ over the number of ordered pairs
    that those before it leave open. A pair that follows from a chain of wins is closed too, and is
    not listed. `totals` are the sums of the losses in steps of 2^-30; they only describe. `top` is
    how many leading places the reader asked about. Ledger key: "pairs".
    """

    bounds: ClassVar[tuple[str, ...]] = ("holm",)

    quantity: Rank  # type: ignore[assignment]
    family: Family = CANDIDATES
    n: Annotated[int, Meta(ge=1, le=10**12)]
    tried: Count
    top: Annotated[int, Meta(ge=1, le=10**12)]
    names: tuple[str, ...]
    totals: tuple[Annotated[int, Meta(ge=0)], ...]
    wins: tuple[Win, ...]
    sweeps: tuple[Sweep, ...] = ()

    def outlines(self) -> tuple[Outline, ...]:
        return tuple(
            Outline(
                predictor=self.family.predictor(randomised=False, names=[name]),
                bound="holm",
                n=self.n,
                steps=("candidates that may be better",),
                kl_reason="not used: the ranks come from tests of pairs",
                obstacle="no candidate is shown to be better or worse than it",
            )
            for name in self.names
        )

    def own_premises(self) -> tuple[Premise, ...]:
        terms = self.quantity.terms() | {"tried": self.tried}
        codes = ("tried", "candidates-first", "range", "in-range")
        return tuple(premise(code, **terms) for code in codes)

    def purpose(self, key: str) -> str | None:
        about = f"the tests of all pairs, which give every rank and the top {self.top}"
        return about if key == "pairs" else None
