import pytest

from riskcert import audit
from riskcert.audit.sampling import sampling_methods, sampling_pitfalls


@pytest.mark.parametrize("name", [each.name for each in sampling_methods()])
def test_each_way_of_sampling_holds(name):
    assert not any(finding.exceeds_delta for finding in audit.measure(name, samples=400))


@pytest.mark.parametrize("name", [each.name for each in sampling_pitfalls()])
def test_each_misuse_is_caught(name):
    assert all(finding.exceeds_delta for finding in audit.measure(name))
