"""Sum over each node's rows, by comparing every pair of them. For so few rows, that is quicker than sorting."""

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import pick
from whytree.kernels.compiler.jit import called
from whytree.kernels.compiler.lane_memory import load, pairs_of_strides, store, strides
from whytree.kernels.compiler.lanes import LANES, as_float32

Pair = tuple[Array, Array]  # two things are summed in one pass


@called
def sum_lefts(keys: Array, cuts: Array, n_cuts: int, size: int, values: Pair, sums: Pair) -> None:
    """For each cut, sum the values of the rows whose keys are at most it. Two cuts go together, to share the loads."""
    for i in pairs_of_strides(0, n_cuts):
        limit = load(cuts, i) + 1  # LLVM makes one masked addition of `<`, but not of `<=`
        next_limit = load(cuts, i + LANES) + 1
        first = as_float32(0)
        second = as_float32(0)
        next_first = as_float32(0)
        next_second = as_float32(0)
        for row in strides(0, size):
            key = load(keys, row)
            first_value = load(values[0], row)
            second_value = load(values[1], row)
            first = pick(key < limit, first + first_value, first)
            second = pick(key < limit, second + second_value, second)
            next_first = pick(key < next_limit, next_first + first_value, next_first)
            next_second = pick(key < next_limit, next_second + second_value, next_second)
        store(sums[0], i, first)
        store(sums[1], i, second)
        store(sums[0], i + LANES, next_first)
        store(sums[1], i + LANES, next_second)


@called
def sum_groups(groups: Array, size: int, values: Pair, sums: Pair) -> None:
    """For each row, sum the values of the rows in its group."""
    for i in strides(0, size):
        group = load(groups, i)
        first = as_float32(0)
        second = as_float32(0)
        for row in strides(0, size):
            is_in_group = load(groups, row) == group
            first = pick(is_in_group, first + load(values[0], row), first)
            second = pick(is_in_group, second + load(values[1], row), second)
        store(sums[0], i, first)
        store(sums[1], i, second)


@called
def sum_groups_so_far(groups: Array, orders: Array, size: int, values: Array, sums: Array) -> None:
    """For each row, sum the values of the rows in its group that come no later in an order."""
    for i in pairs_of_strides(0, size):
        group = load(groups, i)
        order = load(orders, i)
        next_group = load(groups, i + LANES)
        next_order = load(orders, i + LANES)
        total = as_float32(0)
        next_total = as_float32(0)
        for row in strides(0, size):
            row_group = load(groups, row)
            row_order = load(orders, row)
            value = load(values, row)
            total = pick((row_group == group) & (row_order <= order), total + value, total)
            next_total = pick((row_group == next_group) & (row_order <= next_order), next_total + value, next_total)
        store(sums, i, total)
        store(sums, i + LANES, next_total)
