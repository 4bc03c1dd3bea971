"""Score and time prediction intervals on the real tables of numbers, beside quantile-forest's."""

import argparse
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import tables
from quantile_forest import RandomForestQuantileRegressor

import whytree

COVERAGES = (0.8, 0.9, 0.95)
PEER_LEAVES = (1, 5)


def interval_score(ranges: np.ndarray, y: np.ndarray, coverage: float) -> float:
    """Gneiting and Raftery's: the width, plus a penalty for each miss in proportion to how far it is."""
    low, high = ranges.T
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return float(np.mean(high - low + 2 / (1 - coverage) * misses))


def covered(ranges: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((ranges[:, 0] <= y) & (y <= ranges[:, 1])))


def least_time(work) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peer_scores(data: tables.Data, held: np.ndarray) -> list[float]:
    """quantile-forest's interval score at 90%, with each size of leaf."""
    X = data.as_numbers()
    scores = []
    for leaf in PEER_LEAVES:
        peer = RandomForestQuantileRegressor(min_samples_leaf=leaf, n_jobs=-1, random_state=0)
        ranges = peer.fit(X[~held], data.y[~held]).predict(X[held], quantiles=[0.05, 0.95])
        scores.append(interval_score(ranges, data.y[held], 0.9))
    return scores


def measure(name: str, data: tables.Data, held: np.ndarray, with_peer: bool) -> list[float]:
    """A forest's and a tree's coverages, the forest's time against predict's, and its score against each peer's."""
    X, y = data.X.filter(held), data.y[held]
    forest, tree = (data.model(kind).fit(data.X.filter(~held), data.y[~held]) for kind in (True, False))
    figures = [covered(model.predict_interval(X, coverage), y) for model in (forest, tree) for coverage in COVERAGES]
    figures.append(least_time(lambda: forest.predict_interval(X)) / least_time(lambda: forest.predict(X)))
    if with_peer:
        ours = interval_score(forest.predict_interval(X), y, 0.9)
        figures += [ours / theirs for theirs in peer_scores(data, held)]
    print(f"{name:20}" + "".join(f"{figure:7.3f}" for figure in figures), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of tables, with dated beside it")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    print(
        f"Coverage at {COVERAGES} for a forest and a tree; time against predict; score against leaves of {PEER_LEAVES}"
    )
    rows = []
    for name, entry in tables.index(folder).items():
        if entry["task"] == "regression":
            data = tables.load(name, folder)
            rows.append(measure(name, data, data.folds() == 0, with_peer=True))
    columns = list(zip(*rows, strict=True))
    means = [*map(statistics.mean, columns[:6]), *map(statistics.geometric_mean, columns[6:])]
    print(f"{'mean':20}" + "".join(f"{figure:7.3f}" for figure in means))

    print("On the last fifth of each dated table")
    for name in tables.names(folder.parent / "dated"):
        data = tables.load(name, folder.parent / "dated")
        measure(name, data, np.arange(len(data.y)) >= len(data.y) * 4 // 5, with_peer=False)


if __name__ == "__main__":
    main()
