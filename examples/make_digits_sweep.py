"""Write digits_sweep.csv: which of 1,000 handwritten digits each model of a sweep got right.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0). The models are fitted on the other 797
images, so they were fixed before the table's rows were seen.
"""

from pathlib import Path

import polars as pl
from rich.progress import track
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from riskcert.chance import shuffled_positions

TABLE_ROWS = 1000


def sweep() -> dict[str, ClassifierMixin]:
    models: dict[str, ClassifierMixin] = {}
    for c in (0.1, 1, 10, 100):
        models[f"logistic_C{c}"] = LogisticRegression(C=c, max_iter=2000)
        for gamma in (0.01, 0.03, 0.1, 0.3, 1):
            models[f"svm_C{c}_gamma{gamma}"] = SVC(C=c, gamma=gamma)
    for neighbours in (1, 3, 5, 9, 15, 25):
        models[f"knn_k{neighbours}"] = KNeighborsClassifier(neighbours)
    for trees in (20, 200):
        for depth in (3, 5, 8, 12, 20):
            models[f"forest_trees{trees}_depth{depth}"] = RandomForestClassifier(
                trees, max_depth=depth, random_state=0
            )
    return models


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    images = images / 16
    order = shuffled_positions(len(labels), seed=0)
    scored, training = sorted(order[:TABLE_ROWS]), order[TABLE_ROWS:]
    columns = {"example_id": [f"digit_{row:04}" for row in scored]}
    for name, model in track(sweep().items(), "Fitting"):
        model.fit(images[training], labels[training])
        columns[name] = (model.predict(images[scored]) == labels[scored]).astype(int)
    pl.DataFrame(columns).write_csv(Path(__file__).with_name("digits_sweep.csv"))


if __name__ == "__main__":
    main()
