"""Is Gini faster than entropy, and is it less accurate? Both are measured here and in scikit-learn.

Both libraries get the same matrix of numbers, and grow full trees and textbook forests.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import tables
from accuracy import ALL_FOLDS_UP_TO
from scipy.stats import wilcoxon
from sklearn import ensemble, tree

import whytree

FOREST = {"max_features": "sqrt", "min_samples_leaf": 1, "n_jobs": 2, "random_state": 0}
MODELS = {
    "whytree tree": lambda criterion: whytree.DecisionTreeClassifier(criterion=criterion, prune=False),
    "whytree forest": lambda criterion: whytree.RandomForestClassifier(
        criterion=criterion, splitter="best", voting="soft", **FOREST
    ),
    "scikit-learn tree": lambda criterion: tree.DecisionTreeClassifier(criterion=criterion, random_state=0),
    "scikit-learn forest": lambda criterion: ensemble.RandomForestClassifier(criterion=criterion, **FOREST),
}


def seconds_and_errors(make, data: tables.Data) -> np.ndarray:
    """For Gini and for entropy, which take turns so that a busy machine slows both alike."""
    X, results = data.as_numbers(), []
    for fold in range(5 if len(X) <= ALL_FOLDS_UP_TO else 1):
        held = data.folds() == fold
        train, answers = X[~held], data.y[~held]
        for criterion in ("gini", "entropy"):
            start, model = time.perf_counter(), make(criterion).fit(train, answers)
            results.append((time.perf_counter() - start, 1 - model.score(X[held], data.y[held])))
    return np.reshape(results, (-1, 2, 2)).mean(axis=0).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="Parquet tables and their index.csv; else synthetic ones")
    folder = parser.parse_args().folder
    classified = [data for name in tables.names(folder) if (data := tables.load(name, folder)).classify]
    print(f"Gini against entropy, on the {len(classified)} tables that have classes")
    for name, make in MODELS.items():
        make("gini").fit(np.eye(2), [0, 1]).predict(np.eye(2))
        seconds, errors = np.swapaxes([seconds_and_errors(make, data) for data in classified], 0, 1)
        slower, gaps = statistics.geometric_mean(seconds[:, 0] / seconds[:, 1]), errors[:, 0] - errors[:, 1]
        print(
            f"{name:20} time {slower:.2f}x, error {100 * gaps.mean():+.2f} points, better on {sum(gaps < 0)} tables, "
            f"worse on {sum(gaps > 0)}, Wilcoxon p = {wilcoxon(gaps).pvalue:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
