"""A tree as nested choices, for code that people read. The last branch of a split needs no test and no nesting."""

from collections.abc import Iterator
from typing import NamedTuple

from whytree.features.feature import Features
from whytree.model.conditions import Blank, Categories, Condition, Threshold
from whytree.model.tree import Tree
from whytree.table.schema import Schema

_YES_FIRST_UP_TO = 10  # levels. In a deeper tree the largest branch comes last, so that nesting is under log2(leaves).
_NEGATION_COST = 6  # categories. A plain list reads better than a negated one, so it may be this much longer.


class Choice(NamedTuple):
    """A node as a line of code: the test that leads to it, and its place in the nesting."""

    node: int
    level: int  # how deeply its test, or else its answer, is nested
    test: Condition | None  # None where no other way is left
    is_leaf: bool


def choices(tree: Tree, features: Features | Schema) -> Iterator[Choice]:
    """A Choice for each node, in the order in which code has them."""
    order = None if tree.depths.max() <= _YES_FIRST_UP_TO else tree.leaves_below.tolist()
    parents = tree.parents.tolist()
    branches_left = tree.branches.tolist()
    levels = {0: 0}
    for node, condition in tree.walk(order=order):
        parent = parents[node]
        test = None
        if condition is not None:
            branches_left[parent] -= 1
            if branches_left[parent]:
                test = _with_labels(condition, features)
        levels[node] = levels[parent] if test is None else levels[parent] + 1
        yield Choice(node, levels[parent], test, bool(tree.is_leaf[node]))


def _with_labels(condition: Condition, features: Features | Schema) -> Condition:
    """The same condition, with ordered categories and booleans listed, and a set given by its shorter side."""
    feature = features[condition.feature]
    if isinstance(condition, Blank) or not feature.has_labels:
        return condition
    codes = range(len(feature.labels))
    if isinstance(condition, Threshold):
        passing = tuple(code for code in codes if (code > condition.value) == condition.above)
        return Categories(condition.feature, passing, False, condition.blank)
    n_named = len(condition.codes)
    n_others = len(codes) - n_named
    other_side_is_better = n_named >= n_others if condition.negated else n_named > n_others + _NEGATION_COST
    if other_side_is_better:
        others = tuple(sorted(set(codes).difference(condition.codes)))
        return Categories(condition.feature, others, not condition.negated, condition.blank)
    return condition
