"""Recognise rows that are the same, by their hashes."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from whytree.arrays import Array
from whytree.table.schema import Column, spelled
from whytree.table.table import Table
from whytree.threads import spans

MOST_ROW_HASHES = 1024
_BLOCK_CELLS = 1 << 16
# Repeats matter if this share of the rows has a twin beyond what chance explains, at so many times chance's odds.
_EXCESS, _ODDS, _FEWEST_DISTINCT = 0.1, 5, 30


@lru_cache(maxsize=8)
def _multipliers(width: int) -> Array:
    return np.cumprod(np.full(width, 0x9E3779B97F4A7C15, np.uint64))


def _mixed(values: Array) -> Array:
    bits = (values + 0.0).astype(np.float64, copy=False).view(np.uint64)  # -0 is 0
    bits[np.isnan(values)] = 1
    bits ^= bits >> 32
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> 29


def _short_hashes(table: Table, rows: Array | range, by_label: Sequence[int]) -> Array:
    """32 bits for each row, which a copy as float32 shares. Model files hold some, so the formula must never change.

    In the columns `by_label`, whose codes the model does not keep, a category counts as a checksum of its label.
    """
    hashes, width = np.empty(len(rows), np.uint64), len(table.schema)
    with np.errstate(over="ignore"):
        for part in spans(len(rows), _BLOCK_CELLS // width):
            values = table.by_row(rows[part.start : part.stop]).astype(np.float32) + 0  # -0 is 0
            bits = np.where(values == values, values.view(np.uint32), 1)
            for column in by_label:
                bits[:, column] = _label_checksums(values[:, column], table.schema[column])
            hashes[part.start : part.stop] = bits @ _multipliers(width)
    return hashes.view(np.int64) >> 32 & 0xFFFFFFFF


def _label_checksums(codes: Array, column: Column) -> Array:
    distinct, places = np.unique(np.nan_to_num(codes, nan=-1).astype(np.int64), return_inverse=True)
    labels = (spelled(column.categories[code]) if code >= 0 else "" for code in distinct.tolist())
    return np.array([zlib.crc32(label.encode(errors="replace")) for label in labels], np.uint32)[places]


def hashed_rows(table: Table) -> Array:
    """A few evenly spaced rows."""
    count = min(table.rows, MOST_ROW_HASHES, max(32, _BLOCK_CELLS // 4 // len(table.schema)))
    return np.arange(count) * table.rows // count


def row_hashes_of(table: Table, by_label: Sequence[int]) -> Array:
    """The hashes of a few rows, by which the table can be known again inside another."""
    rows = hashed_rows(table)
    return np.sort(_short_hashes(table, rows if len(rows) < table.rows else range(table.rows), by_label))


def includes(table: Table, row_hashes: Array, by_label: Sequence[int]) -> bool:
    """Whether more rows are shared with the row_hashes than chance explains.

    If both were separate samples from one source, each row among a set of equal rows would be on either side at random.
    """
    hashes = _short_hashes(table, range(table.rows), by_label)
    counts, share = (
        np.unique(np.append(hashes, row_hashes), return_counts=True)[1],
        table.rows / (table.rows + len(row_hashes)),
    )
    chances = 1 - share ** counts[counts > 1] - (1 - share) ** counts[counts > 1]
    return bool(len(np.intersect1d(hashes, row_hashes)) > chances.sum() + 3 * np.sqrt(chances @ (1 - chances)) + 0.5)


def copies_in(table: Table, answers: Array, groups: Array | None) -> Array | None:
    """By row, a number that its copies share, and so their groups, if far more rows repeat than would with each
    column shuffled and the groups do not already keep them together."""
    copies = _copies(table, answers)
    if copies is None or groups is None:
        return copies
    from scipy.sparse import coo_array, csgraph

    groups = np.unique(groups, return_inverse=True)[1]
    links = coo_array((np.ones(table.rows), (groups, table.rows + copies)), (2 * table.rows,) * 2)
    joined = np.unique(csgraph.connected_components(links, directed=False)[1][groups], return_inverse=True)[1]
    return joined if _FEWEST_DISTINCT <= joined.max() < groups.max() else None


def _copies(table: Table, answers: Array) -> Array | None:
    hashes, shuffled = np.zeros((2, table.rows), np.uint64)
    random, multipliers = np.random.default_rng(0), _multipliers(len(table.schema) + 1)
    for column in range(len(table.schema)):
        hashes += _mixed(table.column(column)) * multipliers[column]
        if column & (column + 1) == 0 and _repeated(hashes) < _EXCESS:  # more columns could only part more rows
            return None
    seen = _repeated(hashes + _mixed(answers) * multipliers[-1])
    if seen < _EXCESS:
        return None
    for column, multiplier in enumerate(multipliers):
        shuffled += (
            _mixed(random.permutation(table.column(column) if column < len(table.schema) else answers)) * multiplier
        )
    chance, (distinct, copies) = _repeated(shuffled), np.unique(hashes, return_inverse=True)
    far_more = seen - chance >= _EXCESS and seen * (1 - chance) >= _ODDS * chance * (1 - seen)
    return copies if far_more and len(distinct) >= _FEWEST_DISTINCT else None


def _repeated(hashes: Array) -> float:
    """The share that have a twin."""
    same = np.diff(np.sort(hashes)) == 0
    return float((np.append(same, False) | np.append(False, same)).mean())
