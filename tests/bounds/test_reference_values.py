"""Values computed with 120 digits must be met closely, and from the safe side."""

import json
from decimal import Decimal, localcontext
from pathlib import Path

import pytest

from riskcert import bounds

CASES = json.loads(Path(__file__).with_name("reference_values.json").read_text())["cases"]
COMPOUND = {
    "hoeffding_two_sided_upper": lambda **given: bounds.hoeffding_two_sided(**given).upper,
    "hoeffding_two_sided_lower": lambda **given: bounds.hoeffding_two_sided(**given).lower,
    "pac_bayes_kl_upper": bounds.pac_bayes_kl,
    "pac_bayes_kl_lower": lambda **given: bounds.pac_bayes_kl_two_sided(**given).lower,
    "clopper_pearson_upper": bounds.clopper_pearson,
}


def test_no_case_is_missing():
    assert len(CASES) == 146


@pytest.mark.parametrize("case", CASES, ids=[case["function"] for case in CASES])
def test_reference_value(case):
    name = case["function"]
    function = COMPOUND.get(name) or getattr(bounds, name)
    result = function(**{key.lower(): value for key, value in case["inputs"].items()})
    assert type(result) is float
    with localcontext(prec=60):
        exact = Decimal(case["value"])
        margin = (Decimal(result) - exact) * (-1 if name.endswith("lower") else 1)
        # The file has 30 digits, and some of its values lie below the smallest float.
        assert -exact * Decimal("1e-29") <= margin <= exact * Decimal("1e-9") + Decimal("5e-324")


@pytest.mark.parametrize(
    ("errors", "n", "delta", "expected"),
    [
        (0, 1000, 1e-7, "0.0159889"),
        (10, 100_000, 1e-11, "0.000494446"),
        (10, 1000, 1e-20, "0.0718168"),
        (0, 25, 0.05, "0.112928"),
        (30, 30, 0.05, "1"),
    ],
)
def test_exact_bound_at_tiny_delta_and_at_the_ends(errors, n, delta, expected):
    assert f"{bounds.clopper_pearson(errors=errors, n=n, delta=delta):.6g}" == expected
