"""Sequence numbers: replays, gaps and lines too bad to have one."""

from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcert.monitoring.sequence import Numbering, sift


@pytest.mark.parametrize(
    ("numbers", "new", "fault"),
    [
        ([5, 6, 7], [1, 1, 1], None),
        ([1, 2, 2, 1, 2, 3], [1, 1, 0, 0, 0, 1], None),
        ([1, 2, 4, 3], [1, 1], "Rows are missing"),
        ([5, 6, 4], [1, 1], "Counting began at 5"),
        ([1, nan, 3], [1, 1, 1], None),
        ([1, nan, 2], [1, 1, 0], None),
        ([1, nan, 4], [1, 1], "Rows are missing"),
        ([nan, nan, 3, 1, nan, 3, 4], [1, 1, 1, 0, 0, 0, 1], None),
    ],
)
def test_only_the_next_number_is_new(numbers, new, fault):
    result = sift(Numbering(), np.array(numbers, dtype=float))
    assert result.new.tolist() == new
    assert fault in result.fault if fault else result.fault is None


@given(st.data())
def test_each_row_counts_once_however_it_is_garbled_and_replayed(data):
    numbering, counted = Numbering(), []
    for _run in range(4):
        start = data.draw(st.integers(0, len(counted)))
        rows = np.arange(start, start + data.draw(st.integers(1, 6)))
        sent = np.where([data.draw(st.booleans()) for _ in rows], nan, rows)
        numbering, taken = Numbering(numbering.first, numbering.last), 0
        for end in (data.draw(st.integers(1, len(rows))), len(rows)):
            if taken < end and (result := sift(numbering, sent[taken:end])):
                assert result.fault is None
                counted += rows[taken:end][result.new].tolist()
                numbering, taken = result.after(end - taken), end
        assert taken == len(rows) or np.isnan(sent).all()
        assert counted == list(range(len(counted)))
        assert not taken or rows[-1] in counted
