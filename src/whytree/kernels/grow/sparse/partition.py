"""Carry out a split on a sparse feature."""

from whytree.kernels.compiler.intrinsics import as_bits, at, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.views import sliced
from whytree.kernels.grow.packing import row_of, weight_count_of
from whytree.kernels.grow.partition import Partition, partition
from whytree.kernels.grow.sorting import place_in
from whytree.kernels.grow.sparse.lists import BY_PRESENCE
from whytree.kernels.grow.sparse.state import SparseBuffers, level_at, zero_level_of
from whytree.kernels.grow.split_rules import blanks_go_right
from whytree.kernels.grow.state import NO_BLANKS, GrowerContext, NodeStats, Split
from whytree.kernels.layout import PRESENT
from whytree.kernels.node_bits import BLANK_SECOND, LOW_HALF, THRESHOLD

_WORD_THRESHOLD = PRESENT / 2
_HOLDERS_PER_LOOKUP = 16  # searching one row's features costs about as much as looking at so many of a feature's rows
_NO_LEVEL = 1 << 31


@inlined
def _find_holders(feature: int, node: NodeStats, context: GrowerContext, buffers: SparseBuffers) -> int:
    """Put the node's rows that have a feature in `Workspace.spare`, each as level << 32 | row. Returns how many."""
    codes = buffers.codes
    holders = context.work.spare
    n_holders = 0
    first = codes.feature_starts[at(feature)]
    stop = codes.feature_starts[at(feature + 1)]
    if stop - first <= _HOLDERS_PER_LOOKUP * (node.stop - node.start):
        for stored in range(first, stop):
            row = codes.rows[at(stored)]
            holders[at(n_holders)] = level_at(codes.levels_by_feature, stored) << 32 | row
            n_holders += buffers.samples_by_row[at(row)] != 0
        return n_holders

    for i in range(node.start, node.stop):
        row = row_of(context.work.samples[at(i)], context.params)
        features = sliced(codes.features, codes.row_starts[at(row)], codes.row_starts[at(row + 1)])
        place = place_in(features, feature) if len(features) else -1
        if place >= 0:
            holders[at(n_holders)] = level_at(codes.levels_by_row, codes.row_starts[at(row)] + place) << 32 | row
            n_holders += 1
    return n_holders


@called
def split_at_level(
    feature: int, cut: int, node: NodeStats, context: GrowerContext, buffers: SparseBuffers
) -> Partition:
    """Sort the node's samples into those whose level is at most the cut, and then the rest."""
    params = context.params
    n_rows = node.stop - node.start
    holders = sliced(context.work.spare, 0, _find_holders(feature, node, context, buffers))
    zero = zero_level_of(feature, buffers.codes)
    if cut == BY_PRESENCE:
        cut = zero - (holders[0] >> 32 < zero)

    # Rows are marked if they do not go the way of the zeros.
    zeros_go_right = zero > cut
    has_zeros = len(holders) < n_rows
    low = zero if has_zeros and not zeros_go_right else -1
    high = zero if has_zeros and zeros_go_right else _NO_LEVEL
    marked = 0
    for i in range(len(holders)):
        level = holders[i] >> 32
        row = at(holders[i] & LOW_HALF)
        low = max(low, level) if level <= cut else low
        high = min(high, level) if level > cut else high
        buffers.marks[row] = (level > cut) != zeros_go_right
        marked += buffers.marks[row] * weight_count_of(buffers.samples_by_row[row], params)

    sides = context.work.sides[0]
    samples = sliced(context.work.samples, node.start, node.stop)
    for i in range(n_rows):
        sides[i] = buffers.marks[at(row_of(samples[i], params))] ^ zeros_go_right
    for i in range(len(holders)):
        buffers.marks[at(holders[i] & LOW_HALF)] = 0
    middle = partition(node, sides, plain(0), plain(1) == 1, context.work)

    if not len(buffers.codes.columns):
        return Partition(as_bits(_WORD_THRESHOLD), THRESHOLD | BLANK_SECOND, middle, n_branches=2)
    left = marked if zeros_go_right else node.weight_count - marked
    blank_bit = BLANK_SECOND * blanks_go_right(Split(0.0, left, low, high, NO_BLANKS, 0.0), node.weight_count, params)
    return Partition(low << 32 | high, THRESHOLD | blank_bit, middle, n_branches=2)
