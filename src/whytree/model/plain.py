"""Trees as the plain arrays of the model file, and back. Nothing reaches a kernel before it has been checked."""

from collections.abc import Callable, Sequence
from typing import SupportsIndex

import numpy as np

from whytree.arrays import Array
from whytree.kernels import node_bits
from whytree.kernels.layout import LEAF_STAT, NODE, PackedTrees
from whytree.kernels.node_bits import LOW_HALF, NAN_BITS
from whytree.model.tree import Tree, span_sizes, spanned
from whytree.table.schema import Kind, Schema
from whytree.table.target import Outcome

# A node's kind in the file is its place here.
_KINDS = np.array(
    [node_bits.LEAF, node_bits.THRESHOLD, node_bits.IS_BLANK, node_bits.MASK, node_bits.LIST, node_bits.MULTIWAY]
)
_LEAF, _THRESHOLD, _IS_BLANK, _MASK, _LIST, _MULTIWAY = range(6)
_FILE_KIND = np.zeros(node_bits.KIND + 1, np.uint8)
_FILE_KIND[_KINDS] = range(len(_KINDS))

_WHOLE = (
    "nodes",
    "kind",
    "column",
    "blank",
    "branches",
    "child",
    "mask",
    "list_size",
    "list",
    "tallies",
    "label",
    "rows",
)
ARRAYS = dict.fromkeys(
    (*_WHOLE, "column_blanks", "column_whole", "column_single", "witnesses"), np.int64
)  # the others are float64

Read = Callable[[str, SupportsIndex], Array]  # the array of this name, which must have this length


def require(truth: object, otherwise: str) -> None:
    if not truth:
        raise ValueError(otherwise)


def to_plain(trees: Sequence[Tree]) -> dict[str, Array]:
    parts = [_plain_tree(tree) for tree in trees]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _plain_tree(tree: Tree) -> dict[str, Array]:
    tests, rules = tree.nodes["test"], tree.nodes["rule"]
    kinds = _FILE_KIND[rules & node_bits.KIND]
    splits, lists, leaves = np.flatnonzero(kinds != _LEAF), tests[kinds >= _LIST], tests[kinds == _LEAF]
    order = spanned(leaves & LOW_HALF, span_sizes(leaves, True))
    moments, multiway = tree.moments[order] if tree.is_regression else tree.moments, kinds == _MULTIWAY
    shrunk = moments[:, 0] != tree.leaf_stats["value"][order[: len(moments)]]
    return {
        "nodes": np.array([len(tree)]),
        "kind": kinds,
        "column": rules[splits] >> node_bits.COLUMN_SHIFT,
        "blank": (rules[splits] & node_bits.BLANK_SECOND).astype(np.uint8),
        "child": (tree.nodes["child"][splits] - splits).astype(np.uint32),
        "branches": tree.branches[multiway] if multiway.any() else np.empty(0, np.int64),
        "threshold": tests[kinds == _THRESHOLD].view(np.float64),
        "mask": tests[kinds == _MASK],
        "list_size": span_sizes(lists, False),
        "list": tree.members[spanned(lists & LOW_HALF, span_sizes(lists, False))],
        "tallies": span_sizes(leaves, True).astype(np.uint16),
        **{name: tree.leaf_stats[name][order] for name in LEAF_STAT.names or ()},
        "shrunk": shrunk,
        "mean": moments[shrunk, 0],
        "deviation": moments[:, 1],
    }


def from_plain(read: Read, trees: int, schema: Schema, outcome: Outcome) -> PackedTrees:
    sizes = _within(read("nodes", trees), 1, 1 << 31, "tree sizes")
    kinds, firsts = _within(read("kind", int(sizes.sum())), 0, len(_KINDS), "kinds"), np.cumsum(sizes) - sizes
    kinds = kinds.astype(np.uint8)
    nodes, splits = np.zeros(len(kinds), NODE), np.flatnonzero(kinds != _LEAF)
    columns = _within(read("column", len(splits)), 0, len(schema), "columns")
    blanks = _within(read("blank", len(splits)), 0, 2, "sides for blanks")
    own, rules = kinds.take(splits), _KINDS.astype(np.uint32).take(kinds)
    rules[splits] |= (columns << node_bits.COLUMN_SHIFT | blanks * (own != _IS_BLANK)).astype(np.uint32)
    nodes["rule"] = rules
    branches = np.full(len(splits), 2)
    multiway = own == _MULTIWAY
    branches[multiway] = _within(read("branches", np.count_nonzero(multiway)), 2, 1 << 31, "branch counts")
    nodes["child"] = _children(splits, _within(read("child", len(splits)), 1, 1 << 31, "children"), branches, sizes)
    members, member_starts = _read_tests(read, nodes, own, splits, columns, branches, firsts, schema)
    leaf_stats, moments, stat_starts = _read_leaves(read, nodes, kinds, firsts, outcome)
    return PackedTrees(
        nodes, leaf_stats, moments, members, np.column_stack([[*firsts, len(nodes)], stat_starts, member_starts])
    )


def _within(values: Array, low: float, stop: float | Array, what: str) -> Array:
    require(((values >= low) & (values < stop)).all(), f"its {what} are out of range")
    return values


def _children(splits: Array, steps: Array, branches: Array, sizes: Array) -> Array:
    """Each node's `child`, once each node but a root is known to have one parent, earlier in its own tree."""
    total, firsts = int(sizes.sum()), np.cumsum(sizes) - sizes
    origins, ends = np.repeat(firsts, sizes), np.repeat(firsts + sizes, sizes)
    eldest = splits + steps
    require(
        (eldest + branches <= ends[splits]).all() and branches.sum() == total - len(sizes),
        "its children are out of range",
    )
    reached = np.zeros(total, bool)
    reached[firsts] = reached[spanned(eldest, branches)] = True
    require(reached.all(), "its nodes do not form trees")
    children = np.arange(total)
    children[splits] = eldest
    return children - origins


def _spans(nodes: Array, owners: Array, sizes: Array, firsts: Array) -> Array:
    """Make each owner's test a span of its size, counted from its own tree's start. Gives the trees' starts."""
    ends = np.append(0, np.cumsum(sizes))
    bounds = np.append(np.searchsorted(owners, firsts), len(owners))
    nodes["test"][owners] = sizes << 32 | (ends[:-1] - np.repeat(ends[bounds[:-1]], np.diff(bounds)))
    return np.asarray(ends[bounds])


def _read_tests(
    read: Read,
    nodes: Array,
    own: Array,
    splits: Array,
    columns: Array,
    branches: Array,
    firsts: Array,
    schema: Schema,
) -> tuple[Array, Array]:
    """`own` has the kind of each of the `splits`."""
    levels, at_thresholds = np.array([len(column.categories) for column in schema.columns]), own == _THRESHOLD
    fitting = (schema.are(Kind.CATEGORY).take(columns) == (own >= _MASK)) | (own == _IS_BLANK)
    require(fitting.all(), "a test does not fit its column")
    require(not np.isin(columns, schema.forgotten_columns).any(), "a test is on a column that has no categories")
    thresholds = read("threshold", np.count_nonzero(at_thresholds))
    require(not np.isnan(thresholds).any(), "a threshold is not a number")
    ordered, dates = schema.are(Kind.ORDERED), schema.are(Kind.DATE) | schema.are(Kind.DATETIME)
    if (ordered | dates).any():
        on = columns[at_thresholds]
        _within(thresholds[ordered[on]], 0, levels[on[ordered[on]]], "ordered categories")
        _within(thresholds[dates[on]], -9e18, 9e18, "dates")
    nodes["test"][splits[at_thresholds]] = thresholds.view(np.int64)
    masks, widths = read("mask", np.count_nonzero(own == _MASK)), levels[columns[own == _MASK]]
    _within(widths, 1, node_bits.MASK_WIDTH + 1, "masks")
    require(
        ((masks >> np.minimum(widths, 63) == 0) | (widths == node_bits.MASK_WIDTH)).all(), "its masks are out of range"
    )
    nodes["test"][splits[own == _MASK]] = masks
    listed, multiway = own >= _LIST, own[own >= _LIST] == _MULTIWAY
    sizes = _within(read("list_size", len(multiway)), 1, levels[columns[listed]] + 2, "lists")
    members, heads = read("list", int(sizes.sum())), np.cumsum(sizes) - sizes
    # A multiway list is the branch for blanks, then a category for each branch except one that is for blanks alone.
    spare, for_blanks = (branches[listed] - (sizes - 1))[multiway], members[heads[multiway]]
    require(
        (sizes[multiway] > 1).all() and ((spare == 0) | ((spare == 1) & (for_blanks == sizes[multiway] - 1))).all(),
        "its branches do not match",
    )
    limits, rising = np.repeat(levels[columns[listed]], sizes), np.diff(members, prepend=-1) > 0
    limits[heads[multiway]], rising[heads], rising[heads[multiway] + 1] = branches[listed][multiway], True, True
    require(rising.all(), "its lists are not sorted")
    return _within(members, 0, limits, "categories").astype(np.int32), _spans(nodes, splits[listed], sizes, firsts)


def _by_leaf(values: Array, heads: Array) -> Array:
    """The sums of each leaf's leaf_stats. In a full forest each has one."""
    return values if len(values) == len(heads) else np.add.reduceat(values, heads)


def _read_leaves(read: Read, nodes: Array, kinds: Array, firsts: Array, outcome: Outcome) -> tuple[Array, Array, Array]:
    leaves, regression = np.flatnonzero(kinds == _LEAF), outcome.classes is None
    sizes = _within(read("tallies", len(leaves)), 1, min(outcome.width, 0xFFFF) + 1, "leaves")
    starts, count, heads = _spans(nodes, leaves, sizes, firsts), int(sizes.sum()), np.cumsum(sizes) - sizes
    nodes["test"][leaves] |= NAN_BITS
    labels = _within(read("label", count), 0, outcome.width, "classes")
    rising, leaf_stats = np.diff(labels, prepend=-1) > 0, np.empty(count, LEAF_STAT)
    rising[heads] = True
    leaf_stats["label"], leaf_stats["rows"] = labels, _within(read("rows", count), 0, 1 << 32, "counts")
    leaf_stats["weight"], leaf_stats["value"] = (
        _within(read("weight", count), 0, np.inf, "weights"),
        read("value", count),
    )
    filled = all(_by_leaf(leaf_stats[part] > 0, heads).all() for part in ("rows", "weight"))
    require(rising.all() and filled, "a leaf is not valid")
    moments = np.column_stack([leaf_stats["value"][: count * regression], read("deviation", count * regression)])
    shrunk = read("shrunk", len(moments)) != 0
    moments[shrunk, 0] = read("mean", np.count_nonzero(shrunk))
    require(np.isfinite(leaf_stats["value"]).all() and np.isfinite(moments).all(), "a value is not a number")
    if not regression:
        totals = _by_leaf(_within(leaf_stats["value"], 0, 1 + 1e-9, "shares"), heads)
        require(np.abs(totals - 1).max() <= 1e-5, "a leaf's shares do not add up")
    return leaf_stats, moments, starts
