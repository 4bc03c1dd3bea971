"""What the binned search works with.

Each column that is tried takes a `slot`, in which each of the node's rows has a one-byte `key`. A `cut` sends the keys
up to its own to the left. The cuts of all slots lie end to end, so that few lanes are idle when they are scored.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.state import GrowerContext, NodeStats
from whytree.kernels.layout import BINS

N_SLOTS = 16  # with up to BINS cuts each, a cut's place among them all fits in KEY_SHIFT bits

# A cut's id is slot << SLOT_SHIFT | key << KEY_SHIFT | place, so the first of equal cuts has the lowest id.
KEY_SHIFT = 12
SLOT_SHIFT = 20

HISTOGRAM_SIZE = BINS + LANES
N_HISTOGRAMS = 4  # `sums.by_histogram` is written out for so many

MAX_INT32 = 2**31 - 1

SLOT = np.dtype(
    [
        ("column", "i8"),
        ("low", "i8"),  # its lowest key
        ("high", "i8"),  # and its highest
        ("stop", "i8"),  # where its cuts end
        ("n_categories", "i8"),  # how many the node has; 0 for an ordered column
        ("blanks", "i8"),  # which side they are on
        ("at_random", "i8"),  # whether one cut is drawn, in place of trying them all
        ("rekeyed", "i8"),  # whether its keys are anything but the column's bins, with the blanks' beside them
    ],
    align=True,
)

# A probe is up to sixteen cuts of one slot, with which a row is compared in one step. `first` is where they start.
PROBE = np.dtype([("slot", "i4"), ("first", "i4")], align=True)


class BinnedBuffers(NamedTuple):
    """One thread's scratch arrays. Each has room for the last set of lanes to reach past its end."""

    rows: Array  # by sample of the node
    row_offsets: Array  # by sample: where its row starts in `Codes.by_row`, in fours
    weights: Array  # by sample, scaled down if they would not add up in 31 bits
    target_sums: Array  # by sample: its weight times its target, in fixed point
    levels: Array  # by sample, for the column being keyed. This and the next borrow `Workspace.spare`.
    projections: Array  # by sample: its weight times its place on the line along which categories are ordered
    class_places: Array  # by sample, with over two classes: its class's place among those in the node
    class_weights: Array  # and that class's weight
    tiles: Array  # for each sixteen samples, their bins on each column in turn
    has_finer_levels: Array  # by column, padded to whole lanes: 1 if it has more levels than bins
    varying_columns: Array  # those that may have more than one value in the node
    column_gains: Array  # by column, if there are to be finalists: its best gain in the node; -inf between uses
    n_log_n: Array  # for the few n that `look_up` can take
    slots: Array
    probes: Array
    probe_keys: Array  # by probe: the keys of its cuts
    # The next five are by cut. Until cuts are listed, keying uses them as scratch.
    cut_ids: Array
    left_sums: Array  # whatever is being summed, over the rows on its left
    left_weights: Array  # the weight on its left
    scores: Array  # its score; until it is scored, the sum of the terms on its left
    right_terms: Array  # the sum of the terms on its right
    histograms: Array  # all zero between uses
    running_by_bin: Array  # by pass: the running sums over the bins of a column of categories, after a first 0
    sums_by_level: Array  # projection << 32 | weight, all zero between uses
    slot_levels: Array  # by slot: its categories, in the order of their keys


class Scale(NamedTuple):
    """How a node's sums were fitted into 32-bit lanes."""

    shift: int  # the low bits that were dropped from each weight
    weight: int  # the sum of the weights after that
    packed_bits: int  # if not 0, a target sum has its row's weight in so many low bits, and one pass sums both
    target_sum: int  # the sum of the target sums
    n_passes: int  # that summing takes: one if packed; else one for each class, or two for a number and its weights
    base: float  # a cut's gain is this, plus its score times the rate
    rate: float


class NodeSearch(NamedTuple):
    """What stays fixed while one node is searched."""

    node: NodeStats
    n_rows: int
    seed: int
    scale: Scale
    context: GrowerContext
    buffers: BinnedBuffers


class Summand(NamedTuple):
    """What one pass adds up: values[start:stop], which are by sample of the node."""

    values: Array
    start: int
    stop: int
