"""One event of probability at least 1 − δ, and the claims that it yields for any posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from riskcert import bounds
from riskcert.bounds.averages import posterior_mean_up
from riskcert.bounds.rounding import float_down, ratio_up
from riskcert.certificate.proofs.selection import (
    BoundName,
    Candidate,
    Mixture,
    SelectionProof,
    UniformPrior,
    table_predictor,
)
from riskcert.certificate.records import Claim, Scale
from riskcert.errors import InputError
from riskcert.evidence.summary import Summary
from riskcert.evidence.tally import Tally
from riskcert.rules.assembly import Argument
from riskcert.rules.claims import make_claim
from riskcert.rules.methods.bound import OCCAM_BOUNDS, Side, choose_method
from riskcert.rules.methods.statistics import (
    Floats,
    Statistics,
    coin_bet_bounds,
    occam_bounds,
    pac_bayes_bounds,
)
from riskcert.rules.selection.mixture import best_mixture
from riskcert.rules.selection.priors import Choice, Prior


@dataclass(frozen=True)
class _OneSide:
    """An upper bound on the mean of one tally, and what it would be with no KL to pay."""

    risk: float
    upper: float
    upper_without_kl: float
    bet: float | None = None


class Event:
    """Fixes prior, bound and δ. Everything that it then answers holds together, at no further δ.

    `bound` and `lam` must have been chosen without the losses; "exact" needs a 0-1 loss. With
    `anytime` the bound is "betting" at bets that ignore n, so that the events built from a growing
    summary are all one event. `paired` says that the losses are differences, often of low variance.
    """

    def __init__(
        self,
        summary: Summary,
        prior: Prior,
        delta: float,
        *,
        bound: BoundName,
        scale: Scale,
        loss: str,
        unit: str = "example",
        lam: float | None = None,
        two_sided: bool = False,
        anytime: bool = False,
        paired: bool = False,
    ) -> None:
        if bound == "exact" and not summary.losses.is_zero_one:
            raise InputError(
                "The exact bound holds for 0-1 losses only, and these have values in between. "
                "Leave the bound out to get a betting bound."
            )
        self._summary = summary
        self._prior = prior
        self._anytime = anytime
        self._scale, self._loss, self._unit = scale, loss, unit
        self._method = choose_method(
            bound,
            n=summary.n,
            delta=delta,
            typical_kl=prior.typical_kl(),
            two_sided=bool(two_sided),
            lam=lam,
            anytime=anytime,
            paired=paired,
        )

    def leaders(self, count: int) -> list[int]:
        """The candidates with the least bounds. Ties go to the lower mean loss, then by name."""
        tally, names = self._summary.losses, self._summary.names
        totals = ranking = tally.totals()
        # Equal priors and 0-1 losses order the bounds as the errors, so none need be computed.
        if tally.n and not (tally.is_zero_one and isinstance(self._prior.origin, UniformPrior)):
            ranking = self._candidate_bounds("upper", tally, self._prior.masses)
        last = min(count, len(names)) - 1
        contenders = np.flatnonzero(ranking <= np.partition(ranking, last)[last]).tolist()
        return sorted(contenders, key=lambda h: (ranking[h], totals[h], names[h]))[:count]

    def best_candidate(self) -> Choice:
        return Choice.on(self.leaders(1)[0])

    def best_mixture(self) -> Choice:
        # A mean of the candidates' own bounds is least at the best of them.
        if self._method.bound in OCCAM_BOUNDS or not self._summary.n:
            return self.best_candidate()
        return best_mixture(self._method, self._summary.losses, self._prior.masses)

    def argue(self, posteriors: Sequence[Choice]) -> Argument:
        """A claim for each posterior, and the proof that the verifier replays."""
        listed = self._listed(posteriors)
        places = np.zeros(len(self._summary.names), dtype=np.intp)
        places[listed] = np.arange(len(listed))
        claims, mixtures = [], []
        for posterior in posteriors:
            order = np.argsort(places[posterior.members])
            posterior = Choice(posterior.members[order], posterior.weights[order])
            claim, upper_bet, lower_bet = self._claim(posterior)
            claims.append(claim)
            members, weights = places[posterior.members].tolist(), posterior.weights.tolist()
            mixtures.append(Mixture(tuple(members), tuple(weights), upper_bet, lower_bet))
        proof = SelectionProof(
            bound=self._method.bound,
            n=self._summary.n,
            two_sided=self._method.two_sided,
            anytime=self._anytime,
            parameters=self._method.parameters,
            weights=self._method.weights,
            tiers=self._method.tiers,
            prior=self._prior.origin,
            candidate_count=len(self._summary.names),
            candidates=tuple(map(self._candidate, listed)),
            posteriors=tuple(mixtures),
        )
        return Argument(proof, self._method.shares, tuple(claims))

    def _listed(self, posteriors: Sequence[Choice]) -> list[int]:
        """The candidates that the claims involve, in an order that ignores the table's."""
        involved = np.unique(np.concatenate([posterior.members for posterior in posteriors]))
        return sorted(involved.tolist(), key=self._summary.names.__getitem__)

    def _candidate(self, index: int) -> Candidate:
        summary = self._summary
        return Candidate(
            summary.names[index],
            float(self._prior.masses[index]),
            tuple(summary.losses.masses[index].tolist()),
            tuple(summary.gains.masses[index].tolist()) if self._method.two_sided else None,
        )

    def _claim(self, posterior: Choice) -> tuple[Claim, float | None, float | None]:
        prior = self._prior.masses[posterior.members]
        kl = math.inf
        if prior.all():
            kl = float(bounds.kl_categorical(posterior=posterior.weights, prior=prior))
        above = self._one_side("upper", self._summary.losses, posterior, kl)
        below, lower = None, None
        if self._method.two_sided:
            below = self._one_side("lower", self._summary.gains, posterior, kl)
            lower = float_down(1 - Fraction(below.upper))

        unsupported = kl_reason = None
        if math.isinf(kl):
            name = self._summary.names[posterior.members[prior.argmin()]]
            unsupported = f"the posterior has mass on {name!r}, to which the prior gives none"
            kl_reason = f"infinite: {unsupported}"
        elif self._method.bound in OCCAM_BOUNDS and len(prior) > 1:
            kl_reason = "not used: the bound is the mean of the candidates' own bounds"
        claim = make_claim(
            predictor=table_predictor([self._summary.names[h] for h in posterior.members]),
            loss=self._loss,
            scale=self._scale,
            unit=self._unit,
            bound=self._method.bound,
            n=self._summary.n,
            empirical_risk=above.risk,
            upper=above.upper,
            lower=lower,
            steps={"concentration": above.upper_without_kl, "complexity": above.upper},
            kl=None if kl_reason else kl,
            kl_reason=kl_reason,
            vacuous_reason=unsupported,
        )
        return claim, above.bet, below.bet if below else None

    def _candidate_bounds(self, side: Side, tally: Tally, prior: Floats) -> Floats:
        if self._method.bound in OCCAM_BOUNDS:
            return occam_bounds(self._method, side, tally, prior)
        each = Statistics.of_candidates(tally, prior, self._method.bets)
        return pac_bayes_bounds(self._method, side, each)

    def _one_side(self, side: Side, tally: Tally, posterior: Choice, kl: float) -> _OneSide:
        if not tally.n:
            return _OneSide(1.0, 1.0, 1.0)
        method, weights = self._method, posterior.weights
        tally, prior = tally.select(posterior.members), self._prior.masses[posterior.members]
        mixed = Statistics.of_candidates(tally, prior, method.bets).mixed(weights, kl)
        risk = float(mixed.risk[0]) if len(weights) > 1 else ratio_up(*tally.exact_mean(0))

        if method.bound in OCCAM_BOUNDS:
            each = occam_bounds(method, side, tally, np.stack([prior, np.ones_like(prior)]))
            paid, unpaid = np.minimum(posterior_mean_up(each, weights), 1.0).tolist()
            return _OneSide(risk, paid if math.isfinite(kl) else 1.0, unpaid)
        bet = None
        if method.bound == "coin-betting":
            bet = float(method.bets[coin_bet_bounds(method, side, mixed).argmin()])
        paid, unpaid = (
            float(pac_bayes_bounds(method, side, of)[0]) for of in (mixed, mixed.without_kl())
        )
        return _OneSide(risk, paid, unpaid, bet)
