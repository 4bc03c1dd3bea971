"""What a column of many categories pays for its freedom, so that it does not win by fitting noise."""

from whytree.arrays import Array
from whytree.kernels.compiler.jit import called
from whytree.kernels.grow.node_sums import paired_entropy, rows_in
from whytree.kernels.grow.state import GrowerParams, Node

# Two subsets of noisy categories gain on average 2/pi of the full penalty. A single tree needs the rest as a margin,
# but a forest averages its mistakes away. With few rows to a category noise gains it all, and a quarter more, since the
# uneven weights of a bootstrap make its rows worth that much less.
_DENSE, _SPARSE, _FEW_ROWS = 0.7, 1.25, 3


@called
def category_penalty(left: int, runs_left: int, runs: int, node: Node, params: GrowerParams, table: Array) -> float:
    """What a column of noise with so many categories could be expected to gain, by a split with this weight_count on the left.

    A category for every row fits anything, so that case is penalised all that it could gain. Fewer categories are penalised
    in proportion, as in adjusted R². For entropy, all it could gain is the bits needed to say where each row goes.
    """
    weight = node.weight_count >> params.shift
    if not params.entropy:
        most = node.cost
    elif params.multiway:
        most = weight * (node.classes - 1.0)
    else:
        by_category = paired_entropy(runs, runs_left, table) * weight / runs
        most = max(by_category, paired_entropy(weight, min(left >> params.shift, weight), table))
    share = (runs - 1) / (rows_in(node.weight_count, params) - 1)
    return most * share * (_DENSE + (_SPARSE - _DENSE) * min(1.0, _FEW_ROWS * share) if params.forest else 1.0)
