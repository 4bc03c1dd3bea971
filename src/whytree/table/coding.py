"""Code a table for the grower, and turn the grower's cuts back into values."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.encode import thresholds
from whytree.kernels.encode.levels import INDEX_SPARE, SURVEY, keep_distinct, write_planes
from whytree.kernels.layout import BINS, CODING, Codes, PackedTrees
from whytree.memory import need_memory
from whytree.table.schema import Kind
from whytree.table.table import Table
from whytree.table.zones import offsets_at
from whytree.threads import in_threads, spans

_BLOCK_CELLS, _LONG_FROM = 1 << 17, 1 << 20
_NO_BINS = np.empty(0, np.uint8)
_NO_OFFSETS = np.empty(0)
_SCRATCH_A_ROW = 40  # bytes
_FEWEST_HELD = 1 << 19  # distinct values that may be held at once, however small the table


@dataclass(frozen=True, eq=False)
class Coded:
    table: Table
    codes: Codes
    surveys: Array
    blocks: Sequence[tuple[range, Array | None]]  # a few columns, and their distinct values if those were kept

    @property
    def fingerprint(self) -> str:
        """A hash of each column's values, which the order of the rows does not change."""
        return hashlib.sha256(self.surveys["digest"].astype("<i8").tobytes()).hexdigest()[:32]

    @property
    def holds_values(self) -> bool:
        """Whether there was room to keep every distinct value. If not, placing thresholds sorts the columns again."""
        return all(distinct is not None for _, distinct in self.blocks)

    def place_thresholds(self, packs: Sequence[PackedTrees], threads: int) -> None:
        """Replace the levels around each cut with a threshold, a few columns at a time if memory is short."""
        if self.holds_values:
            in_threads(self._placer_of_all, packs, threads)
            return
        rounds = np.cumsum(self.surveys["levels"])[[own[-1] for own, _ in self.blocks]] // (_room(self.table) + 1)
        for number in np.unique(rounds):
            blocks = [self.blocks[place] for place in np.flatnonzero(rounds == number).tolist()]
            in_threads(self._placer(blocks, threads), packs, threads)

    @cached_property
    def _placer_of_all(self) -> Callable[[PackedTrees], None]:
        return self._placer(self.blocks, 1)

    def _placer(self, blocks: Sequence[tuple[range, Array | None]], threads: int) -> Callable[[PackedTrees], None]:
        """For the columns of these adjacent blocks."""
        parts, levels = in_threads(self._distinct, blocks, threads), self.surveys["levels"]
        own, firsts = slice(blocks[0][0].start, blocks[-1][0].stop), np.full(len(levels), -1)
        firsts[own] = levels[own].cumsum() - levels[own]
        values, styles = np.concatenate(parts) if len(parts) > 1 else parts[0], self._styles
        offsets = self._zone_offsets(values, firsts)
        return lambda packed: thresholds.place_thresholds(packed.nodes, values, offsets, firsts, styles)

    def _zone_offsets(self, values: Array, firsts: Array) -> Array:
        """Each value's offset from UTC, where columns start at `firsts`. Empty if no column has a zone."""
        offsets = _NO_OFFSETS
        for place in np.flatnonzero(self._styles == thresholds.MOMENTS).tolist():
            zone = self.table.schema[place].zone
            if zone is not None and firsts[place] >= 0:
                offsets = offsets if len(offsets) else np.zeros(len(values))
                span = slice(firsts[place], firsts[place] + self.surveys["levels"][place])
                offsets[span] = offsets_at(values[span], zone)
        return offsets

    def thresholds_between(self, column: int, values: Array) -> Array:
        """The threshold that a cut would get between each two of these ascending values."""
        zone = self.table.schema[column].zone
        offsets = _NO_OFFSETS if zone is None else offsets_at(values, zone)
        return thresholds.thresholds_between(values, offsets, self._styles[column])

    @cached_property
    def _styles(self) -> Array:
        schema, styles = self.table.schema, np.where(self.surveys["whole"], thresholds.WHOLE, thresholds.DECIMAL)
        styles[schema.are(Kind.DATE)], styles[schema.are(Kind.DATETIME)] = thresholds.DAYS, thresholds.MOMENTS
        styles[[column.is_clock for column in schema.columns]] = thresholds.TIMES_OF_DAY
        return styles

    def _distinct(self, block: tuple[range, Array | None]) -> Array:
        columns, kept = block
        if kept is not None:
            return kept
        return _survey(self.table, columns, self.table.by_column(columns), np.empty(len(columns), SURVEY))


def _room(table: Table) -> int:
    return max(_FEWEST_HELD, table.rows * len(table.schema) // 32)


def _survey(table: Table, columns: range, block: Array, surveys: Array) -> Array:
    """The levels of these columns, end to end: their distinct values, or all of their categories. `block` has a row
    for each column, and is used up."""
    block.sort(axis=1)
    distinct = block.reshape(-1)
    distinct = distinct[: keep_distinct(block, distinct, surveys)]
    counts = table.schema.category_counts[columns.start : columns.stop]
    if table.schema.all_numbers or (counts <= surveys["levels"]).all():
        return distinct
    parts = np.split(distinct, surveys["levels"].cumsum()[:-1])
    surveys["levels"] = np.maximum(surveys["levels"], counts)
    return np.concatenate([np.arange(float(count)) if count else own for count, own in zip(counts, parts, strict=True)])


def encode(table: Table, threads: int) -> Coded:
    """Each value becomes its rank in its column: one byte for up to 256 distinct values, and rarely more than three."""
    width = len(table.schema)
    codings, surveys = np.zeros(width, CODING), np.empty(width, SURVEY)
    codings["unordered"] = table.schema.are(Kind.CATEGORY)
    # Every column has room for the most planes that it could need. Pages that are never written take no memory.
    most = max(table.rows, table.schema.category_counts.max())
    depth = 1 + int(_digits(np.array(-(-most // (BINS - 1)))))
    _check_room(table, depth)
    planes = np.empty((depth * width, table.rows), np.uint8)
    codings["plane"], codings["stride"] = np.arange(width), width

    pieces = spans(table.rows, _BLOCK_CELLS)

    def code(columns: range) -> tuple[range, Array | None]:
        values, own = table.by_column(columns), codings[columns.start : columns.stop]
        survey = surveys[columns.start : columns.stop]
        distinct = _survey(table, columns, values.copy() if len(pieces) == 1 else values, survey)
        own["levels"] = levels = survey["levels"]
        own["per_bin"] = per_bin = np.maximum(1, -(-levels // (BINS - (survey["blanks"] > 0))))
        own["bins"], own["digits"] = -(-levels // per_bin), _digits(per_bin)
        own["blank"] = own["bins"] * per_bin
        index = np.empty(len(distinct) // 8 + INDEX_SPARE)
        for rows in pieces:  # a tall column is read again, rather than held both sorted and as it is
            piece = values if len(pieces) == 1 else table.by_column(columns, rows)
            write_planes(piece, distinct, own, planes, rows.start, index)
        return columns, distinct.copy() if len(distinct) <= _room(table) * len(columns) / width else None

    blocks = in_threads(
        code,
        spans(width, _BLOCK_CELLS // table.rows),
        threads,
        "Reading the columns" if table.rows * width > _LONG_FROM else None,
    )
    return Coded(table, Codes(planes, codings, _NO_BINS), surveys, blocks)


def _check_room(table: Table, depth: int) -> None:
    """Learning writes at least one plane for each column, and reserves `depth` planes and one more copy."""
    width = len(table.schema)
    what = f"a table of {table.rows:,} rows and {width:,} columns"
    cure = "use fewer of either"
    if table.is_sparse:
        cure = f"a sparse table takes as much room as a full one, so {cure}"
    need_memory(table.rows * (width + _SCRATCH_A_ROW), what, cure, reserved=table.rows * width * (depth + 1))


def with_bins_by_row(codes: Codes, threads: int) -> Codes:
    """With the second copy of the bins that a forest reads, unless the table is too large for its offsets."""
    width, rows = len(codes.columns), codes.planes.shape[1]
    padded = -(-width // 4) * 4
    if rows * padded >> 33:
        return codes
    whole = np.zeros(rows * padded + LANES, np.uint8)
    by_row = whole[:-LANES].reshape(rows, padded)

    def copy(part: range) -> None:
        by_row[part.start : part.stop, :width] = codes.planes[:width, part.start : part.stop].T

    in_threads(copy, spans(rows, max(64, _BLOCK_CELLS // width)), threads)
    return codes._replace(by_row=whole)


def _digits(per_bin: Array) -> Array:
    return np.searchsorted([1, 1 << 8, 1 << 16], per_bin)
