"""What a race costs and finds, beside other ways to pick a winner, as Markdown tables.

Run: python benchmarks/race.py tables TABLE.csv...     calls, regret and margin
     python benchmarks/race.py peers TABLE.csv...      beside halving and Optuna's pruner
     python benchmarks/race.py stages TABLE.csv        a gate on pairs of candidates
     python benchmarks/race.py speed                   beside a plain loop over the scorer
"""

import itertools
import math
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from rich.console import Console
from rich.progress import track

import riskcert
from riskcert.evidence.raced import Course
from riskcert.racing.dropping import next_check

SHUFFLES = 100
PRUNER_SHUFFLES = 5
HALVING_BUDGETS = (0.1, 0.15, 0.2, 0.25)
PRUNER_THRESHOLDS = (0.1, 0.3, 0.45)


def show(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    titles = list(titles)
    for line in (titles, ["---"] * len(titles), *rows):
        print("|", " | ".join(f"{x:.4f}" if isinstance(x, float) else str(x) for x in line), "|")


def each(things: Iterable, doing: str) -> Iterable:
    return track(list(things), doing, console=Console(stderr=True), transient=True)


def losses_of(path: str) -> np.ndarray:
    course = Course.of_table(riskcert.read(path, direction="scores", missing="worst"), 0)
    block = course.fetch(np.arange(len(course.order)), np.arange(len(course.table.names)))
    return block.upper / block.steps


def raced(losses: np.ndarray) -> np.ndarray:
    """The mean share of calls, regret and margin, and the worst regret."""
    risks, found = losses.mean(axis=0), []
    whole = riskcert.certify(losses).upper - risks.min()
    for seed in range(SHUFFLES):
        result = riskcert.replay_race(losses, seed=seed)
        regret = risks[int(result.predictor.name)] - risks.min()
        margin = (result.upper - risks.min()) / whole
        found.append((result.proofs[0].share_scored(), regret, margin))
    return np.append(np.mean(found, axis=0), np.max(found, axis=0)[1])


def tables(paths: list[str]) -> None:
    found = {Path(path).stem: raced(losses_of(path)) for path in each(paths, "Racing")}
    found["mean"] = np.mean(list(found.values()), axis=0)
    titles = ["table", "calls", "regret", "margin", "worst regret"]
    show(titles, ([name, *figures.tolist()] for name, figures in found.items()))


def halving(losses: np.ndarray, budget: float, rng: np.random.Generator) -> tuple[float, int]:
    """Successive halving: each round has an equal part of the budget, and keeps its results."""
    (n, count), rows, calls = losses.shape, 0, 0
    shuffled, left, totals = losses[rng.permutation(n)], rng.permutation(count), np.zeros(count)
    for_a_round = budget * losses.size / math.ceil(math.log2(count))
    while len(left) > 1:
        stop = min(n, rows + max(int(for_a_round / len(left)), 1))
        totals[left] += shuffled[rows:stop, left].sum(axis=0)
        calls, rows = calls + (stop - rows) * len(left), stop
        left = left[np.argsort(totals[left], kind="stable")[: math.ceil(len(left) / 2)]]
    return (calls + n - rows) / losses.size, left[0]  # a certificate needs the winner's every row


def pruned(losses: np.ndarray, threshold: float, rng: np.random.Generator) -> tuple[float, int]:
    """Optuna's WilcoxonPruner, with a trial for each candidate.

    It is asked after 16 rows, then a fifth more each time. SciPy is very slow on fewer with ties.
    """
    import optuna

    pruner = optuna.pruners.WilcoxonPruner(p_threshold=threshold)
    # All that the pruner reads of a study. A real one copies its best trial at every look.
    study = SimpleNamespace(direction=optuna.study.StudyDirection.MINIMIZE, best_trial=None)
    calls = 0
    for candidate in rng.permutation(losses.shape[1]).tolist():
        column, rows = losses[:, candidate], rng.permutation(len(losses))
        results, count = list(zip(rows.tolist(), column[rows].tolist(), strict=True)), 16
        while count < len(results):
            trial = SimpleNamespace(intermediate_values=dict(results[:count]))
            if study.best_trial and pruner.prune(study, trial):
                break
            count = next_check(count)
        else:
            if not study.best_trial or column.mean() < study.best_trial.value:
                study.best_trial = SimpleNamespace(
                    intermediate_values=dict(results), value=column.mean(), number=candidate
                )
        calls += min(count, len(results))
    return calls / losses.size, study.best_trial.number


def peers(paths: list[str]) -> None:
    everything, rng = list(map(losses_of, paths)), np.random.default_rng(0)

    def mean_of(method, setting: float, shuffles: int) -> list[float]:
        found = []
        for losses, _ in itertools.product(everything, range(shuffles)):
            calls, winner = method(losses, setting, rng)
            found.append((calls, losses[:, winner].mean() - losses.mean(axis=0).min()))
        return np.mean(found, axis=0).tolist()

    rows = [["scoring everything", 1.0, 0.0]]
    for budget in each(HALVING_BUDGETS, "Halving"):
        rows.append([f"halving, budget {budget}", *mean_of(halving, budget, SHUFFLES)])
    for threshold in each(PRUNER_THRESHOLDS, "Pruning"):
        rows.append([f"pruner, p = {threshold}", *mean_of(pruned, threshold, PRUNER_SHUFFLES)])
    show(["method", "calls", "regret"], rows)


def stages(paths: list[str], n: int = 4000, samples: int = 200) -> None:
    """A candidate may be a point worse than its baseline. Pairs are picked by their true gap."""
    losses, rng = losses_of(paths[0]), np.random.default_rng(0)
    risks = losses.mean(axis=0)
    pairs = list(itertools.permutations(range(len(risks)), 2))
    rows = []
    for gap in each((-0.1, -0.05, -0.012, -0.006, 0.0, 0.05, 0.1), "Gating"):
        pair = min(pairs, key=lambda pair: abs(risks[pair[0]] - risks[pair[1]] - gap))
        found = []
        for seed in range(samples):
            sample = losses[np.ix_(rng.integers(len(losses), size=n), pair)]
            result = riskcert.replay_race(sample, baseline=1, max_risk=0.01, seed=seed)
            once = riskcert.compare(sample, baseline=1, max_risk=0.01).gate.passed
            missed = result.gate.verdict == "missed"
            found.append((result.proofs[0].rows / n, missed, result.gate.passed, once))
        rows.append([float(risks[pair[0]] - risks[pair[1]]), *np.mean(found, axis=0).tolist()])
    show(["true gap", "rows used", "missed", "met", "met with one look"], rows)


def speed(_: list[str]) -> None:
    """Equal candidates are never dropped, so every call is made."""

    def score(candidate: int, example: dict) -> bool:
        return example["answer"] > 2

    rows = []
    for count, n in each(
        [(10, 1000), (10, 10**4), (10, 10**5), (1000, 1000), (1, 10**6)], "Timing"
    ):
        examples = [{"question": f"What is {at} mod 7?", "answer": at % 7} for at in range(n)]
        riskcert.race(score, range(count), examples[:10])
        start = time.process_time()
        [score(candidate, example) for example in examples for candidate in range(count)]
        plain, costs = time.process_time() - start, []
        with tempfile.TemporaryDirectory() as folder:
            for options in ({}, {"journal": f"{folder}/journal"}, {"concurrency": 8}):
                start = time.process_time()
                riskcert.race(score, range(count), examples, progress=False, **options)
                costs.append(f"{(time.process_time() - start - plain) / (count * n) * 1e6:.1f}")
        rows.append([f"{count:,} × {n:,}", *costs])
    show(["candidates × examples", "µs a call", "with a journal", "in 8 threads"], rows)


if __name__ == "__main__":
    {"tables": tables, "peers": peers, "stages": stages, "speed": speed}[sys.argv[1]](sys.argv[2:])
