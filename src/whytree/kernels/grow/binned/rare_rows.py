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
from whytree.kernels.grow.binned.buffers import BinnedBuffers
from whytree.kernels.grow.state import GrowerParams, Node, Workspace
from whytree.kernels.layout import Codes

RARE = 64  # rows are rare if they are at most one in so many of their node's
_FEWEST_RARE = 4  # fewer would crowd together by chance
FEWEST_ROWS = RARE * _FEWEST_RARE
_SAMPLE = 16  # rare rows that are looked at, and as many others
_ROOM = _SAMPLE + LANES
_NEAR = 2  # bins, in a column that has more values than bins. In any other, rows must share a value.
_ANCHORS = 2  # rare rows around which a crowd is looked for: the first may be a stray


@inlined
def _rare_rows(node: Node, params: GrowerParams, work: Workspace, binned: BinnedBuffers, rows: Array) -> int:
    """Put some in `rows`, and give how many. They are the smallest class's, or those whose number is far out."""
    count = node.stop - node.start
    if params.classes:
        first = start = plain(0)
        fewest = count
        for part in range(node.classes):
            size = work.ends[part] - start
            if _FEWEST_RARE <= size < fewest:
                first = start
                fewest = size
            start = work.ends[part]
        found = min(fewest, _SAMPLE) if fewest * RARE <= count else 0
        for i in range(found):
            rows[i] = binned.rows[at(first + i * fewest // found)]
        return found
    far = (
        RARE * node.cost / (node.weight_count >> params.shift)
    )  # by Chebyshev's inequality, only rare rows can lie beyond
    found = plain(0)
    for i in strides(0, count):
        distances = load(work.distances, i) - node.offset
        is_far = (distances * distances >= far) & (lane_numbers() < count - i)
        if count_of(is_far) and found < _SAMPLE:
            found = append(rows, found, load(binned.rows, i), is_far)
    return min(found, _SAMPLE)


@inlined
def _is_near(bins: Lanes, anchor: Lanes, reach: Lanes) -> Lanes:
    return pick(max(bins - anchor, anchor - bins) <= reach, as_int32(1), 0)


@called
def column_of_rare_rows(codes: Codes, node: Node, params: GrowerParams, work: Workspace, binned: BinnedBuffers) -> int:
    """The column on which most of the rare rows lie together and apart from the other rows, or -1 if there is none."""
    rows = local_array(binned.rows, _ROOM)
    found = _rare_rows(node, params, work, binned, rows)
    if found < _FEWEST_RARE or not len(codes.by_row):
        return -1
    width = len(codes.columns)
    row_bytes = (width + 3) // 4 * 4
    spacing = (node.stop - node.start) // _SAMPLE
    best = -1
    largest_crowd = max(_FEWEST_RARE - 1, found // 2)
    for first in strides(0, width):
        bins = after(codes.by_row, first)
        reach = as_int32(load(binned.finer, first)) * _NEAR
        for number in range(_ANCHORS):
            anchor = as_int32(load(bins, rows[number] * row_bytes))
            crowd = others = as_int32(0)
            for i in range(found):
                crowd = crowd + _is_near(as_int32(load(bins, rows[i] * row_bytes)), anchor, reach)
            for i in range(_SAMPLE):
                other = binned.rows[at(i * spacing + spacing // 2)]
                others = others + _is_near(as_int32(load(bins, other * row_bytes)), anchor, reach)
            crowd = pick((others <= 1) & (lane_numbers() < width - first), crowd, 0)
            if max_of(crowd) > largest_crowd:
                largest_crowd = max_of(crowd)
                best = first + lowest_bit(bits_of(crowd == largest_crowd))
    return best
