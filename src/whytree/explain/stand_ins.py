"""Find columns that stand in for each other, as a length in centimetres and in inches do."""

import numpy as np

from whytree.arrays import Array
from whytree.model.patterns import spread_rows
from whytree.table.schema import Kind
from whytree.table.table import Table

_CLOSE = 0.9  # a rank correlation; or the share of each column's variety that the other accounts for
_MIN_ROWS = 20  # that have both values. Fewer could be so close by chance.
_ROWS_A_VALUE = 5  # on average, or a column such as an ID would seem to account for every other

# These bound the time. So many rows measure a correlation to within about 0.01.
_MAX_ROWS = 2000
_MAX_CELLS = 1 << 21
_MAX_LEADERS = 100  # the most important columns, for which stand-ins are looked for
_MAX_COUNTED = 100  # columns of few values that are compared with each column of categories


def stand_in_sets(table: Table, ranked: Array) -> list[list[int]]:
    """Sets of columns that say much the same. Each has one of the `ranked` columns, and then those close to it."""
    if table.is_thin:
        return _sets_among_sparse(table, ranked)
    n_columns = len(table.schema)
    values = table.by_row(spread_rows(table.rows, min(_MAX_ROWS, max(_MIN_ROWS, _MAX_CELLS // n_columns))))
    leaders = ranked[:_MAX_LEADERS]
    if len(values) < _MIN_ROWS or not len(leaders):
        return []
    is_category = table.schema.is_kind(Kind.CATEGORY)
    is_ordered = ~is_category & ~table.schema.is_kind(Kind.TEXT)
    is_close = np.abs(_rank_correlations(np.where(is_ordered, values, np.nan), leaders)) >= _CLOSE
    if is_category.any():
        is_close |= _same_partitions(values, leaders, is_category, is_category | is_ordered)

    sets = []
    is_free = np.ones(n_columns, bool)
    for leader, close_to_it in zip(leaders.tolist(), is_close, strict=True):
        if is_free[leader]:
            is_free[leader] = False
            others = np.flatnonzero(close_to_it & is_free)
            is_free[others] = False
            if len(others):
                sets.append([leader, *others.tolist()])
    return sets


def _sets_among_sparse(table: Table, ranked: Array) -> list[list[int]]:
    """The sets among those of a sparse table's columns that are not 0 in enough rows to show one."""
    sample = table.take(spread_rows(table.rows, _MAX_ROWS))
    counts = np.bincount(sample.values.indices, minlength=len(table.schema))
    fullest = np.argsort(-counts, kind="stable")[: _MAX_CELLS // sample.rows]
    columns = np.sort(fullest[counts[fullest] >= _MIN_ROWS])
    if not len(columns):
        return []
    few = sample.narrowed(columns)
    leaders = np.searchsorted(columns, ranked[np.isin(ranked, columns)])
    sets = stand_in_sets(Table(few.schema, few.rows, few.by_row(range(few.rows))), leaders)
    return [columns[places].tolist() for places in sets]


def _rank_correlations(values: Array, leaders: Array) -> Array:
    """By leader and column, Spearman's correlation over the rows that have both, or 0 if those are too few."""
    is_present = (~np.isnan(values)).astype(float)
    ranks = np.zeros(values.shape)
    for column, (cells, ascending) in enumerate(zip(values.T, np.sort(values.T), strict=True)):
        ranks[:, column] = ascending.searchsorted(cells) + ascending.searchsorted(cells, "right")  # ties get their mean
    ranks *= is_present

    def sums(of_leaders: Array, of_columns: Array) -> Array:
        return np.asarray(of_leaders[:, leaders].T @ of_columns)

    counts = sums(is_present, is_present)
    leader_sums = sums(ranks, is_present)
    column_sums = sums(is_present, ranks)
    covariances = counts * sums(ranks, ranks) - leader_sums * column_sums
    leader_variances = counts * sums(ranks**2, is_present) - leader_sums**2
    column_variances = counts * sums(is_present, ranks**2) - column_sums**2
    scales = np.sqrt(leader_variances * column_variances)
    # A column can stand in for another only in the rows that it has.
    n_present = is_present.sum(axis=0)
    overlaps = counts >= np.maximum(_MIN_ROWS, np.maximum.outer(n_present[leaders], n_present) / 2)
    return np.divide(covariances, scales, out=np.zeros(scales.shape), where=overlaps & (scales > 0))


def _same_partitions(values: Array, leaders: Array, is_category: Array, is_readable: Array) -> Array:
    """By leader and column, whether each tells the other's value, where at least one of them has categories."""
    codes: dict[int, Array] = {}
    for column in dict.fromkeys([*leaders.tolist(), *range(values.shape[1])]):
        if is_readable[column] and len(codes) < _MAX_COUNTED:
            distinct, column_codes = np.unique(values[:, column], return_inverse=True)
            if 1 < len(distinct) <= len(values) // _ROWS_A_VALUE:
                codes[column] = column_codes
    is_same = np.zeros((len(leaders), values.shape[1]), bool)
    for place, leader in enumerate(leaders.tolist()):
        for column in codes if leader in codes else ():
            if is_category[leader] or is_category[column]:
                width = codes[column].max() + 1
                size = (codes[leader].max() + 1) * width
                counts = np.bincount(codes[leader] * width + codes[column], minlength=size).reshape(-1, width)
                is_same[place, column] = _tau(counts) >= _CLOSE and _tau(counts.T) >= _CLOSE
    return is_same


def _tau(counts: Array) -> float:
    """Goodman and Kruskal's tau: the share of the Gini impurity of a table's columns that its rows account for."""
    shares = counts / counts.sum()
    by_chance = (shares.sum(axis=0) ** 2).sum()
    given_row = ((shares**2).sum(axis=1) / shares.sum(axis=1)).sum()
    return float((given_row - by_chance) / (1 - by_chance))
