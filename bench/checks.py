"""The share of a fit's time, and of a prediction's, that goes to the checks for traps."""

import statistics
import sys
import time
import warnings
from pathlib import Path

import tables

import whytree
from whytree.estimators import base
from whytree.workflow import fitting

SMALL_TABLE = 3000  # rows. Its fits are short, so they are repeated.
checking_times: list[float] = []


def timed(check):
    def timed_check(*arguments, **options):
        start = time.perf_counter()
        result = check(*arguments, **options)
        checking_times.append(time.perf_counter() - start)
        return result

    return timed_check


def share_of(repeats: int, work, *arguments) -> float:
    shares = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments)
        shares.append(checking_times.pop() / (time.perf_counter() - start))
    return statistics.median(shares)


def shares_on(data: tables.Data) -> dict[str, float]:
    task = "Classifier" if data.classify else "Regressor"
    held_out = data.folds() == 0
    X = data.as_numbers()
    repeats = 7 if len(X) < SMALL_TABLE else 1
    shares = {}
    for kind in ("RandomForest", "DecisionTree"):
        model = getattr(whytree, kind + task)()
        shares[f"{kind} fit"] = share_of(repeats, model.fit, X[~held_out], data.y[~held_out])
        shares[f"{kind} predict"] = share_of(7, model.predict, X[held_out])
    return shares


def main() -> None:
    warnings.simplefilter("ignore")
    fitting.checked_and_prepared = timed(fitting.checked_and_prepared)
    base.warn_of_novelty = timed(base.warn_of_novelty)
    folder = Path(sys.argv[1])
    results = {name: shares_on(tables.load(name, folder)) for name in tables.names(folder)}
    for work in next(iter(results.values())):
        shares = {name: by_work[work] for name, by_work in results.items()}
        worst = max(shares, key=shares.get)
        print(f"{work:22}median {statistics.median(shares.values()):5.1%}, most {shares[worst]:5.1%} ({worst})")


if __name__ == "__main__":
    main()
