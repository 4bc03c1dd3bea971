"""Turn the values that a sparse matrix stores into levels. Its zeros count among the values, but are never visited."""

from typing import NamedTuple

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at
from whytree.kernels.compiler.jit import inlined, kernel_of_short_loops
from whytree.kernels.encode.levels import digest_of, survey_distinct
from whytree.kernels.node_bits import COLUMN_SHIFT, LEAF


class StoredColumns(NamedTuple):
    """A few columns' values that are not 0, end to end. None is blank, and each column also has a 0."""

    starts: Array  # where each column's values start, and then where the last one's end
    values: Array
    ranked: Array  # the places of the values, by column and then from the lowest value
    n_rows: int


@kernel_of_short_loops
def group_by_column(ascending: Array, column_of: Array, next_places: Array, ranked: Array) -> None:
    """Fill `ranked` with the places in `ascending`, by column. `next_places` starts as the columns' starts."""
    for place in ascending:
        column = at(column_of[at(place)])
        ranked[at(next_places[column])] = place
        next_places[column] += 1


@inlined
def _rank_column(stored: StoredColumns, column: int, levels: Array, distinct: Array) -> tuple[int, int, int]:
    """Write one column's levels and distinct values. Returns their number, the level of 0, and its digest."""
    ranked = stored.ranked[stored.starts[column] : stored.starts[column + 1]]
    n_zeros = stored.n_rows - len(ranked)
    n_levels = 0
    zero = -1
    digest = stored.n_rows
    previous = 0.0
    for i in range(len(ranked)):
        value = stored.values[at(ranked[i])]
        if value > 0 and zero < 0:
            zero = n_levels
            n_levels += 1
        distinct[at(n_levels)] = value  # always written, and kept only if it is new, which needs no branch
        n_levels += value != previous
        previous = value
        levels[at(ranked[i])] = n_levels - 1
        digest += digest_of(value, i + n_zeros * (value > 0))
    if zero < 0:
        zero = n_levels
        n_levels += 1
    distinct[at(zero)] = 0.0
    return n_levels, zero, digest


@kernel_of_short_loops
def rank_stored(stored: StoredColumns, levels: Array, distinct: Array, surveys: Array, codings: Array) -> int:
    """Survey and code each column, lay its distinct values end to end in `distinct`, and return their count.

    `levels` is beside the stored values. `distinct` needs room for all of those, and one more for each column.
    """
    n_distinct = 0
    for column in range(len(surveys)):
        n_levels, zero, digest = _rank_column(stored, column, levels, distinct[n_distinct:])
        survey_distinct(distinct[n_distinct : n_distinct + n_levels], surveys[column])
        surveys[column].blanks = 0
        surveys[column].digest = digest
        codings[column].levels = n_levels
        codings[column].zero = zero
        n_distinct += n_levels
    return n_distinct


@kernel_of_short_loops
def name_columns(nodes: Array, columns: Array) -> None:
    """Make each split name its column of the matrix, in place of the grower's number for it."""
    for i in range(len(nodes)):
        rule = nodes[i].rule
        if not rule & LEAF:
            number = rule >> COLUMN_SHIFT
            nodes[i].rule = rule + ((columns[at(number)] - number) << COLUMN_SHIFT)
