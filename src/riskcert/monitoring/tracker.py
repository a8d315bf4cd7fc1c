"""What a monitor fixes at the start, and the running summary from which it certifies.

For each candidate h and bet u, the wealth Πᵢ (1 − uℓᵢ)/(1 − uR(h)) is a martingale of mean 1, and
so is its average over a prior and a ladder of bets that never change. By Ville's inequality that
average stays below 1/δ for ever. Every certificate of a monitor follows from that one event and its
mirror image, which take δ/2 each. The summary can only understate the wealth.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from riskcert.api.guarantee import PredictorChoice
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.selection import PriorOrigin
from riskcert.certificate.quantities import AnyQuantity, Difference, Mean
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Count, Fraction01, Probability, Record, Scale
from riskcert.errors import InputError
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.queries import Query, missing_premises
from riskcert.evidence.summary import Summariser, Summary
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.methods.bound import Floats, Method, Setting, Statistics
from riskcert.rules.methods.table import bound_named, planned
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior, Weights

LEADERS_LISTED = 10


def anytime_method(delta: float) -> Method:
    """The monitor's bets and shares of δ, which depend on neither n nor the prior."""
    return planned(bound_named("betting"), Setting(n=0, delta=delta, two_sided=True, anytime=True))


class Settings(Record, frozen=True, kw_only=True):
    """Everything that must be fixed before the first row."""

    names: tuple[str, ...]
    delta: Probability
    attempts: int
    scale: Scale
    prior_origin: PriorOrigin
    prior: tuple[Fraction01, ...]
    bets: tuple[Probability, ...]
    bet_weights: tuple[Fraction01, ...]
    baseline: str | None = None

    @property
    def contenders(self) -> tuple[str, ...]:
        """The candidates that the prior and the claims are about."""
        return tuple(name for name in self.names if name != self.baseline)

    @classmethod
    def chosen(
        cls,
        names: Sequence[str],
        budget: Budget,
        scale: Scale,
        prior: Weights | None,
        tried: int | None,
        baseline: str | None = None,
    ) -> Self:
        is_text = all(name.encode(errors="replace").decode() == name for name in names)
        if not (names and is_text) or len(set(names)) < len(names):
            raise InputError(
                f"The candidates are {list(names)!r:.200}. "
                "Give at least one, each with its own name in valid Unicode."
            )
        if prior is not None and tried is not None:
            raise InputError("Give a prior or the number tried, not both.")
        rivals = [name for name in names if name != baseline]
        if baseline is not None and not 0 < len(rivals) < len(names):
            raise InputError(
                f"--baseline is {baseline!r}, and the candidates are {list(names)!r:.200}. "
                "Give one of at least two."
            )
        weights = Prior.uniform(len(rivals), tried) if prior is None else Prior.given(prior, rivals)
        method = anytime_method(budget.available)
        return cls(
            names=tuple(names),
            delta=budget.delta,
            attempts=budget.attempts,
            scale=scale,
            prior_origin=weights.origin,
            prior=tuple(weights.masses.tolist()),
            bets=method.parameters,
            bet_weights=method.weights,
            baseline=baseline,
        )


class Dropped(Record, frozen=True):
    """After `n` rows, a candidate's variable was certified to be at least `floor`.

    That showed it to be beaten by `rival`, or else unable to meet the target.
    """

    n: Count
    floor: Fraction01
    rival: str | None


class Tracker:
    """Its size depends on the number of candidates alone.

    `summary` is of the candidates' own losses. With a baseline, `paired` is of their differences.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, self.contenders = settings, settings.contenders
        self.budget = Budget(settings.delta, settings.attempts)
        self.prior = Prior(np.array(settings.prior), settings.prior_origin)
        self.method = anytime_method(self.budget.available)
        self.dropped: dict[str, Dropped] = {}
        self._summarise = Summariser(settings.names)
        nothing = np.zeros((0, len(settings.names)), dtype=np.uint8)
        self.summary = self._summarise(LossBlock(nothing, nothing, 1))
        self.paired: Summary | None = None
        if settings.baseline is not None:
            self.paired = self._pair(LossBlock(nothing, nothing, 1))

    @property
    def quantity(self) -> AnyQuantity:
        zero_one = self.summary.losses.is_zero_one and self.summary.n
        mean, baseline = (
            Mean("0-1" if zero_one else "bounded", self.settings.scale),
            self.settings.baseline,
        )
        return mean if baseline is None else Difference(mean, baseline)

    @property
    def evidence(self) -> Summary:
        """The summary of the variable that the claims bound."""
        return self.paired or self.summary

    @property
    def excused(self) -> NDArray[np.bool_]:
        """For each name, whether its results may now be missing."""
        return np.array([name in self.dropped for name in self.settings.names])

    def add(self, blocks: Iterable[LossBlock]) -> None:
        """Count all of the blocks, or after an error none."""
        summary, paired = self.summary, self.paired
        for block in blocks:
            summary += self._summarise(block)
            if paired is not None:
                paired += self._pair(block)
        self.summary, self.paired = summary, paired

    def _pair(self, block: LossBlock) -> Summary:
        return Query(self.quantity, whole_counts=False)(self.settings.names, block)

    def uppers(self, side: Side) -> Floats:
        """For each contender, the bound on its variable, or on one minus it."""
        tally = self.evidence.tallies[side == "lower"]
        each = Statistics.of_candidates(tally, self.prior.masses, self.method.bets)
        return self.method.uppers(side, each)

    def certificate(
        self,
        headline: Choice | PredictorChoice,
        *,
        listed: int = LEADERS_LISTED,
        reading: ReadOptions | None = None,
        warnings: Sequence[str] = (),
        columns: Columns | None = None,
    ) -> Certificate:
        """The headline's claim, then those of the `listed` best candidates."""
        summary = self.summary
        event = Event(
            self.evidence,
            self.prior,
            self.budget.available,
            self.quantity,
            bound=self.method.bound,
            two_sided=True,
            anytime=True,
        )
        if not isinstance(headline, Choice):
            headline = event.best_mixture() if headline == "mixture" else event.best_candidate()
        alone = headline.members[0] if len(headline.members) == 1 else None
        leaders = event.leaders(listed) if listed else []
        return issue(
            [event.argue([headline, *(Choice.on(h) for h in leaders if h != alone)])],
            self.budget,
            premises=missing_premises(summary.missing),
            data_hash=summary.data_hash,
            reading=reading,
            warnings=warnings,
            columns=columns,
        )
