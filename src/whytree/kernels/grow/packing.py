"""The two packed integers that the grower works with.

A `sample` is one row of a tree: weight << weight_shift | class << row_bits | row. Weights are whole numbers, so sums
are exact and do not depend on order.

A `weight_count` is weight << weight_shift | number of rows, so that one addition sums both.

The weight of either is `value >> params.weight_shift`.
"""

from whytree.kernels.compiler.jit import inlined
from whytree.kernels.grow.state import GrowerParams


@inlined
def row_of(sample: int, params: GrowerParams) -> int:
    return sample & ((1 << params.row_bits) - 1)


@inlined
def label_of(sample: int, params: GrowerParams) -> int:
    return (sample & ((1 << params.weight_shift) - 1)) >> params.row_bits


@inlined
def weight_count_of(sample: int, params: GrowerParams) -> int:
    """The sample's weight, with a count of one row."""
    return sample & (-1 << params.weight_shift) | 1


@inlined
def rows_in(weight_count: int, params: GrowerParams) -> int:
    return weight_count & ((1 << params.weight_shift) - 1)
