"""Plans for comparisons and graded scores, against plain simulation."""

import json

import numpy as np
import pytest

import riskcert
from riskcert import InputError, bounds


def simulated(draw, n, delta=0.05):
    return bounds.gaffke(losses=draw(np.random.default_rng(0), (n, 600)), delta=delta)


def test_a_comparison_succeeds_as_often_as_planned():
    found = riskcert.plan(disagreement=0.2, risk=-0.02, target=0.03)
    halved = simulated(
        lambda rng, size: rng.choice([0, 0.5, 1], size, p=[0.11, 0.8, 0.09]), found.n
    )
    assert 0.8 <= found.chance < 0.82
    assert np.mean(2 * halved - 1 <= 0.03) == pytest.approx(0.8, abs=0.05)
    assert np.median(2 * halved - 1) == pytest.approx(found.upper, abs=0.003)


def test_graded_losses_succeed_as_often_as_planned():
    """Beta(1, 4) has the mean 0.2 and the variance 2/75."""
    options = {"loss_range": (1, 5), "candidates": 10, "chance": 0.6}
    found = riskcert.plan(risk=1.8, spread=4 * (2 / 75) ** 0.5, target=2.0, **options)
    uppers = 1 + 4 * simulated(lambda rng, size: rng.beta(1, 4, size), found.n, 0.005)
    assert np.mean(uppers <= 2) == pytest.approx(0.6, abs=0.06)


def test_the_extremes_of_spread_are_a_constant_and_a_coin():
    assert riskcert.plan(risk=0, spread=0, target=0.05).n == riskcert.plan(risk=0, target=0.05).n
    coin = riskcert.plan(risk=0.1, spread=0.3, n=1000)
    assert coin.upper == pytest.approx(riskcert.plan(risk=0.1, n=1000).upper)


def test_a_pilot_forecasts_its_own_certificate():
    scores = np.random.default_rng(1).beta([5, 6, 2], 2, (2000, 3)) * 10
    pilot = riskcert.read(scores, direction="scores", loss_range=(0, 10))
    for issued, options in [
        (riskcert.certify(pilot), {}),
        (riskcert.compare(pilot, baseline=0), {"baseline": 0}),
    ]:
        found = riskcert.plan(pilot=pilot, n=2000, **options)
        assert found.risk == pytest.approx(issued.empirical_risk)
        assert found.upper == pytest.approx(issued.upper, abs=0.003)
    stated = riskcert.plan(
        risk=0,
        spread=np.std(scores[:, 1] - scores[:, 0]),
        paired=True,
        loss_range=(0, 10),
        n=500,
        candidates=2,
    )
    assert riskcert.plan(pilot=pilot, baseline=0, risk=0, n=500).upper == pytest.approx(
        stated.upper, rel=1e-3
    )


def test_a_pilot_of_errors_gives_their_rate_or_the_disagreement(run, tmp_path):
    rows = [(1, 0)] * 12 + [(0, 1)] * 8 + [(1, 1)] * 80
    lines = "".join(f"q{at},{old},{new}\n" for at, (old, new) in enumerate(rows))
    (tmp_path / "pilot.csv").write_text("id,old,new\n" + lines)

    def planned(*flags):
        return json.loads(run("plan", *flags, "--n", 500, "--json").stdout)

    pilot = ["--pilot", "pilot.csv", "--scores"]
    assert planned(*pilot) == planned("--risk", 0.08, "--candidates", 2)
    assert planned(*pilot, "--baseline", "old", "--risk", 0) == planned("--disagreement", 0.2)
    assert "difference in loss" in run("plan", "--disagreement", 0.2, "--n", 9).stdout
    assert "--pilot" in run("plan", "--risk", 0.1, "--scores", "--n", 9).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 9}, "Give the risk="),
        ({"n": 9, "disagreement": 1.5}, "between 0 and 1"),
        ({"n": 9, "disagreement": 0.1, "risk": -0.2}, "between -0.1 and 0.1"),
        ({"n": 9, "disagreement": 0.1, "spread": 0.1}, "just one of"),
        ({"n": 9, "risk": 0.1, "spread": 0.4}, "between 0 and 0.3"),
        ({"n": 9, "risk": 0.1, "spread": float("nan")}, "spread must"),
        ({"n": 9, "risk": 0.1, "spread": 0.1, "kl": 2}, "0-1 loss"),
        ({"n": 9, "risk": 0.1, "baseline": "a"}, "pilot="),
        ({"n": 9, "risk": 0.1, "paired": True}, "spread="),
        ({"n": 9, "risk": 0.1, "loss_range": (0, 5)}, "spread="),
        ({"n": 9, "pilot": [0.5, 0.2], "baseline": 0}, "baseline alone"),
        ({"disagreement": 0.1, "target": 0}, "not below the target"),
        ({"disagreement": 0.1, "target": 1}, "between -1 and 1"),
        ({"disagreement": 0.1, "target": 1e-7}, "over 10,000,000,000"),
    ],
)
def test_impossible_plans_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        riskcert.plan(**options)
