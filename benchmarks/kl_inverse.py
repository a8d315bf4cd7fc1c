"""Times a million kl inversions against a loop over SciPy's brentq.

Run: python benchmarks/kl_inverse.py
"""

import math
import time
import timeit
from functools import partial

import numpy as np
from scipy.optimize import brentq

from riskcert import bounds

PROBLEMS = 1_000_000
# The loop costs the same for every problem, so a share of them is timed and scaled up.
LOOPED = 10_000


def excess(p, q, c):
    return q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p)) - c


def loop(pairs):
    return [brentq(excess, q, 1 - 1e-15, args=(q, c)) for q, c in pairs]


def seconds(call, number=1):
    return min(timeit.repeat(call, timer=time.process_time, repeat=5, number=number)) / number


def main():
    rng = np.random.default_rng(0)
    q, c = rng.uniform(0.001, 0.5, PROBLEMS), 10 ** rng.uniform(-4, 0, PROBLEMS)
    pairs = list(zip(q[:LOOPED].tolist(), c[:LOOPED].tolist(), strict=True))
    difference = np.abs(bounds.kl_inverse_upper(q, c)[:LOOPED] - loop(pairs)).max()
    ours = seconds(partial(bounds.kl_inverse_upper, q, c))
    baseline = seconds(partial(loop, pairs)) * PROBLEMS / LOOPED
    print(f"kl_inverse_upper {ours:.3f} s, brentq loop {baseline:.1f} s")
    print(f"{baseline / ours:.0f} times faster (target 100); largest difference {difference:.0e}")
    for call in [
        partial(bounds.kl_inverse_upper, 0.1, 0.01),
        partial(bounds.clopper_pearson, errors=128, n=500, delta=0.002),
    ]:
        print(f"one call of {call.func.__name__}: {seconds(call, 100) * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
