"""Time a forest on two one-thread worker processes, beside two local threads."""

import time
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import tables
from distributed import Client

import whytree

ROWS = 1_000_000
TEXTS = 100_000


def seconds(X, y, **settings) -> float:
    start = time.perf_counter()
    whytree.RandomForestClassifier(**settings).fit(X, y)
    return time.perf_counter() - start


def reviews(rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """Texts of 20 words, a few minutes apart. The class depends on two words and on the weekday."""
    random = np.random.default_rng(0)
    vocabulary = np.array(["".join(letters) for letters in random.choice([*"abcdefghijklmnop"], (20_000, 6))])
    words = random.zipf(1.2, (rows, 20)) % len(vocabulary)
    at = pd.date_range("2022-01-01", periods=rows, freq="11min")
    signal = np.isin(words, [7, 11]).sum(axis=1) + (at.weekday > 4) + random.normal(size=rows) / 2
    return pd.DataFrame({"at": at, "review": [*map(" ".join, vocabulary[words])]}), pd.Series(signal > 0.75)


def compare(what: str, local: tuple, spread: list) -> None:
    here = seconds(*local, n_jobs=2)
    there = seconds(*spread)
    print(f"{what}: {here:.1f} s on two threads, {there:.1f} s on two workers: {there / here:.2f} times as long")


def main() -> None:
    warnings.simplefilter("ignore", whytree.WhytreeWarning)
    data = tables.synthetic(ROWS, 20, 2)
    X, y = data.as_numbers(), data.y
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        spread = client.persist([da.from_array(X, chunks=(ROWS // 8, -1)), da.from_array(y, chunks=ROWS // 8)])
        seconds(spread[0][:2000], spread[1][:2000])  # each process loads the kernels
        compare(f"{ROWS:,} rows", (X, y), spread)

        local = reviews(TEXTS)
        for rows in ([column[:2000] for column in local], [dd.from_pandas(column[:2000], 8) for column in local]):
            seconds(*rows)  # and those for words
        compare(f"{TEXTS:,} dated texts", local, client.persist([dd.from_pandas(column, 8) for column in local]))


if __name__ == "__main__":
    main()
