"""A tree in scikit-learn's layout, where that can hold it. Its nodes keep their numbers."""

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED
from sklearn.tree._tree import Tree as SklearnTree

from whytree.arrays import Array
from whytree.errors import WhytreeError, quoted
from whytree.model.cuts import Cuts, cuts_of
from whytree.model.model import Model
from whytree.model.monotonic import directions_of
from whytree.model.tree import Tree
from whytree.table.schema import Kind

# scikit-learn rounds its input to float32. A tree is refused if that would send this share of its rows another way.
# Any large table has a few neighbouring values that float32 merges, and refusing for those would help nobody.
_MAX_MISROUTED = 1e-3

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
        values = np.ascontiguousarray(values[:, None, :])
        _, n_targets, n_classes = values.shape
        laid_out = SklearnTree(len(self._model.schema), np.full(n_targets, n_classes, np.intp), n_targets)
        state = {"max_depth": tree.depths.max(), "node_count": len(tree), "nodes": self._nodes(tree), "values": values}
        laid_out.__setstate__(state)  # which is how a pickle fills one, and the only way from Python
        return laid_out

    def _nodes(self, tree: Tree) -> Array:
        splits = np.flatnonzero(~tree.is_leaf)
        columns = tree.features[splits]
        self._check_features(columns)
        cuts = Cuts(*(by_node[splits] for by_node in cuts_of(tree)))
        self._check_precision(cuts.thresholds, columns, tree.sizes[splits] / tree.sizes[0], int(tree.sizes[0]))

        nodes = np.zeros(len(tree), NODE_DTYPE)
        nodes["left_child"] = nodes["right_child"] = TREE_LEAF
        nodes["feature"] = nodes["threshold"] = TREE_UNDEFINED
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

    def _check_precision(self, thresholds: Array, columns: Array, shares: Array, n_rows: int) -> None:
        """Refuse splits between values that float32 cannot tell apart. Each has its share of the tree's rows."""
        ranges = self._model.training.ranges
        is_rounded = ~ranges["single"][columns] & ~np.isnan(thresholds)
        thresholds, columns, shares = thresholds[is_rounded], columns[is_rounded], shares[is_rounded]
        with np.errstate(all="ignore"):
            spacings = np.abs(np.spacing(thresholds.astype(np.float32))).astype(np.float64)  # NaN if out of its range
            blurs = np.nan_to_num(spacings / (ranges["high"] - ranges["low"])[columns], nan=1).clip(max=1)
            # A threshold is the roundest number in its gap, so one with digits past float32's has a gap as narrow.
            steps = thresholds / 10 ** np.floor(np.log10(spacings))
            is_narrow = (thresholds != 0) & ~np.isclose(steps, np.rint(steps), rtol=0, atol=1e-6)
        misrouted = np.where(is_narrow | (blurs == 1), np.maximum(shares * blurs, 1 / n_rows), 0)
        if misrouted.sum() >= _MAX_MISROUTED:
            name = quoted(self._model.schema.names[columns[misrouted.argmax()]])
            raise LayoutError(
                f"scikit-learn rounds its input to float32, which cannot tell apart the values at which this model "
                f"splits {name}; {_ALTERNATIVES}, or fit it to the column as float32"
            )

    def _for_float32(self, thresholds: Array, columns: Array) -> Array:
        """Thresholds that a value is still at most once it is rounded to float32, as 0.1 is not at most 0.1.

        A column that was float32 in training is not rounded, and keeps its thresholds.
        """
        raised = np.maximum(thresholds, thresholds.astype(np.float32))
        return np.where(self._model.training.ranges["single"][columns], thresholds, raised)


def _values_within_leaves(tree: Tree) -> Array:
    """By node, its value, held to the range of what the leaves below it predict. A constraint may have moved them."""
    # From left to right, the leaves below any node are one run.
    is_second = np.arange(len(tree)) > tree.first_children[tree.parents]
    starts = tree.summed_down(np.roll(tree.leaves_below, 1) * is_second).astype(np.int64)
    in_order = np.zeros((tree.leaf_count + 1, tree.values.shape[1]))  # one more, at which the last runs end
    in_order[starts[tree.is_leaf]] = tree.values[tree.is_leaf]
    runs = np.column_stack([starts, starts + tree.leaves_below]).ravel()
    return np.clip(tree.values, np.minimum.reduceat(in_order, runs)[::2], np.maximum.reduceat(in_order, runs)[::2])
