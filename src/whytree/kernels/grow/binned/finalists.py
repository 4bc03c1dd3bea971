"""Let the binned search pick the few columns that the exact search is to sort.

Sorting a large node on a column costs ten times as much as summing its bins, which show nearly all of its gain.
"""

import math

from whytree.kernels.compiler.intrinsics import at, plain
from whytree.kernels.compiler.jit import called
from whytree.kernels.grow.binned.cuts import best_cut
from whytree.kernels.grow.binned.state import BinnedBuffers, NodeSearch

N_FINALISTS = 3  # the best column is nearly always among them, and sorting so few about doubles a tree's time


@called
def note_gains(n_slots: int, search: NodeSearch) -> None:
    """Record the best gain of each slot's column. A column with blanks has two slots."""
    buffers = search.buffers
    first = plain(0)
    for number in range(n_slots):
        slot = buffers.slots[number]
        gain = best_cut(first, slot.stop, search).gain
        buffers.column_gains[at(slot.column)] = max(buffers.column_gains[at(slot.column)], gain)
        first = slot.stop


@called
def take_finalists(winner: int, buffers: BinnedBuffers) -> int:
    """Put the winning column and the next best in `varying_columns`, and clear the gains. Returns how many they are."""
    gains = buffers.column_gains
    finalists = buffers.varying_columns
    n_finalists = 0
    column = winner
    while column >= 0 and n_finalists < N_FINALISTS:
        finalists[n_finalists] = column
        n_finalists += 1
        gains[column] = -math.inf
        column = -1
        highest = -math.inf
        for other in range(len(gains)):
            if gains[other] > highest:
                highest = gains[other]
                column = other
    for other in range(len(gains)):
        gains[other] = -math.inf
    return n_finalists
