"""Find the rows that are copies of others, as a join or oversampling leaves them.

Rows also repeat naturally, as answers to a few yes-or-no questions do. New rows would then repeat them too, so such
rows are not copies.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import warn
from whytree.features.coding import Coded, planes_of
from whytree.features.feature import word_index
from whytree.kernels.checks.copies import add_stored_to_hashes, add_to_hashes
from whytree.table.schema import Kind
from whytree.table.target import Target, numbered

_MIN_SHARE = 0.1  # of the rows that must have a twin, beyond chance. Fewer would hardly move a score.
_MIN_ODDS = 5  # the odds of having a twin, as a multiple of those with each column shuffled
_MIN_DISTINCT = 30  # rows or groups: with fewer, a score that kept them apart would be mostly noise
# Copies have the same answer. These margins are a judgement: they allow for a few natural repeats among the copies,
# whose answers may differ.
_MIN_AGREEMENT = 0.95
_MAX_ANSWERS_PER_DISTINCT_ROW = 1.15
_MEASURED_FROM = 100  # values. A column with so many is a measurement, on which two cases seldom agree exactly.
# A table with no measurement has copies only if most of its rows repeat, and each only a few times.
_MULTIPLIED_SHARE = 0.5
_FEW_TIMES = 5  # more than a join usually makes, and fewer than the rows of a category usually are
# It also has them if rows repeat as no random draws would, and so many differ for each value that the columns have.
# With fewer, a row is little more than a category, as in a one-hot table.
_DISTINCT_PER_LEVEL = 2
_NOISE_MARGIN = 2  # standard errors, which each of three counts is allowed
_LONG_TEXT = 60  # characters, on average. Two people seldom write the same at such length.

# Oversampling copies only the rare classes: those with under this share of the rows, even so. They are looked at by
# themselves if they have so many rows, and up to this share of all. Any more would show in the whole table.
_RARE_CLASS = 0.2
_MIN_RARE_ROWS = 20
_MAX_RARE_SHARE = 0.3

_ALL_ROWS = np.empty(0, np.int64)
_FIRST_COLUMNS = 16  # hashed before the first look at how many rows repeat


class Copies(NamedTuple):
    """The copies in a table."""

    groups: Array  # by row, a number that it shares with its copies, and so with their groups if it has one
    n_distinct: int  # rows


class _Rows:
    """Some of a coded table's rows, or all, as far as is needed to hash them. It knows only the user's columns."""

    def __init__(self, coded: Coded, answers: Array, rows: Array | None = None) -> None:
        schema = coded.table.schema
        self._coded = coded
        self._rows = rows
        self._stored = None if coded.matrix_columns is None else coded.sparse
        self.answers = answers if rows is None else answers[rows]
        self.is_whole = rows is None
        self.count = len(self.answers)
        self.levels = coded.surveys["levels"][: len(schema)].copy()
        self.has_prose = False
        for place in schema.text_columns:
            texts = word_index(schema[place]).texts
            self.levels[place] = len(texts)
            self.has_prose |= sum(map(len, texts)) >= _LONG_TEXT * max(1, len(texts))

    @property
    def columns(self) -> Array:
        """The columns that are coded as dense ones, by the grower's numbers, with those that part most rows first."""
        levels = self.levels if self._stored is None else self.levels[self._coded.coded_densely]
        return np.argsort(-levels, kind="stable")

    @property
    def has_measurement(self) -> bool:
        is_ordered = ~self._coded.table.schema.is_kind(Kind.CATEGORY)
        is_ordered[self._coded.table.schema.text_columns] = False
        return self.has_prose or bool((is_ordered & (self.levels >= _MEASURED_FROM)).any())

    def add_to(self, hashes: Array, columns: Array) -> None:
        """Add each row's values in these columns to its hash."""
        codes = self._coded.codes
        planes = planes_of(codes.columns[columns])
        add_to_hashes(codes.planes, planes, _ALL_ROWS if self._rows is None else self._rows, hashes)
        for place in set(self._coded.table.schema.text_columns).intersection(columns.tolist()):
            texts = np.nan_to_num(self._coded.table.column(place), nan=-1).astype(np.int64)
            multiplier = np.random.default_rng(place).integers(1 << 62) | 1
            hashes += (texts if self._rows is None else texts[self._rows]) * multiplier

    def first_hashes(self, scatters: bool = False) -> Array:
        """Each row's hash before any of `columns` is added: that of its values in a sparse matrix's other columns."""
        hashes = np.zeros(self.count, np.int64)
        if self._stored is not None:
            add_stored_to_hashes(self._stored, _ALL_ROWS if self._rows is None else self._rows, scatters, hashes)
        return hashes


def copies_in(coded: Coded, answers: Array, groups: Array | None) -> Copies | None:
    """The table's copies. None if there are few, or if they link nearly all of the groups.

    `answers` are floats for a number, and whole numbers for classes.
    """
    every_row = _Rows(coded, answers)
    hashes = _hashes_of_copies(every_row)
    if hashes is None and _has_oversampled_classes(coded, answers):
        hashes = every_row.first_hashes()
        every_row.add_to(hashes, every_row.columns)
    if hashes is None:
        return None
    copies = numbered(hashes)
    joined = copies if groups is None else _joined_with_groups(copies, groups)
    return None if joined is None else Copies(joined, int(copies.max()) + 1)


def with_copies(target: Target, copies: Copies | None) -> Target:
    """The target, with each row in one group with its copies."""
    if copies is None:
        return target
    return replace(target, groups=copies.groups, rows_per_case=len(target.values) / copies.n_distinct)


def _has_oversampled_classes(coded: Coded, answers: Array) -> bool:
    """Whether the rare classes are mostly copies, though they may be too few to show in the whole table."""
    if answers.dtype.kind == "f":
        return False
    counts = np.bincount(answers)
    is_rare = counts < _RARE_CLASS * len(answers)
    if not _MIN_RARE_ROWS <= counts[is_rare].sum() <= _MAX_RARE_SHARE * len(answers):
        return False
    rare_rows = _Rows(coded, answers, np.flatnonzero(is_rare[answers]))
    return rare_rows.has_measurement and _hashes_of_copies(rare_rows, _MULTIPLIED_SHARE, fewest=2) is not None


def _hashes_of_copies(rows: _Rows, least_share: float = _MIN_SHARE, fewest: int = _MIN_DISTINCT) -> Array | None:
    """A hash of each row, if at least this share of them have copies, and `fewest` of them differ.

    Most tables show early that few rows repeat.
    """
    # A column of n distinct values leaves at most 2 (rows - n) rows with a twin.
    if rows.count <= fewest or (rows.is_whole and 2 * (rows.count - rows.levels.max()) < least_share * rows.count):
        return None
    hashes = rows.first_hashes()
    columns = rows.columns
    for chosen in (columns[:_FIRST_COLUMNS], columns[_FIRST_COLUMNS:]):
        if len(chosen):
            rows.add_to(hashes, chosen)
            share, distinct = _twins(hashes)
            if share < least_share:
                return None
    return hashes if distinct >= fewest and _are_copies(rows, hashes, share, distinct) else None


def _twins(hashes: Array) -> tuple[float, int]:
    """The share of the rows that have a twin, and the number of distinct rows."""
    ordered = np.sort(hashes)
    is_new = np.ones(len(hashes) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:-1])
    alone = int(np.count_nonzero(is_new[1:] & is_new[:-1]))
    return 1 - alone / len(hashes), int(np.count_nonzero(is_new)) - 1


def _are_copies(rows: _Rows, hashes: Array, share: float, distinct: int) -> bool:
    """Whether the `share` of the rows that repeat are copies, and do not merely happen to be alike."""
    repeat_few_times = rows.count <= _FEW_TIMES * distinct
    is_multiplied = share >= _MULTIPLIED_SHARE and repeat_few_times
    is_varied = distinct >= _DISTINCT_PER_LEVEL * rows.levels.sum()
    if not (rows.has_measurement or is_multiplied or (is_varied and _repeat_unlike_draws(hashes))):
        return False

    answer_bits = (rows.answers + 0.0).view(np.int64)
    agreeing, with_answers = _twins(hashes + answer_bits)
    if agreeing < _MIN_AGREEMENT * share or with_answers > _MAX_ANSWERS_PER_DISTINCT_ROW * distinct:
        return False
    return (rows.has_prose and repeat_few_times) or _is_beyond_chance(agreeing, rows, answer_bits)


def _repeat_unlike_draws(hashes: Array) -> bool:
    """Whether the numbers of times that rows occur are too regular for rows that were drawn one by one.

    Say that n(k) different rows occur k times. However much likelier some rows are than others, draws would give
    n(k + 1) at least k / (k + 1) · n(k)² / n(k − 1). Many pairs with no triples, for example, were made.
    """
    _, times = np.unique(hashes, return_counts=True)
    counts = np.append(np.bincount(times)[1:], 0)
    margins = _NOISE_MARGIN * np.sqrt(counts + 1)
    lows = np.maximum(counts - margins, 0)
    highs = counts + margins
    middles = np.arange(2, len(counts))
    return bool((highs[2:] < middles / (middles + 1) * lows[1:-1] ** 2 / highs[:-2]).any())


def _is_beyond_chance(share: float, rows: _Rows, answer_bits: Array) -> bool:
    """Whether far more rows have a twin than would with each column shuffled."""
    random = np.random.default_rng(0)
    shuffled = answer_bits + rows.first_hashes(scatters=True)
    for column in rows.columns[:, None]:
        random.shuffle(shuffled)  # the same as shuffling the column that is added next
        rows.add_to(shuffled, column)
        chance, _ = _twins(shuffled)
        # Further columns could only lower the chance.
        if share - chance >= _MIN_SHARE and share * (1 - chance) >= _MIN_ODDS * chance * (1 - share):
            return True
    return False


def _joined_with_groups(copies: Array, groups: Array) -> Array | None:
    """By row, a number for its group and all the groups that share a copied row with it."""
    from scipy.sparse import coo_array, csgraph

    rows = len(copies)
    _, groups = np.unique(groups, return_inverse=True)
    links = coo_array((np.ones(rows), (groups, rows + copies)), (2 * rows, 2 * rows))
    _, components = csgraph.connected_components(links, directed=False)
    _, joined = np.unique(components[groups], return_inverse=True)
    if joined.max() == groups.max():
        return groups
    if joined.max() + 1 < _MIN_DISTINCT:
        warn("many rows have copies in other groups, too many to keep apart, so the score may be too good")
        return None
    return joined
