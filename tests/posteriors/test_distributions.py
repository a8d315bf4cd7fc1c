import numpy as np
import pytest
from scipy import stats

from riskcert import InputError
from riskcert.posteriors.distributions import distribution_of
from riskcert.posteriors.losses import LossFunction

COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
STYLES = {
    "frozen": (stats.norm([1.0, -2.0], scale=3), [1, -2], True),
    "unfrozen": (stats.expon, 1, True),
    "matrix": (stats.uniform(np.zeros((2, 3)), 4), np.full((2, 3), 2), True),
    "variable": (stats.Normal(mu=[1.0, -2.0], sigma=3), [1, -2], True),
    "shifted": (2 * stats.Normal() + np.array([1.0, 5.0]), [1, 5], True),
    "mixture": (stats.Mixture([stats.Normal(), stats.Normal(mu=4)]), 2, True),
    "joint": (stats.multivariate_normal([1, 2], COVARIANCE), [1, 2], True),
    "simplex": (stats.dirichlet([1, 3]), [0.25, 0.75], False),
    "counts": (stats.multinomial(4, [0.25, 0.75]), [1, 3], False),
    "bits": (stats.bernoulli([0.2, 0.9]), [0.2, 0.9], False),
    "finite": (stats.rv_discrete(values=([0, 4], [0.5, 0.5])), 2, False),
}


@pytest.mark.parametrize(("given", "mean", "continuous"), STYLES.values(), ids=STYLES)
def test_every_style_draws_from_its_generator_alone(given, mean, continuous):
    prior = distribution_of(given, "prior")
    points = prior.draw(np.random.default_rng(1), 4000)
    assert np.array_equal(points, prior.draw(np.random.default_rng(1), 4000))
    assert prior.stacked(points).mean(axis=0) == pytest.approx(np.array(mean), abs=0.2)
    assert prior.draw(np.random.default_rng(1), 1).shape == (1, np.size(mean))
    assert np.array_equal(prior.point(prior.hypothesis(points[0])), points[0])
    assert np.isfinite(prior.log_density(points[:3])).all()
    assert prior.continuous.tolist() == [continuous] * np.size(mean)


def test_nested_parts_keep_their_form_and_their_densities_add():
    parts = {"w": stats.norm([0, 0], 2), "more": [stats.randint(0, 5), (stats.expon(),)]}
    prior = distribution_of(parts, "prior")
    drawn = prior.hypothesis(prior.draw(np.random.default_rng(0), 1)[0])
    assert list(drawn) == ["w", "more"]
    assert "abcde"[drawn["more"][0]]
    inside, outside = ({"w": [1, 2], "more": [3, (x,)]} for x in (0.5, -0.5))
    expected = stats.norm(0, 2).logpdf([1, 2]).sum() - np.log(5) - 0.5
    found = prior.log_density(np.array([prior.point(inside), prior.point(outside)]))
    assert found.tolist() == [pytest.approx(expected), -np.inf]
    assert prior.description == "randint × 1, expon × 1, norm × 2"


def test_the_hash_follows_the_parameters_and_not_their_spelling():
    alike = stats.norm(1, 2), stats.norm(scale=2.0, loc=1), stats.Normal(mu=1, sigma=2)
    assert len({distribution_of(each, "prior").sha256 for each in alike}) == 1
    unlike = stats.norm(1, 2), stats.norm(2, 1), *(stats.exp(stats.Normal(mu=m)) for m in (1, 2))
    assert len({distribution_of(each, "prior").sha256 for each in unlike}) == 4


def test_a_sampler_that_refills_one_array_still_gives_distinct_draws():
    weights = np.zeros(3)
    prior = distribution_of(lambda rng: {"w": rng.random(out=weights)}, "prior")
    assert len(np.unique(prior.stacked(prior.draw(np.random.default_rng(0), 5))["w"])) == 15


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((50, 3)), "no known KL"),
        ([0.2, 0.8], "rv_discrete"),
        ({"w": "normal"}, r"str in the posterior\['w'\]"),
        ([], "empty"),
        (stats.gamma, "valid parameters"),
        (stats.multivariate_normal, "no parameters"),
        (stats.norm(0, -1), "valid parameters"),
        (stats.norm(np.inf), "not finite"),
        (stats.Normal(mu=0, sigma=-1), "not in its range"),
        (stats.poisson(2, loc=0.5), "whole numbers"),
        (stats.multivariate_normal([0, 0], [[1, 0.9], [0, 1]]), "not symmetric"),
        (lambda rng: np.random.default_rng(0).normal(), "did not draw from the generator"),
    ],
)
def test_what_is_no_distribution_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        distribution_of(given, "posterior").draw(np.random.default_rng(0), 2)


def scored(function, count=7, n=7, **options):
    prior = distribution_of(stats.uniform(), "prior")
    points = np.linspace(0, 1, count)[:, None]
    return np.concatenate(list(LossFunction(function, n=n, **options).batches(prior, points)))


def test_one_at_a_time_and_vectorised_give_one_table():
    x, kept = np.linspace(0, 1, 7), np.empty(7)
    table = scored(lambda h: np.multiply(h, x**2, out=kept))
    assert np.array_equal(table, np.outer(x, x**2))
    assert np.array_equal(table, scored(lambda h: h[:, None] * x**2, vectorised=True))


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (lambda h: 0.5, {}, r"shape \(\), not \(7,\)"),
        (lambda h: np.zeros((7, len(h))), {"vectorised": True}, "a row for each hypothesis"),
        (lambda h: None, {}, "not an array of numbers"),
        (lambda h: [0] * 6 + [np.nan], {}, "NaN for example 6"),
        (lambda h: np.ma.masked_equal(np.arange(7) % 2, 1), {}, "NaN for example 1"),
        (lambda h: np.arange(7), {}, "example 2 was 2.0, outside"),
        (lambda h: np.full(7, 0.1, np.float32), {"loss_range": (0, 0.1)}, "outside"),
        (lambda h: np.ones(7, bool), {"loss_range": (0, 0.5)}, "outside"),
        (np.zeros(7), {}, "Give a function"),
    ],
)
def test_losses_that_cannot_be_used_are_refused(function, options, cause):
    with pytest.raises(InputError, match=cause):
        scored(function, **options)
