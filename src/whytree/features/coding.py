"""Code a table for the grower, and turn the grower's cuts back into values."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.features.one_hot import flag_bits
from whytree.features.sparse_coding import coded_columns, dense_columns, word_codes
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.encode import thresholds
from whytree.kernels.encode.levels import INDEX_SPARE, SURVEY, keep_distinct, write_planes
from whytree.kernels.encode.stored import name_columns
from whytree.kernels.layout import BINS, CODING, Codes, SparseCodes
from whytree.memory import need_memory
from whytree.table.repeats import label_checksums
from whytree.table.schema import Kind
from whytree.table.sparse import compressed_columns
from whytree.table.table import Table
from whytree.table.zones import offsets_at
from whytree.threads import in_threads, spans

_BLOCK_CELLS = 1 << 17  # values that are coded at a time: a megabyte, which stays in cache
_MIN_COPIED_ROWS = 64  # at a time, so that a whole cache line is read from each plane
_PROGRESS_FROM = 1 << 20  # cells: fewer are coded too soon to need a progress bar
_SCRATCH_BYTES_PER_ROW = 40  # a rough allowance for what learning holds besides the planes

# Keeping a column's distinct values spares sorting it again to place thresholds, but takes eight bytes for each.
_CELLS_PER_HELD = 32  # so they add at most a quarter of a byte to each cell
_MIN_HELD = 1 << 19  # distinct values that may be held at once, however small the table
_COLUMNS_PER_THREAD = 1  # that are sorted again at once; more would raise the peak of memory

_WORD = 4  # bytes: the grower finds a row's bins by a 32-bit offset, which counts in these
_MAX_BYTES_BY_ROW = _WORD << 31

_NO_BINS = np.empty(0, np.uint8)
_NO_OFFSETS = np.empty(0)


class ColumnBlock(NamedTuple):
    """A few adjacent columns that were coded together."""

    columns: range  # as the grower numbers them
    distinct: Array | None  # their distinct values end to end, if there was room to keep them


@dataclass(frozen=True, eq=False)
class Coded:
    """A table, its codes for the grower, and what is needed to turn cuts between levels back into thresholds."""

    table: Table
    features: Features
    dense: Table  # with a column for each dense feature: those of `table`, and then the parts of its dates
    codes: Codes  # of those columns, but for the ones that a sparse matrix has in `sparse`
    surveys: Array  # SURVEY, by column of `dense`
    blocks: Sequence[ColumnBlock]
    sparse: SparseCodes | None = None
    # For a sparse matrix, the column of each of the grower's features, which are the dense ones and then the rest.
    matrix_columns: Array | None = None

    @property
    def fingerprint(self) -> str:
        """A hash of each column's values, which the order of the rows does not change."""
        digests = self.surveys["digest"][: len(self.table.schema)].astype("<i8")
        return hashlib.sha256(digests.tobytes()).hexdigest()[:32]

    def without(self, unasked: Array) -> "Coded":
        """The same, but no split may ask about the dense features that are flagged."""
        codings = self.codes.columns.copy()
        codings["unasked"] |= unasked[self.coded_densely]
        return replace(self, codes=self.codes._replace(columns=codings))

    @property
    def coded_densely(self) -> Array | slice:
        """The columns of `dense` that `codes` has, in their order there."""
        return self._columns_at(slice(len(self.codes.columns)))

    def _columns_at(self, numbers: Array | slice) -> Array | slice:
        """The columns that the grower knows by these numbers."""
        return numbers if self.matrix_columns is None else self.matrix_columns[numbers]

    @property
    def varies(self) -> Array:
        """By dense feature, whether it has more than one value, counting a blank as one."""
        return self.surveys["levels"] + (self.surveys["blanks"] > 0) > 1

    @property
    def unasked(self) -> Array:
        """By dense feature, whether no split may ask about it."""
        unasked = np.zeros(len(self.surveys), bool)
        unasked[self.coded_densely] = self.codes.columns["unasked"]
        return unasked

    @property
    def holds_values(self) -> bool:
        """Whether there was room to keep every distinct value. If not, placing thresholds sorts the columns again."""
        return all(block.distinct is not None for block in self.blocks)

    def flag_bits(self, columns: Array, has_blanks: bool) -> Array:
        """For each of these columns of 0 and 1, a bit for each row in which it is 1."""
        return flag_bits(columns, has_blanks, self.codes)

    def place_thresholds(self, node_arrays: Sequence[Array], threads: int) -> None:
        """Replace the levels around each cut with a threshold, a few columns at a time if memory is short."""
        if self.matrix_columns is not None:
            for nodes in node_arrays:
                name_columns(nodes, self.matrix_columns)
        if self.holds_values:
            in_threads(self._placer_of_all, node_arrays, threads)
            return
        is_cut = thresholds.columns_cut(node_arrays, len(self.surveys))  # the rest need not be sorted
        needed = [block for block in self.blocks if is_cut[block.columns].any()]
        levels_so_far = np.cumsum([self.surveys["levels"][block.columns].sum() for block in needed])
        most_at_once = max(_most_held(self.dense), _COLUMNS_PER_THREAD * threads * self.dense.rows)
        rounds = (levels_so_far - 1) // most_at_once
        for number in np.unique(rounds):
            blocks = [needed[place] for place in np.flatnonzero(rounds == number).tolist()]
            in_threads(self._placer(blocks, threads), node_arrays, threads)

    @cached_property
    def _placer_of_all(self) -> Callable[[Array], None]:
        return self._placer(self.blocks, 1)

    def _placer(self, blocks: Sequence[ColumnBlock], threads: int) -> Callable[[Array], None]:
        """A function that places the thresholds of the splits on the columns of these blocks."""
        columns = self._columns_at(
            np.concatenate([np.arange(each.columns.start, each.columns.stop) for each in blocks])
        )
        n_levels = self.surveys["levels"][columns]
        values = self._distinct_in(blocks, n_levels, threads)
        firsts = np.full(len(self.features), -1)
        firsts[columns] = n_levels.cumsum() - n_levels
        offsets = self._zone_offsets(values, firsts)
        styles = self._styles
        return lambda nodes: thresholds.place_thresholds(nodes, values, offsets, firsts, styles)

    def _distinct_in(self, blocks: Sequence[ColumnBlock], n_levels: Array, threads: int) -> Array:
        """The distinct values of these blocks, end to end. Their columns have so many."""
        if len(blocks) == 1:
            return self._distinct(blocks[0])
        first_columns = np.cumsum([0, *(len(block.columns) for block in blocks)])
        starts = np.append(0, n_levels.cumsum())[first_columns]
        values = np.empty(starts[-1])

        def fill(place: int) -> None:
            values[starts[place] : starts[place + 1]] = self._distinct(blocks[place])

        in_threads(fill, range(len(blocks)), threads)
        return values

    def _zone_offsets(self, values: Array, firsts: Array) -> Array:
        """Each value's offset from UTC, where columns start at `firsts`. Empty if no column has a zone."""
        offsets = _NO_OFFSETS
        for column in np.flatnonzero(self._styles == thresholds.MOMENTS).tolist():
            zone = self.dense.schema[column].zone
            if zone is None or firsts[column] < 0:
                continue
            if not len(offsets):
                offsets = np.zeros(len(values))
            span = slice(firsts[column], firsts[column] + self.surveys["levels"][column])
            offsets[span] = offsets_at(values[span], zone)
        return offsets

    def thresholds_between(self, column: int, values: Array) -> Array:
        """The threshold that a cut would get between each two of these ascending values."""
        zone = self.dense.schema[column].zone
        offsets = _NO_OFFSETS if zone is None else offsets_at(values, zone)
        return thresholds.thresholds_between(values, offsets, self._styles[column])

    @cached_property
    def _styles(self) -> Array:
        """By column, what counts as a round threshold in it."""
        schema = self.dense.schema
        styles = np.where(self.surveys["whole"], thresholds.WHOLE, thresholds.DECIMAL)
        styles[schema.is_kind(Kind.DATE)] = thresholds.DAYS
        styles[schema.is_kind(Kind.DATETIME)] = thresholds.MOMENTS
        styles[schema.clock_columns] = thresholds.TIMES_OF_DAY
        return styles

    def _distinct(self, block: ColumnBlock) -> Array:
        """A block's distinct values, found again if they were not kept."""
        if block.distinct is not None:
            return block.distinct
        surveys = np.empty(len(block.columns), SURVEY)
        return _survey(self.dense, block.columns, self.dense.by_column(block.columns), surveys)


def _most_held(table: Table) -> int:
    """The number of distinct values that may be held at once."""
    return max(_MIN_HELD, table.rows * len(table.schema) // _CELLS_PER_HELD)


def _survey(table: Table, columns: range, values: Array, surveys: Array) -> Array:
    """Fill in these columns' `surveys`, and return their distinct values, or all of their categories, end to end.

    `values` has a row for each column, and is overwritten.
    """
    values.sort(axis=1)
    distinct = values.reshape(-1)
    n_distinct = keep_distinct(values, distinct, surveys)
    distinct = distinct[:n_distinct]
    category_counts = table.schema.category_counts[columns.start : columns.stop]
    if table.schema.all_numbers or (category_counts <= surveys["levels"]).all():
        return distinct
    # Some category does not occur, but must still have a level.
    by_column = np.split(distinct, surveys["levels"].cumsum()[:-1])
    surveys["levels"] = np.maximum(surveys["levels"], category_counts)
    pairs = zip(category_counts, by_column, strict=True)
    return np.concatenate([np.arange(float(count)) if count else found for count, found in pairs])


def encode(table: Table, threads: int) -> Coded:
    """The codes of all of a table's features."""
    features = Features(table.schema)
    if table.is_thin:
        by_column = compressed_columns(table.values)
        is_dense = dense_columns(by_column, table.schema)
        if not is_dense.all():
            return _coded_matrix(table, by_column, is_dense, threads)
    dense = features.dense_table(table)
    codes, surveys, blocks = _dense_codes(dense, _most_held(dense), threads)
    for place in table.schema.text_columns:  # whose dense values say only which are blank
        surveys["digest"][place] = label_checksums(table.column(place), table.schema[place]).sum(dtype=np.int64)
    sparse = word_codes(features.sparse_matrix(table)) if features.n_sparse else None
    return Coded(table, features, dense, codes, surveys, blocks, sparse)


def _coded_matrix(table: Table, by_column: Any, is_dense: Array, threads: int) -> Coded:
    """The codes of a sparse table, of which only the flagged columns are coded as dense ones."""
    places = np.flatnonzero(is_dense)
    dense = replace(table, values=by_column).narrowed(places)
    # Every distinct value is held, since they are no more than the stored ones.
    codes, dense_surveys, blocks = _dense_codes(dense, math.inf, threads)
    sparse = coded_columns(by_column, is_dense, threads)
    blocks.append(ColumnBlock(range(len(places), len(is_dense)), sparse.distinct))
    columns = np.concatenate([places, np.flatnonzero(~is_dense)])
    surveys = np.empty(len(columns), SURVEY)
    surveys[places] = dense_surveys
    surveys[~is_dense] = sparse.surveys
    return Coded(table, Features(table.schema), table, codes, surveys, blocks, sparse.codes, columns)


def _dense_codes(table: Table, most_held: float, threads: int) -> tuple[Codes, Array, list[ColumnBlock]]:
    """Replace each value with its rank in its column: a byte for up to 256 distinct values, and rarely over three."""
    n_columns = len(table.schema)
    # Every column has room for the most planes that it could need. Pages that are never written take no memory.
    most_levels = max(table.rows, table.schema.category_counts.max())
    most_per_bin = -(-most_levels // (BINS - 1))
    planes_per_column = 1 + int(_digits(np.array(most_per_bin)))
    _check_room(table, planes_per_column)
    planes = np.empty((planes_per_column * n_columns, table.rows), np.uint8)
    surveys = np.empty(n_columns, SURVEY)
    codings = np.zeros(n_columns, CODING)
    codings["unordered"] = table.schema.is_kind(Kind.CATEGORY)
    codings["plane"] = np.arange(n_columns)
    codings["stride"] = n_columns
    codings["unasked"][table.schema.unasked_columns] = True
    pieces = spans(table.rows, _BLOCK_CELLS)
    is_tall = len(pieces) != 1  # such a column is read again in pieces, rather than held both sorted and as it is

    def code(columns: range) -> ColumnBlock:
        block_codings = codings[columns.start : columns.stop]
        block_surveys = surveys[columns.start : columns.stop]
        values = table.by_column(columns)
        distinct = _survey(table, columns, values if is_tall else values.copy(), block_surveys)
        _choose_bins(block_codings, block_surveys)
        index = np.empty(len(distinct) // 8 + INDEX_SPARE)
        for rows in pieces:
            piece = table.by_column(columns, rows) if is_tall else values
            write_planes(piece, distinct, block_codings, planes, rows.start, index)
        has_room = len(distinct) <= most_held * len(columns) / n_columns
        return ColumnBlock(columns, distinct.copy() if has_room else None)  # a view would keep every row alive

    doing = "Reading the columns" if table.rows * n_columns > _PROGRESS_FROM else None
    blocks = in_threads(code, spans(n_columns, _BLOCK_CELLS // table.rows), threads, doing)
    return Codes(planes, codings, _NO_BINS), surveys, blocks


def _choose_bins(codings: Array, surveys: Array) -> None:
    """Share each column's levels evenly among as many bins as there are, less one for its blanks if it has any."""
    n_levels = surveys["levels"]
    most_bins = BINS - (surveys["blanks"] > 0)
    per_bin = np.maximum(1, -(-n_levels // most_bins))
    n_bins = -(-n_levels // per_bin)
    codings["levels"] = n_levels
    codings["per_bin"] = per_bin
    codings["bins"] = n_bins
    codings["digits"] = _digits(per_bin)
    codings["blank"] = n_bins * per_bin


def _digits(per_bin: Array) -> Array:
    """The number of bytes that it takes to tell apart so many levels in a bin."""
    return np.searchsorted([1, 1 << 8, 1 << 16], per_bin)


def _check_room(table: Table, planes_per_column: int) -> None:
    """Refuse a table that is too large for memory.

    Learning writes at least one plane for each column. It reserves all of the planes, and one more copy of the bins.
    """
    n_columns = len(table.schema)
    what = f"a table of {table.rows:,} rows and {n_columns:,} columns"
    cure = "use fewer of either"
    if table.is_sparse:
        cure = f"a sparse column that has blanks or is often not 0 takes as much room as a full one, so {cure}"
    written = table.rows * (n_columns + _SCRATCH_BYTES_PER_ROW)
    need_memory(written, what, cure, reserved=table.rows * n_columns * (planes_per_column + 1))


def with_bins_by_row(codes: Codes, threads: int) -> Codes:
    """The codes with the second copy of the bins that a forest reads, unless the table is too large for its offsets."""
    n_columns = len(codes.columns)
    n_rows = codes.planes.shape[1]
    row_bytes = -(-n_columns // _WORD) * _WORD
    if n_rows * row_bytes >= _MAX_BYTES_BY_ROW:
        return codes
    padded = np.zeros(n_rows * row_bytes + LANES, np.uint8)  # the last row is read in whole lanes
    by_row = padded[:-LANES].reshape(n_rows, row_bytes)

    def copy(rows: range) -> None:
        by_row[rows.start : rows.stop, :n_columns] = codes.planes[:n_columns, rows.start : rows.stop].T

    in_threads(copy, spans(n_rows, max(_MIN_COPIED_ROWS, _BLOCK_CELLS // n_columns)), threads)
    return codes._replace(by_row=padded)


def planes_of(codings: Array) -> Array:
    """The numbers of the byte planes that hold the columns with these codings."""
    planes = [codings["plane"]]
    for digit in range(1, codings["digits"].max() + 1):
        planes.append((codings["plane"] + digit * codings["stride"])[codings["digits"] >= digit])
    return np.concatenate(planes)
