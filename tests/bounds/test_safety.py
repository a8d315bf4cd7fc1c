"""Against mpmath over extreme ranges: never on the wrong side, and close."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskcert import bounds
from riskcert.bounds import disintegrated, moments, rounding
from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.sampling import sampled_risk_upper

F = mp.mpf


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


RISKS = st.floats(0, 1) | powers(-320, 0) | powers(-17, 0).map(lambda x: 1 - x)
DELTAS = powers(-300, -1) | st.floats(0.001, 0.99)
SIZES = powers(0, 15).map(int)
KLS = st.just(0.0) | powers(-10, 6)
BETS = st.floats(1e-6, 1, exclude_max=True)


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(90):
        yield


def kl(q, p):
    q, p = F(q), F(p)
    if (p <= 0 < q) or (p >= 1 > q):
        return mp.inf
    ones = q * mp.log(q / p) if q else 0
    return ones + ((1 - q) * (mp.log1p(-q) - mp.log1p(-p)) if q < 1 else 0)


def assert_just_above(result, exact, slack=1e-12):
    assert exact <= result <= exact + abs(exact) * 1e-10 + slack


def test_inverses_are_outside_the_root_and_close_to_it():
    rng = np.random.default_rng(0)
    q = np.concatenate(
        [
            rng.random(300),
            10 ** rng.uniform(-20, 0, 300),
            10 ** rng.uniform(-323, 0, 100),
            1 - 10 ** rng.uniform(-17, 0, 300),
            [0, 1] * 20,
        ]
    )
    c = 10 ** rng.uniform(rng.choice([-320, -40, -12, -3], q.size), 3)
    ends = bounds.kl_inverse_lower(q, c), bounds.kl_inverse_upper(q, c)
    for mean, level, lower, upper in zip(q, c, *ends, strict=True):
        assert 0 <= lower <= mean <= upper <= 1
        assert upper == 1 or kl(mean, upper) > level
        assert lower == 0 or kl(mean, lower) > level
        assert kl(mean, max(mean, upper * (1 - 1e-10) - 1e-290)) <= level
        assert kl(mean, min(mean, lower * (1 + 1e-10) + 1e-290)) <= level


def tail(k, n, p, rest):
    """P(Binomial(n, p) ≤ k), with rest = 1 − p."""
    term = total = mp.binomial(n, k) * p**k * rest ** (n - k)
    while k > 0 and term > total * 1e-40:
        term *= k * rest / ((n - k + 1) * p)
        total, k = total + term, k - 1
    return total


@given(SIZES, powers(0, 4).map(int), st.booleans(), DELTAS, st.just(1.0) | powers(-300, 0))
def test_exact_limits(n, count, mirrored, delta, prior):
    k = min(count - 1, n)
    k = n - k if mirrored else k
    upper = F(bounds.occam(errors=k, n=n, delta=delta, prior=prior))
    assert upper == 1 or tail(k, n, upper, 1 - upper) < F(delta) * prior
    inner = upper * (1 - 1e-9)
    assert tail(k, n, inner, 1 - inner) >= F(delta) * prior
    lower = F(bounds.clopper_pearson_lower(errors=k, n=n, delta=delta))
    assert lower == 0 or tail(n - k, n, 1 - lower, lower) < delta
    inner = lower * (1 + 1e-9) + 1e-290
    assert k == 0 or inner >= 1 or tail(n - k, n, 1 - inner, inner) >= delta


@pytest.mark.parametrize("wrong", [0.5, 1 - 1e-7, 1.01, np.nan])
def test_exact_limits_do_not_trust_scipy(monkeypatch, wrong):
    from riskcert.bounds import binomial

    right = bounds.clopper_pearson_two_sided(errors=30, n=400, delta=0.05)
    proposal = binomial._proposal
    monkeypatch.setattr(binomial, "_proposal", lambda *given: wrong * proposal(*given))
    misled = bounds.clopper_pearson_two_sided(errors=30, n=400, delta=0.05)
    assert misled == pytest.approx(right, rel=1e-10)


@pytest.mark.parametrize("n", [1, 2, 3, 100, 1024, 1025, 3000])
def test_moments(n):
    xi = 1 + mp.fsum(np.cumprod([F(n - i) / n for i in range(n)]))
    assert_just_above(bounds.xi(n), xi)
    assert_just_above(moments.log_xi([n])[0], mp.log(xi))


@given(RISKS, KLS, SIZES, DELTAS, powers(-9, 0.3), BETS)
def test_closed_forms(risk, divergence, n, delta, lam, u):
    common = {"kl": divergence, "n": n, "delta": delta}
    usual = {"risk": risk, **common}
    r, a = F(risk), (divergence - mp.log(delta)) / n
    b, gap = a + mp.log(2 * mp.sqrt(n)) / n, a / lam + F(lam) / 8
    catoni = mp.expm1(-lam * r - a) / mp.expm1(-lam)
    anytime = {"moment": "2sqrt(n)", **usual}
    for result, exact in [
        (bounds.hoeffding(**usual, lam=lam), r + gap),
        (bounds.hoeffding_grid(**usual, lams=[lam, lam]), r + gap + mp.log(2) / n / lam),
        (bounds.catoni(**usual, c=lam), catoni),
        (disintegrated.single_draw_catoni(risk, divergence, n, delta, lam), catoni),
        (bounds.fixed_bet(log_loss=risk, u=u, **common), -mp.expm1(-r - a) / u),
        (bounds.mcallester(**anytime), r + mp.sqrt(b / 2)),
        (bounds.quadratic(**anytime), (mp.sqrt(r + b / 2) + mp.sqrt(b / 2)) ** 2),
        (bounds.thiemann(**anytime, lam=lam), (r + b / lam) / (1 - F(lam) / 2)),
        (
            bounds.hoeffding_in_expectation(risk=risk, kl=divergence, n=n),
            r + mp.sqrt(F(divergence) / 2 / n),
        ),
    ]:
        assert_just_above(result, min(exact, 1), slack=1e-300)
    assert_just_above(-bounds.hoeffding_lower(**usual, lam=lam), -max(r - gap, 0))
    assert log_loss_up(risk, u) >= -mp.log1p(-r * u)
    sampled = sampled_risk_upper(risk, n + 0.5, delta)
    assert sampled == 1 or kl(risk, sampled) > -mp.log(delta) / (n + 0.5)


@given(st.lists(BETS, min_size=1, max_size=5), st.floats(0, 0.9), KLS, SIZES, DELTAS)
def test_betting(bets, loss, divergence, n, delta):
    log_losses = log_loss_up(loss, bets)

    def excess(mean):
        wealths = (
            mp.exp(-n * (F(g) + mp.log1p(-u * F(mean))))
            for g, u in zip(log_losses, bets, strict=True)
        )
        return mp.log(mp.fsum(wealths) / len(bets)) - divergence + mp.log(delta)

    upper = bounds.betting(log_losses=log_losses, kl=divergence, n=n, delta=delta, bets=bets)
    assert upper == 1 or excess(upper) > 0
    assert excess(upper * (1 - 1e-9)) < 0


@given(st.integers(1, 200), st.floats(0, 1), KLS, DELTAS)
def test_coin_betting_is_the_kl_bound_on_one_column_of_errors(n, share, divergence, delta):
    k = round(n * share)
    upper = bounds.coin_betting(losses=np.arange(n) < k, kl=divergence, n=n, delta=delta)
    assert upper == 1 or kl(F(k) / n, upper) > moments.priced_budget(
        divergence, n, delta, moments.log_xi(n)
    )
    assert upper <= bounds.pac_bayes_kl(risk=k / n, kl=divergence, n=n, delta=delta) + 1e-9


@given(st.lists(st.tuples(RISKS, powers(-300, 0)), min_size=1, max_size=70), st.floats(0.5, 1))
def test_categorical_divergence(pairs, mass):
    q, p = np.array([(1.0, 1.0), *pairs]).T
    q, p = q / q.sum(), mass * p / p.sum()
    size, excess = mp.fsum(q), max(1, mp.fsum(p))
    exact = mp.fsum(
        F(a) / size * mp.log(F(a) / size * excess / b) for a, b in zip(q, p, strict=True) if a
    )
    assert_just_above(bounds.kl_categorical(posterior=q, prior=p), exact if exact > 1e-80 else 0)


@given(st.floats(-9, 9), powers(-8, 3), powers(-3, 3) | st.floats(1, 1 + 1e-9), st.floats(-4, 4))
def test_gaussian_divergence_and_log_ratio(mean, width, ratio, noise):
    sigma, drawn = width * ratio, mean + noise * width * ratio
    pair = {"mean": [mean] * 3, "sigma": sigma, "prior_mean": 0, "prior_sigma": width}
    t = 2 * mp.log(F(sigma) / width)
    assert_just_above(bounds.kl_gaussian(**pair), 1.5 * (mp.expm1(t) - t + (F(mean) / width) ** 2))
    exact = 1.5 * ((F(drawn) / width) ** 2 - ((F(drawn) - mean) / sigma) ** 2 - t)
    assert_just_above(disintegrated.gaussian_log_ratio(drawn, **pair), exact, slack=1e-11)


@given(st.floats(-1e300, 1e300).filter(bool), st.integers(0, 10**6), st.integers(1, 10**30))
def test_rounding(x, ulps, parts):
    error = abs(F(x)) * ulps * rounding.EPS
    assert rounding.down(x, ulps) < x - error <= x + error < rounding.up(np.array([x]), ulps)[0]
    assert (
        rounding.ratio_down(ulps, parts) <= Fraction(ulps, parts) <= rounding.ratio_up(ulps, parts)
    )
    assert Fraction(rounding.share_of(0.05, 1, parts)) * parts <= Fraction(0.05)


@pytest.mark.parametrize("n", [10**10, 10**12, 10**15])
@pytest.mark.parametrize("delta", [0.4, 0.05, 1e-30])
def test_exact_limits_of_a_huge_sample(n, delta):
    # Zubkov and Serov (2013) enclose the binomial tail between two normal tails, one count apart.
    def normal_tail(count, p):
        return mp.ncdf(-mp.sqrt(2 * n * kl(F(count) / n, p)))

    k = n // 10
    lower, upper = bounds.clopper_pearson_two_sided(errors=k, n=n, delta=2 * delta)
    for limit, outward in [(lower, -1), (upper, 1)]:
        assert normal_tail(k, limit) < delta
        assert normal_tail(k + outward, limit * (1 - outward * 2e-9)) > delta
