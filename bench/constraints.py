"""What monotonic constraints cost in accuracy and in time, beside scikit-learn's."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import ensemble, tree

import whytree

WIDTH = 8
TEST_ROWS = 20_000
NOISES = {"noisy": 1.0, "clean": 0.3}  # as a share of the effect's deviation
# Each effect, and how many of its first columns are constrained. It never falls with any of those.
EFFECTS = {
    "sum, 1 column": (lambda X: X @ [1, 0.6, 0.3, 1, 0.5, 0.2, 0, 0], 1),
    "sum, all 8": (lambda X: X @ [1, 0.6, 0.3, 1, 0.5, 0.2, 0, 0], WIDTH),
    "interactions, 3": (
        lambda X: (
            0.3 * X[:, 0] + np.tanh(X[:, 1]) * (1 + (X[:, 3] > 0)) + np.maximum(X[:, 2], X[:, 4]) + np.sin(2 * X[:, 5])
        ),
        3,
    ),
}
LOGISTIC_DEVIATION = np.pi / np.sqrt(3)


def synthetic(effect: str, rows: int, noise: float, classify: bool, seed: int = 0):
    """A table, its answers, and its constraints."""
    random = np.random.default_rng(seed)
    formula, n_constrained = EFFECTS[effect]
    X = random.normal(size=(rows, WIDTH))
    signal = formula(X) / formula(X).std()
    y = signal + noise * (random.logistic(size=rows) / LOGISTIC_DEVIATION if classify else random.normal(size=rows))
    return X, (y > 0).astype(int) if classify else y, [1] * n_constrained + [0] * (WIDTH - n_constrained)


def makers(classify: bool) -> dict:
    """Each library's forest and tree at its defaults, but for scikit-learn's tree, which needs a limit to be of use."""
    task = "Classifier" if classify else "Regressor"
    return {
        "forest": getattr(whytree, f"RandomForest{task}"),
        "theirs": partial(getattr(ensemble, f"RandomForest{task}"), n_jobs=-1, random_state=0),
        "tree": getattr(whytree, f"DecisionTree{task}"),
        "their tree": partial(getattr(tree, f"DecisionTree{task}"), min_samples_leaf=30, random_state=0),
    }


def cost(make, constraints, learned, judged) -> float:
    """The share that constraints add to the Brier score or the squared error."""
    losses = []
    for model in (make(monotonic_cst=constraints), make()):
        model.fit(*learned)
        predicted = model.predict_proba(judged[0])[:, 1] if hasattr(model, "classes_") else model.predict(judged[0])
        losses.append(np.mean((predicted - judged[1]) ** 2))
    return losses[0] / losses[1] - 1


def show(what: str, costs: dict[str, float]) -> None:
    print(f"{what:48}" + "".join(f"{name:>11} {value:+7.1%}" for name, value in costs.items()), flush=True)


def accuracy(rows: int, seeds: int = 3, theirs: bool = True) -> None:
    for classify in (True, False):
        models = {name: make for name, make in makers(classify).items() if theirs or "their" not in name}
        for effect in EFFECTS:
            for kind, noise in NOISES.items():
                costs = dict.fromkeys(models, 0.0)
                for seed in range(seeds):
                    X, y, constraints = synthetic(effect, rows + TEST_ROWS, noise, classify, seed)
                    for name, make in models.items():
                        costs[name] += cost(make, constraints, (X[:rows], y[:rows]), (X[rows:], y[rows:])) / seeds
                show(f"{rows:,} rows, {'classes' if classify else 'number'}, {effect}, {kind}", costs)


def credit(path: Path, folds: int = 3) -> None:
    """On the table of credit-card defaults, where paying more may only lower the risk."""
    table = pl.read_parquet(path)
    table = table.with_columns(pl.exclude(pl.Float64, pl.Int64).cast(pl.String).rank("dense") - 1)
    X = table[:, :-1].to_numpy().astype(float)
    y = table[:, -1].to_numpy()
    constraints = [-name.startswith("PayAmount") for name in table.columns[:-1]]
    costs = dict.fromkeys(makers(True), 0.0)
    for fold in range(folds):
        held = np.arange(len(y)) % folds == fold
        for name, make in makers(True).items():
            costs[name] += cost(make, constraints, (X[~held], y[~held]), (X[held], y[held])) / folds
    show("credit-default", costs)


def races(rows: int, n_trees: int):
    """For each way to fit with constraints: its name, our fit, and scikit-learn's at the same settings."""
    for classify in (True, False):
        task = "Classifier" if classify else "Regressor"
        shared = {"criterion": "gini" if classify else "squared_error", "random_state": 0}
        forest = {"n_estimators": n_trees, "max_features": "sqrt" if classify else 1.0, "min_samples_leaf": 1}
        for effect in EFFECTS:
            X, y, constraints = synthetic(effect, rows, NOISES["noisy"], classify)
            given = shared | {"monotonic_cst": constraints}
            what = f"monotonic, {rows:,} rows, {'classes' if classify else 'number'}, {effect}"
            ours = getattr(whytree, f"RandomForest{task}")(splitter="best", n_jobs=-1, **forest, **given)
            theirs = getattr(ensemble, f"RandomForest{task}")(n_jobs=-1, **forest, **given)
            yield f"{what}, forest", partial(ours.fit, X, y), partial(theirs.fit, X, y)
            ours = getattr(whytree, f"DecisionTree{task}")(prune=False, **given)
            theirs = getattr(tree, f"DecisionTree{task}")(**given)
            yield f"{what}, tree", partial(ours.fit, X, y), partial(theirs.fit, X, y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--credit", type=Path, help="the table of credit-card defaults, as Parquet")
    options = parser.parse_args()
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    accuracy(1000)
    accuracy(10_000, seeds=1)
    accuracy(100_000, seeds=1, theirs=False)
    if options.credit:
        credit(options.credit)


if __name__ == "__main__":
    main()
