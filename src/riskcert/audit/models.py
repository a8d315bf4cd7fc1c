"""The bounds behind networks, linear classifiers and votes, on problems that are known exactly."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import multinomial

from riskcert import bounds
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
from riskcert.bounds.linear_models import gibbs_risk_up, mean_weights_upper
from riskcert.bounds.recursive import best_gamma, next_stage, split_kl
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.bounds.votes import (
    Moments,
    best_shift,
    out_of_bag_upper,
    vote_bounds,
)
from riskcert.certificate.families import SUPPLIED
from riskcert.certificate.proofs.posterior import Sampling
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.calculation import calculate
from riskcert.rules.grids import out_of_bag_bets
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


def _best_posterior(n: int = 50, **settings: Any) -> Enumerated:
    """All the posterior's mass is on the best of some equal candidates."""
    argue = partial(_argue, n=n, **settings)
    return best_of(
        _CANDIDATES,
        n,
        0.5,
        lambda errors, delta: [argue(risk=k / n, delta=delta).claims[0].upper for k in errors],
    )


def _estimate_alone(delta: float) -> Performance:
    return at_worst_risk(np.asarray(sampled_risk_upper(np.arange(41) / 40, 40, delta)))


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
        scale = 1.0 if bound == "sub-gamma" else None
        issue = partial(
            calculate, bound, risk=0.0, n=n, delta=delta, variance=1.0, tail_scale=scale
        )
        gaps = [issue(kl=kl).upper for kl in kls.tolist()]
        gap = np.interp(divergence(posteriors, prior), kls, gaps)
        return np.asarray((gap - np.einsum("sqh,sh->sq", posteriors, luck)).min(axis=1))

    return Subject(bound, [Simulated(f"{_CANDIDATES} {name}", n, margins)])


def _three_values(n: int = 40) -> Enumerated:
    knots, chances = [Fraction(0), Fraction(1, 2), Fraction(1)], [0.2, 0.7, 0.1]

    def outcome(delta: float) -> Performance:
        counts = [(n - a - b, a, b) for a in range(n + 1) for b in range(n + 1 - a)]
        kl = np.asarray(bounds.pac_bayes_kl(risk=np.arange(n + 1) / n, kl=0, n=n, delta=delta / 2))
        uppers = [float(split_kl(knots, [kl[a + b], kl[b]])) for _, a, b in counts]
        return Performance.of(np.array(uppers) - 0.45, multinomial.pmf(counts, n, chances))

    return Enumerated("one, three values", n, outcome)


def _two_stages(candidates: int = 10, n: int = 200) -> Simulated:
    """Stage 1 learns on a quarter of the rows. Stage 2 sees all, and γ is chosen afterwards."""
    risks, first_rows = np.linspace(0.3, 0.35, candidates), n // 4

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        losses = rng.random((count, n, candidates)) < risks
        first = softmax(-0.3 * losses[:, :first_rows].sum(axis=1), axis=1)
        second = softmax(-0.3 * losses.sum(axis=1), axis=1)
        previous = bounds.pac_bayes_kl(
            risk=np.minimum((losses.mean(axis=1) * first).sum(axis=1), 1),
            kl=divergence(first, np.full(candidates, 1 / candidates)),
            n=n,
            delta=delta / 2,
        )
        # Each later row gets its own draw from stage 1, which errs with that row's mean loss.
        before, after = (
            np.einsum("snh,sh->sn", losses[:, first_rows:], q) for q in (first, second)
        )
        drawn = rng.random(before.shape) < before
        means = np.mean([np.where(drawn, after, 1), after, np.where(drawn, 0, after)], axis=2)
        uppers = bounds.pac_bayes_kl(
            risk=np.minimum(means, 1),
            kl=divergence(second, first),
            n=n - first_rows,
            delta=delta / 6,
        )
        stages = zip(np.asarray(previous).tolist(), np.transpose(uppers).tolist(), strict=True)
        last = [next_stage(bound, each, best_gamma(bound, each)) for bound, each in stages]
        return np.asarray(np.minimum(previous - first @ risks, last - second @ risks))

    return Simulated(f"{candidates} close, 2 stages", n, margins)


def _out_of_bag_vote(voters: int = 4, n: int = 600, risk: float = 0.3) -> Simulated:
    """On a hard row half of the voters err, and the vote loses the tie. On others none does.

    The first-order, tandem, Chebyshev-Cantelli and C-bounds are then all exact in the limit.
    """

    def margin(delta: float, rng: np.random.Generator) -> float:
        wrong = (rng.random(n) < risk) & (np.arange(voters)[:, None] < voters // 2)
        left_out = rng.multinomial(n, np.full(n, 1 / n), voters) == 0
        shared = left_out[:, None] & left_out

        def upper(event: np.ndarray, rows: np.ndarray) -> float:
            sizes = rows.sum(axis=-1)
            rate, fewest = float(np.mean((event & rows).sum(axis=-1) / sizes)), int(sizes.min())
            bets = out_of_bag_bets(fewest, delta / 4)
            return out_of_bag_upper(rate=rate, n=fewest, delta=delta / 4, bets=bets)

        moments = Moments.of_uppers(
            wrong=upper(wrong, left_out),
            right=upper(~wrong, left_out),
            both_wrong=upper(wrong[:, None] & wrong, shared),
            alike=upper(wrong[:, None] == wrong, shared),
        )
        return min(vote_bounds(moments, best_shift(moments)).values()) - risk

    return Simulated.singly(f"{voters} voters, ties", n, margin)


def _mean_weights(n: int = 60) -> Enumerated:
    """Three classes, two inputs: the mean weights narrowly miss one and are sure of the other."""
    weights = np.array([[0.0, 12.0], [1e-6, 0.0], [-12.0, 0.0]])

    def outcome(delta: float) -> Performance:
        samples = (np.repeat(np.eye(2), [missed, n - missed], axis=0) for missed in range(n + 1))
        risks = [gibbs_risk_up(rows, np.zeros(n, dtype=np.intp), weights) for rows in samples]
        gibbs = np.asarray(bounds.catoni(risk=risks, kl=0, n=n, delta=delta, c=0.8))
        return at_worst_risk(np.array([mean_weights_upper(upper) for upper in gibbs]))

    return Enumerated("near ties, worst risk", n, outcome)


def model_methods() -> list[Subject]:
    return [
        Subject(
            "monte-carlo",
            [
                Enumerated("estimate alone", 40, _estimate_alone),
                sampled_posterior(declared_block=100),
                _paired_draws(),
            ],
        ),
        Subject(
            "posterior-betting",
            [_best_posterior(divergence=np.log(_CANDIDATES), without_c="betting")],
        ),
        # Each prior of the grid is one candidate, and the best is picked after the data.
        Subject(
            "prior-grid", [_best_posterior(divergence=0.0, c=1.2, prior_weight=1 / _CANDIDATES)]
        ),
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
        Subject("split-kl", [_three_values()]),
        Subject("recursive", [_two_stages()]),
        Subject("forest-vote", [_out_of_bag_vote()]),
        Subject("linear-mean", [_mean_weights()]),
    ]
