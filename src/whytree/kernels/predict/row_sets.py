"""Send the rows of a sparse matrix down trees as sets, in time that follows their stored values and not the depth.

Trees on sparse columns are chains, hundreds of splits long, along which nearly every row goes the way that a 0 does.
So a whole set of rows goes that way at once, and a split looks only at those that store a value in its column.

A set is a bit for each row of a block, in *words* of 64. Its *summary* has a bit for each word that is not empty. Two
sets that have no word in common, as is usual, are then seen not to meet in one step.
"""

from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import at, bit_count, lowest_bit, pick, plain, prefetch
from whytree.kernels.compiler.jit import called, inlined, kernel_of_short_loops
from whytree.kernels.compiler.views import local_array
from whytree.kernels.node_bits import BLANK_SECOND, COLUMN_SHIFT, KIND, LEAF, THRESHOLD
from whytree.kernels.predict.walker import (
    OutOfBag,
    Outputs,
    WalkedTree,
    add_leaf,
    branch_of,
    count_if_voter,
    takes_second,
    tree_at,
)
from whytree.kernels.stored_rows import StoredRows

_WORD_SHIFT = 6
_WORD_ROWS = 1 << _WORD_SHIFT
_MAX_MEETINGS = _WORD_ROWS + 1  # one past the last is read, but not used
BLOCK_ROWS = _WORD_ROWS * _WORD_ROWS  # as many as one summary covers

# The rows that store a value in a column: their summary, and where their words and their values start.
_COLUMN = np.dtype([("summary", "i8"), ("first_word", "i4"), ("first_value", "i4")], align=True)
_WORD = np.dtype([("bits", "i8"), ("first_value", "i8")], align=True)
_STACKED = np.dtype([("row", "u4"), ("node", "u4")], align=True)  # a row that is to go on from a node
_LIKE_MEETINGS = np.empty(0, np.dtype([("bits", "i8"), ("word", "i4"), ("place", "i4")], align=True))
_LIKE_BITS = np.empty(0, np.int64)


class ByColumn(NamedTuple):
    """A block of rows by column, and the scratch for making and using it."""

    is_asked: Array  # by column, whether it is wanted
    columns: Array  # _COLUMN. It is all zeros between blocks.
    words: Array  # _WORD
    values: Array
    filled: Array  # the columns that store a value
    asked: Array  # the places of the block's values that are in wanted columns
    word_ends: Array  # by word, where its rows' values end in `asked`
    rows: Array  # beside `asked`: each value's row within its word
    stack: Array  # _STACKED


class Ends(NamedTuple):
    """Where a block's rows end in one tree. From the last node that turned it aside, a row goes the way of a 0."""

    voting: Array  # the rows that the tree votes on
    last_starts: Array  # by row: that node
    leaves: Array  # by such node: the leaf at the end of that way


def room_for_ends(most_nodes: int) -> Ends:
    return Ends(np.empty(BLOCK_ROWS, np.int32), np.empty(BLOCK_ROWS, np.uint32), np.empty(most_nodes, np.uint32))


def room_for(is_asked: Array, n_values: int) -> ByColumn:
    """Room for a block of up to so many stored values."""
    return ByColumn(
        is_asked=is_asked,
        columns=np.zeros(len(is_asked), _COLUMN),
        words=np.empty(n_values, _WORD),
        values=np.empty(n_values),
        filled=np.empty(n_values + 1, np.int32),
        asked=np.empty(n_values + 1, np.int64),
        word_ends=np.empty(_WORD_ROWS, np.int64),
        rows=np.empty(n_values + 1, np.uint8),
        stack=np.empty(BLOCK_ROWS + 1, _STACKED),
    )


@called
def _count_columns(stored: StoredRows, first_row: int, n_rows: int, block: ByColumn) -> int:
    """List the wanted values, and count each column's words and values. Returns how many columns have any."""
    n_asked = 0
    n_filled = 0
    for word in range(-(-n_rows // _WORD_ROWS)):
        first_asked = n_asked
        for bit in range(min(_WORD_ROWS, n_rows - word * _WORD_ROWS)):
            row = first_row + word * _WORD_ROWS + bit
            for place in range(stored.starts[at(row)], stored.starts[at(row + 1)]):
                block.asked[at(n_asked)] = place  # always written, and kept only if it is wanted, which needs no branch
                block.rows[at(n_asked)] = bit
                n_asked += block.is_asked[at(stored.columns[at(place)])]
        block.word_ends[word] = n_asked
        for i in range(first_asked, n_asked):
            number = stored.columns[at(block.asked[at(i)])]
            column = block.columns[at(number)]
            block.filled[at(n_filled)] = number
            n_filled += column.summary == 0
            column.summary |= 1 << word
            column.first_value += 1
    return n_filled


@called
def _write_columns(stored: StoredRows, n_rows: int, n_filled: int, block: ByColumn) -> None:
    """Write the words and values that were counted. Each column's are written from its end, back to their start."""
    n_words = 0
    n_values = 0
    for number in block.filled[:n_filled]:
        column = block.columns[at(number)]
        n_words += bit_count(column.summary)
        n_values += column.first_value
        column.summary = 0
        column.first_word = n_words
        column.first_value = n_values
    for word in range((n_rows - 1) // _WORD_ROWS, -1, -1):
        for i in range(block.word_ends[word] - 1, (block.word_ends[word - 1] if word else 0) - 1, -1):
            place = at(block.asked[at(i)])
            column = block.columns[at(stored.columns[place])]
            is_new = (column.summary >> word) & 1 == 0
            first_word = column.first_word - is_new
            first_value = column.first_value - 1
            column.summary |= 1 << word
            column.first_word = first_word
            column.first_value = first_value
            block.values[at(first_value)] = stored.values[place]
            written = block.words[at(first_word)]
            written.bits = pick(is_new, 0, written.bits) | 1 << plain(block.rows[at(i)])
            written.first_value = first_value


@inlined
def _rank(bits: int, place: int) -> int:
    """How many bits are set below this place."""
    return bit_count(bits & ~(-1 << place))


@inlined
def _push(stack: Array, n_stacked: int, row: int, node: int, is_wanted: bool) -> int:
    """Have a row wait at a node, if that is wanted. Returns the new height of the stack."""
    entry = stack[at(n_stacked)]
    entry.row = row
    entry.node = node
    return n_stacked + is_wanted


@inlined
def _meet(words: Array, summary: int, column: Any, block: ByColumn, met: Array) -> int:
    """List in `met` the words in which a set has rows that store a value in the column. Returns how many they are."""
    n_met = 0
    shared = summary & column.summary
    while shared:
        word = lowest_bit(shared)
        shared &= shared - 1
        place = column.first_word + _rank(column.summary, word)
        bits = words[at(word)] & block.words[at(place)].bits
        meeting = met[at(n_met)]
        meeting.bits = bits
        meeting.word = word
        meeting.place = place
        n_met += bits != 0
    return n_met


@inlined
def _child_for(value: float, node: Any, members: Array) -> int:
    """The child that a value goes to. Here nearly every split is a threshold, which the processor can guess."""
    if node.rule & KIND == THRESHOLD:
        return node.child + takes_second(node.test, node.rule & BLANK_SECOND, value)
    return node.child + branch_of(node, value, members)


@called
def _send_down(tree: WalkedTree, block: ByColumn, n_stacked: int, ends: Ends) -> None:
    """Take the rows that are on the stack to their leaves."""
    words = local_array(_LIKE_BITS, _WORD_ROWS)
    met = local_array(_LIKE_MEETINGS, _MAX_MEETINGS)
    while n_stacked:
        start = plain(block.stack[at(n_stacked - 1)].node)
        summary = 0
        while n_stacked and block.stack[at(n_stacked - 1)].node == start:
            n_stacked -= 1
            row = plain(block.stack[at(n_stacked)].row)
            word = row >> _WORD_SHIFT
            words[at(word)] = pick((summary >> word) & 1 == 0, 0, words[at(word)]) | 1 << (row & _WORD_ROWS - 1)
            summary |= 1 << word
            ends.last_starts[at(row)] = start

        number = start
        node = tree.nodes[at(number)]
        while summary and not node.rule & LEAF:
            number = _child_for(0.0, node, tree.members)
            prefetch(block.columns, tree.nodes[at(number)].rule >> COLUMN_SHIFT)
            n_met = _meet(words, summary, block.columns[at(node.rule >> COLUMN_SHIFT)], block, met)
            # One loop over the rows of all those words, since the processor could not guess where each word's end.
            i = 0
            bits = met[0].bits
            while i < n_met:
                word = plain(met[at(i)].word)
                stored = block.words[at(met[at(i)].place)]
                bit = lowest_bit(bits)
                value = block.values[at(stored.first_value + _rank(stored.bits, bit))]
                child = _child_for(value, node, tree.members)
                n_stacked = _push(block.stack, n_stacked, word << _WORD_SHIFT | bit, child, child != number)
                words[at(word)] ^= plain(child != number) << bit
                summary ^= plain(words[at(word)] == 0) << word
                bits &= bits - 1
                next_bits = met[at(i + 1)].bits
                i += bits == 0
                bits = pick(bits == 0, next_bits, bits)
            node = tree.nodes[at(number)]
        if summary:
            ends.leaves[at(start)] = number


@kernel_of_short_loops
def walk_sets(
    locations: Array, rows: tuple[StoredRows, ByColumn, Ends], hard: bool, outputs: Outputs, out_of_bag: OutOfBag
) -> None:
    """As `walk_trees`, for sparse rows, with which comes room for BLOCK_ROWS of them."""
    stored, block, ends = rows
    sums, leaves = outputs
    _, _, voters = out_of_bag
    for first_row in range(0, len(stored.starts) - 1, BLOCK_ROWS):
        n_rows = min(BLOCK_ROWS, len(stored.starts) - 1 - first_row)
        n_filled = _count_columns(stored, first_row, n_rows, block)
        _write_columns(stored, n_rows, n_filled, block)
        for number in range(len(locations)):
            tree = tree_at(locations, number, None)
            n_voting = 0
            for row in range(n_rows):
                votes = not len(voters) or count_if_voter(out_of_bag, number, first_row + row)
                ends.voting[at(n_voting)] = row
                n_voting = _push(block.stack, n_voting, row, plain(0), votes)
            _send_down(tree, block, n_voting, ends)
            for row in ends.voting[:n_voting]:
                leaf = ends.leaves[at(ends.last_starts[at(row)])]
                if len(leaves):
                    leaves[at(first_row + row), number] = leaf
                if len(sums):
                    add_leaf(tree.nodes[at(leaf)].test, tree.leaf_stats, hard, sums[at(first_row + row)])
        for column in block.filled[:n_filled]:
            block.columns[at(column)].summary = 0
            block.columns[at(column)].first_value = 0
