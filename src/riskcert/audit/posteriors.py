"""The bounds for posteriors over continuous families, on problems small enough to know exactly."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax
from scipy.stats import multinomial

from riskcert.audit.adversary import divergence, tilted
from riskcert.audit.problems import (
    Enumerated,
    Floats,
    Performance,
    Simulated,
    Subject,
    at_worst_risk,
    best_of,
)
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.families import SUPPLIED
from riskcert.certificate.proofs.posterior import Sampling
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.calculation import calculate_with_tails
from riskcert.rules.posterior import argue_posterior
from riskcert.rules.sampling import pairings, risk_upper

_CANDIDATES = 20
_argue = partial(argue_posterior, family=SUPPLIED)


def sampled_posterior(*, declared_block: int) -> Enumerated:
    """Each draw is always right or always wrong, and 100 examples in truth share one draw."""
    n, passes, draws = 2000, 2, 40
    sampling = Sampling(passes=passes, block=declared_block)

    def outcome(delta: float) -> Performance:
        arguments = (
            _argue(risk=wrong / draws, divergence=0.0, n=n, delta=delta, sampling=sampling)
            for wrong in range(draws + 1)
        )
        return at_worst_risk(np.array([each.claims[0].upper for each in arguments]))

    return Enumerated("100 rows a draw", n, outcome)


def _paired_draws(draws: int = 40) -> Enumerated:
    """The mean weights miss 30% of the rows. A draw mends 2% of the rows and spoils 8%."""
    chances, n = [0.02, 0.9, 0.08], 100
    reference = GRID_STEPS * (np.arange(n)[:, None] < 30)

    def outcome(delta: float) -> Performance:
        counts = [(a, draws - a - b, b) for a in range(draws + 1) for b in range(draws + 1 - a)]
        counts = [each for each in counts if multinomial.pmf(each, draws, chances) > 1e-13]
        uppers = []
        for each in counts:
            changes = GRID_STEPS * np.repeat([-1, 0, 1], each)[:, None]
            (pairing,) = pairings(PairedLosses.of(reference, [changes], 1), delta)
            uppers.append(risk_upper(0.0, n, pairing, delta))
        return Performance.of(np.array(uppers) - 0.36, multinomial.pmf(counts, draws, chances))

    return Enumerated("paired draws", draws, outcome)


def _bets_on_the_mean(n: int = 50) -> Enumerated:
    argue = partial(_argue, divergence=np.log(_CANDIDATES), n=n, without_c="betting")
    return best_of(
        _CANDIDATES,
        n,
        0.5,
        lambda errors, delta: [argue(risk=k / n, delta=delta).claims[0].upper for k in errors],
    )


def _estimate_alone(delta: float) -> Performance:
    return at_worst_risk(np.asarray(sampled_risk_upper(np.arange(41) / 40, 40, delta)))


def _prior_grid(n: int = 50) -> Enumerated:
    """Each prior of the grid is one candidate, and the best is picked after the data."""
    argue = partial(_argue, divergence=0.0, n=n, c=1.2, prior_weight=1 / _CANDIDATES)
    return best_of(
        _CANDIDATES,
        n,
        0.5,
        lambda errors, delta: [argue(risk=k / n, delta=delta).claims[0].upper for k in errors],
    )


def _single_draw(
    bound: Callable[..., Floats | float], candidates: int = 1000, n: int = 200
) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        errors = rng.binomial(n, 0.3, (count, candidates))
        posterior = softmax(-0.7 * errors, axis=1)
        drawn = np.arange(count), (posterior.cumsum(axis=1) >= rng.random((count, 1))).argmax(1)
        log_ratio = np.log(posterior[drawn] * candidates)
        return np.asarray(bound(errors[drawn] / n, log_ratio, n, delta) - 0.3)

    return Simulated(f"{candidates} equal", n, margins)


def _declared_tail(
    bound: str,
    name: str,
    risk: float,
    sums: Callable[[np.random.Generator, int, tuple[int, int]], object],
    n: int = 1000,
) -> Subject:
    """`sums` draws sums of n losses whose declared variance, and scale if any, are exactly 1."""

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        luck = risk - np.asarray(sums(rng, n, (count, _CANDIDATES))) / n
        prior = np.full(_CANDIDATES, 1 / _CANDIDATES)
        # The tilts suit a standard deviation of 1/2.
        posteriors = tilted(prior, luck * np.sqrt(n) / 2)
        # The bound is the empirical risk plus a concave function of the KL. Interpolating that
        # function errs on the side of finding a failure.
        kls = np.linspace(0, np.log(_CANDIDATES), 12)
        calculate = partial(calculate_with_tails, bound, risk=0.0, n=n, delta=delta, lam=None)
        scale = float(bound == "sub-gamma")
        gaps = [calculate(kl=kl, variance=1.0, tail_scale=scale).upper for kl in kls.tolist()]
        gap = np.interp(divergence(posteriors, prior), kls, gaps)
        return np.asarray((gap - np.einsum("sqh,sh->sq", posteriors, luck)).min(axis=1))

    return Subject(bound, [Simulated(f"{_CANDIDATES} {name}", n, margins)])


def posterior_methods() -> list[Subject]:
    return [
        Subject(
            "monte-carlo",
            [
                Enumerated("estimate alone", 40, _estimate_alone),
                sampled_posterior(declared_block=100),
                _paired_draws(),
            ],
        ),
        Subject("posterior-betting", [_bets_on_the_mean()]),
        Subject("prior-grid", [_prior_grid()]),
        Subject("single-draw-kl", [_single_draw(single_draw_kl)]),
        Subject("single-draw-catoni", [_single_draw(partial(single_draw_catoni, c=0.5))]),
        _declared_tail(
            "sub-gaussian", "normal", 0.0, lambda rng, n, size: rng.normal(0, n**0.5, size)
        ),
        _declared_tail(
            "sub-gamma", "exponential", -1.0, lambda rng, n, size: -rng.gamma(n, 1, size)
        ),
        _declared_tail(
            "second-moment",
            "rare losses",
            0.2,
            lambda rng, n, size: 5 * rng.binomial(n, 0.04, size),
        ),
    ]
