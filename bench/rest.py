"""Time what is not a forest at equal settings: single trees, steps, other inputs, files and the command."""

import argparse
import itertools
import multiprocessing
import os
import pickle
import select
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import constraints
import losses
import matrices
import numpy as np
import pandas as pd
import polars as pl
import tables
import warm_starts
from sklearn import ensemble, tree
from speed import peak_memory

import whytree

PENGUINS = Path(__file__).parent.parent / "examples" / "penguins.csv"
PLAIN = {"max_features": "sqrt", "min_samples_leaf": 1, "splitter": "best", "voting": "soft"}
SCRIPT = f"""
import pandas, sklearn.tree
table = pandas.read_csv({str(PENGUINS)!r})
model = sklearn.tree.DecisionTreeClassifier().fit(pandas.get_dummies(table.drop(columns="species")), table["species"])
print(sklearn.tree.export_text(model))
"""


def seconds(work, repeats: int = 3) -> float:
    times = []
    while len(times) < repeats and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(what: str, ours, against: str, theirs) -> None:
    ours, theirs = seconds(ours), seconds(theirs)
    print(f"{what:60}{ours:9.4f} s   {against:34}{theirs:9.4f} s {theirs / ours:6.2f}x", flush=True)


def process(*arguments: str, **environment: str):
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment
    )


def trees(rows: int) -> None:
    data = tables.synthetic(rows, 20, 2)
    X, y = data.as_numbers(), data.y
    full, theirs = whytree.DecisionTreeClassifier(prune=False), tree.DecisionTreeClassifier(criterion="entropy")
    compare(f"full tree, {rows:,} rows", lambda: full.fit(X, y), "scikit-learn's", lambda: theirs.fit(X, y))
    pruned = whytree.DecisionTreeClassifier()
    compare(
        f"default tree, {rows:,} rows", lambda: pruned.fit(X, y), "scikit-learn's full tree", lambda: theirs.fit(X, y)
    )
    compare(f"steps, {rows:,} rows", lambda: str(whytree.steps(X, y)), "our full tree", lambda: full.fit(X, y))


def inputs() -> None:
    data, random = tables.synthetic(30_000, 20, 2), np.random.default_rng(0)
    X, y, forest = data.as_numbers(), data.y, whytree.RandomForestClassifier(**PLAIN)
    forms = {
        "pandas": (pd.DataFrame(X), None),
        "Polars": (data.X, None),
        "a tenth blank": (np.where(random.random(X.shape) < 0.1, np.nan, X), None),
        "a third text": (data.X.with_columns(pl.nth(range(1, 20, 3)).cast(int).cast(pl.String)), None),
        "real weights": (X, random.uniform(0.5, 2, len(y))),
    }
    for name, (given, weights) in forms.items():
        compare(
            f"forest, {name}", lambda a=given, w=weights: forest.fit(a, y, w), "plain NumPy", lambda: forest.fit(X, y)
        )
    gini = whytree.RandomForestClassifier(criterion="gini", **PLAIN)
    compare("forest, Gini", lambda: gini.fit(X, y), "entropy", lambda: forest.fit(X, y))
    with tempfile.TemporaryDirectory() as folder:
        (theirs := Path(folder) / "p").write_bytes(pickle.dumps(ensemble.RandomForestClassifier(n_jobs=2).fit(X, y)))
        forest.fit(X, y).save(path := Path(folder) / "m")
        compare(
            "loading a forest",
            lambda: whytree.load(path),
            "scikit-learn's pickle",
            lambda: pickle.loads(theirs.read_bytes()),
        )
        print(f"a saved forest is {path.stat().st_size / 1e6:.1f} MB; theirs, {theirs.stat().st_size / 1e6:.1f} MB")


def gil_share(work) -> float:
    """At most this share of the work's time holds the GIL: another thread keeps letting it go, and times its waits."""
    waited, interval = 0.0, sys.getswitchinterval()
    sys.setswitchinterval(10)  # so that the work is never made to give it up
    with ThreadPoolExecutor(1) as pool:
        start = last = time.perf_counter()
        running = pool.submit(work)
        while not running.done():
            select.select([], [], [], 0)
            now = time.perf_counter()
            waited, last = waited + (now - last) * (now - last > 2e-5), now
    sys.setswitchinterval(interval)
    return waited / (last - start)


def threads() -> None:
    data = tables.synthetic(300_000, 20, 2)
    X, y = data.as_numbers(), data.y
    floor = gil_share(lambda: [np.sin(X) for _ in range(20)])
    print(f"work that never holds the GIL is measured as holding it for {floor:.1%}")
    makers = {
        "default forest": lambda jobs: whytree.RandomForestClassifier(n_jobs=jobs),
        "full tree": lambda jobs: whytree.DecisionTreeClassifier(prune=False, n_jobs=jobs),
        "default tree": lambda jobs: whytree.DecisionTreeClassifier(n_jobs=jobs),
    }
    for name, make in makers.items():
        two, one = make(2), make(1)
        compare(f"{name}, 300,000 rows, two threads", lambda m=two: m.fit(X, y), "one", lambda m=one: m.fit(X, y))
        start = time.process_time()
        wall = seconds(lambda m=two: m.fit(X, y), repeats=1)
        busy = time.process_time() - start
        alone, locked = (2 * wall - busy) / busy, gil_share(lambda m=one: m.fit(X, y))
        print(f"  of its work, {alone:.1%} ran while the other thread was idle, and up to {locked:.1%} held the GIL")


def extra_memory(kind: str, dtype: str) -> float:
    """The peak, less the input and the model, as a multiple of the input."""
    data = tables.synthetic(1_000_000, 20, 2)
    X, model = data.as_numbers().astype(dtype), getattr(whytree, kind)()
    getattr(whytree, kind)().fit(X[:100_000], data.y[:100_000])  # large enough to need the same kernels
    with peak_memory(result := {}):
        model.fit(X, data.y)
    return (
        result["megabytes"] * 2**20 - sum(array.nbytes for packed in model.model_.packs for array in packed)
    ) / X.nbytes


def memory() -> None:
    for kind, dtype in itertools.product(("RandomForestClassifier", "DecisionTreeClassifier"), ("float64", "float32")):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print(f"{kind}, a million {dtype} rows: {fresh.apply(extra_memory, (kind, dtype)):.2f} of the input")


def races(rows: int, trees: int):
    """What scikit-learn can do too: what is timed, with our function and theirs."""
    yield from losses.races(rows, trees)
    yield from constraints.races(rows, trees)
    yield from warm_starts.races(rows, trees)
    yield from matrices.races(rows, min(100_000, 5 * rows), trees)


def beside_scikit_learn() -> None:
    for _, ours, _ in races(2000, 5):  # no row should pay for compiling
        ours()
    for rows, trees in ((2000, 100), (100_000, 10)):
        for what, ours, theirs in races(rows, trees):
            compare(what, ours, "scikit-learn's", theirs)


def tree_sizes() -> None:
    for rows in (5_000, 100_000):
        trees(rows)


def large_trees() -> None:
    for rows, columns in ((1_000_000, 28), (10_000, 5_000)):
        data = tables.synthetic(rows, columns, 2)
        X, y = data.as_numbers(), data.y
        pruned, forest = whytree.DecisionTreeClassifier(), whytree.RandomForestClassifier(**PLAIN)
        compare(
            f"default tree, {rows:,} x {columns:,}",
            partial(pruned.fit, X, y),
            "our forest at equal settings",
            partial(forest.fit, X, y),
        )


def command() -> None:
    fit = ("-m", "whytree", "fit", str(PENGUINS), "--target", "species")
    for kind, more in (("tree", ()), ("forest", ("--forest",))):
        with tempfile.TemporaryDirectory() as cache:
            first, later = (seconds(process(*fit, *more, NUMBA_CACHE_DIR=cache), repeats=1) for _ in range(2))
        print(f"the first {kind} takes {first:.1f} s, which is {first / later:.1f} times as long as the second")
    print(f"--help takes {seconds(process(*fit[:2], '--help')):.2f} s")
    process(*fit)()  # no later row should pay for compiling
    process(*fit, "--forest")()
    compare("whytree fit on the penguins", process(*fit), "a pandas and scikit-learn script", process("-c", SCRIPT))


PARTS = {
    "command": command,
    "trees": tree_sizes,
    "large-trees": large_trees,
    "inputs": inputs,
    "threads": threads,
    "memory": memory,
    "scikit-learn": beside_scikit_learn,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    for name, part in PARTS.items():
        if only in (None, name):
            part()


if __name__ == "__main__":
    main()
