"""Exact failure probabilities: every sample of a small problem, against its worst posterior."""

import math

import numpy as np
import pytest

from riskcert import bounds

N, DELTA = 12, 0.2
# An example is of the first or second kind; two candidates have a loss for each kind.
TABLES = [np.array([[1.0, 0.0], [0.0, 1.0]]), np.array([[0.9, 0.1], [0.0, 0.6]])]
BETS = np.array([0.3, 0.6, 0.95])
COUNTS = np.arange(N + 1)


def failure_rate(bound, table, side=1, posteriors=41, copies=1):
    """The greatest chance, over distributions, that some posterior's bound is wrong."""
    weights = np.linspace([0, 1], [1, 0], posteriors)
    kl = np.array([bounds.kl_categorical(posterior=q, prior=[0.5, 0.5]) for q in weights])
    samples = [np.repeat(table, [copies * k, copies * (N - k)], axis=0) for k in COUNTS]
    limits = np.array([bound(losses, weights, kl) for losses in samples])
    ways = np.array([math.comb(N, k) for k in COUNTS])
    return max(
        (ways * p**COUNTS * (1 - p) ** (N - COUNTS))
        @ (side * (weights @ ([p, 1 - p] @ table) - limits) > 0).any(axis=1)
        for p in np.linspace(0.002, 0.998, 250)
    )


def of_risk(function, end=None, **options):
    def bound(losses, weights, kl):
        result = function(
            risk=np.minimum(weights @ losses.mean(axis=0), 1),
            kl=kl,
            n=len(losses),
            delta=DELTA,
            **options,
        )
        return result if end is None else result[end]

    return bound


def log_losses(losses, weights):
    return weights @ -np.log1p(-losses[:, :, None] * BETS).mean(axis=0)


def betting(losses, weights, kl):
    return bounds.betting(
        log_losses=log_losses(losses, weights), kl=kl, n=len(losses), delta=DELTA, bets=BETS
    )


def fixed_bet(losses, weights, kl):
    return bounds.fixed_bet(
        log_loss=log_losses(losses, weights)[:, 1], kl=kl, n=len(losses), delta=DELTA, u=BETS[1]
    )


def coin_betting(losses, weights, kl):
    return [
        bounds.coin_betting(losses=losses, posterior=q, kl=k, n=len(losses), delta=DELTA)
        for q, k in zip(weights, kl, strict=True)
    ]


def occam_kl(losses, weights, kl):
    return weights @ bounds.occam_kl(
        risk=losses.mean(axis=0), n=len(losses), delta=DELTA, prior=0.5
    )


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("bound", "options"),
    [
        (of_risk(bounds.hoeffding, lam=1), {}),
        (of_risk(bounds.hoeffding_lower, lam=1), {"side": -1}),
        (of_risk(bounds.hoeffding_grid), {}),
        (of_risk(bounds.catoni, c=1), {}),
        (of_risk(bounds.pac_bayes_kl), {}),
        (of_risk(bounds.pac_bayes_kl_two_sided, end=0), {"side": -1}),
        (of_risk(bounds.mcallester), {}),
        (of_risk(bounds.quadratic), {}),
        (of_risk(bounds.thiemann, lam=1), {}),
        (betting, {}),
        (fixed_bet, {}),
        (coin_betting, {"posteriors": 7}),
        (occam_kl, {}),
    ],
)
def test_fails_at_most_delta(bound, options, table):
    assert failure_rate(bound, table, **options) <= DELTA
    # The control: copies of each row pass for new evidence.
    assert failure_rate(bound, table, **options, copies=60) > DELTA


def exact(function, **options):
    return lambda losses, weights, kl: (
        weights @ function(errors=losses.sum(axis=0), n=len(losses), **options)
    )


def test_exact_bounds_fail_at_most_delta_and_nearly_that_often():
    assert (
        0.7 * DELTA < failure_rate(exact(bounds.occam, delta=DELTA, prior=0.5), TABLES[0]) <= DELTA
    )
    lower = exact(bounds.clopper_pearson_lower, delta=DELTA / 2)
    assert 0.7 * DELTA < failure_rate(lower, TABLES[0], side=-1) <= DELTA


def test_a_bound_that_does_not_pay_for_the_choice_is_caught():
    assert failure_rate(exact(bounds.clopper_pearson, delta=DELTA), TABLES[0]) > DELTA
