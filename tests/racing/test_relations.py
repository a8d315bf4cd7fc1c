"""Examples that differ and are not independent."""

from types import SimpleNamespace

import polars as pl
import pytest

import riskcert
from riskcert import InputError


def raced(examples, **options):
    return riskcert.race(lambda *_: 1, ["a"], examples, **options)


@pytest.mark.parametrize(
    "row",
    [
        lambda at: {"id": at, "question": f"What is {at % 30} squared?"},
        lambda at: {"id": at % 30, "epoch": at // 30},
        lambda at: {"patient_id": at % 30, "age": at / 2},
    ],
)
@pytest.mark.parametrize(
    "held", [list, pl.DataFrame, lambda rows: [SimpleNamespace(**r) for r in rows]]
)
def test_a_shared_question_id_or_patient_counts_once(row, held, tmp_path):
    examples = held([row(at) for at in range(120)])
    found = raced(examples, journal=tmp_path / "journal")
    assert (found.n, found.upper) == (30, riskcert.certify([0] * 30).upper)
    assert "counts once" in found.warnings[0]
    riskcert.verify(found, data=tmp_path / "journal")
    assert raced(examples, duplicates="independent").n == 120


def test_labels_categories_and_one_shared_prompt_are_no_clusters():
    shared = {"system": "Answer in one word, please.", "split": "test", "choices": ["x", "y"]}
    examples = [
        {"question": f"Is {at} odd?", "answer": "AB"[at % 2], "subject": f"s{at % 4}", **shared}
        for at in range(120)
    ]
    found = raced(examples)
    assert (found.n, found.warnings) == (120, ())


@pytest.mark.parametrize(
    "row",
    [
        lambda at: {"patient_id": at % 30, "hospital_id": at % 7, "row": at},
        lambda at: {"patient_id": at % 30 or None, "row": at},
        lambda at: {"patient_id": min(at, 40), "row": at},
    ],
)
def test_crossed_partial_or_uneven_groups_are_the_users_to_name(row):
    with pytest.raises(InputError, match="cluster="):
        raced([row(at) for at in range(120)])
