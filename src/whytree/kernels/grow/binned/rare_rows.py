"""Find a column on which a node's rare rows crowd together, so that the search tries it even if it is not drawn.

A few rows among thousands are soon scattered by splits on noise. A tree that has to wait for the right column to be
drawn, or drawn twice for a band, has often lost them by then.
"""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, lowest_bit, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.compiler.lane_memory import append, load, strides
from whytree.kernels.compiler.lanes import LANES, Lanes, as_int32, bits_of, count_of, lane_numbers, max_of
from whytree.kernels.compiler.views import after, local_array
from whytree.kernels.grow.binned.keys import bytes_by_row
from whytree.kernels.grow.binned.state import BinnedBuffers
from whytree.kernels.grow.state import GrowerContext, NodeStats

RARE = 64  # rows are rare if they are at most one in so many of their node's
_MIN_RARE_ROWS = 4  # fewer would crowd together by chance
MIN_NODE_ROWS = RARE * _MIN_RARE_ROWS
_SAMPLE_SIZE = 16  # rare rows that are looked at, and as many others; it keeps the cost the same in any node
_PADDED_SAMPLE_SIZE = _SAMPLE_SIZE + LANES
_NEAR_BINS = 2  # in a column that has more values than bins. In any other, rows must share a value.
_N_ANCHORS = 2  # rare rows around which a crowd is looked for: the first may be a stray


@inlined
def _sample_rare_rows(node: NodeStats, context: GrowerContext, buffers: BinnedBuffers, rows: Array) -> int:
    """Put some rare rows in `rows`, and return how many: the smallest class's, or those whose number is far out."""
    work = context.work
    n_rows = node.stop - node.start
    if context.params.n_classes:
        smallest_start = 0
        smallest_size = n_rows
        start = 0
        for i in range(node.n_classes):
            size = work.class_ends[i] - start
            if _MIN_RARE_ROWS <= size < smallest_size:
                smallest_start = start
                smallest_size = size
            start = work.class_ends[i]
        n_found = min(smallest_size, _SAMPLE_SIZE) if smallest_size * RARE <= n_rows else 0
        for i in range(n_found):
            rows[i] = buffers.rows[at(smallest_start + i * smallest_size // n_found)]
        return n_found
    # By Chebyshev's inequality, only rare rows can have a squared distance of RARE variances.
    far = RARE * node.cost / (node.weight_count >> context.params.weight_shift)
    n_found = plain(0)
    for i in strides(0, n_rows):
        distances = load(work.distances, i) - node.mean_distance
        is_far = (distances * distances >= far) & (lane_numbers() < n_rows - i)
        if count_of(is_far) and n_found < _SAMPLE_SIZE:
            n_found = append(rows, n_found, load(buffers.rows, i), is_far)
    return min(n_found, _SAMPLE_SIZE)


@inlined
def _is_near(bins: Lanes, anchor: Lanes, radius: Lanes) -> Lanes:
    """1 in each column where a row's bin is within the radius of the anchor's, and 0 elsewhere."""
    return pick(max(bins - anchor, anchor - bins) <= radius, as_int32(1), 0)


@called
def column_of_rare_rows(node: NodeStats, context: GrowerContext, buffers: BinnedBuffers) -> int:
    """The column on which most of the rare rows lie together and apart from the other rows, or -1 if there is none."""
    codes = context.codes
    rare_rows = local_array(buffers.rows, _PADDED_SAMPLE_SIZE)
    n_rare = _sample_rare_rows(node, context, buffers, rare_rows)
    if n_rare < _MIN_RARE_ROWS or not len(codes.by_row):
        return -1
    n_columns = len(codes.columns)
    row_bytes = bytes_by_row(codes)
    spacing = (node.stop - node.start) // _SAMPLE_SIZE
    best_column = -1
    largest_crowd = max(_MIN_RARE_ROWS - 1, n_rare // 2)
    for first in strides(0, n_columns):
        bins = after(codes.by_row, first)
        radius = as_int32(load(buffers.has_finer_levels, first)) * _NEAR_BINS
        for number in range(_N_ANCHORS):
            anchor = as_int32(load(bins, rare_rows[number] * row_bytes))
            crowd = as_int32(0)
            for i in range(n_rare):
                crowd = crowd + _is_near(as_int32(load(bins, rare_rows[i] * row_bytes)), anchor, radius)
            others = as_int32(0)
            for i in range(_SAMPLE_SIZE):
                other_row = buffers.rows[at(i * spacing + spacing // 2)]
                others = others + _is_near(as_int32(load(bins, other_row * row_bytes)), anchor, radius)
            is_apart = others <= 1  # one of them may be rare itself, or near by chance
            crowd = pick(is_apart & (lane_numbers() < n_columns - first), crowd, 0)
            if max_of(crowd) > largest_crowd:
                largest_crowd = max_of(crowd)
                best_column = first + lowest_bit(bits_of(crowd == largest_crowd))
    return best_column
