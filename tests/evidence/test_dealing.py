import hashlib

import numpy as np

from riskcert.chance import deal
from riskcert.evidence.dealing import mean_by_hand

KEYS = np.arange(23, dtype=np.uint64)


def test_a_deal_is_even_and_ignores_the_order_of_the_units():
    dealt = deal(KEYS, 5, 0, "rows", "a")
    assert np.bincount(dealt).tolist() == [5, 5, 5, 4, 4]
    assert (deal(KEYS[::-1], 5, 0, "rows", "a")[::-1] == dealt).all()
    assert (deal(KEYS, 5, 0, "rows", "b") != dealt).any()


def test_under_a_constant_seed_each_unit_goes_to_any_hand():
    deals = np.array([deal(KEYS[:4], 2, 0, str(rows), "a") for rows in range(1200)])
    _, counts = np.unique(deals, axis=0, return_counts=True)
    assert len(counts) == 6
    assert counts.min() > 150


def test_a_deal_follows_from_standard_hashes_alone():
    """Saved certificates are dealt again by later releases."""
    stream = hashlib.shake_256(hashlib.sha256(b"deal a 7 rows ").digest()).digest(8 * 23)
    order = sorted(range(23), key=lambda at: int.from_bytes(stream[8 * at :][:8], "little"))
    assert deal(KEYS, 5, 7, "rows", "a").tolist() == [at % 5 for at in order]


def test_means_round_outward():
    values, dealt = np.array([[1, 4], [2, 4], [7, 0]]), np.array([0, 0, 1])
    assert mean_by_hand(values, dealt, upward=True).tolist() == [[2, 4], [7, 0]]
    assert mean_by_hand(values[:, 0], dealt, upward=False).tolist() == [1, 7]
