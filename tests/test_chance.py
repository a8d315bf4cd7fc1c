"""Rows that cannot key a deal get fresh entropy, as does every learnt prior."""

import numpy as np
import pytest

import riskcert
from riskcert.chance import in_id_order

RNG = np.random.default_rng(3)
SHUFFLED = (RNG.random(400) < 0.3).astype(int)
SORTED = np.sort(SHUFFLED)
ORIGINAL_IDS = [f"q{at}" for at in np.argsort(SHUFFLED, kind="stable")]
SERIAL_IDS = [f"q{at}" for at in range(400)]


def codes(certificate):
    return {each.code for each in certificate.premises}


def test_ids_sort_as_people_number_them():
    assert in_id_order(["q10", "q9", "q100", "q2"]).tolist() == [3, 1, 0, 2]


@pytest.mark.parametrize("question", [{"learn_prior": 0.3}, {"macro": "category"}])
@pytest.mark.parametrize(
    ("losses", "ids", "is_fresh"),
    [
        (SHUFFLED, SERIAL_IDS, False),
        (SHUFFLED, None, True),
        (SHUFFLED, [f"q{at}" for at in np.argsort(np.argsort(SHUFFLED, kind="stable"))], True),
        (SORTED, ORIGINAL_IDS, True),
        (SORTED, SERIAL_IDS, True),
    ],
)
def test_entropy_is_fresh_unless_the_rows_can_key_a_deal(question, losses, ids, is_fresh):
    is_fresh = is_fresh or "learn_prior" in question
    table = {"category": ["a", "b", "b", "b"] * 100, "loss": losses} | ({"id": ids} if ids else {})
    first, second = (riskcert.certify(table, **question) for _ in range(2))
    assert ("fresh-seed" in codes(first), first.seeds != second.seeds) == (is_fresh, is_fresh)
    riskcert.verify(first, data=table)
    own, again = (riskcert.certify(table, **question, seed=4) for _ in range(2))
    assert (own, "own-seed" in codes(own)) == (again, True)


def test_a_deal_follows_which_ids_have_which_results_and_not_only_their_counts():
    seeds = {
        riskcert.certify(
            {
                "id": SERIAL_IDS,
                "category": ["a"] * 100 + ["b"] * 300,
                "loss": [*SHUFFLED[:100], *rest],
            },
            macro="category",
        ).seeds["deal"]
        for rest in (SHUFFLED[100:], SHUFFLED[:99:-1])
    }
    assert len(seeds) == 2
