"""Recognise rows that are the same, by their hashes."""

from functools import lru_cache

import numpy as np

from whytree.kernels.layout import LOW_HALF, Array
from whytree.table.table import Table
from whytree.threads import spans

MOST_WITNESSES = 128
_BLOCK_CELLS = 1 << 16


@lru_cache(maxsize=8)
def _multipliers(width: int) -> Array:
    return np.cumprod(np.full(width, 0x9E3779B97F4A7C15, np.uint64))


def row_hashes(table: Table, rows: Array | None = None) -> Array:
    """64 bits for each row. Model files hold some, so the formula must never change."""
    wanted, width = range(table.rows) if rows is None else rows, len(table.schema)
    hashes = np.empty(len(wanted), np.uint64)
    for part in spans(len(wanted), _BLOCK_CELLS // width):
        values = table.by_row(wanted[part.start : part.stop]) + 0.0  # -0 is 0
        bits = values.view(np.uint64)
        bits[np.isnan(values)] = 1
        bits ^= bits >> 32
        bits *= np.uint64(0xBF58476D1CE4E5B9)
        hashes[part.start : part.stop] = (bits ^ bits >> 29) @ _multipliers(width)
    return hashes.view(np.int64)


def witnesses_of(table: Table) -> Array:
    """Half of the hash of each of a few evenly spaced rows, by which the table can be known again inside another."""
    count = min(table.rows, MOST_WITNESSES, max(16, _BLOCK_CELLS // len(table.schema)))
    return np.unique(row_hashes(table, np.arange(count) * table.rows // count) >> 32 & LOW_HALF)


def includes(table: Table, witnesses: Array) -> bool:
    """Whether it has more of the witnesses than chance explains.

    A row from the same source has a twin in the table about as often as the table's own rows have.
    """
    hashes, counts = np.unique(row_hashes(table) >> 32 & LOW_HALF, return_counts=True)
    chance = len(witnesses) * (counts[counts > 1].sum() + 1) / (table.rows + 1)
    return bool(
        np.isin(witnesses, hashes).sum() > chance + 3 * np.sqrt(chance * (1 - chance / (len(witnesses) or 1))) + 1
    )
