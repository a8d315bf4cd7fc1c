"""The distribution of losses that a plan supposes, and what Gaffke's bound will be on its samples.

The samples are quasi-random and the same at every n, so a forecast is repeatable, and its chance
grows smoothly enough with n to be searched.
"""

import functools
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads its slow stats on first use

from riskcert.api.inquiry import Inquiry, Question
from riskcert.api.pipeline import scope_of, source_of, table_mean, table_of
from riskcert.bounds.gaffke import gaffke_upper
from riskcert.bounds.rounding import Array
from riskcert.certificate.naming import checked_name
from riskcert.certificate.quantities import AnyQuantity, Difference, Mean
from riskcert.certificate.scope import Scope, default_judge_weight
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import GRID_STEPS, checked_scale
from riskcert.evidence.grouping import GroupQuery
from riskcert.evidence.histogram import KNOTS, Histogram, Rounded
from riskcert.evidence.queries import ask
from riskcert.evidence.weighting import WithWeights

_SAMPLES = 2048
# So many values can match the first 15 moments of any distribution.
_MOST_VALUES = 8


class LossLaw(NamedTuple):
    """A distribution on a few losses in [0, 1]."""

    values: Array
    chances: Array

    @classmethod
    def like(cls, values: Array, weights: Array) -> Self:
        """A law with the moments of these weighted values: their Gaussian quadrature."""
        values, chances = values[weights > 0], weights[weights > 0] / weights.sum()
        whole = cls(values, chances)
        if len(values) <= _MOST_VALUES:
            return whole
        powers = np.vander((values - whole.mean) / whole.spread, _MOST_VALUES, increasing=True)
        basis, _ = np.linalg.qr(np.sqrt(chances)[:, None] * powers)
        nodes, vectors = np.linalg.eigh(basis.T @ (values[:, None] * basis))
        return cls(nodes.clip(0, 1), vectors[0] ** 2)

    @classmethod
    def beta(cls, mean: float, spread: float) -> Self:
        """The beta distribution with this mean and deviation, or its limit at either extreme."""
        if spread < 1e-6 * min(mean, 1 - mean) or not 0 < mean < 1:
            return cls(np.array([mean]), np.ones(1))
        size = mean * (1 - mean) / spread**2 - 1
        if size < 1e-6:
            return cls(np.array([0.0, 1.0]), np.array([1 - mean, mean]))
        a, b = mean * size, (1 - mean) * size
        beta = scipy.stats.beta
        edges = np.linspace(beta.ppf(1e-12, a, b), beta.isf(1e-12, a, b), 2001)
        edges[[0, -1]] = 0, 1
        chances, moments = (np.diff(beta.cdf(edges, first, b)) for first in (a, a + 1))
        means = mean * moments / np.maximum(chances, 1e-300)
        return cls.like(means.clip(edges[:-1], edges[1:]), chances)

    @property
    def mean(self) -> float:
        return float(self.chances @ self.values)

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.chances @ (self.values - self.mean) ** 2))

    def bounds(self, n: int, surprise: float) -> Array:
        """The bounds at level exp(−surprise) from equally likely samples of n losses."""
        left, counts = np.full(_SAMPLES, float(n)), []
        onward = self.chances[::-1].cumsum()[::-1]
        for levels, share in zip(_levels().T, (self.chances / onward)[:-1], strict=False):
            counts.append(scipy.stats.binom.ppf(levels, left, share))
            left = left - counts[-1]
        samples, which = np.unique(np.array([*counts, left]).T, axis=0, return_inverse=True)
        values = np.broadcast_to(self.values, samples.shape)
        return gaffke_upper(values, samples, np.full(len(samples), surprise)).upper[which.ravel()]


class JudgedLaw(NamedTuple):
    """A distribution on pairs of a trusted loss and a judge's, with unlabelled rows to spare."""

    labels: Array
    judged: Array
    chances: Array

    def bounds(self, n: int, surprise: float) -> Array:
        """As for `LossLaw`, from n labels at the default weight."""
        weight = default_judge_weight(n)
        hands = self.labels + weight * (1 + self.chances @ self.judged - self.judged)
        values, places = np.unique(hands / (1 + 2 * weight), return_inverse=True)
        law = LossLaw.like(values, np.bincount(places, self.chances).astype(np.float64))
        return np.minimum((1 + 2 * weight) * law.bounds(n, surprise) - weight, 1.0)


class WeightedLaw(NamedTuple):
    """Rows with weights, as `plain` losses whose margin is to be multiplied by `stretch`.

    That is exact for importance ratios. With other weights, a higher bound also fills the `unused`
    part of each row with a higher loss, which is allowed for exactly if the rows have no loss.
    """

    risk: float
    plain: LossLaw
    stretch: float
    unused: float

    def bounds(self, n: int, surprise: float) -> Array:
        margins = self.stretch * (self.plain.bounds(n, surprise) - self.plain.mean)
        room = max(1 - self.risk, 1e-9)
        uppers: Array = self.risk + margins / (1 + self.unused * margins.clip(0) / room)
        return uppers.clip(0, 1)


Law = LossLaw | JudgedLaw | WeightedLaw


@functools.cache
def _levels() -> Array:
    levels: Array = scipy.stats.qmc.Sobol(_MOST_VALUES - 1, rng=0).random(_SAMPLES)
    return levels


class Supposition(NamedTuple):
    """A loss of `least` + `width` × a draw from `law`, whose mean is `risk`. No law means 0-1."""

    risk: float
    law: Law | None = None
    least: float = 0.0
    width: float = 1.0
    candidates: int = 1


def suppose(
    risk: float | None,
    disagreement: float | None,
    spread: float | None,
    paired: bool,
    loss_range: tuple[float, float] | None,
    pilot: Any,
    baseline: str | int | None,
    mix: Mapping[str, Any],
) -> Supposition:
    """From the arguments of `plan`. `mix` has those for strata."""
    if sum(each is not None for each in (disagreement, spread, pilot)) > 1:
        raise refusal("Give just one of {disagreement=}, {spread=} and {pilot=}.")
    if baseline is not None and pilot is None:
        raise refusal("{baseline=} names a candidate of the pilot. Give {pilot=} too.")
    if paired and spread is None and disagreement is None and baseline is None:
        raise refusal(
            "{paired=True} needs the {spread=} of the differences, or a pilot's {baseline=}."
        )
    if pilot is not None:
        return _like_pilot(risk, pilot, {"loss_range": loss_range, **mix}, baseline)
    if mix:
        raise refusal("{strata=} names a column of a pilot. Give {pilot=} too.")
    if loss_range is not None and spread is None:
        raise refusal("{loss_range=} is for graded losses. Give their {spread=} too.")
    if disagreement is not None:
        return _of_disagreement(0.0 if risk is None else risk, disagreement)
    if risk is None and not paired:
        raise refusal("Give the {risk=} that you expect of the best model, or a {pilot=}.")
    if spread is None:
        assert risk is not None
        return Supposition(risk)
    mean = Mean("bounded", checked_scale(loss_range))
    return _of_spread(
        0.0 if risk is None else risk, spread, Difference(mean, "") if paired else mean
    )


def with_agreement(supposed: Supposition, agreement: float) -> Supposition:
    """A judge of a 0-1 loss, which is as often right about errors as about right answers."""
    if supposed.law is not None:
        raise refusal(
            "{judge_agreement=} plans for one 0-1 loss. For graded results or a comparison, give a "
            "{pilot=} with a {judge=}."
        )
    _require_within("The judge's agreement", agreement, 0, 1)
    _require_within("The expected risk", supposed.risk, 0, 1)
    chances = np.outer([1 - supposed.risk, supposed.risk], [agreement, 1 - agreement]).ravel()
    law = JudgedLaw(np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 1, 0]), chances)
    return supposed._replace(law=law)


def like_judged_pilot(
    pilot: Any, judge: str, loss_range: tuple[float, float] | None, baseline: str | int | None
) -> Supposition:
    """Like the labelled rows of the pilot's best candidate."""
    scope = Scope(judge=judge)
    table = table_of(*source_of(pilot, None, {"loss_range": loss_range, "judge": judge}))
    minus = (
        None if baseline is None else checked_name(baseline, table.names, "baseline", table.aliases)
    )
    quantity = scope.quantity(table_mean(table), table.options, minus)
    (groups,) = ask(table, [GroupQuery(quantity)]).summaries
    rows = groups.judged_slices[None]
    if not (groups.names and rows.hands):
        raise InputError("The pilot needs trusted labels for every candidate, and any baseline.")
    means = (rows.upper * rows.labelled).sum(axis=0) / rows.labelled.sum(axis=0) / GRID_STEPS
    best = int(means.argmin())
    labels, judged = (
        x[rows.labelled[:, best], best] / GRID_STEPS for x in (rows.upper, rows.judged)
    )
    least, width = map(float, quantity.extent())
    law = JudgedLaw(labels, judged, np.full(len(labels), 1 / len(labels)))
    return Supposition(least + width * float(means[best]), law, least, width, len(groups.names))


def _of_disagreement(risk: float, disagreement: float) -> Supposition:
    _require_within("The disagreement", disagreement, 0, 1)
    _require_within(
        "At that disagreement, the expected difference", risk, -disagreement, disagreement
    )
    chances = [(disagreement - risk) / 2, 1 - disagreement, (disagreement + risk) / 2]
    return Supposition(risk, LossLaw.like(np.array([0, 0.5, 1]), np.array(chances)), -1.0, 2.0)


def _of_spread(risk: float, spread: float, quantity: AnyQuantity) -> Supposition:
    least, width = map(float, quantity.span())
    _require_within("The expected risk", risk, least, least + width)
    mean = min((risk - least) / width, 1.0)
    widest = width * math.sqrt(mean * (1 - mean)) * (1 + 1e-9)
    _require_within("At that risk and range, the spread", spread, 0, widest)
    return Supposition(risk, LossLaw.beta(mean, spread / width), least, width)


def _like_pilot(
    risk: float | None,
    pilot: Any,
    options: Mapping[str, Any],
    baseline: str | int | None,
) -> Supposition:
    table = table_of(*source_of(pilot, None, options))
    if baseline is not None:
        baseline = checked_name(baseline, table.names, "baseline", table.aliases)
        if len(table.names) == 1:
            raise InputError("The pilot holds the baseline alone. Add a candidate.")
    question = Question(scope_of(table, options), baseline)
    inquiry = Inquiry(table, table.options, [question], seed=0)  # a forecast is repeatable
    ((quantity, summary),) = inquiry.findings(question, inquiry.groups[0])
    best = summary.losses.totals().argmin(axis=0, keepdims=True)
    least, width = map(float, quantity.span())
    if isinstance(summary.losses, WithWeights):
        if risk is not None:
            raise refusal("A pilot with weights gives the risk too. Leave out {risk=}.")
        weighted = _weighted_law(summary.losses, int(best[0]))
        return Supposition(
            least + width * weighted.risk, weighted, least, width, len(summary.names)
        )
    (column,) = Histogram.of(summary.losses).rounded(best, len(KNOTS))
    law = _law_of(column)
    # The losses were rounded up, so they are moved back to their exact mean.
    mean = column.total / GRID_STEPS / summary.n
    law = law._replace(values=(law.values - max(law.mean - mean, 0)).clip(0, 1))
    zero_one = quantity.mean.loss == "0-1"

    if zero_one and (least, width) == (0, 1):
        found = Supposition(mean if risk is None else risk)
    elif risk is None:
        found = Supposition(least + width * mean, law, least, width)
    elif zero_one and baseline is not None and width == 2:
        found = _of_disagreement(risk, float(law.chances @ (abs(law.values - 0.5) > 0.25)))
    else:
        found = _of_spread(risk, width * law.spread, quantity)
    return found._replace(candidates=len(summary.names))


def _law_of(column: Rounded) -> LossLaw:
    return LossLaw.like(np.array(column.knots) / GRID_STEPS, np.array(column.counts, dtype=float))


def _weighted_law(losses: WithWeights, candidate: int) -> WeightedLaw:
    loss, weight = losses.exact_mean(candidate)
    plain, weighed = losses.plain(candidate, len(KNOTS), loss * GRID_STEPS // weight)
    stretch = weighed.scale or losses.n * GRID_STEPS / weight
    return WeightedLaw(
        loss / weight, _law_of(plain), stretch, 0 if weighed.scale else 1 - 1 / stretch
    )


def _require_within(name: str, value: float, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= value <= most):
        raise InputError(f"{name} must lie between {least:g} and {most:g}, but it is {value!r}.")
