"""Split-kl and the recursive bound."""

from fractions import Fraction

import numpy as np
from scipy.special import softmax
from scipy.stats import multinomial

from riskcert import bounds
from riskcert.audit.adversary import divergence
from riskcert.audit.problems import Enumerated, Floats, Performance, Simulated, Subject
from riskcert.bounds.recursive import best_gamma, next_stage, split_kl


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


def staged_methods() -> list[Subject]:
    return [Subject("split-kl", [_three_values()]), Subject("recursive", [_two_stages()])]
