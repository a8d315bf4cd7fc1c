"""The policy on rows that scikit-learn and torch share."""

import itertools

import numpy as np
import pytest

from riskcert import InputError
from riskcert.chance import gaussian_draw, shuffled_positions
from riskcert.evidence.rows.duplicates import countings, originals, require_unseen
from riskcert.evidence.rows.findings import Findings
from riskcert.evidence.rows.groups import group_keys
from riskcert.evidence.rows.keys import RowKeys, table_keys
from riskcert.evidence.rows.splitting import order_units, sorted_by_label


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, 3)), rng.integers(2, size=n)


def order(X, y, seed=0, groups=None, duplicates=None):
    return order_units(RowKeys.of_table(X, y), y, seed, groups, duplicates)


def test_the_hash_of_a_table_is_the_released_one():
    rows = RowKeys.of_table(np.arange(12.0).reshape(4, 3), np.array(["a", "b", "b", "a"]))
    assert rows.sha256() == "c7bc1238583a385daeb2a2e203be45989e401aec04e2d651ab2b4098b3f022b6"


def test_a_new_feature_moves_no_row():
    X, y = table(200)
    wider = np.column_stack([X, X[:, 0] ** 2])
    assert order(X, y).rows.tolist() == order(wider, y).rows.tolist()
    assert order(X, y).rows.tolist() == shuffled_positions(200, 0).tolist()


def test_sorted_rows_are_ordered_by_a_hash_of_them_all():
    X, y = table(200)
    first, again, other = (order(each, np.sort(y)) for each in (X, X.copy(), X + 1))
    assert first.rows.tolist() == again.rows.tolist() != other.rows.tolist()
    assert first.rows.tolist() != order(X, np.sort(y), seed=1).rows.tolist()


@pytest.mark.parametrize(("seed", "spread"), [(None, 1), (0, 0)])
def test_sorted_rows_take_fresh_entropy_without_a_seed_or_with_few_values(seed, spread):
    X, y = table(200)
    first, second = (order(X * spread, np.sort(y), seed) for _ in range(2))
    assert first.rows.tolist() != second.rows.tolist()
    first.note(findings := Findings())
    assert first.rows.tolist() == shuffled_positions(200, findings.seeds["order"]).tolist()
    assert not findings.warnings


def test_classes_that_take_turns_are_not_sorted():
    assert not sorted_by_label(np.arange(2000) % 10)


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(40) // 20,
        np.arange(500) >= 496,
        np.tile(np.repeat(list("bca"), 30), 2),
        np.linspace(0, 1, 60),
        np.repeat(np.random.default_rng(0).permutation(77), 6),
    ],
)
def test_sorted_labels_are_seen_and_shuffled_ones_are_not(labels):
    rng = np.random.default_rng(0)
    assert sorted_by_label(labels)
    assert not any(sorted_by_label(rng.permutation(labels)) for _ in range(100))


def test_a_shuffle_is_called_sorted_at_most_once_in_ten_thousand():
    places = itertools.combinations(range(200), 2)
    called = [sorted_by_label(np.isin(np.arange(200), p)) for p in places if p[1] - p[0] == 1]
    assert sum(called) <= 1e-4 * 200 * 199 / 2


def test_groups_stay_whole_and_stay_put():
    X, y = table(300)
    groups = np.random.default_rng(1).integers(60, size=300)
    units = order(X, y, groups=groups)
    ids = [set(groups[units.rows_of(i, i + 1)]) for i in range(len(units))]
    assert sorted(each for (each,) in ids) == np.unique(groups).tolist()
    assert sorted(units.rows) == list(range(300))
    backwards = order(X[::-1], y[::-1], groups=groups[::-1].astype(str))
    assert groups[::-1][backwards.rows].tolist() == groups[units.rows].tolist()
    assert (group_keys(groups) == group_keys(groups.astype(float))).all()


def test_groups_that_are_numbered_by_label_are_seen_in_any_order():
    groups = np.random.default_rng(1).permutation(300) // 3
    assert order(table(300)[0], groups >= 50, groups=groups).basis == "rows"


def test_only_declared_copies_are_dropped():
    X, y = (np.concatenate([each, each]) for each in table(150))
    assert sorted(order(X, y, duplicates="copies").rows) == list(range(150))
    assert len(order(X, y)) == len(order(X, y, duplicates="independent")) == 300


def keys(inputs, labels=None, groups=None):
    rows = RowKeys.of_table(np.c_[inputs], np.array(labels or [0] * len(inputs)))
    return rows if groups is None else rows.grouped(group_keys(np.array(groups)))


def counted(rows, seen, duplicates=None, **options):
    found = countings(rows, seen, duplicates, Findings(quiet=True), **options)
    return ["".join(np.where(each.kept, np.where(each.against, "x", "o"), "-")) for each in found]


def test_rows_that_were_met_before_count_against_the_claim():
    rows, seen = keys([1, 2, 2, 3, 3, 4]), keys([3, 9])
    assert counted(rows, seen) == ["ooxxxo"]
    assert counted(rows, seen, either=True) == ["oooxxo", "oo-xxo"]
    assert counted(rows, seen, "independent") == ["oooooo"]
    assert counted(rows, seen, "copies") == ["oo-x-o"]


def test_an_input_with_two_labels_is_no_copy_and_no_new_evidence():
    assert sorted(*counted(keys([1, 1], [0, 1]), RowKeys(), "copies")) == ["o", "x"]


def test_rows_repeat_freely_within_a_group_only():
    assert counted(keys([1, 1, 2, 2], groups=list("aabb")), RowKeys()) == ["oooo"]
    assert counted(keys([1, 1, 1, 1], groups=list("aabb")), RowKeys()) in (["ooxx"], ["xxoo"])


@pytest.mark.parametrize(("n", "most"), [(100, 10), (2000, 40)])
def test_caution_that_costs_much_is_refused(n, most):
    rows = keys(range(n))
    assert counted(rows, keys(range(most)))[0].count("x") == most
    require_unseen(rows, keys(range(most)), None, "refit")
    with pytest.raises(InputError, match='duplicates="copies"'):
        counted(rows, keys(range(most + 1)))
    with pytest.raises(InputError, match="also in prior_data"):
        require_unseen(rows, keys(range(most + 1)), None, "refit")


def test_a_draw_follows_the_seed_the_rows_and_the_posterior():
    def noise(mean=0.0, sigma=1.0, seed=0, rows="a"):
        return (gaussian_draw(np.full(4000, mean), sigma, seed, rows) - mean) / sigma

    assert (noise() == noise()).all()
    others = [noise(), noise(mean=1.0), noise(sigma=2.0), noise(seed=1), noise(rows="b")]
    assert np.cov(others) == pytest.approx(np.eye(5), abs=0.08)


def test_a_group_has_one_key_however_its_number_is_stored():
    stored = [np.array([7], kind) for kind in (int, float, np.float32, str, object)]
    assert len({int(group_keys(each)[0]) for each in stored}) == 1


@pytest.mark.parametrize("shape", [(5000, 20), (3, 70_000)])
def test_a_row_has_the_same_key_in_a_large_table_as_alone(shape):
    X = np.random.default_rng(0).standard_normal(shape)
    some = [0, len(X) // 2, len(X) - 1]
    assert table_keys(X)[some].tolist() == [table_keys(X[[row]]).item() for row in some]


def test_the_original_of_equal_rows_is_the_first_in_the_least_group():
    choices = np.array([0, 1, 7, 2**63, 2**64 - 1], dtype=np.uint64)
    contents, groups = np.random.default_rng(0).choice(choices, (2, 14))
    expected = [
        min(np.flatnonzero(contents == each), key=lambda row: groups[row]) for each in set(contents)
    ]
    found = originals(RowKeys(contents, contents, groups))
    assert np.flatnonzero(found).tolist() == sorted(expected)
