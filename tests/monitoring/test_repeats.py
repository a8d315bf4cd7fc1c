"""The ids that were counted."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskcert.monitoring.repeats import SeenIds


@given(st.lists(st.integers(0, 99), max_size=30), st.integers(1, 12), st.booleans())
def test_the_first_repeat_is_seen_in_any_batches_and_after_saving(ids, batch, saving):
    expected = next((at for at, each in enumerate(ids) if each in ids[:at]), None)
    found, seen = None, SeenIds()
    for start in range(0, len(ids), batch):
        if (place := seen.add(np.array(ids[start : start + batch], dtype=np.uint64))) is not None:
            found = start + place
            break
        if saving:
            saved, seen = seen.saved(), SeenIds()
            assert seen.restore(saved)
    assert found == expected
    assert sorted(np.frombuffer(seen.saved().hashes, "<u8")) == sorted(ids[:expected])
