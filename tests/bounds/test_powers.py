from fractions import Fraction

import numpy as np
import pytest
from flint import ctx

from riskcert import bounds
from riskcert.bounds.powers import log_tail_floor, log_tail_up
from riskcert.certificate.proofs.ranks import Powers
from riskcert.evidence.blocks import GRID_STEPS, LossBlock
from riskcert.evidence.pairs import Pairs
from riskcert.verifier.rules.ranks import _tail

SHAPES = {
    "bell": lambda rng, n: rng.normal(0, 0.25, n),
    "narrow": lambda rng, n: rng.normal(0, 0.02, n),
    "ends": lambda rng, n: rng.choice([-1.0, 1.0], n),
    "rare disasters": lambda rng, n: 1.0 * (rng.random(n) < 0.02) - 0.02,
    "rare triumphs": lambda rng, n: 0.02 - (rng.random(n) < 0.02),
    "constant": lambda rng, n: np.zeros(n),
}


@pytest.mark.parametrize("n", [8, 60, 2000])
@pytest.mark.parametrize("shape", SHAPES)
def test_gaffkes_p_value_lies_between_the_floor_and_the_bound(shape, n):
    noise = SHAPES[shape](np.random.default_rng(n), n)
    leads = np.array([1, 3, 6]) * (noise.std() / np.sqrt(n) + 1 / n)
    differences = (noise[:, None] - noise.mean() - leads).clip(-1, 1)
    sums = np.array([(differences**k).sum(axis=0) for k in range(1, 7)])
    (most, tilts), floor = log_tail_up(sums, sums), log_tail_floor(sums, sums)
    halves, usable = (1 + differences) / 2, most < 0
    assert usable.any()
    assert (bounds.gaffke(losses=halves[:, usable], delta=np.exp(most[usable])) < 0.5 + 1e-7).all()
    assert (bounds.gaffke(losses=halves, delta=np.exp(floor).clip(max=0.9)) > 0.5).all()
    if (shape, n) == ("bell", 2000):
        assert most[-1] - floor[-1] < 0.5

    whole = np.round(sums * 2**20).astype(int)
    error = n * 2 ** np.arange(2, 8)[:, None]
    most, tilts = log_tail_up((whole - error) / 2**20, (whole + error) / 2**20)
    with ctx.workprec(200):
        for own, tilt, issued in zip(whole.T.tolist(), tilts.tolist(), most, strict=True):
            assert 0 <= issued - float(_tail(Powers(tilt, tuple(own)), n).log()) < 1e-9


def test_sums_of_powers_are_within_their_error_across_passes():
    upper = np.random.default_rng(0).integers(0, GRID_STEPS + 1, (5000, 2))
    upper[:900], upper[900:1800] = [GRID_STEPS, 0], [GRID_STEPS - 1, 1023]
    lower = np.maximum(upper - 5000, 0)
    sums = Pairs.of_block(("a", "b"), LossBlock(upper, lower, GRID_STEPS)).power_sums()
    for i, j in [(0, 1), (1, 0)]:
        for k in range(1, 7):
            exact = sum(d**k for d in (upper[:, i] - lower[:, j]).tolist())
            due = Fraction(exact * 2**20, GRID_STEPS**k)
            assert abs(sums.item(k - 1, i, j) - due) <= 5000 * 2 ** (k + 1)
