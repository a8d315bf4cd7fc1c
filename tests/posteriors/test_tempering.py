"""What feeds the bound: the energies, each move's invariance, and the mean of Ẑ."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from riskcert.posteriors.distributions import distribution_of
from riskcert.posteriors.losses import LossFunction
from riskcert.posteriors.moves import Walk, own_move, repertoire
from riskcert.posteriors.tempering import Cooling, GibbsModel, Pilot, Swarm, run


def target_of(losses, prior, n, **options):
    scorer = LossFunction(losses, n=n, vectorised=True, **options)
    return GibbsModel(distribution_of(prior, "prior"), scorer)


@pytest.mark.parametrize("lam", [1e-9, 0.02, 0.7, 4, 60])
@pytest.mark.parametrize("ends", [(0, 1), (-3, 7.1)])
def test_an_energy_is_never_below_the_log_loss_and_equals_it_on_right_or_wrong(lam, ends):
    (low, high), shares = ends, np.random.default_rng(0).random((3, 50))
    table = np.stack([shares[0] < 0.3, shares[1], shares[2] / 20])
    table = np.clip(low + (high - low) * table, low, high)
    target = target_of(table.__getitem__, stats.randint(0, 3), 50, loss_range=ends)
    found = target.energies(target.sums(np.arange(3.0)[:, None]), lam)
    with mpmath.workdps(60):
        stake = -mpmath.expm1(-lam) / (mpmath.mpf(high) - low)
        exact = [-sum(mpmath.log1p(-stake * (mpmath.mpf(x) - low)) for x in row) for row in table]
        assert all(energy >= least for energy, least in zip(found.tolist(), exact, strict=True))
    assert found[0] == pytest.approx(float(exact[0]), rel=1e-10)
    assert found[2] == pytest.approx(float(exact[2]), rel=3e-3)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32])
def test_right_or_wrong_counts_alike_in_any_type_and_layout(dtype):
    wrong = np.random.default_rng(1).random((21, 4)) < 0.4
    target = target_of(lambda at: wrong[:, at].T.astype(dtype), stats.randint(0, 4), 21)
    assert (target.sums(np.arange(4.0)[:, None]) == wrong.sum(axis=0)[:, None]).all()


CHANCES = np.array([0.5, 0.3, 0.15, 0.05])
TABLE = np.random.default_rng(2).random((4, 6)) < np.array([[0.9], [0.6], [0.4], [0.1]])
FOUR = stats.rv_discrete(values=(range(4), CHANCES))


def drifting(old, rng):
    """Round a circle, forwards three times in four."""
    step = 1 if rng.random() < 0.75 else -1
    return (old + step) % 4, -step * math.log(3)


def weighted_estimates(target, plan, runs):
    """Ẑ·W summed over the particles at each hypothesis, for each run."""
    rng, found = np.random.default_rng(3), []
    for _ in range(runs):
        swarm = run(target, plan, 3, rng, lambda _: None)
        at = swarm.points[:, 0].astype(int)
        found.append(math.exp(swarm.log_z) * np.bincount(at, swarm.weights, 4))
    return np.array(found)


@pytest.mark.parametrize("moves", [0, 2])
def test_on_a_finite_set_the_mean_of_z_is_the_exact_sum_for_each_hypothesis(moves):
    target = target_of(TABLE.__getitem__, lambda rng: rng.choice(4, p=CHANCES), 6)
    own = own_move(target.prior, drifting, False, lambda at: math.log(CHANCES[at]))
    kinds = tuple(repertoire(target.prior, own)[0])[:moves]
    found = weighted_estimates(
        target, [Cooling((), 0.3), Cooling(kinds, 0.6), Cooling(kinds, 1)], 1000
    )
    found, exact = np.c_[found, found.sum(axis=1)], CHANCES * np.exp(-1.0 * TABLE.sum(axis=1))
    errors = found.std(axis=0) / math.sqrt(len(found))
    assert (np.abs(found.mean(axis=0) - [*exact, exact.sum()]) < 4 * errors).all()
    assert errors[-1] < 0.06 * exact.sum()


def test_resampling_gives_each_particle_its_expected_copies():
    swarm = Swarm(target_of(TABLE.__getitem__, FOUR, 6), 4, np.random.default_rng(4))
    weights, copies = np.array([0.0, 0.55, 0.05, 0.4]), np.zeros(4)
    for _ in range(2000):
        swarm.points, swarm.weights = np.arange(4)[:, None], weights
        swarm.resample()
        copies += np.bincount(swarm.points[:, 0], minlength=4)
    assert copies[0] == 0
    assert copies / 2000 == pytest.approx(4 * weights, abs=0.04)


def tilt(prior):
    """One loss that depends on every entry of a hypothesis."""

    def losses(stack):
        parts = stack.values() if isinstance(stack, dict) else [stack]
        entries = np.column_stack([np.reshape(part, (len(part), -1)) for part in parts])
        return np.sin(entries @ np.linspace(1, 2, entries.shape[1]))[:, None] > 0.3

    return target_of(losses, prior, 1)


def drift(target, moves, count=20_000, lam=1.5):
    """The least p-value that the moves leave an exact sample of the Gibbs posterior as it was."""
    rng = np.random.default_rng(5)
    swarm = Swarm(target, count, rng)
    kept = rng.random(count) < np.exp(-lam * swarm.sums[:, 0])
    sample, half = np.c_[swarm.points, swarm.sums[:, 0]][kept], kept.sum() // 2
    swarm.points, swarm.sums, swarm.lam = swarm.points[kept][:half], swarm.sums[kept][:half], lam
    assert min(swarm.move(move) for move in moves) > 0.02
    moved = np.c_[swarm.points, swarm.sums[:, 0]]
    return stats.ks_2samp(moved, sample[half:], method="asymp").pvalue.min()


PRIORS = {
    "normal": stats.norm([0, 1], [1, 0.3]),
    "correlated": stats.multivariate_normal([0, 1], [[1, 0.8], [0.8, 1]]),
    "bounded": {"a": stats.uniform(0, 2), "b": stats.beta(0.5, 3), "c": stats.expon()},
    "heavy": stats.cauchy(np.zeros(2)),
    "mixed": {"count": stats.poisson(3), "bits": stats.bernoulli([0.2, 0.7]), "x": stats.norm()},
    "no density": {"angle": stats.vonmises(1), "x": stats.norm()},
    "simplex": stats.dirichlet([1, 2, 3]),
}


@pytest.mark.parametrize("name", PRIORS)
def test_each_move_leaves_the_gibbs_posterior_alone_however_badly_it_was_fitted(name):
    target = tilt(PRIORS[name])
    skewed = np.sort(target.prior.draw(np.random.default_rng(6), 40), axis=0)[10:] + 0.2
    for move in repertoire(target.prior, None)[0]:
        assert drift(target, [move.fitted(skewed).tuned(0.0).tuned(0.1)] * 5) > 1e-3


def test_a_proposal_keeps_the_posterior_with_its_ratio_and_not_without():
    target = target_of(lambda at: (at == 3)[:, None], FOUR, 1)
    honest = own_move(target.prior, drifting, False, None)
    forgetful = own_move(target.prior, lambda old, rng: drifting(old, rng)[0], True, None)
    assert drift(target, [honest] * 3, 4000) > 1e-3 > drift(target, [forgetful] * 3, 4000)


def test_a_walk_that_forgot_its_gaussian_would_be_caught():
    class Forgetful(Walk):
        def propose(self, points, rng):
            proposed, _ = super().propose(points, rng)
            return proposed, self.prior.log_density(proposed) - self.prior.log_density(points)

    target = tilt(PRIORS["normal"])
    walk = Forgetful(target.prior).fitted(target.prior.draw(np.random.default_rng(6), 40))
    assert drift(target, [walk] * 5) < 1e-6


def test_the_pilot_ends_its_plan_at_the_best_paid_lambda():
    target = target_of(TABLE.__getitem__, FOUR, 6)
    pilot = Pilot(target, repertoire(target.prior, None), 50, 2, np.random.default_rng(7))
    uppers = iter([0.0, 0.7, 0.0, 0.4, 0.0, 0.6])  # for each λ, the least to come and its own
    plan = pilot.plan([0.5, 1.0, 2.0], lambda log_z, lam: next(uppers), lambda _: None)
    assert plan[-1].lam == 1.0
    assert [len(stage.moves) for stage in plan] == [0] + [2] * (len(plan) - 1)
    assert all(a.lam < b.lam for a, b in itertools.pairwise(plan))
