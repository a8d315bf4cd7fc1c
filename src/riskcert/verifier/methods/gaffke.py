"""Gaffke's bound in ball arithmetic, from whole counts at knots.

Searching in balls would be slow, so a proof names a point and the trapezoid sum that shows the tail
there to be small. Every such sum is an upper bound on the tail, so a false hint proves nothing. The
issuer bounded the same sum with its float errors added, so an honest hint always passes.
"""

import math
import operator
from collections.abc import Sequence
from fractions import Fraction

from flint import acb, arb, arb_poly, ctx
from msgspec.structs import replace

from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.verifier.arithmetic import at_most_one, binomial_upper
from riskcert.verifier.methods.view import Setup, View
from riskcert.verifier.replay import require

_STEPS = 2**30
# The share of the level that may pay for taking the rounding back.
_ROUNDING_SHARE = 2.0**-9
# Far beyond a float's 53. A count magnifies the error, and each squaring widens a complex ball.
_SUM_BITS = 112
# On the imaginary axis, a polynomial with so many real roots cancels half as many bits at most.
_MOST_ROOTS = 64


def gaffke(plan: Setup, view: View) -> arb:
    assert view.counted is not None
    plain = gaffke_upper(view.counted, plan.shares[view.side] * (-view.kl).exp())
    if (weighed := view.counted.weighed) is None:
        return plain
    if weighed.scale:  # a lower bound on a mean that is never negative scales with its values
        unscaled = 1 - weighed.scale * (1 - plain)
        return at_most_one(unscaled) if unscaled.upper() > 0 else arb(0)
    # Filled with the true mean R, the losses have the mean R, and a higher fill only raises them.
    # So were R between the bound and the fill, or above both, a valid test would have refuted it.
    return plain if plain <= arb(weighed.fill) / _STEPS else arb(1)


def mean_loss(column: Counted) -> arb:
    if weighed := column.weighed:
        return arb(weighed.loss) / weighed.weight if weighed.weight else arb(1)
    return arb(column.total) / (_STEPS * sum(column.counts))


def check_counts(column: Counted, n: int, name: str) -> None:
    knots, counts = column.knots, column.counts
    require(
        len(knots) == len(counts) and sum(counts) == n and all(counts),
        f"the summary of {name!r} does not add up to n = {n}",
    )
    require(all(map(operator.lt, knots, knots[1:])), f"the knots of {name!r} do not ascend")
    require(_excess(column) >= 0, f"the losses of {name!r} add up to more than their counts allow")


def check_weights(column: Counted, n: int, name: str, *, ratios: bool) -> None:
    """The plain losses must add up to what the weighted sums give at their fill or scale."""
    weighed, whole = column.weighed, n * _STEPS
    assert weighed is not None
    if ratios:
        loss = max(whole - math.floor(Fraction(weighed.scale) * (whole - column.total)), 0)
        fits = (weighed.loss, weighed.weight, weighed.fill) == (loss, whole, 0)
    else:
        total = weighed.loss + math.ceil(Fraction(weighed.fill * (whole - weighed.weight), _STEPS))
        fits = column.total == total and weighed.loss <= weighed.weight
    require(
        fits and ratios == (weighed.scale > 0) and weighed.effective <= n,
        f"the weighted sums of {name!r} do not fit its losses",
    )
    if other := weighed.without_kl:
        own = other.weighed and replace(other.weighed, fill=weighed.fill)
        require(own == replace(weighed, without_kl=None), f"{name!r} has two sets of weights")
        check_counts(other, n, name)
        check_weights(other, n, name, ratios=ratios)


def gaffke_upper(column: Counted, level: arb) -> arb:
    """A ball whose top is proved to be at least the bound at `level`."""
    knots, counts, hint, credit = column.knots, column.counts, column.hint, arb(0)
    if hint.taken_back:
        excess, scatter = arb(_excess(column)) / _STEPS, arb(column.scatter) / _STEPS
        credit = _credit(sum(counts) + 1, excess, scatter, level * _ROUNDING_SHARE)
        level *= 1 - _ROUNDING_SHARE
    if not hint.terms:
        return at_most_one(_unaided(knots, counts, level) - credit)
    proved = trapezoid_tail(knots, counts, hint) <= level
    return at_most_one(hint.point - credit) if proved else arb(1)


def _excess(column: Counted) -> int:
    added: int = sum(map(operator.mul, column.knots, column.counts)) - column.total
    return added


def trapezoid_tail(knots: Sequence[int], counts: Sequence[int], hint: Hint) -> arb:
    """An upper bound on the chance that the losses and a 1, weighed at random, exceed the point."""
    point, tilt, step, terms = arb(hint.point), arb(hint.tilt), arb(hint.step), hint.terms
    require(
        point < 1 and tilt > 0 and tilt * (1 - point) < 1 and step > 0,
        "a hint for Gaffke's bound is out of range",
    )
    with ctx.workprec(_SUM_BITS + 2 * sum(counts).bit_length()):
        leads = [arb(knot) / _STEPS - point for knot in (*knots, _STEPS)]
        counts, rests = (*counts, 1), [1 - tilt * lead for lead in leads]
        moment = 1 / math.prod(map(operator.pow, rests, counts), start=arb(1))
        slopes = [step * lead / rest for lead, rest in zip(leads, rests, strict=True)]

        # M(s + ikh) is M(s) over the product of (1 − ik·slope)^count.
        products = _products(slopes, counts, terms)
        each = ((1 / (own * acb(tilt, k * step))).real for k, own in enumerate(products, 1))
        total = sum(each, 1 / (2 * tilt))

        turns = [terms * slope for slope in slopes]
        power = sum(c * x * x / (1 + x * x) for x, c in zip(turns, counts, strict=True))
        return arb(moment * (step * total + 1 / (abs(products[-1]) * power)) / arb.pi())


def _products(slopes: Sequence[arb], counts: Sequence[int], terms: int) -> list[acb]:
    """Π (1 − ik·slope)^count for each k from 1, which is Π (x − slope)^count / x^count at 1/(ik).

    The slopes whose counts share a binary digit make one polynomial, which Arb evaluates whole.
    """
    points = [1 / acb(0, k) for k in range(1, terms + 1)]
    products = [acb(1)] * terms
    for digit in reversed(range(max(counts).bit_length())):
        roots = [slope for slope, count in zip(slopes, counts, strict=True) if count >> digit & 1]
        products = [*map(operator.mul, products, products)]
        for start in range(0, len(roots), _MOST_ROOTS):
            polynomial = arb_poly.from_roots(roots[start : start + _MOST_ROOTS])
            products = [*map(operator.mul, products, map(polynomial, points))]
    size = sum(counts)
    return [own / x**size for own, x in zip(products, points, strict=True)]


def _unaided(knots: Sequence[int], counts: Sequence[int], level: arb) -> arb:
    """Clopper-Pearson on 0-1 losses, or else where Π (1 − point)/(1 − loss) falls to `level`."""
    pairs = list(zip(knots, counts, strict=True))
    if set(knots) <= {0, _STEPS}:
        return binomial_upper(sum(count for knot, count in pairs if knot), sum(counts), level)
    if _STEPS in knots:
        return arb(1)
    log_gains = sum(count * (-arb(knot) / _STEPS).log1p() for knot, count in pairs)
    return -((level.log() + log_gains) / sum(counts)).expm1()


def _credit(size: int, excess: arb, scatter: arb, chance: arb) -> arb:
    """The weighted mean of what rounding added is below this with at most that `chance`."""
    if not excess > 0:
        return arb(0)
    depth, mean = -chance.log(), excess / size
    room = size - (2 * depth * size).sqrt()
    return mean - (scatter * (2 * depth).sqrt() + mean * depth) / room if room > 0 else arb(0)
