"""One event of probability at least 1 − δ, and the claims that it yields for any posterior."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskcert import bounds
from riskcert.bounds.rounding import posterior_mean_up, ratio_up
from riskcert.certificate.families import CANDIDATES, Family
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.selection import (
    Candidate,
    Counted,
    Masses,
    Mixture,
    SelectionProof,
    UniformPrior,
)
from riskcert.certificate.quantities import AnyQuantity
from riskcert.errors import InputError, RiskcertError
from riskcert.evidence.summary import Summary
from riskcert.evidence.tally import Tally
from riskcert.evidence.weighting import LoggedLosses, WithWeights
from riskcert.rules.claims import Argument, Figures, mirrored
from riskcert.rules.methods import gaffke
from riskcert.rules.methods.bound import Bound, Evidence, Setting, Statistics
from riskcert.rules.methods.table import default_bound, planned
from riskcert.rules.selection.mixture import best_mixture
from riskcert.rules.selection.priors import Choice, Prior


class _OneSide(NamedTuple):
    """An upper bound on the mean of one tally, and what it would be with no KL to pay."""

    risk: float
    upper: float
    upper_without_kl: float
    kl: float
    witness: float | None = None


class Event:
    """Fixes prior, bound and δ. Everything that it then answers holds together, at no further δ.

    `summary` is of the variable that `quantity` describes. `bound` and `lam` must have been chosen
    without the losses. With `anytime` the plan ignores n, so that the events built from a growing
    summary are all one event.
    """

    def __init__(
        self,
        summary: Summary,
        prior: Prior,
        delta: float,
        quantity: AnyQuantity,
        *,
        bound: Bound | None = None,
        lam: float | None = None,
        two_sided: bool = False,
        anytime: bool = False,
    ) -> None:
        bound = bound or default_bound(quantity, summary)
        if bound.zero_one_only and not summary.losses.is_zero_one:
            raise InputError(
                f"The {bound.name} bound holds for 0-1 losses only, and these have values in "
                "between. Leave the bound out to get one for any loss."
            )
        if summary.n and bool(quantity.mean.weighing) != isinstance(summary.losses, WithWeights):
            raise RiskcertError("A weighted mean has no weights. This is a fault in riskcert.")
        self._summary, self._prior = summary, prior
        self.quantity, self.names = quantity, summary.names
        self._setting = Setting(
            n=summary.n,
            delta=delta,
            typical_kl=prior.typical_kl(),
            two_sided=bool(two_sided),
            lam=lam,
            anytime=anytime,
            paired=quantity.baseline is not None,
        )
        self._method = planned(bound, self._setting)
        self._evidence: dict[Side, Evidence] = {}
        if bound.whole_counts:
            self._round_to_knots()
        else:
            self._evidence["upper"], self._evidence["lower"] = summary.tallies

    def _round_to_knots(self) -> None:
        """A first ranking on few knots decides which candidates get more."""
        losses, gains = self._summary.losses, self._summary.gains
        self._evidence["upper"] = coarse = gaffke.coarse(losses)
        leaders = np.flatnonzero(self._prior.masses)[:2].tolist()
        if len(leaders) > 1:
            leaders = self.leaders(gaffke.NEAR_THE_LEAD)
        self._evidence["upper"] = gaffke.sharpened(coarse, losses, leaders)
        if self._setting.two_sided:
            assert gains is not None, "the query was one-sided"
            self._evidence["lower"] = gaffke.sharpened(gaffke.coarse(gains), gains, leaders)

    def leaders(self, count: int) -> list[int]:
        """The candidates with the least bounds. Ties go to the lower mean loss, then by name."""
        tally, names = self._summary.losses, self._summary.names
        totals = ranking = tally.totals()
        # Equal priors and 0-1 losses order the bounds as the errors, so none need be computed.
        if tally.n and not (tally.is_zero_one and isinstance(self._prior.origin, UniformPrior)):
            each = self._statistics("upper", np.arange(len(names)))
            ranking = self._method.uppers("upper", each)
        last = min(count, len(names)) - 1
        contenders = np.flatnonzero(ranking <= np.partition(ranking, last)[last]).tolist()
        return sorted(contenders, key=lambda h: (ranking[h], totals[h], names[h]))[:count]

    def uppers(self) -> list[float]:
        """Each candidate's own bound, for the variable."""
        everyone = np.arange(len(self._summary.names))
        if not self._summary.n:
            return [1.0] * len(everyone)
        each = self._statistics("upper", everyone)
        found: list[float] = self._method.uppers("upper", each).tolist()
        return found

    def best_candidate(self) -> Choice:
        return Choice.on(self.leaders(1)[0])

    def best_mixture(self) -> Choice:
        # A mean of the candidates' own bounds is least at the best of them.
        if self._method.bound.per_candidate or not self._summary.n:
            return self.best_candidate()
        return best_mixture(self._method, self._summary.tallies[0], self._prior.masses)

    def argue(self, choices: Sequence[Choice], family: Family = CANDIDATES) -> Argument:
        """A claim for each choice, and the proof that the verifier replays."""
        listed = self._listed(choices)
        places = np.zeros(len(self._summary.names), dtype=np.intp)
        places[listed] = np.arange(len(listed))
        choices = [choice.sorted_by(places) for choice in choices]
        above = self._side("upper", choices)
        below = self._side("lower", choices) if self._setting.two_sided else [None] * len(choices)
        proof = SelectionProof(
            quantity=self.quantity,
            family=family,
            **self._method.record(self._setting),
            anytime=self._setting.anytime,
            weights=self._method.weights,
            tiers=self._method.tiers,
            prior=self._prior.origin,
            candidate_count=len(self._summary.names),
            candidates=self._candidates(listed, choices[0]),
            posteriors=tuple(
                Mixture(
                    tuple(places[choice.members].tolist()),
                    tuple(choice.weights.tolist()),
                    upper.witness,
                    lower.witness if lower else None,
                )
                for choice, upper, lower in zip(choices, above, below, strict=True)
            ),
        )
        figures = list(map(_figures, above, below))
        if isinstance(self._summary.losses, LoggedLosses) and any(
            each.lower is not None and each.lower > each.upper for each in figures
        ):
            raise InputError(
                "The mean of the importance ratios is so far above 1 that the two ends of an "
                "interval cross. Check that each is the new policy's chance over the old one's."
            )
        return Argument.of(proof, self._method.shares, figures)

    def retest(self, side: Side, delta: float, names: Sequence[str]) -> Argument:
        """Some candidates of a one-sided event again, at another δ.

        For the lower side it bounds one minus the variable, so only its proof and figures count.
        """
        other, members = copy.copy(self), [self.names.index(name) for name in names]
        other._setting = replace(self._setting, delta=delta)
        other._method = planned(self._method.bound, other._setting)
        if side == "lower" and self._method.bound.whole_counts:
            gains, leaders = self._summary.gains, members[: gaffke.NEAR_THE_LEAD]
            assert gains is not None, "the query was one-sided"
            other._evidence = {"upper": gaffke.sharpened(gaffke.coarse(gains), gains, leaders)}
        elif side == "lower":
            other._evidence = {"upper": self._evidence["lower"]}
        return other.argue([Choice.on(at) for at in members])

    def _listed(self, choices: Sequence[Choice]) -> list[int]:
        """The candidates that the claims involve, in an order that ignores the table's."""
        involved = np.unique(np.concatenate([choice.members for choice in choices]))
        return sorted(involved.tolist(), key=self._summary.names.__getitem__)

    def _candidates(self, listed: list[int], headline: Choice) -> tuple[Candidate, ...]:
        def records(side: Side) -> Sequence[Masses | Counted]:
            of = self._evidence[side]
            if isinstance(of, Tally):
                return list(map(tuple, of.masses[listed].tolist()))
            in_parts = np.isin(listed, headline.members) & (side == "upper")
            each = self._statistics(side, np.array(listed))
            return gaffke.records(self._method, side, each, in_parts.tolist())

        names, prior = self._summary.names, self._prior.masses
        sides = zip(listed, *map(records, self._setting.sides), strict=True)
        return tuple(Candidate(names[at], float(prior[at]), *own) for at, *own in sides)

    def _side(self, side: Side, choices: Sequence[Choice]) -> list[_OneSide]:
        """Single candidates are many, so they are bounded together."""
        alone = [choice.members[0] for choice in choices if len(choice.members) == 1]
        singles = iter(self._singles(side, np.array(alone)) if alone else ())
        return [
            next(singles) if len(choice.members) == 1 else self._mixture(side, choice)
            for choice in choices
        ]

    def _statistics(self, side: Side, members: np.ndarray) -> Statistics:
        tally = self._evidence[side]
        with np.errstate(invalid="ignore"):  # with no rows there is no mean, and none is used
            return Statistics.of_candidates(
                tally.select(members), self._prior.masses[members], self._method.bets
            )

    def _singles(self, side: Side, members: np.ndarray) -> list[_OneSide]:
        each = self._statistics(side, members)
        assert each.tally is not None
        found = self._bounded(side, each)
        if not each.n:
            return found
        return [
            one._replace(risk=ratio_up(*each.tally.exact_mean(at))) for at, one in enumerate(found)
        ]

    def _mixture(self, side: Side, choice: Choice) -> _OneSide:
        each, prior = self._statistics(side, choice.members), self._prior.masses[choice.members]
        kl = math.inf
        if prior.all():
            kl = float(bounds.kl_categorical(posterior=choice.weights, prior=prior))
        mixed = each.mixed(choice.weights, kl)
        if not (self._method.bound.per_candidate and each.n):
            return self._bounded(side, mixed)[0]
        own = np.stack([self._method.uppers(side, of) for of in (each, each.without_kl())])
        paid, unpaid = np.minimum(posterior_mean_up(own, choice.weights), 1.0).tolist()
        return _OneSide(float(mixed.risk[0]), paid if math.isfinite(kl) else 1.0, unpaid, kl)

    def _bounded(self, side: Side, of: Statistics) -> list[_OneSide]:
        if not of.n:
            return [_OneSide(1.0, 1.0, 1.0, kl) for kl in of.kl.tolist()]
        paid = self._method.uppers(side, of)
        # Only the upper bound is shown in parts.
        unpaid = self._method.uppers(side, of.without_kl()) if side == "upper" else paid
        witnesses = self._method.bound.witnesses(self._method, side, of)
        columns = [of.risk, paid, unpaid, of.kl, *([] if witnesses is None else [witnesses])]
        return [_OneSide(*row) for row in np.column_stack(columns).tolist()]


def _figures(above: _OneSide, below: _OneSide | None) -> Figures:
    lower = mirrored(below.upper) if below else None
    return Figures(above.risk, (above.upper_without_kl, above.upper), above.kl, lower)
