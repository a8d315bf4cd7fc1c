"""The whole-count summary, against a slow version in Python integers."""

import bisect
import functools
import operator
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.histogram import KNOTS, Histogram
from riskcert.evidence.tally import Tally


def table(n):
    rng = np.random.default_rng(n)
    losses = [rng.random(n), rng.beta(0.05, 2, n), rng.integers(0, 3, n) / 2, np.full(n, 0.3)]
    return np.ceil(np.array(losses).T * GRID_STEPS).astype(np.int64)


def test_the_knots_are_symmetric_and_finest_at_the_ends_and_the_middle():
    assert KNOTS.tolist() == (GRID_STEPS - KNOTS[::-1]).tolist()
    steps = np.diff(KNOTS) / GRID_STEPS
    middle = KNOTS.tolist().index(GRID_STEPS // 2)
    assert (steps[0], steps[middle], steps.min(), steps.max()) == (2**-20, 2**-20, 2**-20, 2**-10)


def test_losses_on_and_beside_every_knot_go_to_the_right_one():
    losses = (KNOTS[:, None] + [-1, 0, 1]).clip(0, GRID_STEPS)
    assert np.array_equal(Histogram.of_rows(losses).waiting[0], np.searchsorted(KNOTS, losses))


@pytest.mark.parametrize("n", [1, 30, 3000])
@pytest.mark.parametrize("most", [1, 3, 32, len(KNOTS)])
def test_each_loss_is_counted_at_the_next_knot_up(n, most):
    losses = table(n)
    histogram = Histogram.of_rows(losses)
    for h, column in enumerate(histogram.rounded(np.arange(4), most)):
        own = losses[:, h].tolist()
        above = [column.knots[bisect.bisect_left(column.knots, loss)] for loss in own]
        assert dict(zip(column.knots, column.counts, strict=True)) == Counter(above)
        assert len(column.knots) <= most
        assert column.total == sum(own)
        added = [0, *map(operator.sub, above, own)]
        squares = sum(x * x for x in added) - Fraction(sum(added) ** 2, n + 1)
        assert squares <= column.scatter**2
        assert most < len(KNOTS) or column.scatter <= float(squares) ** 0.5 + 1
        assert histogram.rounded_to(h, column.knots) == column


def test_blocks_add_up_to_the_same_in_any_order_and_size():
    losses = table(6000)
    losses[:1000] = (losses[:1000] > GRID_STEPS // 2) * GRID_STEPS
    whole = Histogram.of_rows(losses).rounded(np.arange(4), 64)
    ends = Histogram.of(Tally.of_errors(losses[:1000].sum(axis=0) // GRID_STEPS, 1000))
    for pieces in (2, 7, 500):
        parts = [ends, *map(Histogram.of_rows, np.array_split(losses[1000:], pieces))]
        for order in (parts, parts[::-1]):
            total = functools.reduce(operator.add, order)
            assert total.rounded(np.arange(4), 64) == whole
            assert sum(map(len, total.waiting)) < 2 * len(KNOTS)


def test_counts_beyond_four_billion_stay_exact():
    histogram = Histogram.of_rows(table(5000))
    before = histogram.rounded(np.arange(4), 8)
    for _ in range(20):
        histogram += histogram
    for small, large in zip(before, histogram.rounded(np.arange(4), 8), strict=True):
        assert sum(large.counts) == 5000 << 20
        assert large.total == small.total << 20
    assert large.counts == (5000 << 20,)
