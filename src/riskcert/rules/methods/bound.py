"""What a bound is: a name, a plan made from n, δ and the prior alone, and a formula."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.rounding import histogram_means_up, posterior_mean_up, ratio_up, share_of, up
from riskcert.certificate.grids import Tier
from riskcert.certificate.proofs.methods import PER_CANDIDATE, WHOLE_COUNTS, BoundName, Side
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import RoundedTable
from riskcert.evidence.tally import Tally
from riskcert.evidence.weighting import WeightedTable
from riskcert.rules.grids import Ladder

Floats = NDArray[np.float64]
Evidence = Tally | RoundedTable | WeightedTable


@dataclass(frozen=True, kw_only=True)
class Setting:
    """All that a plan may depend on. It holds no loss, which is what makes the plan free.

    `typical_kl` is the KL that the prior leads one to expect, and `lam` the user's own λ or C. With
    `anytime` the plan must ignore n. `paired` says that the losses are differences.
    """

    n: int
    delta: float
    typical_kl: float = 0.0
    two_sided: bool = False
    lam: float | None = None
    anytime: bool = False
    paired: bool = False

    @property
    def sides(self) -> tuple[Side, ...]:
        return ("upper", "lower") if self.two_sided else ("upper",)

    @property
    def per_side(self) -> float:
        return share_of(self.delta, 1, len(self.sides))

    def side_shares(self) -> dict[str, float]:
        return dict.fromkeys(self.sides, self.per_side)

    def grid_shares(self, ladder: Ladder) -> dict[str, float]:
        _, weights = ladder
        return {
            f"{side}/{index}": share_of(self.per_side, weight, sum(weights))
            for side in self.sides
            for index, weight in enumerate(weights)
        }


@dataclass(frozen=True)
class Statistics:
    """Rounded up, for some predictors: mean loss, log loss of each bet (a row each), and KL.

    Where they are single candidates, `tally` is theirs and the KL is ln(1/prior mass).
    """

    n: int
    risk: Floats
    log_losses: Floats
    kl: Floats
    tally: Evidence | None = None

    @classmethod
    def of_candidates(cls, tally: Evidence, prior: Floats, bets: Floats) -> Self:
        if isinstance(tally, RoundedTable):
            totals = np.array([[column.total for column in tally.columns]], dtype=np.float64)
            means = up(totals / GRID_STEPS / tally.n)
        elif isinstance(tally, WeightedTable):
            means = np.array([[ratio_up(*tally.exact_mean(at)) for at in range(len(prior))]])
        else:
            knot_values = np.vstack([tally.knots, log_loss_up(tally.knots, bets[:, None])])
            means = histogram_means_up(knot_values, tally.masses, tally.column_mass)
        with np.errstate(divide="ignore"):
            surprise = np.where(prior < 1, up(-np.log(prior), 4), 0.0)
        return cls(tally.n, np.minimum(means[0], 1.0), means[1:], surprise, tally)

    def mixed(self, weights: Floats, kl: float) -> Self:
        """The statistics of one posterior over these candidates."""
        risk = np.minimum(posterior_mean_up(self.risk[None], weights), 1.0)
        log_losses = posterior_mean_up(self.log_losses, weights)[:, None]
        return type(self)(self.n, risk, log_losses, np.array([kl]))

    def without_kl(self) -> Self:
        return replace(self, kl=np.zeros_like(self.kl))


@dataclass(frozen=True)
class Method:
    """A bound as planned. `parameters` are λ, C or bets; `weights` are the bets' weights."""

    bound: "Bound"
    shares: Mapping[str, float]
    parameters: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()
    tiers: tuple[Tier, ...] = ()

    def deltas(self, side: Side) -> Floats:
        """The shares that one side may use: one for each point of a grid, or else just one."""
        mine = (side, "both")
        return np.array([delta for key, delta in self.shares.items() if key.split("/")[0] in mine])

    @property
    def bets(self) -> Floats:
        """The bets whose log losses the bound needs."""
        return self.bound.bets(self)

    def record(self, setting: Setting) -> dict[str, Any]:
        """The fields that every proof by a named bound has."""
        knob = self.bound.knob
        return {
            "bound": self.bound.name,
            "n": setting.n,
            "two_sided": setting.two_sided,
            "parameters": self.parameters,
            "own_lambda": setting.lam is not None and knob is not None and knob.in_advance,
        }

    def uppers(self, side: Side, of: Statistics) -> Floats:
        return self.bound.evaluate(self, side, of)


Asked = tuple[Method, Side, Statistics]


@dataclass(frozen=True)
class Knob:
    """A bound's λ or C. With `in_advance` it must be fixed before the data, or paid for."""

    symbol: str
    largest_useful: float
    in_advance: bool = True
    limit: float = float("inf")


@dataclass(frozen=True)
class Bound(ABC):
    """`summary` is its line in the help."""

    name: BoundName
    summary: str

    knob: ClassVar[Knob | None] = None
    takes_lambda: ClassVar[bool] = False
    """Whether users may set the knob themselves."""
    zero_one_only: ClassVar[bool] = False
    offers_anytime: ClassVar[bool] = False

    @property
    def per_candidate(self) -> bool:
        return self.name in PER_CANDIDATE

    @property
    def whole_counts(self) -> bool:
        return self.name in WHOLE_COUNTS

    def plan(self, setting: Setting) -> Method:
        return Method(self, setting.side_shares())

    @abstractmethod
    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        """A bound for each predictor. Any minimum is over paid-for points or within one event."""

    def evaluate_each(self, asked: Sequence[Asked]) -> list[Floats]:
        """A bound that has to be searched for is much quicker on many problems at once."""
        return [self.evaluate(*each) for each in asked]

    def bets(self, method: Method) -> Floats:
        return np.empty(0)

    def points(self, method: Method) -> list[tuple[float, float]]:
        """Each value of the knob that the upper bound paid for, with its share of δ."""
        return []

    def witnesses(self, method: Method, side: Side, of: Statistics) -> Floats | None:
        """For each predictor, a choice made after the data that the verifier needs to be told."""
        return None
