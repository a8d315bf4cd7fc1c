"""Sequence numbers: replays, gaps and lines too bad to have one."""

from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcert.monitoring.sequence import Numbering, sift


def sifted(numbering, numbers, overlap=0):
    return sift(numbering, overlap, np.array(numbers, dtype=float))


@pytest.mark.parametrize(
    ("numbers", "new", "fault"),
    [
        ([5, 6, 7], [1, 1, 1], None),
        ([1, 2, 2, 1, 2, 3], [1, 1, 0, 0, 0, 1], None),
        ([1, 2, 4, 3], [1, 1], "Rows are missing"),
        ([5, 6, 4], [1, 1], "Counting began at 5"),
        ([1, nan, 3], [1, 1, 1], None),
        ([1, nan, 2], [1, 1, 1], None),
        ([1, nan, 4], [1, 1], "Rows are missing"),
    ],
)
def test_only_the_next_number_is_new(numbers, new, fault):
    result = sifted(Numbering(), numbers)
    assert result.new.tolist() == new
    assert fault in result.fault if fault else result.fault is None


@given(st.lists(st.booleans(), min_size=1, max_size=12), st.data())
def test_each_line_counts_once_however_the_stream_is_replayed(garbled, data):
    stream = [0, *(nan if bad else at for at, bad in enumerate(garbled, 1))]
    numbering, counted = Numbering(), []
    for end in [*data.draw(st.lists(st.integers(1, len(stream)), max_size=3)), len(stream)]:
        cut, overlap = data.draw(st.integers(0, end)), 0
        for batch in filter(None, (range(cut), range(cut, end))):
            result = sifted(numbering, [stream[at] for at in batch], overlap)
            numbering, overlap = result.numbering, result.overlap
            counted += np.array(batch)[result.new].tolist()
    assert counted == list(range(len(stream)))
