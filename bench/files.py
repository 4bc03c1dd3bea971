"""Time reading and predicting large files, each in a process of its own, and measure its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

TIMED = "import time, sys, {0}; read = {0}.{1}; start = time.time(); read(sys.argv[1]); print(time.time() - start)"


def table(rows: int, columns: int, seed: int = 0) -> pl.DataFrame:
    """Mostly decimals, with whole numbers, categories, dates and an ID."""
    random = np.random.default_rng(seed)
    words = pl.Series([f"level {number}" for number in range(50)])
    kinds = [
        *[lambda: random.normal(size=rows).round(6)] * 5,
        *[lambda: random.integers(0, 10_000, rows)] * 2,
        *[lambda: words.gather(random.integers(0, 50, rows))] * 2,
        lambda: pl.Series(random.integers(15_000, 19_000, rows)).cast(pl.Date),
    ]
    made = pl.DataFrame({f"c{place}": kinds[place % len(kinds)]() for place in range(columns - 2)})
    return made.with_columns(id=pl.format("row-{}-{}", seed, pl.int_range(rows)), y=pl.col("c0") > pl.col("c1"))


def write(path: Path, rows: int, columns: int) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    subprocess.run([sys.executable, __file__, path, str(rows), str(columns)], check=True)
    return path


def measured(*arguments: object) -> tuple[float, float, str]:
    """Seconds, peak gigabytes, and what it printed."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, printed.decode()


def reading(path: Path) -> None:
    results = [
        min(
            (float(printed), peak) for _, peak, printed in (measured("-c", TIMED.format(*call), path) for _ in range(2))
        )
        for call in (("whytree", "read_table"), ("polars", "read_csv"))
    ]
    (ours, our_peak), (theirs, their_peak) = results
    print(
        f"read {path.name}, {path.stat().st_size / 1e9:.2f} GB: {ours:.2f} s and {our_peak:.2f} GB; "
        f"Polars {theirs:.2f} s and {their_peak:.2f} GB: {ours / theirs:.2f} times as long",
        flush=True,
    )


def command(*arguments: object) -> None:
    seconds, peak, _ = measured("-m", "whytree", *arguments)
    print(
        f"{' '.join(getattr(each, 'name', each) for each in arguments)}: {seconds:.2f} s and {peak:.2f} GB", flush=True
    )


def main(folder: Path) -> None:
    for rows, columns in ((100_000, 1000), (100_000, 100), (1_000_000, 20), (100_000, 20)):
        reading(path := write(folder / f"{rows}x{columns}.csv", rows, columns))
        command("fit", path, "--target", "y", "--max-depth", "6", "-o", folder / "m")
        command("predict", folder / "m", path, "-o", folder / "out.csv")
        path.unlink()
    for rows, suffix in ((1_000_000, "parquet"), (6_000_000, "parquet"), (6_000_000, "csv")):
        path = write(folder / f"{rows}x20.{suffix}", rows, 20)
        command("predict", folder / "m", path, "-o", folder / f"out.{suffix}")
    reading(path)


if __name__ == "__main__" and len(sys.argv) > 1:
    made = table(int(sys.argv[2]), int(sys.argv[3]))
    (made.write_csv if sys.argv[1].endswith(".csv") else made.write_parquet)(sys.argv[1])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
