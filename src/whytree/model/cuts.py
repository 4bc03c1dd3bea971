"""A tree's splits as arrays by node, in the form in which other libraries hold them."""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels import node_bits
from whytree.model.tree import Tree


class Cuts(NamedTuple):
    """By node, what its split asks."""

    thresholds: Array  # values up to it take the first branch; NaN at a leaf, and at any other kind of split
    asks_blank: Array  # whether blanks take the first branch, and all else the second
    blanks_go_second: Array


def cuts_of(tree: Tree) -> Cuts:
    rules = tree.nodes["rule"]
    kinds = rules & node_bits.KIND
    return Cuts(
        thresholds=np.where(kinds == node_bits.THRESHOLD, tree.nodes["test"].view(np.float64), np.nan),
        asks_blank=kinds == node_bits.IS_BLANK,
        blanks_go_second=rules & node_bits.BLANK_SECOND != 0,
    )
