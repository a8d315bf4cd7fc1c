"""What a monitor fixes at the start, and the running summary from which it certifies.

For each candidate h and bet u, the wealth Πᵢ (1 − uℓᵢ)/(1 − uR(h)) is a martingale of mean 1, and
so is its average over a prior and a ladder of bets that never change. By Ville's inequality that
average stays below 1/δ for ever. Every certificate of a monitor follows from that one event and its
mirror image, which take δ/2 each. The summary can only understate the wealth.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.selection import PriorOrigin
from riskcert.certificate.quantities import Mean
from riskcert.certificate.reading import Columns, ReadOptions
from riskcert.certificate.records import Fraction01, Probability, Record, Scale
from riskcert.errors import InputError
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.queries import missing_premises
from riskcert.evidence.summary import Summariser, Summary
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.methods.bound import Method, Setting
from riskcert.rules.methods.table import bound_named, planned
from riskcert.rules.selection.event import Event
from riskcert.rules.selection.priors import Choice, Prior, Weights
from riskcert.tables.guarantee import PredictorChoice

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

    @classmethod
    def chosen(
        cls,
        names: Sequence[str],
        budget: Budget,
        scale: Scale,
        prior: Weights | None,
        tried: int | None,
    ) -> Self:
        is_text = all(name.encode(errors="replace").decode() == name for name in names)
        if not (names and is_text) or len(set(names)) < len(names):
            raise InputError(
                f"The candidates are {list(names)!r:.200}. "
                "Give at least one, each with its own name in valid Unicode."
            )
        if prior is not None and tried is not None:
            raise InputError("Give a prior or the number tried, not both.")
        weights = Prior.uniform(len(names), tried) if prior is None else Prior.given(prior, names)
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
        )


class Tracker:
    """Its size depends on the number of candidates alone."""

    def __init__(self, settings: Settings, summary: Summary | None = None) -> None:
        self.settings = settings
        self.budget = Budget(settings.delta, settings.attempts)
        self.prior = Prior(np.array(settings.prior), settings.prior_origin)
        self.method = anytime_method(self.budget.available)
        self.summarise = Summariser(settings.names)
        nothing = np.zeros((0, len(settings.names)), dtype=np.uint8)
        self.summary = summary or self.summarise(LossBlock(nothing, nothing, 1))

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
        summary, scale = self.summary, self.settings.scale
        loss = "0-1" if summary.losses.is_zero_one and summary.n else "bounded"
        event = Event(
            summary,
            self.prior,
            self.budget.available,
            Mean(loss, scale),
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
