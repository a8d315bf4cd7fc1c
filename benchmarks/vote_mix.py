"""Does learning a vote's weights pay, over a few good fitted models and many poor ones?

    python benchmarks/vote_mix.py FOLDER [--seeds 3]

The models are fitted on half of each set's training rows and frozen, and the vote is learnt and
certified on the other half. Figures are median percentages at δ = 0.05.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from uci import LOWEST_PEER, holdout, load, percent, verified

import riskcert
from riskcert.sklearn import PACBayesVoteClassifier


def fitted_models(X, y, seed):
    good = [
        RandomForestClassifier(15, random_state=seed),
        ExtraTreesClassifier(15, random_state=seed),
        DecisionTreeClassifier(max_depth=10, random_state=seed),
    ]
    poor = [
        DecisionTreeClassifier(max_depth=2, max_features=1, random_state=100 * seed + index)
        for index in range(30)
    ]
    return [FrozenEstimator(model.fit(X, y)) for model in good + poor]


def uniform_vote(voters, X, class_count):
    return sum(np.eye(class_count)[voter.predict(X)] for voter in voters).argmax(axis=1)


def run(X, X_test, y, y_test, seed):
    X_fit, X_new, y_fit, y_new = train_test_split(X, y, test_size=0.5, random_state=seed)
    voters, class_count = fitted_models(X_fit, y_fit, seed), y.max() + 1
    vote = PACBayesVoteClassifier(voters, random_state=seed, duplicates="independent").fit(
        X_new, y_new, prior_data=(X_fit, y_fit)
    )
    losses = np.column_stack([voter.predict(X_new) != y_new for voter in voters])
    return (
        percent(vote.predict(X_test) != y_test),
        verified(vote.certificate_)[0],
        percent(uniform_vote(voters, X_test, class_count) != y_test),
        holdout(uniform_vote(voters, X_new, class_count) != y_new),
        100 * riskcert.certify(losses).upper,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(
        "| set | learnt: error | certificate | uniform: error | hold-out | best single | target |"
    )
    all_met = True
    for name in LOWEST_PEER:
        data = load(options.folder, name)
        figures = np.median([run(*data, seed) for seed in range(options.seeds)], axis=0)
        met = figures[0] < figures[2] and figures[1] < figures[3]
        cells = " | ".join(f"{figure:.4g}" for figure in figures)
        print(f"| {name} | {cells} | {'met' if met else 'MISSED'} |", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
