"""The speed of out-of-bag pair statistics, and the memory of votes on a million rows.

    python benchmarks/vote_scale.py FOLDER

Times are CPU seconds on one thread. Each memory figure is the peak of a process of its own.
"""

import argparse
import itertools
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from uci import load

from riskcert.rules.out_of_bag import PairCounts, packed
from riskcert.sklearn import PACBayesVoteClassifier, certify_forest

ROWS, VOTERS, MOST_GIGABYTES = 1_000_000, 200, 2


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def with_bits(left_out, wrong):
    lines = (np.array([packed(line) for line in each]) for each in (left_out, left_out & wrong))
    counts = PairCounts.of(*lines)
    return counts.rows, counts.both_wrong, counts.first_wrong


def with_loop(count_pair, left_out, wrong):
    rows, both, first = np.zeros((3, len(wrong), len(wrong)), dtype=int)
    for i, j in itertools.combinations_with_replacement(range(len(wrong)), 2):
        common = left_out[i] & left_out[j]
        one, other = count_pair(wrong[i], wrong[j], common)
        rows[i, j] = rows[j, i] = np.count_nonzero(common)
        both[i, j] = both[j, i] = np.count_nonzero(one & other)
        first[i, j], first[j, i] = np.count_nonzero(one), np.count_nonzero(other)
    return rows, both, first


def pair_speed(folder):
    X, _, y, _ = load(folder, "shuttle")
    forest = RandomForestClassifier(500, random_state=0).fit(X, y)
    left_out = np.array(
        [np.bincount(bag, minlength=len(y)) == 0 for bag in forest.estimators_samples_]
    )
    wrong = np.array([tree.predict(X) != y for tree in forest.estimators_])
    ours, counts = min(
        (timed(with_bits, left_out, wrong) for _ in range(3)), key=lambda run: run[0]
    )
    print(f"pair statistics, 500 trees on shuttle: {ours:.3f} s")
    loops = {
        "selects each pair's rows": lambda one, other, common: (one[common], other[common]),
        "only masks and counts": lambda one, other, common: (one & common, other & common),
    }
    ratios = []
    for name, count_pair in loops.items():
        seconds, expected = timed(with_loop, count_pair, left_out, wrong)
        assert np.array_equal(counts, expected)
        ratios.append(seconds / ours)
        print(f"  a loop over pairs that {name}: {seconds:.1f} s, {ratios[-1]:.0f} times as long")
    print(f"  all of certify_forest: {timed(certify_forest, forest, X, y)[0]:.1f} s")
    return ratios[0] >= 50


def noisy_rows(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, 8), dtype=np.float32)
    return X, (X[:, :4].sum(axis=1) + rng.standard_normal(count) > 0).astype(int)


def at_scale(task):
    X, y = noisy_rows(ROWS, 0)
    forest = RandomForestClassifier(VOTERS, max_samples=2000, max_depth=6, random_state=0)
    if task == "certify_forest":
        seconds, _ = timed(certify_forest, forest.fit(X, y), X, y)
    else:
        vote = PACBayesVoteClassifier(FrozenEstimator(forest.fit(*noisy_rows(10_000, 1))))
        seconds, _ = timed(lambda: vote.fit(X, y, prior_data="none"))
    bytes_in_unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_in_unit / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, all_met = parser.parse_args().folder, True
    for task in ("certify_forest", "PACBayesVoteClassifier"):
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            seconds, gigabytes = pool.submit(at_scale, task).result()
        print(f"{task}, {ROWS:,} rows × {VOTERS}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)
        all_met &= gigabytes <= MOST_GIGABYTES
    return 0 if pair_speed(folder) and all_met else 1


if __name__ == "__main__":
    sys.exit(main())
