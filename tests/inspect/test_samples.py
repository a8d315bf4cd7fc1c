"""A task's samples as a race's examples."""

import pytest

pytest.importorskip("inspect_ai")

from inspect_ai.dataset import Sample

from riskcert.inspect.samples import race_on


def test_samples_on_one_passage_count_once_though_no_metric_says_so():
    samples = [Sample(f"q{at}", id=at, metadata={"passage_id": at // 3}) for at in range(60)]
    with race_on(samples, ["a"], None) as race:
        for call in race.due():
            race.tell(call, 1)
    assert race.certificate.n == 20
