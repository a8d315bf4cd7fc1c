"""One event of probability at least 1 − δ, and the claims that it yields for any posterior."""

import copy
import math
from collections import defaultdict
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
from riskcert.rules.methods.bound import Asked, Bound, Evidence, Floats, Method, Setting, Statistics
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
        self._is_coarse, self._in_parts = bound.whole_counts, True
        if bound.whole_counts:
            self._evidence["upper"] = gaffke.coarse(summary.losses)
        else:
            self._evidence["upper"], self._evidence["lower"] = summary.tallies

    def _sharpen(self, leaders: Sequence[int]) -> None:
        losses, gains, coarse = self._summary.losses, self._summary.gains, self._evidence["upper"]
        assert isinstance(coarse, gaffke.Table)
        self._evidence["upper"], self._is_coarse = gaffke.sharpened(coarse, losses, leaders), False
        if self._setting.two_sided:
            assert gains is not None, "the query was one-sided"
            self._evidence["lower"] = gaffke.sharpened(gaffke.coarse(gains), gains, leaders)

    def leaders(self, count: int) -> list[int]:
        """The candidates with the least bounds. Ties go to the lower mean loss, then by name."""
        _sharpen_each([self])
        return _leaders_each([self], count)[0]

    def _needs_bounds_to_rank(self) -> bool:
        """Equal priors and 0-1 losses order the bounds as the errors."""
        tally, is_even = self._summary.losses, isinstance(self._prior.origin, UniformPrior)
        return not (tally.is_zero_one and is_even)

    def _first(self, count: int, uppers: Floats | None) -> list[int]:
        totals, names = self._summary.losses.totals(), self.names
        ranking = totals if uppers is None else uppers
        last = min(count, len(names)) - 1
        contenders = np.flatnonzero(ranking <= np.partition(ranking, last)[last]).tolist()
        return sorted(contenders, key=lambda h: (ranking[h], totals[h], names[h]))[:count]

    def best_candidate(self) -> Choice:
        return Choice.on(self.leaders(1)[0])

    def best_mixture(self) -> Choice:
        # A mean of the candidates' own bounds is least at the best of them.
        if self._method.bound.per_candidate or not self._summary.n:
            return self.best_candidate()
        return best_mixture(self._method, self._summary.tallies[0], self._prior.masses)

    def argue(self, choices: Sequence[Choice], family: Family = CANDIDATES) -> Argument:
        """A claim for each choice, and the proof that the verifier replays."""
        return argue_each([self], [choices], family)[0]

    def _argument(
        self, choices: Sequence[Choice], singles: dict[Side, list[_OneSide]], family: Family
    ) -> Argument:
        listed = self._listed(choices)
        places = np.zeros(len(self._summary.names), dtype=np.intp)
        places[listed] = np.arange(len(listed))
        choices = [choice.sorted_by(places) for choice in choices]
        sides = {side: self._side(side, choices, own) for side, own in singles.items()}
        above = sides["upper"]
        below = sides["lower"] if self._setting.two_sided else [None] * len(choices)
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

    def _again(self, side: Side, delta: float, members: Sequence[int]) -> "Event":
        other = copy.copy(self)
        other._in_parts = False
        other._setting = replace(self._setting, delta=delta)
        other._method = planned(self._method.bound, other._setting)
        if side == "lower" and self._method.bound.whole_counts:
            gains, leaders = self._summary.gains, members[: gaffke.NEAR_THE_LEAD]
            assert gains is not None, "the query was one-sided"
            other._evidence = {"upper": gaffke.sharpened(gaffke.coarse(gains), gains, leaders)}
        elif side == "lower":
            other._evidence = {"upper": self._evidence["lower"]}
        return other

    def _listed(self, choices: Sequence[Choice]) -> list[int]:
        """The candidates that the claims involve, in an order that ignores the table's."""
        involved = {at for choice in choices for at in choice.members.tolist()}
        return sorted(involved, key=self._summary.names.__getitem__)

    def _candidates(self, listed: list[int], headline: Choice) -> tuple[Candidate, ...]:
        def records(side: Side) -> Sequence[Masses | Counted]:
            of = self._evidence[side]
            if isinstance(of, Tally):
                return list(map(tuple, of.masses[listed].tolist()))
            shown = {*headline.members.tolist()} if self._in_parts and side == "upper" else ()
            each = self._statistics(side, np.array(listed))
            return gaffke.records(self._method, side, each, [at in shown for at in listed])

        names, prior = self._summary.names, self._prior.masses
        sides = zip(listed, *map(records, self._setting.sides), strict=True)
        return tuple(Candidate(names[at], float(prior[at]), *own) for at, *own in sides)

    def _side(self, side: Side, choices: Sequence[Choice], alone: list[_OneSide]) -> list[_OneSide]:
        singles = iter(alone)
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

    def _mixture(self, side: Side, choice: Choice) -> _OneSide:
        each, prior = self._statistics(side, choice.members), self._prior.masses[choice.members]
        kl = math.inf
        if prior.all():
            kl = float(bounds.kl_categorical(posterior=choice.weights, prior=prior))
        mixed = each.mixed(choice.weights, kl)
        if not (self._method.bound.per_candidate and each.n):
            return _bounded([(self, side, mixed)])[0][0]
        own = np.stack([self._method.uppers(side, of) for of in (each, each.without_kl())])
        paid, unpaid = np.minimum(posterior_mean_up(own, choice.weights), 1.0).tolist()
        return _OneSide(float(mixed.risk[0]), paid if math.isfinite(kl) else 1.0, unpaid, kl)


def uppers_each(events: Sequence[Event]) -> list[Floats]:
    """In each event, each candidate's own bound for the variable."""
    _sharpen_each(events)
    return _everyones(events)


def argue_each(
    events: Sequence[Event], choices: Sequence[Sequence[Choice]], family: Family = CANDIDATES
) -> list[Argument]:
    """Each event's `argue`. Single candidates are many, so all of them are bounded together."""
    _sharpen_each(events)
    alone = [[choice.members[0] for choice in own if len(choice.members) == 1] for own in choices]
    asked = [
        (event, side, event._statistics(side, np.array(members)))
        for event, members in zip(events, alone, strict=True)
        for side in event._setting.sides
        if members
    ]
    found = iter(_bounded(asked))
    return [
        event._argument(
            own, {side: next(found) if members else [] for side in event._setting.sides}, family
        )
        for event, own, members in zip(events, choices, alone, strict=True)
    ]


def retest_each(
    events: Sequence[Event], side: Side, delta: float, names: Sequence[Sequence[str]]
) -> list[Argument]:
    """Some candidates of each one-sided event again, at another δ.

    For the lower side it bounds one minus the variable, so only its proof and bounds count.
    """
    _sharpen_each(events)
    members = [[*map(event.names.index, own)] for event, own in zip(events, names, strict=True)]
    others = [event._again(side, delta, own) for event, own in zip(events, members, strict=True)]
    return argue_each(others, [[*map(Choice.on, own)] for own in members])


def _sharpen_each(events: Sequence[Event]) -> None:
    """A first ranking on few knots decides which candidates get more."""
    leaders = {e: np.flatnonzero(e._prior.masses)[:2].tolist() for e in events if e._is_coarse}
    contested = [event for event, own in leaders.items() if len(own) > 1]
    leaders.update(zip(contested, _leaders_each(contested, gaffke.NEAR_THE_LEAD), strict=True))
    for event, own in leaders.items():
        event._sharpen(own)


def _leaders_each(events: Sequence[Event], count: int) -> list[list[int]]:
    ranked = [event for event in events if event._needs_bounds_to_rank()]
    uppers = dict(zip(ranked, _everyones(ranked), strict=True))
    return [event._first(count, uppers.get(event)) for event in events]


def _everyones(events: Sequence[Event]) -> list[Floats]:
    each = ((e._method, e._statistics("upper", np.arange(len(e.names)))) for e in events)
    return _uppers([(method, "upper", of) for method, of in each])


def _uppers(asked: Sequence[Asked]) -> list[Floats]:
    """With no rows a bound is 1."""
    found, places = [np.ones(len(of.kl)) for _, _, of in asked], defaultdict(list)
    for at, (method, _, of) in enumerate(asked):
        if of.n:
            places[method.bound].append(at)
    for bound, own in places.items():
        for at, uppers in zip(own, bound.evaluate_each([asked[at] for at in own]), strict=True):
            found[at] = uppers
    return found


def _bounded(asked: Sequence[tuple[Event, Side, Statistics]]) -> list[list[_OneSide]]:
    paid = [(event._method, side, of) for event, side, of in asked]
    # Only the upper bound is shown in parts.
    in_parts = [at for at, (e, side, _) in enumerate(asked) if e._in_parts and side == "upper"]
    uppers = _uppers(paid + [(*paid[at][:2], paid[at][2].without_kl()) for at in in_parts])
    unpaid = dict(zip(in_parts, uppers[len(paid) :], strict=True))
    return [_sides(*each, uppers[at], unpaid.get(at, uppers[at])) for at, each in enumerate(paid)]


def _sides(
    method: Method, side: Side, of: Statistics, paid: Floats, unpaid: Floats
) -> list[_OneSide]:
    if not of.n:
        return [_OneSide(1.0, 1.0, 1.0, kl) for kl in of.kl.tolist()]
    risks, tally = of.risk, of.tally
    if tally is not None:
        risks = np.array([ratio_up(*tally.exact_mean(at)) for at in range(len(paid))])
    witnesses = method.bound.witnesses(method, side, of)
    columns = [risks, paid, unpaid, of.kl, *([] if witnesses is None else [witnesses])]
    return [_OneSide(*row) for row in np.array(columns).T.tolist()]


def _figures(above: _OneSide, below: _OneSide | None) -> Figures:
    lower = mirrored(below.upper) if below else None
    return Figures(above.risk, (above.upper_without_kl, above.upper), above.kl, lower)
