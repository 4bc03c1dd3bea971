"""What the binned search works with.

Each column that is tried takes a `slot`, in which each of the node's rows has a one-byte `key`. A `cut` sends the keys
up to its own to the left. The cuts of all slots lie end to end, so that few lanes are idle when they are scored.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.layout import BINS

SLOTS = 16
KEY_SHIFT, SLOT_SHIFT = 12, 20  # a cut's name is its slot, key and place, so that the first of equal cuts has the least
GRID = 4 * (BINS + LANES)

SLOT = np.dtype(
    [
        ("column", "i8"),
        ("low", "i8"),  # its least key
        ("high", "i8"),  # and its greatest
        ("stop", "i8"),  # where its cuts end
        ("runs", "i8"),  # how many categories the node has; 0 for an ordered column
        ("blanks", "i8"),  # which side they are on
        ("at_random", "i8"),  # whether one cut is drawn, in place of trying them all
        ("rekeyed", "i8"),  # whether its keys are anything but the column's bins, with the blanks' beside them
    ],
    align=True,
)
PROBE = np.dtype([("slot", "i4"), ("first", "i4")], align=True)  # up to sixteen cuts of one slot, and where they start


class BinnedBuffers(NamedTuple):
    """One thread's scratch arrays. Each has room for the last set of lanes to reach past its end."""

    rows: Array  # by sample of the node
    offsets: Array  # by sample: where its row starts in `Codes.by_row`, in fours
    weights: Array  # by sample, scaled down if they would not add up in 31 bits
    target_sums: Array  # by sample: its weight times its target, in fixed point
    levels: Array  # by sample, for the column being keyed. This and the next borrow `Workspace.spare`.
    pulls: Array  # by sample: its weight times its place on the line along which categories are ordered
    tiles: Array  # for each sixteen samples, their bins on each column in turn
    finer: Array  # by column: 1 if it has more levels than bins
    varied: Array  # the columns that may have more than one value in the node
    n_log_n: Array  # for the few n that `look_up` can take
    slots: Array
    probes: Array
    probed: Array  # by probe: the keys of its cuts
    # The next five are by cut. Until cuts are listed, keying uses them as scratch.
    names: Array
    sums: Array  # one thing, summed over the rows on its left
    lefts: Array  # the weight on its left
    scores: Array  # its score; until it is scored, the sum of the terms on its left
    terms: Array  # the sum of the terms on its right
    grid: Array  # histograms, all zero between uses
    by_bin: Array  # by part of a node: the running sums of a column of categories, after a first 0
    cells: Array  # by level, all zero between uses
    listed: Array  # by slot: its categories, in the order of their keys
