"""Gaffke's bound against exact rationals, its coverage by enumeration, and its replay in balls."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx, fmpq
from msgspec.structs import astuple
from scipy import stats

from riskcert import bounds
from riskcert.bounds.gaffke import _credit, gaffke_upper
from riskcert.bounds.moments import priced_budget
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.errors import InputError, VerificationError
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import Histogram
from riskcert.verifier.arithmetic import PRECISION_BITS
from riskcert.verifier.methods import gaffke as replay

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = {
    "even": lambda rng, n: rng.random(n),
    "paired": lambda rng, n: rng.integers(0, 3, n) / 2,
    "tenths": lambda rng, n: rng.integers(0, 11, n) / 10,
    "near 0": lambda rng, n: rng.beta(0.1, 2, n),
    "near 1": lambda rng, n: rng.beta(2, 0.1, n),
}


@pytest.fixture(autouse=True)
def _verifiers_precision():
    with ctx.workprec(PRECISION_BITS):
        yield


def exact(number):
    return fmpq(*Fraction(number).as_integer_ratio())


def exact_tail(losses, u):
    """P(Σ (loss − u)·E > 0) with an extra 1, as a race of the positive and negative terms.

    Exponentials have no memory, so of two running terms a·E and b·E′ the second ends first with
    chance a/(a + b), whatever came before.
    """
    leads = [exact(loss) - exact(u) for loss in (*losses, 1)]
    behind = [-lead for lead in leads if lead < 0]
    wins, last = [fmpq(0)] * len(behind), fmpq(0)
    for a in (lead for lead in leads if lead > 0):
        last = fmpq(1)
        for j, b in enumerate(behind):
            last = wins[j] = (a * last + b * wins[j]) / (a + b)
    return last


def on_grid(losses):
    return np.ceil(np.asarray(losses) * GRID_STEPS).astype(np.int64)


def arguments(column):
    excess = sum(k * c for k, c in zip(column.knots, column.counts, strict=True)) - column.total
    values, counts = np.array([column.knots]) / GRID_STEPS, np.array([column.counts], dtype=float)
    return values, counts, excess / GRID_STEPS, column.scatter / GRID_STEPS


def rounded(losses, knots):
    return Histogram.of_rows(on_grid(losses)[:, None]).rounded(np.array([0]), knots)[0]


def issued(column, delta):
    values, counts, *rounding = arguments(column)
    upper, found, back = gaffke_upper(
        values, counts, priced_budget(0, 1, np.array([delta])), *rounding
    )
    point, tilt, step, terms = (float(field[0]) for field in found)
    return float(upper[0]), Hint(bool(back[0]), point, tilt, step, int(terms))


def test_published_values():
    seventeenths = [Fraction(k, 17) for k in (1, 2, 5, 9, 11)]
    tail = exact_tail(seventeenths, Fraction(7, 10))
    assert int(tail.p) / int(tail.q) == pytest.approx(0.024958423828125)
    ratings = np.repeat([0, 0.5, 1], [3, 5, 2])
    ends = bounds.gaffke(losses=np.c_[1 - ratings, ratings], delta=0.025)
    assert [3 - 2 * ends[0], 1 + 2 * ends[1]] == pytest.approx([1.427626, 2.418615], abs=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_never_too_low_and_at_most_a_millionth_too_high(shape):
    rng = np.random.default_rng(0)
    for n, delta in itertools.product([1, 2, 3, 5, 12, 30], [0.9, 0.5, 0.05, 1e-4, 1e-20]):
        losses = on_grid(SHAPES[shape](rng, n)) / GRID_STEPS
        upper = bounds.gaffke(losses=losses, delta=delta)
        assert exact_tail(losses, upper) <= exact(delta) < exact_tail(losses, upper - 1e-6)


@pytest.mark.parametrize("delta", [0.05, 1e-20])
def test_it_is_clopper_pearson_on_zero_one_losses(delta):
    losses = np.c_[np.tri(40, 41, dtype=bool), np.linspace(0, 1, 40)]
    exact_limits = bounds.clopper_pearson(errors=losses[:, :-1].sum(axis=0), n=40, delta=delta)
    assert bounds.gaffke(losses=losses, delta=delta)[:-1].tolist() == exact_limits.tolist()


@pytest.mark.parametrize("n", [1, 7, 10**4, 10**9])
@pytest.mark.parametrize("delta", [0.05, 1e-20])
def test_losses_that_are_equal_or_one_are_a_shifted_binomial(n, delta):
    ones = np.array([0, 1, n // 3])
    counts = np.c_[n - ones, ones].astype(float)
    upper, *_ = gaffke_upper(np.tile([0.25, 1], (3, 1)), counts, np.full(3, -math.log(delta)))
    shifted = 0.25 + 0.75 * bounds.clopper_pearson(errors=ones, n=n, delta=delta)
    assert upper == pytest.approx(shifted, abs=min(2e-7, 1e-4 / math.sqrt(n)), rel=0)


def test_shapes_and_order():
    losses = np.random.default_rng(2).random((50, 3))
    table = bounds.gaffke(losses=losses, delta=[[0.05], [0.01]])
    alone = bounds.gaffke(losses=losses[::-1, 2], delta=0.01)
    assert (table.shape, type(alone)) == ((2, 3), float)
    assert table[1, 2] == pytest.approx(alone, rel=1e-12)


@pytest.mark.parametrize(
    ("losses", "delta", "message"),
    [
        ([0.1, np.nan], 0.05, r"losses\[1\] is nan"),
        ([0.1, 1.5], 0.05, "between 0 and 1"),
        ([], 0.05, "one column"),
        (0.5, 0.05, "one column"),
        ([0.1], 0, "delta must"),
        ([[0.1, 0.2]], [0.1] * 3, "broadcast"),
    ],
)
def test_bad_arguments_are_refused(losses, delta, message):
    with pytest.raises(InputError, match=message):
        bounds.gaffke(losses=losses, delta=delta)


def worst_failure(bound, values, n):
    """The greatest chance of a wrong bound, over a grid of distributions on three values."""
    samples = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    uppers = bound(np.array([np.repeat(values, counts) for counts in samples]).T)
    laws = np.random.default_rng(3).dirichlet([0.5] * 3, 400)
    return max(stats.multinomial.pmf(samples, n, law) @ (uppers < law @ values) for law in laws)


@pytest.mark.parametrize(
    ("values", "n"), [([0, 0.5, 1], 12), ([0, 0.1, 0.9], 30), ([0.2, 0.3, 1], 5)]
)
def test_coverage_by_enumeration_where_the_t_interval_fails(values, n):
    def t_interval(losses):
        return losses.mean(axis=0) + stats.t.isf(0.05, n - 1) * stats.sem(losses)

    assert 0.02 < worst_failure(lambda x: bounds.gaffke(losses=x, delta=0.05), values, n) <= 0.05
    assert worst_failure(t_interval, values, n) > 0.1


@pytest.mark.parametrize("shape", SHAPES)
def test_taking_the_rounding_back_never_passes_the_unrounded_bound(shape):
    rng = np.random.default_rng(4)
    for n, delta in itertools.product([3, 40, 300, 20_000], [0.5, 0.05, 1e-20]):
        losses = on_grid(SHAPES[shape](rng, n)) / GRID_STEPS
        unrounded = bounds.gaffke(losses=losses, delta=delta)
        for knots in (1, 2, 8, 3000):
            column = rounded(losses, knots)
            upper, _ = issued(column, delta)
            assert upper > unrounded - 2e-7
        assert delta == 0.5 or upper - losses.mean() <= 1.02 * (unrounded - losses.mean())


def test_what_is_taken_back_is_a_lower_quantile_of_what_was_added():
    """If k of N losses gained 1 and the rest nothing, the weighted gain is Beta(k, N − k)."""
    size, depth = np.repeat([30.0, 1e3, 1e7], 20), 9.0
    k = np.ceil(np.tile(np.linspace(0.01, 0.96, 20), 3) * size)
    credit = _credit(size, np.full(60, depth), k, np.sqrt(k * (size - k) / size))
    assert 1e-6 < stats.beta.cdf(credit, k, size - k).max() <= math.exp(-depth)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_replay_accepts_the_bound_and_nothing_below_it(shape):
    rng = np.random.default_rng(6)
    for n, delta, knots in itertools.product([1, 6, 200, 5000], [0.05, 1e-20], [4, 500]):
        column = rounded(SHAPES[shape](rng, n), knots)
        upper, hint = issued(column, delta)
        assert upper - 1e-9 < replay.gaffke_upper(Counted(*column, hint), arb(delta)) <= upper


def test_no_hint_proves_a_point_that_is_too_low():
    rng = np.random.default_rng(7)
    losses = rng.integers(0, 9, 12) / 8
    column = rounded(losses, 9)
    _, point, tilt, step, terms = astuple(issued(column, 0.05)[1])
    low = point - 2e-7
    assert exact_tail(losses, low) > exact(0.05)
    for _ in range(200):
        hint = Hint(
            False,
            low,
            rng.choice([tilt, rng.uniform(0.01, 1) / (1 - low)]),
            step * 10 ** rng.uniform(-1, 1),
            int(rng.integers(1, 3 * terms)),
        )
        assert replay.trapezoid_tail(column.knots, column.counts, hint) > exact_tail(losses, low)
        assert replay.gaffke_upper(Counted(*column, hint), arb(0.05)) == 1


@pytest.mark.parametrize(
    "hint", [(0.5, 2.0, 1.0, 9), (0.5, -1.0, 1.0, 9), (0.5, 1.0, 0.0, 9), (1.0, 1.0, 1.0, 9)]
)
def test_a_hint_out_of_range_is_refused(hint):
    with pytest.raises(VerificationError, match="hint"):
        replay.gaffke_upper(Counted(*rounded([0.25, 0.5], 2), Hint(False, *hint)), arb(0.05))
