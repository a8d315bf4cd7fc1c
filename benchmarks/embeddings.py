"""The linear classifier against a hold-out, on sentence embeddings of banking77.

    python benchmarks/embeddings.py FILE [--part PART] [--seeds 5] [--cache FILE.npz]

FILE is a CSV with the columns `text` and `label`. The embeddings are MiniLM's, which needs torch
and transformers. Rows are drawn at random, and 3,000 others give the test error. Figures are
percentages. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

import riskcert
from riskcert.bounds.linear_models import gibbs_risk_up
from riskcert.sklearn import CertifiedClassifier, PACBayesLinearClassifier
from riskcert.sklearn.linear.training import LabelledRows, minimise_errors

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DELTAS = (0.05, 0.001)
# A few questions were asked twice.
IID = {"duplicates": "independent"}
TEST_ROWS = 3000


def embed(texts):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    sums = []
    with torch.no_grad():
        for start in range(0, len(texts), 64):
            batch = tokenizer(texts[start : start + 64], padding=True, return_tensors="pt")
            states = network(**batch).last_hidden_state
            sums.append((states * batch["attention_mask"][..., None]).sum(dim=1))
    return unit(torch.cat(sums).numpy())


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def load(path, cache):
    """The questions' embeddings, their classes, and the embeddings of the classes' names."""
    if cache and cache.exists():
        arrays = np.load(cache)
    else:
        frame = pl.read_csv(path)
        labels = np.array(frame["label"].to_list())
        names = [name.replace("_", " ") for name in np.unique(labels)]
        arrays = {"X": embed(frame["text"].to_list()), "y": labels, "names": embed(names)}
        if cache:
            np.savez(cache, **arrays)
    y = np.unique(arrays["y"], return_inverse=True)[1]
    return arrays["X"].astype(float), y, arrays["names"].astype(float)


def drawn(count, n, seed):
    order = np.random.default_rng(seed).permutation(count)
    return order[:n], order[-TEST_ROWS:]


def against_holdout(X, y, _names, seeds):
    print(
        "| rows | δ | certify | test error | certificate | Gibbs | hold-out's test error |", end=""
    )
    print(" hold-out | ratio | centre won | target |")
    all_met = True
    for n in (500, 2000, 10_000):
        runs = {delta: [] for delta in DELTAS}
        for seed in range(seeds):
            rows, test = drawn(len(y), n, seed)
            baseline = None
            for delta in DELTAS:
                ours = PACBayesLinearClassifier(delta=delta, random_state=seed, **IID).fit(
                    X[rows], y[rows]
                )
                certificate = riskcert.verify(ours.certificate_).certificate
                tuned = GridSearchCV(LogisticRegression(), {"C": [1, 10, 100, 1000]}, cv=KFold(3))
                baseline = baseline or CertifiedClassifier(
                    tuned, random_state=seed, test_size=(certificate.n - 0.5) / n, **IID
                ).fit(X[rows], y[rows])
                assert (baseline.certifying_rows_ == ours.certifying_rows_).all()
                held = rows[baseline.certifying_rows_]
                figures = (
                    1 - ours.score(X[test], y[test]),
                    *(claim.upper for claim in certificate.claims),
                    1 - baseline.score(X[test], y[test]),
                    riskcert.certify(baseline.predict(X[held]) != y[held], delta).upper,
                )
                runs[delta].append((*figures, certificate.bound == "exact"))
        for delta, figures in runs.items():
            *medians, _ = error, upper, _, their_error, theirs, _ = 100 * np.median(figures, axis=0)
            met = upper <= 1.05 * theirs and error <= their_error + 1
            cells = [f"{n:,}", delta, f"{certificate.n:,}", *(f"{each:.2f}" for each in medians)]
            cells += [f"{upper / theirs:.3f}", f"{sum(run[-1] for run in figures)} of {seeds}"]
            print("|", " | ".join(map(str, cells)), "| met |" if met else "| MISSED |", flush=True)
            all_met &= met
    return all_met


def best_posterior(centre, X, y, shape):
    """The least Gibbs bound at each δ, for priors Normal(centre, shape shapeᵀ) of any width.

    The width and C are picked in hindsight and not paid for, so this flatters PAC-Bayes.
    """
    shaped = X @ shape
    rows = LabelledRows(unit(shaped), y)
    centre = centre @ np.linalg.inv(shape).T * np.linalg.norm(shaped, axis=1).mean()
    uppers = []
    for stretch, c in itertools.product((2, 8, 64), (0.12, 0.25, 0.5, 1.0)):
        mean = minimise_errors(rows, stretch * centre, c, stretch * centre)
        risk, kl = (
            gibbs_risk_up(rows.directions, y, mean),
            np.sum((mean - stretch * centre) ** 2) / 2,
        )
        uppers.append(riskcert.bounds.catoni(risk=risk, kl=kl, n=len(y), delta=DELTAS, c=c))
    return np.min(uppers, axis=0)


def logistic(X, y):
    weights = np.zeros((77, X.shape[1]))
    fitted = LogisticRegression(C=64, fit_intercept=False).fit(X, y)
    weights[fitted.classes_] = fitted.coef_
    return weights


def power(matrix, exponent):
    values, axes = np.linalg.eigh(matrix)
    return axes * values**exponent


def other_priors(X, y, names, seeds):
    print(
        "| rows | centre | δ | its hold-out | round prior | fit's covariance | rows' covariance |"
    )
    for n, source in itertools.product((500, 2000), ("half the rows", "class names", "both")):
        runs = []
        for seed in range(seeds):
            first, rest = np.split(
                drawn(len(y), n, seed)[0], [0 if source == "class names" else n // 2]
            )
            seen, labels = X[first], y[first]
            if source != "half the rows":
                seen, labels = np.vstack([seen, names]), np.concatenate([labels, np.arange(77)])
            seen, held = (unit(each - seen.mean(axis=0)) for each in (seen, X[rest]))
            centre = 20 * seen if source == "class names" else logistic(seen, labels)
            chances, eye = softmax(seen @ centre.T, axis=1), np.eye(X.shape[1])
            curvature = 64 * (seen.T * (chances * (1 - chances)).mean(axis=1)) @ seen + eye
            spread = seen.T @ seen / len(seen) + 0.3 * eye / len(eye)
            wrong = (held @ centre.T).argmax(axis=1) != y[rest]
            shapes = eye, power(curvature, -0.5), power(spread, 0.5)
            runs.append(
                [
                    [riskcert.certify(wrong, delta).upper for delta in DELTAS],
                    *(best_posterior(centre, held, y[rest], shape) for shape in shapes),
                ]
            )
        for delta, figures in zip(DELTAS, 100 * np.median(runs, axis=0).T, strict=True):
            cells = " | ".join(f"{each:.1f}" for each in figures)
            print(f"| {n:,} | {source} | {delta} | {cells} |", flush=True)
    return True


PARTS = {"hold-out": against_holdout, "priors": other_priors}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="keeps the embeddings between runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    arrays = load(options.file, options.cache)
    met = [PARTS[part](*arrays, options.seeds) for part in options.part or PARTS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
