"""Test error, certificate and hold-out bound of the scikit-learn estimators on six UCI sets.

    python benchmarks/uci.py FOLDER [--part PART] [--seeds 10]

FOLDER holds NAME.csv.gz for each set, with the label in a column called `label`. A stratified fifth
of each set is kept for the test error, text becomes sorted integer codes, and forests have 100
trees. Figures are percentages at δ = 0.05. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import beta
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert
from riskcert.sklearn import (
    CertifiedClassifier,
    PACBayesLinearClassifier,
    PACBayesVoteClassifier,
    certify_forest,
    hard_vote,
)

# The lowest certificate that any PAC-Bayes vote had reached, measured or published.
LOWEST_PEER = {
    "splice": 29.25,
    "mushroom": 0.45,
    "phishing": 8.55,
    "pendigits": 5.10,
    "adult": 21.26,
    "shuttle": 0.18,
}
# The first-order and tandem bounds of MajorityVoteBounds with uniform weights, each at the full δ.
MVB = {
    "splice": (57.6, 60.9),
    "mushroom": (0.85, 3.52),
    "phishing": (13.8, 17.0),
    "pendigits": (16.8, 15.5),
    "adult": (42.0, 48.8),
    "shuttle": (0.37, 0.80),
}
# The peers' figures count every row.
IID = {"duplicates": "independent"}
GIBBS_TARGETS = {"mushroom": 1.66, "phishing": 9.20, "adult": 16.24}


def load(folder, name, *, one_hot=False):
    """X_train, X_test, y_train, y_test. Indicator columns are an encoding: nothing is fitted."""
    frame = pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None)
    y = np.unique(frame["label"].to_numpy(), return_inverse=True)[1]
    columns = []
    for column in frame.drop("label"):
        values = column.to_numpy()
        if column.dtype == pl.String:
            values = np.unique(column.fill_null("?").to_numpy(), return_inverse=True)[1]
            values = np.eye(values.max() + 1)[values] if one_hot else values
        columns.append(values)
    X = np.column_stack(columns).astype(float)
    return train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)


def percent(wrong):
    return 100 * np.mean(wrong)


def holdout(wrong):
    """Clopper-Pearson from SciPy, which shares no code with riskcert."""
    return 100 * beta.isf(0.05, wrong.sum() + 1, len(wrong) - wrong.sum())


def verified(certificate):
    """The percentage of each claim."""
    riskcert.verify(certificate)
    return [100 * claim.upper for claim in certificate.claims]


def vote(folder, name, seeds):
    X, X_test, y, y_test = load(folder, name)
    runs = []
    for seed in range(seeds):
        model = PACBayesVoteClassifier(random_state=seed, **IID).fit(X, y)
        forest, rows = model.voters_, model.certifying_rows_
        runs.append(
            (
                percent(model.predict(X_test) != y_test),
                percent(hard_vote(forest, X_test) != y_test),
                verified(model.certificate_)[0],
                holdout(hard_vote(forest, X[rows]) != y[rows]),
                np.ptp(model.weights_) > 0,
            )
        )
    error, uniform, upper, exact, _ = np.median(runs, axis=0)
    figures = {
        "test error": error,
        "uniform vote": uniform,
        "certificate": upper,
        "hold-out": exact,
        "worst ratio": max(run[2] / run[3] for run in runs),
        "lowest peer": LOWEST_PEER[name],
        "fits with learnt weights": sum(run[4] for run in runs),
    }
    return figures, upper < LOWEST_PEER[name] and upper <= 1.3 * exact and error <= uniform + 1


def wrapper(folder, name, _seeds):
    X, X_test, y, y_test = load(folder, name)
    model = CertifiedClassifier(RandomForestClassifier(), random_state=0, **IID).fit(X, y)
    rows = model.certifying_rows_
    (upper,), exact = verified(model.certificate_), holdout(model.predict(X[rows]) != y[rows])
    error = percent(model.predict(X_test) != y_test)
    figures = {"test error": error, "certificate": upper, "hold-out": exact}
    return figures, abs(upper / exact - 1) < 1e-8


def duplicates(folder, name, _seeds):
    """What each reading of equal rows costs. NaN is a refusal."""
    X, _, y, _ = load(folder, name)
    figures = {"rows that repeat": 100 * (1 - len(np.unique(X, axis=0)) / len(X))}
    for reading in (None, "copies", "independent"):
        model = CertifiedClassifier(RandomForestClassifier(), random_state=0, duplicates=reading)
        try:
            with warnings.catch_warnings(action="ignore"):
                (figures[reading or "default"],) = verified(model.fit(X, y).certificate_)
        except riskcert.InputError:
            figures["default"] = np.nan
    return figures, True


def forest(folder, name, _seeds):
    X, X_test, y, y_test = load(folder, name)
    model = RandomForestClassifier(random_state=0).fit(X, y)
    certificate = certify_forest(model, X, y, **IID)
    bounds = (claim.bound for claim in certificate.claims)
    uppers = dict(sorted(zip(bounds, verified(certificate), strict=True)))
    first_order, tandem = MVB[name]
    figures = {
        "test error": percent(hard_vote(model, X_test) != y_test),
        **uppers,
        "MVB first-order": first_order,
        "MVB tandem": tandem,
    }
    return figures, uppers["first-order"] <= 1.05 * first_order and uppers[
        "tandem"
    ] <= 1.05 * tandem


def linear(folder, name, seeds, *, one_hot=True):
    """Integer codes mean nothing to a linear model, so text becomes indicator columns here."""
    X, X_test, y, y_test = load(folder, name, one_hot=one_hot)
    runs = []
    for seed in range(seeds):
        model = PACBayesLinearClassifier(random_state=seed, **IID).fit(X, y)
        logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        share = (model.certificate_.n - 0.5) / len(y)
        baseline = CertifiedClassifier(logistic, random_state=seed, test_size=share, **IID).fit(
            X, y
        )
        upper, gibbs = verified(model.certificate_)
        runs.append(
            (
                percent(model.predict(X_test) != y_test),
                upper,
                percent(model.predict_randomised(X_test, random_state=seed) != y_test),
                gibbs,
                *verified(baseline.certificate_),
            )
        )
    headings = ("test error", "certificate", "Gibbs test error", "Gibbs", "logistic hold-out")
    figures = dict(zip(headings, np.median(runs, axis=0), strict=True))
    target = GIBBS_TARGETS.get(name, np.inf) if one_hot else np.inf
    return figures | {"Gibbs target": target}, figures["Gibbs"] <= target


def linear_on_codes(folder, name, seeds):
    return linear(folder, name, seeds, one_hot=False)


PARTS = {
    "vote": (vote, LOWEST_PEER),
    "wrapper": (wrapper, LOWEST_PEER),
    "duplicates": (duplicates, LOWEST_PEER),
    "forest": (forest, LOWEST_PEER),
    "linear": (linear, LOWEST_PEER),
    "linear-on-codes": (linear_on_codes, ("mushroom", "adult")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    all_met = True
    for part in options.part or PARTS:
        measure, names = PARTS[part]
        for index, name in enumerate(names):
            figures, met = measure(options.folder, name, options.seeds)
            if index == 0:
                print(f"\n{part}\n| set | {' | '.join(figures)} | target |")
            cells = " | ".join(f"{figure:.4g}" for figure in figures.values())
            print(f"| {name} | {cells} | {'met' if met else 'MISSED'} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
