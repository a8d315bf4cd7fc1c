"""Judges, ranks and thresholds on public data, beside ppi_py and MAPIE, as Markdown tables.

Samples are drawn with replacement, so each file is a population whose true figures are known.

Run: python benchmarks/choices.py DATA_FOLDER [judges] [ranks] [thresholds] [--samples N]
It needs `pip install ppi-python mapie`, which riskcert itself does not.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track

import riskcert

DELTA = 0.05
UNLABELLED = 15_000
ERRORS = Console(stderr=True)
Row = list[str]


def samples(count: int, title: str) -> Iterator[np.random.Generator]:
    for seed in track(
        range(count), title, console=ERRORS, transient=True, disable=not ERRORS.is_terminal
    ):
        yield np.random.default_rng(seed)


def judges(data: Path, count: int) -> Iterator[Row]:
    from ppi_py import ppi_mean_ci

    cebab, pairwise, trec = (
        pl.read_csv(data / "judges" / f"{name}.csv")
        for name in ("cebab_stars", "pairwise", "trec_dl23")
    )
    columns = {
        "cebab_stars": ((cebab["human_mean"] - 1) / 4, (cebab["gpt-4o"] - 1) / 4),
        "pairwise": (pairwise["human_prefers_2"], pairwise["gpt-4-turbo"]),
        "trec_dl23": (trec["human"] >= 2, trec["willia-umbrela1"] >= 2),
        "trec_dl23, grade 3": (trec["human"] >= 3, trec["willia-umbrela1"] >= 3),
    }
    yield ["data", "labels", "margin", "failures", "ppi_py: margin", "ppi_py: failures"]
    for name, pair in columns.items():
        human, judge = (each.cast(pl.Float64).to_numpy() for each in pair)
        truth = human.mean()
        for labels in (30, 300):
            found = []
            for rng in samples(count, f"{name}, {labels} labels"):
                rows = rng.integers(len(human), size=labels + UNLABELLED)
                y, f = human[rows[:labels]], judge[rows]
                table = {"loss": np.append(y, np.full(UNLABELLED, np.nan)), "judge": f}
                ours = riskcert.certify(pl.DataFrame(table), DELTA, judge="judge")
                with np.errstate(all="ignore"):
                    theirs = ppi_mean_ci(y, f[:labels], f[labels:], alpha=2 * DELTA)
                alone = riskcert.certify(y, DELTA)
                found.append(
                    [
                        (ours.upper, ours.empirical_risk),
                        (np.max(theirs), np.mean(theirs)),
                        (alone.upper, alone.empirical_risk),
                    ]
                )
            uppers, estimates = np.moveaxis(np.array(found), 2, 0)
            margins = np.nanmean(uppers - estimates, axis=0)
            failures = (~(uppers >= truth)).mean(axis=0)
            figures = ((f"{margins[at] / margins[2]:.2f}", f"{failures[at]:.1%}") for at in (0, 1))
            yield [name, str(labels), *(text for pair in figures for text in pair)]


def ranks(data: Path, count: int) -> Iterator[Row]:
    yield ["data", "n × K", "pairs ordered", "failures"]
    for name in ("swebench_verified_bash_only", "mmlu_pro", "cruxeval_output"):
        scores = pl.read_csv(data / "tables" / f"{name}.csv").drop("example_id")
        scores = scores.select(pl.selectors.numeric()).to_numpy()
        n, means, failures = len(scores), scores.mean(axis=0), []
        best, worst = 1 + (means > means[:, None]).sum(1), (means >= means[:, None]).sum(1)
        for rng in samples(count if scores.dtype.kind == "i" else count // 10, name):
            claims = riskcert.rank(scores=scores[rng.integers(n, size=n)], delta=DELTA).claims
            places = ((claim, int(claim.predictor.name)) for claim in claims)
            failures.append(any(c.lower > best[at] or c.upper < worst[at] for c, at in places))
        yield _ranked(name, scores, f"{np.mean(failures):.1%}")
    rng = np.random.default_rng(0)
    for name, (least, most) in {"spread out": (0.3, 0.9), "close": (0.68, 0.72)}.items():
        right = rng.random((10_000, 200)) < np.linspace(least, most, 200)
        yield _ranked(f"made up, {name}", right, "")


def _ranked(name: str, scores: np.ndarray, failures: str) -> Row:
    n, size = scores.shape
    ordered = sum(claim.lower - 1 for claim in riskcert.rank(scores=scores).claims)
    pairs = f"{ordered:.0f} of {size * (size - 1) // 2}"
    return [name, f"{n} × {size}", pairs, failures]


def _ours(score: np.ndarray, good: np.ndarray, target: float) -> float | None:
    certificate = riskcert.threshold(labels=good, confidence=score, min_precision=target)
    return certificate.predictor.threshold


def _mapie(method: str, score: np.ndarray, good: np.ndarray, target: float) -> float | None:
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        lambda X: np.column_stack([1 - X[:, 0], X[:, 0]]),
        "precision",
        target,
        confidence_level=1 - DELTA,
        fwer_method=method,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return controller.calibrate(score[:, None], good).best_predict_param


def thresholds(data: Path, count: int) -> Iterator[Row]:
    imdb, cifar = (pl.read_csv(data / "confidence" / f"{name}.csv") for name in ("imdb", "cifar10"))
    flat = np.random.default_rng(0).random(100_000)
    cases = [
        ("imdb: recall at precision 0.95", imdb["p_positive"], imdb["label"], 0.95, 1000),
        ("imdb: recall at precision 0.95", imdb["p_positive"], imdb["label"], 0.95, 4000),
        ("cifar10: answered at 2% error", cifar["confidence"], cifar["correct"], 0.98, 2000),
        ("made up: 0.899 where 0.9 is asked", flat, None, 0.9, 1000),
    ]
    methods = {
        "riskcert": _ours,
        "MAPIE, Holm": partial(_mapie, "bonferroni_holm"),
        "MAPIE, fixed sequence": partial(_mapie, "fixed_sequence"),
    }
    yield ["yield ± its standard error (failures)", "n", *methods]
    for name, scores, goods, target, n in cases:
        score, good = np.asarray(scores), np.full(len(scores), 0.899)
        good = good if goods is None else np.asarray(goods)
        found = []
        for rng in samples(count, name):
            rows = rng.integers(len(score), size=n)
            drawn = (rng.random(n) < good[rows]).astype(int)
            chosen = (method(score[rows], drawn, target) for method in methods.values())
            accepted = [score >= (np.inf if each is None else each) for each in chosen]
            counted = good == 1 if "recall" in name else slice(None)
            found.append([(a[counted].mean(), good[a].sum() < target * a.sum()) for a in accepted])
        means, errors = np.mean(found, axis=0), np.std(found, axis=0)[:, 0] / np.sqrt(count)
        cells = (f"{y:.3f} ± {e:.3f} ({f:.1%})" for (y, f), e in zip(means, errors, strict=True))
        yield [name, str(n), *cells]


if __name__ == "__main__":
    parts = {"judges": judges, "ranks": ranks, "thresholds": thresholds}
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--samples", type=int, default=1000)
    given = parser.parse_args()
    for part in given.parts or parts:
        for at, row in enumerate(parts[part](given.data, given.samples)):
            print(
                "|", " | ".join(row), "|" + ("\n" + "|---" * len(row) + "|") * (at == 0), flush=True
            )
        print()
