"""Recognise a model's training rows inside another table, by short hashes of a few of them."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from whytree.arrays import Array
from whytree.table.schema import Column, spelled
from whytree.table.table import Table
from whytree.threads import spans

MAX_ROW_HASHES = 1024  # enough to notice a table that shares a hundredth of the training rows
_MIN_ROW_HASHES = 32
_HASHED_CELLS = 1 << 14  # a wide table has fewer rows hashed, so that this stays a small part of a fit
_BLOCK_CELLS = 1 << 16  # hashed at a time, which stays in the cache
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # times 2⁶⁴: the usual multiplier for spreading bits
_BLANK_BITS = 1  # for a NaN, whose own bits vary
_STANDARD_ERRORS = 3  # by which the shared rows must outnumber those of chance


def hashed_rows(table: Table) -> Array:
    """The few evenly spaced rows whose hashes a model keeps."""
    count = min(table.rows, MAX_ROW_HASHES, max(_MIN_ROW_HASHES, _HASHED_CELLS // len(table.schema)))
    return np.arange(count) * table.rows // count


def hashed_excerpt(table: Table) -> Table:
    """Those rows, as a table in one block."""
    rows = hashed_rows(table)
    return table.excerpt(rows if len(rows) < table.rows else range(table.rows))


def row_hashes_of(few: Table, by_label: Sequence[int]) -> Array:
    """The sorted hashes of a table's `hashed_excerpt`, by which it can be known again inside another."""
    return np.sort(short_hashes(few, range(few.rows), by_label))


def includes(table: Table, row_hashes: Array, by_label: Sequence[int]) -> bool:
    """Whether the table has more of the hashed rows than chance explains.

    If both were separate samples from one source, each row among a set of equal rows would be on either side at random.
    """
    hashes = short_hashes(table, range(table.rows), by_label)
    _, set_sizes = np.unique(np.append(hashes, row_hashes), return_counts=True)
    set_sizes = set_sizes[set_sizes > 1]
    share = table.rows / (table.rows + len(row_hashes))
    chances = 1 - share**set_sizes - (1 - share) ** set_sizes  # that a set has rows on both sides
    most_by_chance = chances.sum() + _STANDARD_ERRORS * np.sqrt(chances @ (1 - chances)) + 0.5
    return bool(len(np.intersect1d(hashes, row_hashes)) > most_by_chance)


def short_hashes(table: Table, rows: Array | range, by_label: Sequence[int]) -> Array:
    """32 bits for each row, which a copy as float32 shares. Model files hold some, so the formula must never change.

    In the columns `by_label`, whose codes the model does not keep, a category counts as a checksum of its label. So
    does a text.
    """
    if table.is_thin:
        return (_hashes_of_stored(table.excerpt(rows), by_label) >> 32).view(np.int64)
    width = len(table.schema)
    hashes = np.empty(len(rows), np.uint64)
    for part in spans(len(rows), _BLOCK_CELLS // width):
        cells = table.by_row(rows[part.start : part.stop])
        bits = _bits_of(cells)
        for column in (*by_label, *table.schema.text_columns):
            bits[:, column] = label_checksums(cells[:, column], table.schema[column])
        hashes[part.start : part.stop] = bits @ _multipliers(width)
    return (hashes >> 32).view(np.int64)


def _bits_of(cells: Array) -> Array:
    with np.errstate(over="ignore"):
        values = cells.astype(np.float32) + 0  # -0 is 0
    return np.where(values == values, values.view(np.uint32), _BLANK_BITS)


def _hashes_of_stored(table: Table, by_label: Sequence[int]) -> Array:
    """The same sums for a sparse table, to which its zeros add nothing."""
    matrix = table.values
    multipliers = _multipliers(len(table.schema)).copy()
    hashes = np.zeros(table.rows, np.uint64)
    for column in by_label:
        hashes += label_checksums(table.column(column), table.schema[column]) * multipliers[column]
        multipliers[column] = 0
    totals = np.zeros(len(matrix.data) + 1, np.uint64)
    np.cumsum(_bits_of(matrix.data) * multipliers[matrix.indices], out=totals[1:])
    return hashes + np.diff(totals[matrix.indptr])


@lru_cache(maxsize=8)
def _multipliers(width: int) -> Array:
    return np.cumprod(np.full(width, _GOLDEN_RATIO, np.uint64))


def label_checksums(codes: Array, column: Column) -> Array:
    """A checksum of the category or the text that each of these codes stands for."""
    names = column.categories if column.texts is None else column.texts.values
    distinct, places = np.unique(np.nan_to_num(codes, nan=-1).astype(np.int64), return_inverse=True)
    labels = (spelled(names[code]) if code >= 0 else "" for code in distinct.tolist())
    return np.array([zlib.crc32(label.encode(errors="replace")) for label in labels], np.uint32)[places]
