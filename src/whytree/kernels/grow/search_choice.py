"""Which search splits a node.

`GrowerParams.uses_binned_search` decides, with one exception. The binned search takes a pass over the cuts for each
class, so a node with many classes in few rows goes to the exact search, which sorts the rows once. With
`GrowerParams.has_finalists`, a node goes through both.
"""

from whytree.kernels.compiler.jit import inlined
from whytree.kernels.grow.state import GrowerParams
from whytree.kernels.layout import Codes

# Sorting is the cheaper for a node with more classes than this, and fewer rows a class than this.
_MANY_CLASSES = 12
_FEW_ROWS_PER_CLASS = 32
_FEW_BINS = 32  # if no column has more, a pass is so short that the binned search wins for any number of classes


def _sorting_is_cheaper(n_classes: int, n_rows: int) -> bool:
    return n_classes > max(_MANY_CLASSES, n_rows // _FEW_ROWS_PER_CLASS)


sorting_is_cheaper = inlined(_sorting_is_cheaper)


def needs_exact_search(params: GrowerParams, codes: Codes) -> bool:
    """Whether any node of a task may go to the exact search. If none can, that search is not compiled."""
    if not (params.uses_binned_search and params.forest):  # a tree and its folds share one kernel
        return True
    return _sorting_is_cheaper(params.n_classes, n_rows=0) and codes.columns["bins"].max() > _FEW_BINS
