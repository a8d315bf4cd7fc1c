"""Each closed form against mpmath's integral or sum of densities that are written out here."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from riskcert import InputError
from riskcert.posteriors.distributions import distribution_of
from riskcert.posteriors.divergence import kl_of, log_ratio_of


def kl(posterior, prior):
    return kl_of(distribution_of(posterior, "posterior"), distribution_of(prior, "prior"))


DENSITIES = {
    "norm": mp.npdf,
    "laplace": lambda z: mp.exp(-abs(z)) / 2,
    "logistic": lambda z: mp.sech(z / 2) ** 2 / 4,
    "uniform": lambda z: mp.mpf(1),
    "expon": lambda z: mp.exp(-z),
    "halfnorm": lambda z: 2 * mp.npdf(z),
    "cauchy": lambda z: 1 / (mp.pi * (1 + z * z)),
    "t": lambda z, df: (1 + z * z / df) ** (-(df + 1) / 2) / mp.sqrt(df) / mp.beta(df / 2, 0.5),
    "gamma": lambda z, a: z ** (a - 1) * mp.exp(-z) / mp.gamma(a),
    "beta": lambda z, a, b: z ** (a - 1) * (1 - z) ** (b - 1) / mp.beta(a, b),
    "lognorm": lambda z, s: mp.npdf(mp.log(z) / s) / (z * s),
    "truncnorm": lambda z, a, b: mp.npdf(z) / (mp.ncdf(b) - mp.ncdf(a)),
}
CONTINUOUS = [
    (("norm", 1, 0.5), ("norm", -1, 3)),
    (("norm", 1, 0.5), ("laplace", 0.75, 2)),
    (("laplace", 1, 0.5), ("laplace", -1, 2)),
    (("laplace", 1, 0.5), ("norm", 0, 2)),
    (("logistic", 1, 0.5), ("norm", 0, 2)),
    (("t", 7, 1, 0.5), ("norm", 0, 2)),
    (("cauchy", 1, 0.5), ("cauchy", -2, 3)),
    (("uniform", 1, 0.5), ("uniform", 0, 4)),
    (("uniform", 1, 0.5), ("norm", 0, 4)),
    (("uniform", -1, 4), ("laplace", 0, 2)),
    (("uniform", 1, 4), ("laplace", 0, 2)),
    (("uniform", 1, 4), ("expon", 0, 2)),
    (("uniform", 0, 1), ("beta", 2, 3, 0, 1)),
    (("expon", 1, 0.5), ("expon", 0, 2)),
    (("gamma", 9, 1, 0.5), ("gamma", 2, 1, 3)),
    (("gamma", 9, 1, 0.5), ("halfnorm", 0, 3)),
    (("beta", 9, 4, 1, 2), ("beta", 2, 3, 1, 2)),
    (("beta", 9, 4, 1, 2), ("uniform", 0, 5)),
    (("beta", 9, 4, 0, 2), ("gamma", 3, 0, 5)),
    (("beta", 9, 4, 1, 2), ("norm", 0, 5)),
    (("lognorm", 0.25, 1, 2), ("lognorm", 1.5, 1, 0.5)),
    (("lognorm", 0.25, 0, 2), ("gamma", 3, 0, 0.5)),
    (("lognorm", 0.25, 0, 2), ("norm", 0, 3)),
    (("truncnorm", -1, 2, 1, 0.5), ("truncnorm", -1, 1, 0, 4)),
    (("truncnorm", -9, -8, 1, 0.5), ("uniform", -5, 4)),
    (("halfnorm", 1, 0.5), ("norm", 0, 2)),
]


def density(family, *parameters):
    *shapes, loc, scale = map(mp.mpf, parameters)
    return lambda x: DENSITIES[family]((x - loc) / scale, *shapes) / scale


def assert_just_above(found, exact, within=1e-12):
    assert exact - 1e-20 <= found <= exact + within * (1 + exact)


@pytest.mark.parametrize(("q", "p"), CONTINUOUS, ids=str)
def test_a_closed_form_is_just_above_its_integral(q, p):
    posterior, prior = (getattr(stats, family)(*parameters) for family, *parameters in (q, p))
    own, other, (low, high) = density(*q), density(*p), posterior.support()
    corners = sorted(
        {low, high, *(x for x in (q[-2], p[-2], posterior.median()) if low < x < high)}
    )

    def integrand(x):
        return own(x) * mp.log(own(x) / other(x)) if low < x < high and own(x) else 0

    with mp.workdps(30):
        assert_just_above(kl(posterior, prior), mp.quad(integrand, corners))


def binomial(n, p):
    return lambda k: mp.binomial(n, k) * mp.mpf(p) ** k * (1 - mp.mpf(p)) ** (n - k) * (k <= n)


def poisson(mu):
    return lambda k: mp.exp(-mu) * mp.mpf(mu) ** k / mp.factorial(k)


def geometric(p):
    return lambda k: p * (1 - mp.mpf(p)) ** (k - 1) * (k > 0)


def finite(masses):
    law = stats.rv_discrete(values=(list(masses), list(masses.values())))
    return law, lambda k: mp.mpf(masses.get(k, 0))


def even(low, high):
    return stats.randint(low, high), lambda k: mp.mpf(low <= k < high) / (high - low)


@pytest.mark.parametrize(
    ("q", "p"),
    [
        ((stats.bernoulli(0.9), binomial(1, 0.9)), (stats.bernoulli(0.2), binomial(1, 0.2))),
        ((stats.binom(9, 0.9), binomial(9, 0.9)), (stats.binom(p=0.2, n=9), binomial(9, 0.2))),
        ((stats.binom(4, 0.9), binomial(4, 0.9)), (stats.binom(9, 0.2), binomial(9, 0.2))),
        ((stats.binom(4, 0.9), binomial(4, 0.9)), (stats.poisson(2), poisson(2))),
        ((stats.poisson(7), poisson(7)), (stats.poisson(mu=2), poisson(2))),
        ((stats.geom(0.5), geometric(0.5)), (stats.geom(0.1), geometric(0.1))),
        (even(2, 5), (stats.geom(0.1), geometric(0.1))),
        (even(2, 5), even(0, 50)),
        ((stats.randint(0, 3, loc=2), even(2, 5)[1]), even(1, 6)),
        ((stats.bernoulli(0), finite({0: 1})[1]), even(-3, 1)),
        ((stats.bernoulli(1), finite({1: 1})[1]), (stats.binom(3, 0.5), binomial(3, 0.5))),
        (finite({1: 0.25, 7: 0.75, 90: 0}), even(0, 50)),
        (finite({1: 0.25, 7: 0.75}), finite({7: 0.125, 3: 0.375, 1: 0.5})),
    ],
)
def test_a_discrete_form_is_just_above_its_sum(q, p):
    (posterior, own), (prior, other) = q, p
    with mp.workdps(30):
        exact = mp.fsum(own(k) * mp.log(own(k) / other(k)) for k in range(120) if own(k))
        assert_just_above(kl(posterior, prior), exact)


def test_a_dirichlet_is_its_broken_stick_and_a_multinomial_its_trials():
    sticks = kl(stats.beta([5, 2], [9, 7]), stats.beta([1, 3], [3.5, 0.5]))
    assert kl(stats.dirichlet([5, 2, 7]), stats.dirichlet([1, 3, 0.5])) == pytest.approx(sticks)
    q, p = stats.multinomial(3, [0.5, 0.25, 0.25]), stats.multinomial(3, [0.125, 0.125, 0.75])
    counts = [(a, b, 3 - a - b) for a in range(4) for b in range(4 - a)]
    assert kl(q, p) == pytest.approx(stats.entropy(q.pmf(counts), p.pmf(counts)))


@pytest.mark.parametrize("units", [1, 1e3])
def test_correlated_gaussians_agree_with_quadrature(units):
    """Gauss-Hermite quadrature is exact here, since the log ratio is quadratic."""
    scales = np.diag([1, units])
    own, other = (scales @ np.array([[a, b], [b, 1]]) @ scales for a, b in ((0.5, 0.6), (4, -1)))
    q = stats.multivariate_normal([1, units], own)
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    points = q.mean + np.stack(np.meshgrid(nodes, nodes), -1) @ np.linalg.cholesky(own).T
    for p in stats.multivariate_normal([0, 2], other), stats.norm([0, 2], [3, units]):
        logs = q.logpdf(points) - p.logpdf(points).reshape(3, 3, -1).sum(axis=-1)
        exact = weights @ logs @ weights / (2 * np.pi)
        assert exact < kl(q, p) < exact + 1e-10
    diagonal = stats.multivariate_normal([0, 2], [9, 4])
    q = stats.norm([1, 1], 0.5)
    assert kl(q, diagonal) == pytest.approx(kl(q, stats.norm([0, 2], [3, 2])))


def test_spellings_arrays_and_parts_give_one_kl():
    one = math.log(4) + (0.25 + 1) / 8 - 0.5
    spellings = [
        stats.norm(scale=0.5, loc=1),
        stats.Normal(mu=1, sigma=0.5),
        1 - 0.5 * stats.Normal(),
        (stats.Normal(mu=1, sigma=2) + 3) / 4,
    ]
    for each in spellings:
        assert kl(each, 2 * stats.Normal()) == pytest.approx(one)
    assert kl(spellings, stats.norm(0, 2)) == pytest.approx(4 * one)
    assert kl(stats.norm(np.ones((2, 3)), 0.5), stats.norm(0, [2] * 3)) == pytest.approx(6 * one)
    posterior = {"w": spellings[0], "b": 1 - stats.Uniform(a=[0, 0], b=0.5)}
    prior = {"b": stats.Uniform(a=0, b=1), "w": stats.norm(0, 2)}
    assert kl(posterior, prior) == pytest.approx(one + 2 * math.log(2))
    assert kl(stats.gumbel_r(1, 2), stats.gumbel_r(loc=1, scale=2)) == 0
    assert kl(stats.uniform(0.9, 0.1), stats.uniform()) == pytest.approx(math.log(10))


def test_nothing_cancels_at_huge_parameters():
    found = kl(stats.gamma(1e15 + 1e8), stats.gamma(1e15))
    assert found == pytest.approx(1e16 / 2e15, rel=1e-6)


@pytest.mark.parametrize(
    ("posterior", "prior"),
    [
        (stats.uniform(0, 2), stats.uniform()),
        (stats.norm(9, 0.1), stats.expon()),
        (stats.gumbel_r(), stats.truncate(stats.Normal(), lb=0)),
        (stats.beta(2, 2, loc=[0, 1e-9]), stats.beta(1, 1)),
        (stats.cauchy(), stats.norm()),
        (stats.t(2), stats.norm()),
        (stats.bernoulli(0.5), stats.norm()),
        (stats.norm(), stats.poisson(1)),
        (stats.bernoulli([0, 0.5]), stats.bernoulli(0)),
        (stats.poisson(1), stats.poisson(0)),
        (stats.poisson(1), stats.binom(9, 0.5)),
        (stats.randint(0, 9), stats.randint(1, 20)),
        (finite({1: 0.5, 2: 0.5})[0], finite({1: 0.5, 3: 0.5})[0]),
        (finite({1: 0.5, 1.5: 0.5})[0], stats.randint(0, 5)),
        (stats.dirichlet([1, 1]), stats.norm()),
        (stats.multinomial(2, [0.5, 0.5]), stats.multinomial(3, [0.5, 0.5])),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), stats.norm()),
    ],
)
def test_the_kl_is_infinite_where_the_supports_or_tails_say_so(posterior, prior):
    assert kl(posterior, prior) == math.inf


class Impostor(stats.rv_continuous):
    def _ppf(self, q):
        return stats.cauchy.ppf(q)


@pytest.mark.parametrize(
    ("posterior", "prior", "cause"),
    [
        (stats.exp(stats.Normal()), stats.exp(stats.Normal(mu=3)), "no closed form"),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=3)]), stats.Normal(), "no closed form"),
        (Impostor(name="norm")(), stats.norm(), "no closed form"),
        (stats.gamma(2, loc=1), stats.gamma(3), "no closed form"),
        (stats.norm(), stats.vonmises(1), "no closed form"),
        (stats.wishart(3, np.eye(2)), stats.wishart(4, np.eye(2)), "no closed form"),
        (lambda rng: rng.normal(), stats.norm(), "KL of a sampler"),
        (stats.norm(), stats.norm([0, 0]), "same hypotheses"),
        ({"w": stats.norm()}, {"v": stats.norm()}, r"none at the posterior\['v'\]"),
    ],
)
def test_what_cannot_be_proved_is_refused(posterior, prior, cause):
    with pytest.raises(InputError, match=cause):
        kl(posterior, prior)


def test_the_log_ratio_is_just_above_that_of_the_densities():
    def ratio(posterior, prior, *point):
        pair = distribution_of(posterior, "posterior"), distribution_of(prior, "prior")
        return log_ratio_of(*pair, np.array([point], dtype=float))

    exact = sum(mp.log(density("laplace", 1, 0.5)(x) / density("cauchy", 0, 1)(x)) for x in (1, 3))
    assert_just_above(ratio(stats.laplace([1, 1], 0.5), stats.cauchy(), 1, 3), exact, 1e-7)
    assert ratio(stats.norm(), stats.uniform(), -1) == math.inf
    assert ratio(stats.bernoulli(0.5), stats.norm(), 1) == math.inf
    with pytest.raises(InputError, match="none that can be used"):
        ratio(stats.norm(), stats.vonmises(1), 9)
