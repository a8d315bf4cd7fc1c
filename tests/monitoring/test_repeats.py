"""The window of recent ids."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcert.monitoring import repeats


@given(st.lists(st.integers(0, 15), max_size=30), st.integers(1, 12))
def test_the_window_sees_the_same_repeat_in_any_batches_and_after_saving(ids, batch):
    expected = next((at for at, x in enumerate(ids) if x in ids[max(0, at - 4) : at]), None)
    found, window = None, repeats.IdWindow()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "WINDOW", 4)
        for start in range(0, len(ids), batch):
            hashes = np.array(ids[start : start + batch], dtype=np.uint64)
            if (place := window.first_repeat(hashes)) is not None:
                found = start + place
                break
            window.add(hashes)
            saved, window = window.saved(), repeats.IdWindow()
            assert window.restore(saved)
            assert len(saved.hashes) <= 4 * 8
    assert found == expected
