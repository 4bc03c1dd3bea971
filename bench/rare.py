"""The share of new positives that forests find, when only a sliver of one column is positive."""

import numpy as np
from sklearn import ensemble

import whytree

ROWS, COLUMNS, WIDTH, SEEDS = 100_000, 30, 0.0005, 6
SLIVERS = {"upper tail": 1 - WIDTH, "lower tail": 0.0, "band": 0.4}  # where each starts
EQUAL = {"max_features": "sqrt", "min_samples_leaf": 1, "splitter": "best", "voting": "soft"}
FORESTS = {
    "whytree": lambda seed: whytree.RandomForestClassifier(random_state=seed),
    "whytree, equal settings": lambda seed: whytree.RandomForestClassifier(random_state=seed, **EQUAL),
    "scikit-learn": lambda seed: ensemble.RandomForestClassifier(random_state=seed, n_jobs=-1),
}


def found(forest, start: float, seed: int) -> float:
    random = np.random.default_rng(seed)
    X = random.random((ROWS, COLUMNS))
    positives = random.random((1000, COLUMNS))
    positives[:, 3] = start + WIDTH * random.random(len(positives))
    return forest.fit(X, (X[:, 3] > start) & (X[:, 3] < start + WIDTH)).predict(positives).mean()


def main() -> None:
    for sliver, start in SLIVERS.items():
        for name, make in FORESTS.items():
            shares = [found(make(seed), start, seed) for seed in range(SEEDS)]
            print(f"{sliver:12}{name:26}mean {np.mean(shares):4.0%}, least {min(shares):4.0%}", flush=True)


if __name__ == "__main__":
    main()
