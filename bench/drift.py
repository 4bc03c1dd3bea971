"""How often the note on drift is given: on ordinary new rows, and on rows in which a column has moved."""

import sys
import time
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import tables

from whytree.errors import noted
from whytree.explain.gains import leading_columns
from whytree.model.bands import deferred_bands

BATCH_SIZES = (200, 500, 2000, 10_000)
BATCHES = 20  # of each size
MOST_LEARNED = 20_000  # rows, which keeps the fits short
FEW_VALUES = 10  # a column with no more is not an amount


def shifts(batch: pl.DataFrame, leading: list[str]) -> dict[str, tuple[str, pl.DataFrame]]:
    """By kind of shift, the leading column that it suits, and the batch with that column moved."""
    amounts = [name for name in leading if batch[name].dtype.is_numeric() and batch[name].n_unique() > FEW_VALUES]
    categories = [name for name in leading if batch[name].dtype == pl.String]
    shifted = {}
    for name in amounts[:1]:
        shifted["an amount divided by 4"] = name, batch.with_columns(pl.col(name) / 4)
        shifted["an amount times 2.2"] = name, batch.with_columns(pl.col(name) * 2.2)
    for name in categories[:1]:
        _, places, counts = np.unique(batch[name].fill_null(""), return_inverse=True, return_counts=True)
        chances = np.where(places == counts.argmax(), 1 / counts.max(), 0.0)
        if counts.max() > len(batch) / 2:  # the commonest gives way to the others, and otherwise takes over
            chances = np.where(chances, 0, 1 / max(len(batch) - counts.max(), 1))
        chances += 1 / len(batch)
        rows = np.random.default_rng(0).choice(len(batch), len(batch), p=chances / chances.sum())
        shifted["half the rows of other categories"] = name, batch.with_columns(batch[name].gather(rows))
    return shifted


def main() -> None:
    folder = Path(sys.argv[1])
    random = np.random.default_rng(0)
    tried = Counter()
    told = Counter()
    costs = []
    for name in sys.argv[2:] or tables.names(folder):
        data = tables.load(name, folder)
        order = random.permutation(len(data.y))
        learned, new = np.split(order, [min(len(order) // 2, MOST_LEARNED)])
        for forest in (False, True):
            model = data.model(forest)
            start = time.process_time()
            noted(model.fit, data.X[learned], data.y[learned])
            fitting = time.process_time() - start
            table = model.model_.table_for(data.X[learned], 1, quiet=True)
            keep_bands = partial(deferred_bands, table, lambda used=model.model_.used_columns: used)
            costs.append(min(timeit.repeat(keep_bands, timer=time.process_time, number=1)) / fitting)

            leading = [column for column, _ in leading_columns(model.model_)]
            for size in (size for size in BATCH_SIZES if size <= len(new)):
                for _ in range(BATCHES):
                    batch = data.X[random.choice(new, size, replace=False)]
                    tried["no change", size] += 1
                    told["no change", size] += any("moved" in note for note in noted(model.predict, batch).notes)
                for kind, (column, moved) in shifts(batch, leading).items():
                    notes = [note for note in noted(model.predict, moved).notes if "moved" in note or "range" in note]
                    tried[kind, size] += 1
                    told[kind, size] += any(f'"{column}"' in note for note in notes)
    for (kind, size), count in sorted(tried.items()):
        print(f"{kind:36}{size:7,} rows: a note for {told[kind, size]:3} of {count:,}")
    print(f"keeping the bands takes {np.median(costs):.2%} of a fit's CPU time, and at most {max(costs):.2%}")


if __name__ == "__main__":
    main()
