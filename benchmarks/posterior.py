"""The share of `certify_posterior`'s time that is spent inside the user's vectorised function.

Run: python benchmarks/posterior.py
"""

import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads would count as the function's time.

import numpy as np
from scipy import stats

import riskcert

SIZES = [(1_000, 10), (10_000, 50), (100_000, 100)]
LOSSES = {
    "0-1": lambda margins: margins <= 0,
    "ramp": lambda margins: np.clip(1 - margins, 0, 1),
}


def measure(n, features, loss):
    rng, inside = np.random.default_rng(0), []
    signed = rng.normal(size=(features, n)) + 1.5 / features**0.5
    mean = 2.5 * signed.mean(axis=1)

    def losses(weights):
        start = time.process_time()
        scored = loss(weights @ signed)
        inside.append(time.process_time() - start)
        return scored

    start = time.process_time()
    certificate = riskcert.certify_posterior(
        losses, n=n, posterior=stats.norm(mean, 0.1), prior=stats.norm(), vectorised=True, seed=0
    )
    seconds = time.process_time() - start
    return certificate, seconds, sum(inside) / seconds


def main():
    measure(100, 2, LOSSES["0-1"])  # loads the library
    print("| loss | n | parameters | on the sample | bound | seconds | inside the function |")
    print("|---|---|---|---|---|---|---|")
    for name, loss in LOSSES.items():
        for n, features in SIZES:
            certificate, seconds, share = measure(n, features, loss)
            print(
                f"| {name} | {n:,} | {features} | {certificate.empirical_risk:.4f} | "
                f"{certificate.upper:.4f} | {seconds:.2f} | {share:.0%} |"
            )


if __name__ == "__main__":
    main()
