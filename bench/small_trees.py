"""Score trees that have a limit, beside the textbook's greedy tree and the provably optimal one, and time them."""

import argparse
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import tables
from accuracy import ALL_FOLDS_UP_TO, ratio, scored
from pycontree import ConTree

LIMITS = {"depth 3": {"max_depth": 3}, "8 leaves": {"max_leaf_nodes": 8}, "16 leaves": {"max_leaf_nodes": 16}}


def optimal(data: tables.Data, most_seconds: float) -> dict | None:
    """The tree of depth 3 with the fewest errors in training; None if the search for it does not end in time."""
    X = data.as_numbers()
    rows = []
    for fold in range(5 if len(data.y) <= ALL_FOLDS_UP_TO else 1):
        held = data.folds() == fold
        start = time.perf_counter()
        model = ConTree(max_depth=3, time_limit=most_seconds).fit(X[~held], data.y[~held])
        seconds = time.perf_counter() - start
        if seconds >= most_seconds:
            return None
        rows.append((np.mean(model.predict(X[held]) != data.y[held]), seconds))
    return dict(zip(("error", "seconds"), np.mean(rows, axis=0), strict=True))


def mean_seconds(scores: dict, names) -> float:
    return statistics.geometric_mean(scores[name]["seconds"] for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of tables")
    parser.add_argument("--seconds", type=float, default=12, help="the longest wait for an optimal tree")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    datasets = {name: tables.load(name, options.folder) for name in tables.names(options.folder)}
    found = {name: optimal(data, options.seconds) for name, data in datasets.items() if data.classify}
    best = {name: scores for name, scores in found.items() if scores}
    slow = [name for name in best if best[name]["seconds"] >= 1]
    print(f"the optimal tree was found for {len(best)} tables, and took a second or more on {len(slow)}")

    scored(next(iter(datasets.values())), False, max_depth=3)  # no row should pay for compiling
    for label, limit in LIMITS.items():
        ours = {name: scored(data, False, **limit) for name, data in datasets.items()}
        greedy = {name: scored(data, False, **limit, prune=False) for name, data in datasets.items()}
        figures = ", ".join(f"{measure} {ratio(ours, greedy, measure):.3f}" for measure in ("error", "brier", "leaves"))
        print(f"{label}, against the greedy tree: {figures}")
        times = [mean_seconds(scores, datasets) * 1e3 for scores in (ours, greedy)]
        print("  {:.0f} ms a fit; the greedy tree takes {:.0f} ms".format(*times))
        errors = [ratio(scores, best, "error") for scores in (ours, greedy)]
        print("  error against the optimal tree: {:.3f}; the greedy tree's is {:.3f}".format(*errors))
        speed_ups = [mean_seconds(best, names) / mean_seconds(ours, names) for names in (best, slow)]
        print("  {:.0f}x as fast as it, and {:.0f}x where it takes a second or more".format(*speed_ups), flush=True)


if __name__ == "__main__":
    main()
