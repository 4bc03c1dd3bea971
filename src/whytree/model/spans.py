"""Spans: the runs of leaf statistics or of categories that nodes point to. `node_bits` says how one is packed."""

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import LEAF_STAT
from whytree.kernels.node_bits import LEAF, LEAF_SIZE_MASK, LOW_HALF, NAN_BITS, SIZE_SHIFT


def starts_of(sizes: Array) -> Array:
    """Where each run starts, if runs of these sizes are laid end to end."""
    return np.cumsum(sizes, axis=0) - sizes


def indices_in(starts: Array, sizes: Array) -> Array:
    """Every index in each run, one run after another."""
    return np.repeat(starts - starts_of(sizes), sizes) + np.arange(sizes.sum())


def leaf_spans(tests: Array) -> tuple[Array, Array]:
    """The start and the size of each leaf's statistics, from the leaves' `test` fields."""
    return tests & LOW_HALF, (tests >> SIZE_SHIFT) & LEAF_SIZE_MASK


def list_spans(tests: Array) -> tuple[Array, Array]:
    """The start and the size of each split's members, from the `test` fields of splits that have a list."""
    return tests & LOW_HALF, (tests >> SIZE_SHIFT) & LOW_HALF


def packed_spans(starts: Array, sizes: Array) -> Array:
    """These runs as `test` fields. A leaf's also needs NAN_BITS."""
    return (sizes << SIZE_SHIFT) | starts


def leaf_stats_where(kept: Array, rows: Array, weights: Array, values: Array) -> tuple[Array, Array]:
    """A statistic for each `kept` cell of these tables, which are by leaf and class; and how many each leaf has."""
    leaves, labels = np.nonzero(kept)
    leaf_stats = np.empty(len(labels), LEAF_STAT)
    leaf_stats["label"] = labels
    leaf_stats["rows"] = rows[leaves, labels]
    leaf_stats["weight"] = weights[leaves, labels]
    leaf_stats["value"] = values[leaves, labels]
    return leaf_stats, np.bincount(leaves)


def make_leaves(nodes: Array, leaves: Array, sizes: Array) -> None:
    """Turn these nodes into leaves that have so many statistics each, laid end to end in the same order."""
    nodes["test"][leaves] = NAN_BITS | packed_spans(starts_of(sizes), sizes)
    nodes["child"][leaves] = leaves
    nodes["rule"][leaves] = LEAF
