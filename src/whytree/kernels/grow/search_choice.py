"""Which search splits a node.

`GrowerParams.uses_binned_search` decides, with one exception. The binned search takes a pass over the cuts for each
class, so a node with many classes in few rows goes to the exact search, which sorts the rows once. With
`GrowerParams.has_finalists`, a node goes through both. A forest's smallest nodes go through neither, but are split in
batches.
"""

from whytree.kernels.compiler.jit import inlined
from whytree.kernels.grow.small.keys import KEY_BITS
from whytree.kernels.grow.small.state import MAX_ROWS
from whytree.kernels.grow.state import GrowerParams
from whytree.kernels.layout import Codes

# Sorting is the cheaper for a node with more classes than this, and fewer rows a class than this.
_MANY_CLASSES = 12
_FEW_ROWS_PER_CLASS = 32
_FEW_BINS = 32  # if no column has more, a pass is so short that the binned search wins for any number of classes

_POOLED_ROWS = ((4, MAX_ROWS), (32, 24), (64, 8))  # up to so many columns tried, up to so many rows


def _sorting_is_cheaper(n_classes: int, n_rows: int) -> bool:
    return n_classes > max(_MANY_CLASSES, n_rows // _FEW_ROWS_PER_CLASS)


sorting_is_cheaper = inlined(_sorting_is_cheaper)


def max_pooled_rows(params: GrowerParams, codes: Codes) -> int:
    """The most rows of a node that is split in a batch with others, or 0 if none can be.

    A batch saves each node's fixed costs, but pays for every pair of its rows on each column that it tries. Of the
    limits on a tree, it knows only those on depth and rows.
    """
    has_other_limits = params.max_leaves or params.min_leaf_share or params.min_gain or params.min_impurity
    if has_other_limits or codes.columns["blank"].max() >> (KEY_BITS - 1):
        return 0
    return next((rows for n_tried, rows in _POOLED_ROWS if params.max_features <= n_tried), 0)


def needs_exact_search(params: GrowerParams, codes: Codes) -> bool:
    """Whether any node of a task may go to the exact search. If none can, that search is not compiled."""
    if not (params.uses_binned_search and params.forest):  # a tree and its folds share one kernel
        return True
    return _sorting_is_cheaper(params.n_classes, n_rows=0) and codes.columns["bins"].max() > _FEW_BINS
