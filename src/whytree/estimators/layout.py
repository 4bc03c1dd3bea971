"""A tree in scikit-learn's layout, where that can hold it. Its nodes keep their numbers."""

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED
from sklearn.tree._tree import Tree as SklearnTree

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted, warn
from whytree.estimators.outputs import stacked_by_target
from whytree.model.cuts import Cuts, cuts_of
from whytree.model.model import Model
from whytree.model.monotonic import directions_of
from whytree.model.tree import Tree
from whytree.table.schema import Kind

# scikit-learn rounds its input to float32, which may send some of a tree's rows another way. Any large table has a few
# neighbouring values that float32 merges, so a small share is let pass, a larger one is noted, and this is refused.
_NOTED_SHARE = 1e-3
_REFUSED_SHARE = 0.02
_ROUNDING = 1e-6  # the most that a division can leave on a whole number of float32's nine digits

_ALTERNATIVES = (
    "use to_text(), to_svg(), to_dot(), rules() or explain(X), and shap_values(X) in place of shap.TreeExplainer"
)


class LayoutError(WhytreeError, AttributeError):
    """scikit-learn's layout cannot hold the model. It is an AttributeError so that `hasattr(model, "tree_")` works."""


class Layout:
    """Puts a model's trees into scikit-learn's layout."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._is_constrained = directions_of(model.settings, model.schema, model.outcome) is not None
        self._is_plain = np.zeros(len(model.features), bool)  # by feature, whether scikit-learn reads it as we do
        self._is_plain[: len(model.schema)] = model.schema.is_kind(Kind.NUMBER) | model.schema.is_kind(Kind.BOOLEAN)

    def of(self, tree: Tree) -> SklearnTree:
        """One of the model's trees. Its `value` is by node, target and class."""
        values = _values_within_leaves(tree) if self._is_constrained else tree.values
        outcome = self._model.outcome
        values = stacked_by_target(values, outcome)
        widths = np.array([part.width for part in outcome.parts or [outcome]], np.intp)
        laid_out = SklearnTree(len(self._model.schema), widths, outcome.n_targets)
        state = {"max_depth": tree.depths.max(), "node_count": len(tree), "nodes": self._nodes(tree), "values": values}
        laid_out.__setstate__(state)  # which is how a pickle fills one, and the only way from Python
        return laid_out

    def _nodes(self, tree: Tree) -> Array:
        splits = np.flatnonzero(~tree.is_leaf)
        columns = tree.features[splits]
        self._check_features(columns)
        by_node = cuts_of(tree)
        self._check_precision(tree, by_node.thresholds)
        cuts = Cuts(*(array[splits] for array in by_node))

        nodes = np.zeros(len(tree), NODE_DTYPE)
        nodes[["left_child", "right_child"]] = TREE_LEAF
        nodes[["feature", "threshold"]] = TREE_UNDEFINED
        # scikit-learn asks whether a value is blank with a threshold of infinity, so there the blanks go right.
        first_children = tree.first_children[splits]
        nodes["left_child"][splits] = first_children + cuts.asks_blank
        nodes["right_child"][splits] = first_children + ~cuts.asks_blank
        nodes["feature"][splits] = columns
        nodes["threshold"][splits] = np.where(cuts.asks_blank, np.inf, self._for_float32(cuts.thresholds, columns))
        nodes["missing_go_to_left"][splits] = ~cuts.blanks_go_second & ~cuts.asks_blank
        nodes["impurity"] = tree.impurities(self._model.settings.criterion)
        nodes["n_node_samples"] = tree.sizes
        nodes["weighted_n_node_samples"] = tree.total_weights
        return nodes

    def _check_features(self, features: Array) -> None:
        """Refuse a split on anything but a column of numbers or booleans."""
        others = features[~self._is_plain[features]]
        if not len(others):
            return
        column = self._model.schema[self._model.features.sources[others[0]]]
        what = "dates" if column.is_date else "words" if column.kind == Kind.TEXT else "categories"
        raise LayoutError(
            f"scikit-learn's trees split only on numbers, and this model asks about the {what} in "
            f"{quoted(column.name)}; {_ALTERNATIVES}, or encode the column as numbers and fit again"
        )

    def _check_precision(self, tree: Tree, thresholds: Array) -> None:
        """Note or refuse splits between values that float32 cannot tell apart. The thresholds are by node."""
        ranges = self._model.training.ranges
        splits = np.flatnonzero(~np.isnan(thresholds) & ~ranges["single"][tree.features])
        columns = tree.features[splits]
        half_ranges = ranges["high"][columns] / 2 - ranges["low"][columns] / 2  # halved, so as to stay in range
        shares = _misrouted_rows(thresholds[splits], half_ranges, tree.sizes[splits]) / tree.sizes[0]
        if shares.sum() < _NOTED_SHARE:
            return
        name = quoted(self._model.schema.names[np.bincount(columns, shares).argmax()])
        why = f"scikit-learn rounds its input to float32, which cannot tell apart some of the values in {name}"
        cure = "fit to the column as float32"
        if shares.sum() >= _REFUSED_SHARE:
            raise LayoutError(f"{why}; {_ALTERNATIVES}, or {cure}")
        warn(f"{why}, so a few rows may reach other leaves there than here; for the same answers, {cure}")

    def _for_float32(self, thresholds: Array, columns: Array) -> Array:
        """Thresholds that a value is still at most once it is rounded to float32, as 0.1 is not at most 0.1.

        A column that was float32 in training is not rounded, and keeps its thresholds.
        """
        raised = np.maximum(thresholds, thresholds.astype(np.float32))
        return np.where(self._model.training.ranges["single"][columns], thresholds, raised)


def _misrouted_rows(thresholds: Array, half_ranges: Array, sizes: Array) -> Array:
    """About how many of each split's rows cross its threshold when they are rounded to float32."""
    with np.errstate(all="ignore"):
        spacings = np.abs(np.spacing(thresholds.astype(np.float32))).astype(np.float64)  # NaN beyond its range
        blurs = np.fmin(spacings / half_ranges / 2, 1)  # the share of the column's range that one float32 covers
        # A threshold is the roundest number in its gap, so one with digits past float32's has a gap as narrow.
        steps = thresholds / 10 ** np.floor(np.log10(spacings))
        is_narrow = np.abs(steps - np.rint(steps)) > _ROUNDING
    return np.where(is_narrow | (blurs == 1), np.maximum(sizes * blurs, 1), 0)


def _values_within_leaves(tree: Tree) -> Array:
    """By node, its value, held to the range of what the leaves below it predict. A constraint may have moved them."""
    # From left to right, the leaves below any node are one run.
    is_second = np.arange(len(tree)) > tree.first_children[tree.parents]
    starts = tree.summed_down(np.roll(tree.leaves_below, 1) * is_second).astype(np.int64)
    in_order = np.zeros((tree.leaf_count + 1, tree.values.shape[1]))  # one more, at which the last runs end
    in_order[starts[tree.is_leaf]] = tree.values[tree.is_leaf]
    runs = np.column_stack([starts, starts + tree.leaves_below]).ravel()
    return np.clip(tree.values, np.minimum.reduceat(in_order, runs)[::2], np.maximum.reduceat(in_order, runs)[::2])
