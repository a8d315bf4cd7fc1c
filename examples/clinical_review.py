"""From a table of patients' visits to a report that a reviewer can check against the saved model.

    python examples/clinical_review.py certify FOLDER    # the author
    python examples/clinical_review.py check FOLDER      # the reviewer

Needs the sklearn extra. The table is simulated, and describes no real patient or disease.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import riskcert
from riskcert.sklearn import CertifiedClassifier


def simulated_visits(patients=1500):
    """Each patient has one diagnosis and several visits, whose readings resemble each other."""
    rng = np.random.default_rng(0)
    ill = rng.random(patients) < 0.3
    own_level = 1.9 * ill + rng.standard_normal(patients)
    patient = rng.permutation(np.repeat(np.arange(patients), 1 + rng.poisson(2 + ill)))
    return pl.DataFrame(
        {
            "patient": [f"P{number:04d}" for number in patient],
            "clinic": rng.choice(["north", "south", "east"], patients)[patient],
            "age": rng.normal(55 + 8 * ill, 11)[patient].round(2),
            "marker": (own_level[patient] + rng.normal(0, 0.5, len(patient))).round(4),
            "diagnosis": np.where(ill, "ill", "well")[patient],
        }
    )


def read_visits(folder):
    """X, y and groups."""
    table = pl.read_csv(folder / "visits.csv")
    return table.drop("patient", "diagnosis"), table["diagnosis"], table["patient"]


def certify(folder):
    folder.mkdir(parents=True, exist_ok=True)
    simulated_visits().write_csv(folder / "visits.csv")
    X, y, patients = read_visits(folder)
    columns = make_column_transformer(
        (OneHotEncoder(), ["clinic"]), (StandardScaler(), ["age", "marker"])
    )
    model = CertifiedClassifier(
        make_pipeline(columns, LogisticRegression(class_weight="balanced")),
        metrics=["sensitivity", "specificity", "auc"],
        pos_label="ill",
        two_sided=True,
        unit="patient",
        test_size=0.5,
    ).fit(X, y, groups=patients)
    print(model.certificate_)
    joblib.dump(model, folder / "model.joblib")
    model.certificate_.save(folder / "certificate.json")
    riskcert.report.save(folder / "certificate.json", folder / "report.html")


def check(folder):
    # Loading a pickle runs code. Load only a model from someone you trust.
    model = joblib.load(folder / "model.joblib")
    result = riskcert.verify(folder / "certificate.json", data=read_visits(folder), model=model)
    print("The certificate holds for this model and these rows.", result.certificate, sep="\n")
    print("Ask the author about:", *result.declared, sep="\n- ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=["certify", "check"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    (certify if options.step == "certify" else check)(options.folder)
