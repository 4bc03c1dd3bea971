"""Trees as the plain arrays of the model file, and back. Nothing reaches a kernel before it has been checked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, SupportsIndex

import numpy as np

from whytree.arrays import Array
from whytree.kernels import node_bits
from whytree.kernels.layout import LEAF_STAT, NO_OPTIMA, NODE, OPTIMUM, PackedTrees
from whytree.model.spans import indices_in, leaf_spans, list_spans, packed_spans, starts_of
from whytree.model.tree import Tree
from whytree.table.schema import Kind, Schema
from whytree.table.target import Outcome

# A node's kind in the file is its place here. Those from _MASK up split on categories, and from _LIST up have a list.
_KIND_BITS = np.array(
    [node_bits.LEAF, node_bits.THRESHOLD, node_bits.IS_BLANK, node_bits.MASK, node_bits.LIST, node_bits.MULTIWAY]
)
_LEAF, _THRESHOLD, _IS_BLANK, _MASK, _LIST, _MULTIWAY = range(len(_KIND_BITS))
_KIND_BY_BITS = np.zeros(node_bits.KIND + 1, np.uint8)
_KIND_BY_BITS[_KIND_BITS] = range(len(_KIND_BITS))

# The file's arrays that are read as int64. The others are read as float64.
INTEGER_ARRAYS = frozenset(
    "nodes kind column blank branches child mask list_size list tallies label rows "
    "column_blanks column_whole column_single witnesses band_column band_exact band_inside band_rows".split()
)

MAX_MICROSECONDS = 9e18  # either side of 1970: just under the largest int64, which NumPy's dates are
_NODE_LIMIT = 1 << 31  # a tree has fewer nodes, so that the walker can hold a node's number in an int32
_ROW_LIMIT = 1 << 32  # a leaf's count of rows is a uint32
_SHARE_TOLERANCE = 1e-9  # how far rounding may take one class's share above 1
_TOTAL_TOLERANCE = 1e-5  # and how far from 1 it may take the sum of a leaf's shares

Read = Callable[[str, SupportsIndex], Array]  # gives the array of this name, which must have this length


def require(truth: object, otherwise: str) -> None:
    """Raise a ValueError that says what is wrong with the file, unless `truth` holds."""
    if not truth:
        raise ValueError(otherwise)


def to_plain(trees: Sequence[Tree]) -> dict[str, Array]:
    """The file's arrays for these trees, by name."""
    by_tree = [_plain_splits(tree) | _plain_leaves(tree) for tree in trees]
    # Popping frees each tree's array as soon as it has been joined to the others.
    return {name: np.concatenate([arrays.pop(name) for arrays in by_tree]) for name in list(by_tree[0])}


def _plain_splits(tree: Tree) -> dict[str, Array]:
    tests = tree.nodes["test"]
    rules = tree.nodes["rule"]
    kinds = _KIND_BY_BITS[rules & node_bits.KIND]
    splits = np.flatnonzero(kinds != _LEAF)
    is_multiway = kinds == _MULTIWAY
    list_starts, list_sizes = list_spans(tests[kinds >= _LIST])
    return {
        "nodes": np.array([len(tree)]),
        "kind": kinds,
        "column": rules[splits] >> node_bits.COLUMN_SHIFT,
        "blank": (rules[splits] & node_bits.BLANK_SECOND).astype(np.uint8),
        "child": (tree.nodes["child"][splits] - splits).astype(np.uint32),
        "branches": tree.branches[is_multiway] if is_multiway.any() else np.empty(0, np.int64),
        "threshold": tests[kinds == _THRESHOLD].view(np.float64),
        "mask": tests[kinds == _MASK],
        "list_size": list_sizes,
        "list": tree.members[indices_in(list_starts, list_sizes)],
    }


def _plain_leaves(tree: Tree) -> dict[str, Array]:
    is_leaf = tree.nodes["rule"] & node_bits.LEAF != 0  # not tree.is_leaf, which the model would then keep
    starts, sizes = leaf_spans(tree.nodes["test"][is_leaf])
    order = indices_in(starts, sizes)  # in the file, statistics are in the order of their nodes
    moments = tree.moments[order] if tree.is_regression else tree.moments
    is_shrunk = moments[:, 0] != tree.leaf_stats["value"][order[: len(moments)]]
    return {
        "tallies": sizes.astype(np.uint16),
        **{name: tree.leaf_stats[name][order] for name in LEAF_STAT.names or ()},
        "shrunk": is_shrunk,
        "mean": moments[is_shrunk, 0],
        "deviation": moments[:, 1],
        **{name: tree.optima[name].ravel() for name in OPTIMUM.names or () if len(tree.optima)},
    }


class _Splits(NamedTuple):
    """The splits of all of a file's trees. Each array has an entry for each split."""

    places: Array  # among all the nodes
    kinds: Array
    columns: Array
    branches: Array


def from_plain(read: Read, n_trees: int, schema: Schema, outcome: Outcome, has_optima: bool) -> PackedTrees:
    """The trees in a file's arrays. A ValueError is raised if they could not be used safely.

    The schema has a column for each feature.
    """
    tree_sizes = _within(read("nodes", n_trees), 1, _NODE_LIMIT, "tree sizes")
    roots = starts_of(tree_sizes)
    kinds = _within(read("kind", int(tree_sizes.sum())), 0, len(_KIND_BITS), "kinds").astype(np.uint8)
    nodes = np.zeros(len(kinds), NODE)

    splits = _read_splits(read, kinds, schema)
    nodes["rule"] = _read_rules(read, kinds, splits)
    nodes["child"] = _read_children(read, splits, tree_sizes)
    category_counts = np.array([len(column.categories) for column in schema.columns])
    thresholds = _read_thresholds(read, splits, schema, category_counts)
    nodes["test"][splits.places[splits.kinds == _THRESHOLD]] = thresholds.view(np.int64)
    nodes["test"][splits.places[splits.kinds == _MASK]] = _read_masks(read, splits, category_counts)
    members, list_sizes = _read_lists(read, splits, category_counts)
    member_starts = _set_spans(nodes, splits.places[splits.kinds >= _LIST], list_sizes, roots)

    leaves = np.flatnonzero(kinds == _LEAF)
    most_stats = min(outcome.width, node_bits.LEAF_SIZE_MASK)
    leaf_sizes = _within(read("tallies", len(leaves)), 1, most_stats + 1, "leaves")
    stat_starts = _set_spans(nodes, leaves, leaf_sizes, roots)
    nodes["test"][leaves] |= node_bits.NAN_BITS
    leaf_stats = _read_leaf_stats(read, leaf_sizes, outcome)
    if outcome.parts:
        _check_targets(leaf_stats, leaf_sizes, outcome)
    moments = _read_moments(read, leaf_stats, outcome)

    starts = np.column_stack([[*roots, len(nodes)], stat_starts, member_starts])
    optima = _read_optima(read, len(nodes), outcome) if has_optima else np.empty((0, outcome.n_targets), OPTIMUM)
    return PackedTrees(nodes, leaf_stats, moments, members, starts, optima)


def _within(values: Array, low: float, stop: float | Array, what: str) -> Array:
    """The values, once each is known to be at least `low` and under `stop`."""
    require(((values >= low) & (values < stop)).all(), f"its {what} are out of range")
    return values


def _read_splits(read: Read, node_kinds: Array, schema: Schema) -> _Splits:
    places = np.flatnonzero(node_kinds != _LEAF)
    kinds = node_kinds.take(places)
    columns = _within(read("column", len(places)), 0, len(schema), "columns")
    is_on_categories = schema.is_kind(Kind.CATEGORY).take(columns)
    fits_column = (is_on_categories == (kinds >= _MASK)) | (kinds == _IS_BLANK)
    if schema.text_columns:  # a text can only be blank or not, and its words are numbers
        fits_column &= ~np.isin(columns, schema.text_columns) | (kinds == _IS_BLANK)
    require(fits_column.all(), "a test does not fit its column")
    require(not np.isin(columns, schema.forgotten_columns).any(), "a test is on a column that has no categories")
    branches = np.full(len(places), 2)
    is_multiway = kinds == _MULTIWAY
    branches[is_multiway] = _within(read("branches", np.count_nonzero(is_multiway)), 2, _NODE_LIMIT, "branch counts")
    return _Splits(places, kinds, columns, branches)


def _read_rules(read: Read, node_kinds: Array, splits: _Splits) -> Array:
    """Each node's `rule`."""
    blank_second = _within(read("blank", len(splits.places)), 0, 2, "sides for blanks")
    blank_second[splits.kinds == _IS_BLANK] = 0  # that test always sends blanks down its first branch
    rules = _KIND_BITS.astype(np.uint32).take(node_kinds)
    rules[splits.places] |= ((splits.columns << node_bits.COLUMN_SHIFT) | blank_second).astype(np.uint32)
    return rules


def _read_children(read: Read, splits: _Splits, tree_sizes: Array) -> Array:
    """Each node's `child`, once each node but a root is known to have one parent, earlier in the same tree."""
    first_children = splits.places + _within(read("child", len(splits.places)), 1, _NODE_LIMIT, "children")
    n_nodes = int(tree_sizes.sum())
    roots = starts_of(tree_sizes)
    tree_ends = np.repeat(roots + tree_sizes, tree_sizes)
    stay_in_tree = (first_children + splits.branches <= tree_ends[splits.places]).all()
    require(stay_in_tree and splits.branches.sum() == n_nodes - len(roots), "its children are out of range")
    # There are just enough branches, so if they reach every node then they reach none twice.
    reached = np.zeros(n_nodes, bool)
    reached[roots] = True
    reached[indices_in(first_children, splits.branches)] = True
    require(reached.all(), "its nodes do not form trees")
    children = np.arange(n_nodes)
    children[splits.places] = first_children
    return children - np.repeat(roots, tree_sizes)


def _read_thresholds(read: Read, splits: _Splits, schema: Schema, category_counts: Array) -> Array:
    has_threshold = splits.kinds == _THRESHOLD
    thresholds = read("threshold", np.count_nonzero(has_threshold))
    require(not np.isnan(thresholds).any(), "a threshold is not a number")
    is_ordered = schema.is_kind(Kind.ORDERED)
    is_date = schema.is_kind(Kind.DATE) | schema.is_kind(Kind.DATETIME)
    if (is_ordered | is_date).any():
        columns = splits.columns[has_threshold]
        on_ordered = is_ordered[columns]
        _within(thresholds[on_ordered], 0, category_counts[columns[on_ordered]], "ordered categories")
        _within(thresholds[is_date[columns]], -MAX_MICROSECONDS, MAX_MICROSECONDS, "dates")
    return thresholds


def _read_masks(read: Read, splits: _Splits, category_counts: Array) -> Array:
    widths = category_counts[splits.columns[splits.kinds == _MASK]]
    masks = read("mask", len(widths))
    _within(widths, 1, node_bits.MASK_WIDTH + 1, "masks")
    bits_past_width = masks >> np.minimum(widths, node_bits.MASK_WIDTH - 1)
    require(((bits_past_width == 0) | (widths == node_bits.MASK_WIDTH)).all(), "its masks are out of range")
    return masks


def _read_lists(read: Read, splits: _Splits, category_counts: Array) -> tuple[Array, Array]:
    """The members of all the lists end to end, and the size of each list.

    A multiway split's list is the branch for blanks, then a category for each branch except one for blanks alone.
    """
    has_list = splits.kinds >= _LIST
    n_categories = category_counts[splits.columns[has_list]]
    sizes = _within(read("list_size", len(n_categories)), 1, n_categories + 2, "lists")
    members = read("list", int(sizes.sum()))
    starts = starts_of(sizes)

    is_multiway = splits.kinds[has_list] == _MULTIWAY
    multiway_starts = starts[is_multiway]
    n_branches = splits.branches[has_list][is_multiway]
    n_listed = sizes[is_multiway] - 1
    last_is_for_blanks = (n_branches == n_listed + 1) & (members[multiway_starts] == n_listed)
    branches_match = (n_listed > 0) & ((n_branches == n_listed) | last_is_for_blanks)
    require(branches_match.all(), "its branches do not match")

    is_in_order = np.diff(members, prepend=-1) > 0
    is_in_order[starts] = True
    is_in_order[multiway_starts + 1] = True
    require(is_in_order.all(), "its lists are not sorted")
    limits = np.repeat(n_categories, sizes)
    limits[multiway_starts] = n_branches
    return _within(members, 0, limits, "categories").astype(np.int32), sizes


def _set_spans(nodes: Array, places: Array, sizes: Array, roots: Array) -> Array:
    """Give these nodes spans of these sizes, laid end to end, but each counted from the start of its tree's first.

    Returns where each tree's spans start among them all, and then where the last tree's end.
    """
    starts = np.append(0, np.cumsum(sizes))
    first_of_tree = np.append(np.searchsorted(places, roots), len(places))
    tree_starts = starts[first_of_tree]
    starts_in_tree = starts[:-1] - np.repeat(tree_starts[:-1], np.diff(first_of_tree))
    nodes["test"][places] = packed_spans(starts_in_tree, sizes)
    return tree_starts


def _sums_by_leaf(values: Array, starts: Array) -> Array:
    """The sum of each leaf's values. In a forest of full trees each leaf has just one, and no sums are needed."""
    return values if len(values) == len(starts) else np.add.reduceat(values, starts)


def _read_leaf_stats(read: Read, leaf_sizes: Array, outcome: Outcome) -> Array:
    count = int(leaf_sizes.sum())
    starts = starts_of(leaf_sizes)
    labels = _within(read("label", count), 0, outcome.width, "classes")
    leaf_stats = np.empty(count, LEAF_STAT)
    leaf_stats["label"] = labels
    leaf_stats["rows"] = _within(read("rows", count), 0, _ROW_LIMIT, "counts")
    leaf_stats["weight"] = _within(read("weight", count), 0, np.inf, "weights")
    leaf_stats["value"] = read("value", count)

    is_in_order = np.diff(labels, prepend=-1) > 0
    is_in_order[starts] = True
    none_is_empty = all(_sums_by_leaf(leaf_stats[field] > 0, starts).all() for field in ("rows", "weight"))
    require(is_in_order.all() and none_is_empty, "a leaf is not valid")
    require(np.isfinite(leaf_stats["value"]).all(), "a value is not a number")
    if outcome.classes is not None:
        shares = _within(leaf_stats["value"], 0, 1 + _SHARE_TOLERANCE, "shares")
        totals = _sums_by_leaf(shares, starts) / outcome.n_targets
        require(np.abs(totals - 1).max() <= _TOTAL_TOLERANCE, "a leaf's shares do not add up")
    return leaf_stats


def _check_targets(leaf_stats: Array, leaf_sizes: Array, outcome: Outcome) -> None:
    """Each leaf must count some rows and weight for every one of several targets."""
    owners = np.searchsorted([span.stop for span in outcome.spans], leaf_stats["label"], side="right")
    cells = np.repeat(np.arange(len(leaf_sizes)), leaf_sizes) * outcome.n_targets + owners
    is_counted = (leaf_stats["rows"] > 0) & (leaf_stats["weight"] > 0)
    require(len(np.unique(cells[is_counted])) == len(leaf_sizes) * outcome.n_targets, "a leaf lacks a target")


def _read_moments(read: Read, leaf_stats: Array, outcome: Outcome) -> Array:
    """Each regression leaf's true mean and standard deviation. Its mean is saved only if it predicts another value."""
    count = len(leaf_stats) if outcome.classes is None else 0
    moments = np.column_stack([leaf_stats["value"][:count], read("deviation", count)])
    is_shrunk = read("shrunk", count) != 0
    moments[is_shrunk, 0] = read("mean", np.count_nonzero(is_shrunk))
    require(np.isfinite(moments).all(), "a value is not a number")
    return moments


def _read_optima(read: Read, n_nodes: int, outcome: Outcome) -> Array:
    optima = np.empty(n_nodes * outcome.width, OPTIMUM)
    optima["centre"] = read("centre", len(optima))
    optima["impurity"] = _within(read("impurity", len(optima)), 0, np.inf, "impurities")
    require(np.isfinite(optima["centre"]).all(), "a value is not a number")
    return optima.reshape(n_nodes, outcome.width)
