"""The rows that could reach a place in a tree, as a region that is narrowed on the way down and restored after."""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.node_bits import (
    BLANK_SECOND,
    COLUMN_SHIFT,
    IS_BLANK,
    KIND,
    LOW_HALF,
    MASK,
    MASK_WIDTH,
    MULTIWAY,
    SIZE_SHIFT,
    THRESHOLD,
)

# A feature's cells in a region. The first says whether it may be blank. The next two hold the bits of floats: its
# values are above the one, and up to the other. Any further cells have a bit for each category that it may be.
MAY_BE_BLANK = 0
ABOVE = 1
UP_TO = 2
CATEGORIES = 3


class Region(NamedTuple):
    """What each feature may be, and the changes that led to that."""

    cells: Array  # int64
    starts: Array  # by feature, its first cell; and then where the last one's end
    trail: Array  # a row for each change: the cell, and what it held before


def whole_region(n_categories: Array, n_dense: int, n_nodes: int) -> Region:
    """The region of all rows, for features with so many categories each and for trees of up to so many nodes.

    Any of the first `n_dense` features may be blank in a new row, even if it never was in training. The rest are words.
    """
    starts = np.append(0, np.cumsum(CATEGORIES - (-n_categories // MASK_WIDTH)))
    cells = np.full(starts[-1], -1)
    cells[starts[:-1] + MAY_BE_BLANK] = np.arange(len(n_categories)) < n_dense
    cells.view(np.float64)[starts[:-1] + ABOVE] = -np.inf
    cells.view(np.float64)[starts[:-1] + UP_TO] = np.inf
    for feature in np.flatnonzero(n_categories % MASK_WIDTH).tolist():
        cells[starts[feature + 1] - 1] = (1 << int(n_categories[feature] % MASK_WIDTH)) - 1
    # A split on the way changes its feature's blank cell and at most one bound. Each category can be ruled out once.
    return Region(cells, starts, np.empty((2 * n_nodes + n_categories.sum() + 1, 2), np.int64))


@inlined
def _change(region: Region, cell: int, value: int, n_changes: int) -> int:
    """Set a cell, and return the new length of the trail."""
    region.trail[at(n_changes), 0] = cell
    region.trail[at(n_changes), 1] = region.cells[at(cell)]
    n_changes += region.cells[at(cell)] != value
    region.cells[at(cell)] = value
    return n_changes


@inlined
def restore(region: Region, n_changes: int, n_kept: int) -> None:
    """Undo all but the first `n_kept` changes."""
    for change in range(n_changes - 1, n_kept - 1, -1):
        region.cells[at(region.trail[at(change), 0])] = region.trail[at(change), 1]


@inlined
def _blank_branch(node: Any, members: Array) -> int:
    if node.rule & MULTIWAY:
        return members[node.test & LOW_HALF]
    return 0 if node.rule & IS_BLANK else node.rule & BLANK_SECOND


@inlined
def branch_count(node: Any, members: Array) -> int:
    """The number of a split's children."""
    if node.rule & MULTIWAY == 0:
        return 2
    n_categories = (node.test >> SIZE_SHIFT) - 1
    return max(n_categories, _blank_branch(node, members) + 1)  # blanks may have a branch after the categories'


@called
def _narrow_categories(region: Region, node: Any, branch: int, members: Array, n_changes: int) -> tuple[int, bool]:
    """Keep the categories that take a branch. It returns the length of the trail, and whether any are left."""
    feature = node.rule >> COLUMN_SHIFT
    first = region.starts[feature] + CATEGORIES
    if node.rule & MASK:
        n_changes = _change(region, first, region.cells[first] & (~node.test if branch else node.test), n_changes)
        return n_changes, region.cells[first] != 0

    # The branch takes either just the `codes`, or all but those. One of them may be exempt: the branch's own.
    start = node.test & LOW_HALF
    codes = sliced(members, start, start + (node.test >> SIZE_SHIFT))
    takes_the_rest = branch == 1
    exempt = -1
    if node.rule & MULTIWAY:
        takes_the_rest = branch == codes[0]
        exempt = branch if takes_the_rest else -1
        codes = sliced(codes, 1, len(codes)) if takes_the_rest else sliced(codes, branch + 1, branch + 2)
    place = 0
    remaining = 0
    for word in range(region.starts[feature + 1] - first):
        bits = 0
        while place < len(codes) and codes[place] < (word + 1) * MASK_WIDTH:
            bits |= (place != exempt) << (codes[place] & (MASK_WIDTH - 1))
            place += 1
        kept = region.cells[first + word] & (~bits if takes_the_rest else bits)
        n_changes = _change(region, first + word, kept, n_changes)
        remaining |= kept
    return n_changes, remaining != 0


@inlined
def narrow(region: Region, node: Any, branch: int, members: Array, n_changes: int) -> tuple[int, bool]:
    """Keep the part of the region that takes a branch. It returns the length of the trail, and whether any is left."""
    cells = region.cells
    first = region.starts[at(node.rule >> COLUMN_SHIFT)]
    kind = node.rule & KIND
    may_be_blank = cells[at(first + MAY_BE_BLANK)] & (branch == _blank_branch(node, members))
    n_changes = _change(region, first + MAY_BE_BLANK, may_be_blank, n_changes)

    above = as_float(cells[at(first + ABOVE)])
    up_to = as_float(cells[at(first + UP_TO)])
    has_categories = True
    if kind == THRESHOLD and branch:
        above = max(above, as_float(node.test))
        n_changes = _change(region, first + ABOVE, as_bits(above), n_changes)
    elif kind == THRESHOLD:
        up_to = min(up_to, as_float(node.test))
        n_changes = _change(region, first + UP_TO, as_bits(up_to), n_changes)
    elif kind != IS_BLANK:
        n_changes, has_categories = _narrow_categories(region, node, branch, members, n_changes)
    elif branch == 0:
        above = math.inf
        n_changes = _change(region, first + ABOVE, as_bits(above), n_changes)
    # A value may itself be minus infinity, so there the lower end is inside the region.
    has_values = (above < up_to) | (up_to == above == -math.inf)
    return n_changes, (may_be_blank != 0) | (has_values & has_categories)
