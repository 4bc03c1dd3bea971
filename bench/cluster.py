"""Time a forest on two one-thread worker processes, beside two local threads."""

import time

import dask.array as da
import tables
from distributed import Client

import whytree

ROWS = 1_000_000


def seconds(X, y, **settings) -> float:
    start = time.perf_counter()
    whytree.RandomForestClassifier(**settings).fit(X, y)
    return time.perf_counter() - start


def main() -> None:
    data = tables.synthetic(ROWS, 20, 2)
    X, y = data.as_numbers(), data.y
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        spread = client.persist([da.from_array(X, chunks=(ROWS // 8, -1)), da.from_array(y, chunks=ROWS // 8)])
        seconds(spread[0][:2000], spread[1][:2000])  # each process loads the kernels
        here, there = seconds(X, y, n_jobs=2), seconds(*spread)
    print(f"{ROWS:,} rows: {here:.1f} s on two threads, {there:.1f} s on two workers: {there / here:.2f} times as long")


if __name__ == "__main__":
    main()
