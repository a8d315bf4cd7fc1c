"""Time certifying a large table, and finding the best of a million-candidate mixture.

Run: python benchmarks/selection.py
"""

import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
from scipy.special import logsumexp

import riskcert
from riskcert import bounds
from riskcert.evidence.fingerprint import RowHasher
from riskcert.evidence.tally import Tally
from riskcert.rules.methods.bound import Setting, Statistics
from riskcert.rules.methods.table import BOUNDS
from riskcert.rules.selection.mixture import best_mixture
from riskcert.rules.selection.priors import Prior


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def no_hash(*_: object) -> np.ndarray:
    return np.zeros(2, np.uint64)


def large_table() -> None:
    wrong = np.random.default_rng(0).random((100_000, 1_000), dtype=np.float32) < 0.2
    print("100,000 × 1,000 0-1 array, in column sums (target: at most 3, hashing apart)")
    kinds = [(dtype, "C") for dtype in (np.bool_, np.uint8, np.int64, np.float32, np.float64)]
    for dtype, order in [*kinds, (np.float64, "F")]:
        losses = wrong.astype(dtype, order=order)
        baseline = seconds(partial(losses.sum, axis=0))
        whole = seconds(partial(riskcert.certify, losses))
        with mock.patch.object(RowHasher, "__call__", no_hash):
            unhashed = seconds(partial(riskcert.certify, losses))
        print(
            f"  {dtype.__name__:8}{order}  column sum {baseline * 1e3:4.0f} ms   "
            f"certify {unhashed / baseline:.2f}   hashing {(whole - unhashed) / baseline:.2f}"
        )


def mixture_bound(bound: str, tally: Tally, prior: Prior) -> float:
    method = BOUNDS[bound].plan(Setting(n=tally.n, delta=0.05, typical_kl=prior.typical_kl()))
    posterior = best_mixture(method, tally, prior.masses)
    masses = prior.masses[posterior.members]
    kl = bounds.kl_categorical(posterior=posterior.weights, prior=masses)
    each = Statistics.of_candidates(tally.select(posterior.members), masses, method.bets)
    return float(method.uppers("upper", each.mixed(posterior.weights, kl))[0])


def many_candidates() -> None:
    n, count = 2_000, 1_000_000
    errors = np.random.default_rng(0).binomial(n, 0.2, count)
    tally, prior = Tally.of_errors(errors, n), Prior.uniform(count)
    baseline = seconds(partial(logsumexp, -0.3 * errors))
    exact = bounds.occam(errors=errors.min(), n=n, delta=0.05, prior=1 / count)
    print(f"Best mixture of a million and its bound, in logsumexps of {baseline * 1e3:.0f} ms")
    print(f"(target: at most 50; the best single candidate's exact bound is {exact:.4f})")
    for bound in ("betting", "hoeffding", "catoni", "kl"):
        work = partial(mixture_bound, bound, tally, prior)
        print(f"  {bound:10} {seconds(work) / baseline:5.1f}   bound {work():.4f}")


if __name__ == "__main__":
    large_table()
    many_candidates()
