"""Find the one-hot groups of a sparse matrix that has too many columns of 0 and 1 for a bit for each of their cells.

Only neighbours are tried, as encoders lay them. Then it is enough to know each column's nearest clash on either side.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.one_hot import OneHotGroup, first_word, keep_apart_beyond_chance, may_share_a_group


class Clashes(NamedTuple):
    """For each column of 0 and 1, the nearest others that are ever on with it, by their places among those columns."""

    columns: Array
    before: Array  # -1 if there is none
    after: Array  # the number of those columns if there is none
    sizes: Array  # the number of rows in which it is on
    filled: Array  # the number in which it is not blank


def clashes_of(columns: Array, is_on: Any, filled: Array) -> Clashes:
    """The clashes among these columns. `is_on` is compressed rows of just them, which store only their ones."""
    is_on.sort_indices()
    places = is_on.indices
    follows = np.ones(len(places) + 1, bool)  # whether a value has another before it in its row
    follows[is_on.indptr] = False
    later = np.flatnonzero(follows)
    before = np.full(len(columns), -1, places.dtype)
    after = np.full(len(columns), len(columns), places.dtype)
    np.maximum.at(before, places[later], places[later - 1])
    np.minimum.at(after, places[later - 1], places[later])
    return Clashes(columns, before, after, np.bincount(places, minlength=len(columns)), filled)


def groups_of_neighbours(clashes: Clashes, names: Sequence[str]) -> tuple[OneHotGroup, ...]:
    """The runs of neighbours that keep apart beyond chance, in a table whose columns have these names."""
    words = [first_word(names[column]) for column in clashes.columns.tolist()]
    bounds = _bounds_of_runs(clashes, words)
    groups = []
    for start, stop in pairwise(bounds):
        if stop - start > 1:
            sizes = clashes.sizes[start:stop]
            is_full = bool(sizes.sum() >= clashes.filled[start:stop].min())
            if keep_apart_beyond_chance(sizes.tolist(), clashes.filled[start], is_full):
                groups.append(OneHotGroup(tuple(clashes.columns[start:stop].tolist()), is_full))
    return tuple(groups)


def _bounds_of_runs(clashes: Clashes, words: list[str]) -> list[int]:
    """Where each run of columns that are never on together starts, and then where the last ends."""
    word_counts = Counter(words)
    bounds = [0]
    for place, clash in enumerate(clashes.before.tolist()):
        if clash >= bounds[-1] or not may_share_a_group(words[bounds[-1]], words[place], word_counts):
            bounds.append(place)
    bounds.append(len(words))

    # A run may end with columns that it took only because they are rare. They go to the next, if that has more rows.
    rows_before = [0, *np.cumsum(clashes.sizes).tolist()]
    for run in range(len(bounds) - 2, 0, -1):
        start = bounds[run - 1]
        stop = bounds[run + 1]
        while (last := bounds[run] - 1) > start and clashes.after[last] >= stop:
            is_full = rows_before[last + 1] - rows_before[start] >= clashes.filled[start]
            is_next_larger = rows_before[stop] - rows_before[last + 1] > rows_before[last] - rows_before[start]
            if is_full or not is_next_larger or not may_share_a_group(words[last], words[last + 1], word_counts):
                break
            bounds[run] = last
    return bounds
