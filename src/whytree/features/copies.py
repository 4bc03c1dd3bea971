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
from whytree.kernels.checks.copies import add_to_hashes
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
_FIRST_COLUMNS = 16  # hashed before the first look at how many rows repeat


class Copies(NamedTuple):
    """The copies in a table."""

    groups: Array  # by row, a number that it shares with its copies, and so with their groups if it has one
    n_distinct: int  # rows


def copies_in(coded: Coded, answers: Array, groups: Array | None) -> Copies | None:
    """The table's copies. None if there are few, or if they link nearly all of the groups."""
    hashes = _hashes_if_many_repeat(coded)
    if hashes is None or not _are_copies(coded, hashes, answers):
        return None
    copies = numbered(hashes)
    joined = copies if groups is None else _joined_with_groups(copies, groups)
    return None if joined is None else Copies(joined, int(copies.max()) + 1)


def with_copies(target: Target, copies: Copies | None) -> Target:
    """The target, with each row in one group with its copies."""
    if copies is None:
        return target
    return replace(target, groups=copies.groups, rows_per_case=len(target.values) / copies.n_distinct)


def _hashes_if_many_repeat(coded: Coded) -> Array | None:
    """A hash of each row. Most tables show early that few rows repeat, and get None."""
    rows = coded.table.rows
    # A column of n distinct values leaves at most 2 (rows - n) rows with a twin.
    if rows <= _MIN_DISTINCT or 2 * (rows - coded.surveys["levels"].max()) < _MIN_SHARE * rows:
        return None
    hashes = np.zeros(rows, np.int64)
    columns = np.argsort(-coded.surveys["levels"], kind="stable")  # those that part the most rows first
    for chosen in (columns[:_FIRST_COLUMNS], columns[_FIRST_COLUMNS:]):
        if len(chosen):
            add_to_hashes(coded.codes.planes, planes_of(coded.codes.columns[chosen]), hashes)
            if _twins(hashes)[0] < _MIN_SHARE:
                return None
    return hashes


def _twins(hashes: Array) -> tuple[float, int]:
    """The share of the rows that have a twin, and the number of distinct rows."""
    ordered = np.sort(hashes)
    is_new = np.ones(len(hashes) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:-1])
    alone = int(np.count_nonzero(is_new[1:] & is_new[:-1]))
    return 1 - alone / len(hashes), int(np.count_nonzero(is_new)) - 1


def _are_copies(coded: Coded, hashes: Array, answers: Array) -> bool:
    """Whether the rows that repeat are copies, and do not merely happen to be alike."""
    share, distinct = _twins(hashes)
    is_measured = (coded.surveys["levels"] >= _MEASURED_FROM) & (coded.codes.columns["unordered"] == 0)
    is_multiplied = share >= _MULTIPLIED_SHARE and len(hashes) <= _FEW_TIMES * distinct
    if distinct < _MIN_DISTINCT or not (is_multiplied or is_measured.any()):
        return False
    answer_bits = (answers + 0.0).view(np.int64)
    agreeing, with_answers = _twins(hashes + answer_bits)
    if agreeing < _MIN_AGREEMENT * share or with_answers > _MAX_ANSWERS_PER_DISTINCT_ROW * distinct:
        return False
    return _is_beyond_chance(agreeing, coded, answer_bits)


def _is_beyond_chance(share: float, coded: Coded, answer_bits: Array) -> bool:
    """Whether far more rows have a twin than would with each column shuffled."""
    random = np.random.default_rng(0)
    shuffled = answer_bits.copy()
    for column in np.argsort(-coded.surveys["levels"], kind="stable"):
        random.shuffle(shuffled)  # the same as shuffling the column that is added next
        add_to_hashes(coded.codes.planes, planes_of(coded.codes.columns[column : column + 1]), shuffled)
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
