"""How far a forest's fit and its predictions are from the barest loops that could do their work, on one thread.

A unit is one row and one column that a node tries. A band of node sizes costs what the fit gains in time when those
nodes may be split too. A step is one row passing one split.
"""

import argparse
import time
import warnings
from itertools import pairwise
from pathlib import Path

import forests
import numba
import numpy as np
import tables

EDGES = (2, 33, 257, 4097, 1 << 40)  # each band of node sizes runs from one of these up to the next
REAL_TABLES = ("credit-g", "letter", "adult", "diamonds", "flights")
REPEATS = 7


@numba.njit
def bare_histogram(bins, weights, histogram):
    for row in range(len(bins)):
        histogram[bins[row]] += weights[row]


@numba.njit
def bare_walk(columns, thresholds, rows, nodes, depth):
    """Take rows down a balanced tree, whose children lie where they would in a heap."""
    nodes[:] = 1
    for _ in range(depth):
        for row in range(len(rows)):
            node = nodes[row]
            nodes[row] = 2 * node + (rows[row, columns[node]] > thresholds[node])


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def least_seconds(works) -> list[float]:
    """The best time for each. They take turns, so that a slow spell of the machine falls on all of them."""
    return np.min([[seconds(work) for work in works] for _ in range(REPEATS)], axis=0).tolist()


def print_floors() -> None:
    random = np.random.default_rng(0)
    bins = random.integers(256, size=100_000).astype(np.uint8)
    counting = (bins, np.ones(len(bins), np.int32), np.zeros(256, np.int32))
    depth, n_rows, n_walks = 10, 128, 100
    splits = random.integers(16, size=1 << depth).astype(np.uint32), random.random(1 << depth)
    walking = (*splits, random.random((n_rows, 16)), np.empty(n_rows, np.uint32), depth)
    histogram, walks = least_seconds(
        [lambda: bare_histogram(*counting), lambda: [bare_walk(*walking) for _ in range(n_walks)]]
    )
    print(f"a bare histogram: {histogram / len(bins) * 1e9:.2f} ns a unit")
    print(f"a bare walk in the fastest cache: {walks / (n_walks * n_rows * depth) * 1e9:.2f} ns a step")


def print_table(name: str, folder: Path | None) -> None:
    data = tables.load(name, folder)
    numbers, is_held = data.as_numbers(), data.folds() == 0
    X, y, test = numbers[~is_held], data.y[~is_held], numbers[is_held]
    n_trees = min(100, max(10, 1_000_000 // len(y)))
    models = [
        forests.whytree(data.classify, X.shape[1], True).set_params(
            n_jobs=1, n_estimators=n_trees, min_samples_split=edge
        )
        for edge in EDGES
    ]
    times = least_seconds([lambda model=model: model.fit(X, y) for model in models])
    forest = models[0]
    trees = forest.model_.trees
    sizes = np.concatenate([tree.sizes[~tree.is_leaf] for tree in trees])
    cells = [f"{times[0] / (sizes.sum() * forest.max_features) * 1e9:8.2f}"]
    for (low, high), (with_band, without) in zip(pairwise(EDGES), pairwise(times), strict=True):
        units = sizes[(sizes >= low) & (sizes < high)].sum() * forest.max_features
        cost = with_band - without
        cells.append(f"{cost / times[0]:9.0%} {cost / units * 1e9:5.1f}" if units else " " * 15)
    steps = sum(tree.depths[leaves].sum() for tree, leaves in zip(trees, forest.apply(test).T, strict=True))
    (walking,) = least_seconds([lambda: forest.predict(test)])
    print(f"{name:20}{''.join(cells)}{times[-1] / times[0]:10.0%}{walking / steps * 1e9:11.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="Parquet tables and their index.csv; else synthetic ones")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    print_floors()
    print("Under each band of node sizes are its share of the fit, and its ns a unit.")
    bands = "".join(f"{f'{edge:,}+ rows':>15}" for edge in EDGES[:-1])
    print(f"{'table':20}{'ns/unit':>8}{bands}{'the rest':>10}{'ns a step':>11}")
    names = tables.names(folder)
    for name in [name for name in REAL_TABLES if name in names] or names:
        print_table(name, folder)


if __name__ == "__main__":
    main()
