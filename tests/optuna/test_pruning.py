import math

import numpy as np
import optuna
import pytest

from riskcert.optuna import RacePruner


def steps_until_pruned(best, own, direction="maximize", every=1):
    study = optuna.create_study(direction=direction, pruner=RacePruner())
    if best is not None:
        study.add_trial(optuna.create_trial(value=0, intermediate_values=dict(enumerate(best))))
    trial = study.ask()
    for count, step in enumerate(np.random.default_rng(0).permutation(len(own)).tolist(), start=1):
        trial.report(own[step], step)
        if count % every == 0 and trial.should_prune():
            return count
    return None


HARDNESS = np.random.default_rng(1).random(200)
GOOD, POOR = 1.0 * (HARDNESS < 0.8), 1.0 * (HARDNESS < 0.4)


def test_a_poor_trial_goes_early_whatever_the_scale_and_direction():
    steps = steps_until_pruned(GOOD, POOR)
    assert steps < 40
    assert steps_until_pruned(50 - 30 * GOOD, 50 - 30 * POOR, "minimize") == steps
    assert steps_until_pruned(GOOD, POOR, every=7) < 47


@pytest.mark.parametrize(
    ("best", "own"),
    [(POOR, GOOD), (GOOD, GOOD), (None, POOR), ([], POOR), ([1] * 50, [1] * 50)],
    ids=["better", "equal", "first", "nothing reported", "constant"],
)
def test_a_trial_that_is_not_behind_stays(best, own):
    assert steps_until_pruned(best, own) is None


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_nan_is_the_worst_result(direction):
    assert steps_until_pruned(HARDNESS, [math.nan] * 200, direction) < 40
