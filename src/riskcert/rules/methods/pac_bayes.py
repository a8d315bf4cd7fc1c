"""Bounds that hold for every posterior at once, and charge it its KL from the prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.bounds.moments import log_xi
from riskcert.bounds.rounding import ratio_down, up
from riskcert.certificate.proofs.methods import Side
from riskcert.rules.grids import ANYTIME, Ladder, bet_of, variance_ladder
from riskcert.rules.methods.bound import Bound, Floats, Knob, Method, Setting, Statistics

_COIN_BETS = -np.expm1(-np.geomspace(1e-5, 20, 240))


def _ladder(setting: Setting) -> Ladder:
    if setting.lam is not None:
        return [float(setting.lam)], [1]
    if setting.anytime:
        return ANYTIME
    return variance_ladder(setting.n, setting.per_side, setting.typical_kl, paired=setting.paired)


class Betting(Bound):
    knob = Knob("C", 20.0)
    offers_anytime = True

    def plan(self, setting: Setting) -> Method:
        points, weights = _ladder(setting)
        stakes = tuple(ratio_down(weight, sum(weights)) for weight in weights)
        return Method(self, setting.side_shares(), tuple(map(bet_of, points)), stakes)

    def bets(self, method: Method) -> Floats:
        return np.array(method.parameters)

    def points(self, method: Method) -> list[tuple[float, float]]:
        stakes = zip(method.parameters, method.weights, strict=True)
        return [(-math.log1p(-bet), stake * method.shares["upper"]) for bet, stake in stakes]

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return np.asarray(
            bounds.betting(
                log_losses=of.log_losses.T,
                kl=of.kl,
                n=of.n,
                delta=method.shares[side],
                bets=method.bets,
                weights=np.array(method.weights),
            )
        )


class OnGrid(Bound):
    """Each point of the grid is an event of its own, with its own share."""

    takes_lambda = True

    def plan(self, setting: Setting) -> Method:
        ladder = _ladder(setting)
        return Method(self, setting.grid_shares(ladder), tuple(ladder[0]))

    def points(self, method: Method) -> list[tuple[float, float]]:
        return list(zip(method.parameters, method.deltas("upper").tolist(), strict=True))

    @staticmethod
    def _grid(method: Method, side: Side, of: Statistics) -> tuple[Floats, dict[str, Any]]:
        given = {"risk": of.risk, "kl": of.kl, "n": of.n, "delta": method.deltas(side)[:, None]}
        return np.array(method.parameters)[:, None], given


class Hoeffding(OnGrid):
    knob = Knob("λ", 8.0)

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        points, given = self._grid(method, side, of)
        return np.asarray(np.min(bounds.hoeffding(**given, lam=points), axis=0))


class Catoni(OnGrid):
    knob = Knob("C", 20.0)

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        points, given = self._grid(method, side, of)
        return np.asarray(np.min(bounds.catoni(**given, c=points), axis=0))


class Kl(Bound):
    """The kl bound, whose one event covers both sides and all its consequences."""

    def plan(self, setting: Setting) -> Method:
        parameters = () if setting.lam is None else (float(setting.lam),)
        return Method(self, {"both": setting.delta}, parameters)

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return np.asarray(bounds.pac_bayes_kl(**self._given(method, of)))

    @staticmethod
    def _given(method: Method, of: Statistics) -> dict[str, Any]:
        return {"risk": of.risk, "kl": of.kl, "n": of.n, "delta": method.shares["both"]}


@dataclass(frozen=True)
class Relaxation(Kl):
    formula: Callable[..., Floats]

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return self.formula(**self._given(method, of))


class Thiemann(Relaxation):
    knob = Knob("λ", 1.99, in_advance=False, limit=2)
    takes_lambda = True

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        if not method.parameters:  # at its best λ it is the quadratic bound
            return super().evaluate(method, side, of)
        return np.asarray(bounds.thiemann(**self._given(method, of), lam=method.parameters[0]))


class CoinBetting(Kl):
    def bets(self, method: Method) -> Floats:
        return _COIN_BETS

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        best_bet = self._each(method, of).min(axis=0)
        return np.asarray(np.minimum(super().evaluate(method, side, of), best_bet))

    def witnesses(self, method: Method, side: Side, of: Statistics) -> Floats:
        return np.asarray(_COIN_BETS[self._each(method, of).argmin(axis=0)])

    @staticmethod
    def _each(method: Method, of: Statistics) -> Floats:
        """Once ln ξ(n) is paid, every bet lies on one event: a row of bounds for each."""
        return np.asarray(
            bounds.fixed_bet(
                log_loss=of.log_losses,
                kl=up(of.kl + log_xi(of.n)),
                n=of.n,
                delta=method.shares["both"],
                u=_COIN_BETS[:, None],
            )
        )
