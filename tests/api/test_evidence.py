from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcert import InputError
from riskcert.certificate.quantities import Mean
from riskcert.certificate.records import Scale
from riskcert.chance import in_share, shuffled_positions, text_keys
from riskcert.evidence.blocks import GRID_STEPS, checked_scale, to_block
from riskcert.evidence.queries import Query, ask
from riskcert.evidence.table import LocalRows, LossTable

NAMES = ("a", "b", "c")


def summarise(values, names=NAMES, cuts=(), whole_counts=False, **split):
    blocks, start = [], 0
    for part in np.split(values, cuts):
        blocks.append(to_block(part, Scale(), allow_missing=True).placed(start=start))
        start += len(part)
    table = LossTable(names=names, scale=Scale(), rows=LocalRows(lambda: blocks), options=None)
    answers = ask(table, [Query(Mean(), whole_counts=whole_counts, **split)])
    return replace(answers.summaries[0], digest=answers.digest, missing=answers.missing)


@pytest.fixture
def mixed_table():
    """0-1 rows first, so that some blocks are 0-1 and others are not."""
    rng = np.random.default_rng(0)
    values = np.vstack([rng.integers(0, 2, (300, 3)), rng.random((50, 3))])
    values[[5, 320], 1] = np.nan
    return values


@given(
    low=st.floats(-1e6, 1e6),
    width=st.floats(1e-3, 1e6),
    share=st.floats(0, 1) | st.sampled_from([0.0, 1.0, 0.5, 1e-300]),
    scores=st.booleans(),
)
def test_the_grid_brackets_the_exact_loss_within_a_step(low, width, share, scores):
    scale = Scale(low, low + width, scores)
    value = min(low + share * width, scale.high)
    upper, lower = (int(side[0, 0]) for side in to_block(np.array([[value]]), scale).on_grid())
    position = (Fraction(value) - Fraction(low)) / (Fraction(scale.high) - Fraction(low))
    assert lower <= (1 - position if scores else position) * GRID_STEPS <= upper <= lower + 2


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float16, np.float64])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [1, 127, 128, 700])
def test_errors_are_counted_exactly(dtype, order, rows):
    values = np.random.default_rng(rows).random((rows, 3)) < [0.1, 0.9, 1.1]
    summary = summarise(values.astype(dtype, order=order))
    assert summary.losses.masses[:, 1].tolist() == values.sum(axis=0).tolist()


def test_a_narrow_type_is_not_rounded_into_the_range():
    with pytest.raises(InputError, match="outside the declared range"):
        to_block(np.array([[0.1]], dtype=np.float32), Scale(0.0, 0.1))
    assert to_block(np.array([[44]], dtype=np.uint8), Scale(0.0, 300.0)).steps == GRID_STEPS


def test_knots_keep_the_mean_and_overstate_convex_functions():
    values = np.random.default_rng(1).beta(0.3, 2, (500, 3))
    tally = summarise(values).losses
    for column in range(3):
        excess = Fraction(*tally.exact_mean(column)) - sum(map(Fraction, values[:, column])) / 500
        assert 0 <= excess <= Fraction(1, GRID_STEPS)
    for bet in (0.01, 0.5, 0.99):
        on_knots = tally.masses @ -np.log1p(-bet * tally.knots) / tally.column_mass
        direct = -np.log1p(-bet * values).mean(axis=0)
        assert (direct <= on_knots).all()
        assert (on_knots <= direct * 1.001).all()


@pytest.mark.parametrize("split", [{}, {"share": 0.3, "seed": 4}])
def test_a_summary_does_not_depend_on_the_blocks(mixed_table, split):
    whole = summarise(mixed_table, **split)
    parts = summarise(mixed_table, cuts=[1, 3, 200, 310], **split)
    assert (whole.n, whole.missing, whole.data_hash) == (parts.n, parts.missing, parts.data_hash)
    assert np.array_equal(whole.losses.masses, parts.losses.masses)
    assert np.array_equal(whole.gains.masses, parts.gains.masses)
    cuts = [(), [1, 3, 200, 310]]
    whole, parts = (summarise(mixed_table, cuts=at, whole_counts=True, **split) for at in cuts)
    assert whole.losses.rounded(np.arange(3), 16) == parts.losses.rounded(np.arange(3), 16)
    assert whole.gains.rounded(np.arange(3), 16) == parts.gains.rounded(np.arange(3), 16)


def test_the_hash_ignores_order_and_nothing_else(mixed_table):
    original = summarise(mixed_table).data_hash
    shuffled = np.random.default_rng(2).permutation(mixed_table)
    assert summarise(shuffled[:, ::-1], NAMES[::-1]).data_hash == original

    repaired, filled, nudged = (mixed_table.copy() for _ in range(3))
    repaired[:, 0] = repaired[::-1, 0].copy()  # same column totals, other rows
    filled[5, 1] = 1
    nudged[340, 2] += 1e-8
    others = [summarise(values).data_hash for values in (repaired, filled, nudged)]
    others.append(summarise(mixed_table, ("a", "b", "d")).data_hash)
    assert len({original, *others}) == 5


@pytest.mark.parametrize("bad", [(1, 1), (1, 0), (0, np.inf), (np.nan, 1), (0,), "ab", 3])
def test_a_range_must_be_two_finite_ordered_numbers(bad):
    with pytest.raises(InputError, match="range"):
        checked_scale(bad)


def test_splits_have_the_asked_share_and_differ_by_seed():
    keys = text_keys(f"item {index}" for index in range(20_000))
    first, second = (in_share(keys, 0.2, seed) for seed in (0, 1))
    assert first.mean() == pytest.approx(0.2, abs=0.01)
    assert (first & second).mean() == pytest.approx(0.04, abs=0.005)
    assert sorted(shuffled_positions(100, 3)) == list(range(100))
