"""What the rows so far show about a target: its verdict, and who need not be scored any more."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.api.guarantee import PredictorChoice
from riskcert.certificate.document import Certificate, statements
from riskcert.certificate.gate import Limit, Required, of_candidates, whom_meant
from riskcert.certificate.proofs.methods import Side
from riskcert.errors import InputError
from riskcert.messages import listed
from riskcert.monitoring.tracker import Dropped, Tracker
from riskcert.rules.assembly import with_gate
from riskcert.rules.claims import mirrored
from riskcert.rules.methods.bound import Floats

Verdict = Literal["certified", "ruled out", "undecided"]
Mask = NDArray[np.bool_]

_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True)
class Target(Limit):
    """A limit, and whom it is for. A mixture is ruled out once all its candidates are."""

    predictor: PredictorChoice = "best"
    require: Required = ()

    def among(self, names: tuple[str, ...]) -> "Target":
        """The same target, once those whom it requires are found among the candidates."""
        given = [self.require] if isinstance(self.require, str | int) else list(self.require)
        if whom := next((each for each in ("all", "best") if each in given), None):
            return replace(self, require=whom)  # type: ignore[arg-type]
        for name in {*map(str, given)} - {*names}:
            raise InputError(f"The required candidate {name!r} is not among {listed(names)}.")
        return replace(self, require=tuple(map(str, given)))

    def whom(self, tracker: Tracker) -> Required:
        """Empty where there are several candidates, and the user has not said."""
        is_plain = self.predictor == "mixture" or len(tracker.contenders) == 1
        return self.require or ("best" if is_plain else ())

    def verdict(self, tracker: Tracker) -> Verdict:
        """It comes from a certificate. The bets' wealth only says when one is worth issuing."""
        if (share := self._share(tracker)) is None:
            return "undecided"
        names, limit = tracker.contenders, -1e-9 if share < 0 else float(min(share, Fraction(1)))
        # A dropped candidate's bounds decay, but what they once showed still holds.
        failed = np.isin(names, [name for name, it in tracker.dropped.items() if it.floor > share])
        wealth = _wealth(tracker, "upper", limit)
        best = wealth.sum() if self.predictor == "mixture" else wealth.max()
        may_pass = ~(np.append(wealth, best) < _ALMOST_ONE) | (limit >= 1)
        may_fail = ~(_wealth(tracker, "lower", 1 - limit) < _ALMOST_ONE) | (limit < 0) | failed
        if self._reading(tracker, may_pass, may_fail) == "undecided":
            return "undecided"

        said = statements(tracker.certificate(self.predictor, listed=len(names)))
        own = [*map(of_candidates(said).__getitem__, names)]
        passes = np.array([self.is_met(each) for each in (*own, said[0])])
        fails = np.array([self.is_ruled_out(each) for each in own]) | failed
        if (verdict := self._reading(tracker, passes, fails)) is None:
            whom_meant(*(np.array(names)[each].tolist() for each in (passes[:-1], fails)))
        return verdict or "undecided"

    def _reading(self, tracker: Tracker, passes: Mask, fails: Mask) -> Verdict | None:
        """`passes` ends with the predictor's own. None if the user must say whom they mean."""
        whom, read = self.whom(tracker), self._read(tracker)
        if passes[-1] if whom == "best" else passes[:-1][read].all():
            return "certified"
        if fails.all() if whom in ("best", ()) else fails[read].any():
            return "ruled out"
        return None if not whom and passes.any() and fails.any() else "undecided"

    def _read(self, tracker: Tracker) -> Mask:
        """The candidates whose own bounds the verdict reads."""
        whom = self.whom(tracker) if self.is_set else "best"
        named = tracker.contenders if whom in ("all", ()) else () if whom == "best" else whom
        return np.array([name in named for name in tracker.contenders])

    def _share(self, tracker: Tracker) -> Fraction | None:
        """The limit as a value of the variable, which lies in [0, 1]."""
        ceiling, span = self.ceiling(tracker.quantity), tracker.quantity.span()
        return None if ceiling is None else (ceiling - span.least) / span.width

    def gated(self, tracker: Tracker, certificate: Certificate) -> Certificate:
        require = self.require
        if self.is_set and not self.whom(tracker):
            met = {
                name: self.is_met(it) for name, it in of_candidates(statements(certificate)).items()
            }
            require = whom_meant(
                *([name for name in met if met[name] == it] for it in (True, False))
            )
        return with_gate(certificate, self, require)

    def hopeless(self, tracker: Tracker) -> dict[str, Dropped]:
        """Those not yet dropped that cannot pass, or are surely beaten where that is all they face.

        A dropped candidate's later results count as missing, which can only lower its bets' wealth.
        So the one event still holds, whenever and why ever it was dropped.
        """
        names, n, share = tracker.contenders, tracker.summary.n, self._share(tracker)
        if not n or len(tracker.dropped) >= len(names) - 1:
            return {}
        uppers, gains, read = tracker.uppers("upper"), tracker.uppers("lower"), self._read(tracker)
        best, found = int(uppers.argmin()), {}
        for at, floor in enumerate(map(mirrored, gains)):
            if share is not None and floor > share:
                found[names[at]] = Dropped(n, floor, None)
            elif floor > uppers[best] and not read[at]:
                found[names[at]] = Dropped(n, floor, names[best])
        return {name: why for name, why in found.items() if name not in tracker.dropped}


def _wealth(tracker: Tracker, side: Side, mean: float) -> Floats:
    """Each candidate's share of the wealth of the bets against `mean`, where 1 refutes it."""
    method, summary = tracker.method, tracker.evidence
    bets = method.bets[:, None]
    wealth = np.log(method.deltas(side) * method.weights)[:, None]
    if summary.n:
        tally = summary.tallies[side == "lower"]
        log_losses = -np.log1p(-bets * tally.knots) @ tally.masses.T / tally.column_mass
        wealth = wealth + summary.n * (-np.log1p(-bets * mean) - log_losses)
    # The limits keep exp from overflowing, and off its slow path for subnormal results.
    return np.asarray(np.exp(np.clip(wealth, -100, 700)).sum(axis=0) * tracker.prior.masses)
