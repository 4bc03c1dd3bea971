"""The rules that the searches share: for gain, for ties, for drawing columns and for blanks.

Gain is the fall in a node's cost, which is its weight times its impurity. A column of many categories pays a penalty
out of its gain.

Among equal gains the first cut wins, and the first column: first in the table or, if only some are tried, first drawn.

Columns are drawn without replacement. One that has a single value in the node, or whose categories look like noise,
does not count as tried.

Blanks in an ordered column are tried on the right, where they may also be alone, and then on the left. Among
categories, blank is one more category.

The exact search scores one cut at a time, in double precision. The binned search scores sixteen at once, in single
precision, and owes its speed to that. So each has its version of whatever runs once a cut:

- The impurity of a cut's sides, and the limits on their sizes. The functions here take single numbers, and give every
  node its cost. `binned.scores` has the same formulas for lanes, with a shorter logarithm.
- Finding the first of equal cuts. The exact search meets cuts in order, and keeps its best unless that is clearly
  beaten. Lanes have no order, so the binned search finds the top score and then the lowest id near it. Its margins are
  wider, as its precision is lower.
- Trying blanks on the left. The exact search sweeps the same entries again. The binned search fills a second slot, so
  that those cuts are scored along with all the others.
- Ordering categories, which one does on sorted entries and the other on histograms.

The search in `small` makes the binned search's choices, but a lane there is a node and not a cut. So it has its own
loops over rows and cuts, and shares the draw of columns, the logarithm, the penalty's share and the writing of nodes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.compiler.intrinsics import as_bits, as_float, at, pick, plain
from whytree.kernels.compiler.jit import called, inlined
from whytree.kernels.grow.packing import rows_in
from whytree.kernels.grow.random_draws import MIX_1, random_below
from whytree.kernels.grow.state import BLANKS_RIGHT, NO_BLANKS, GrowerContext, GrowerParams, NodeStats, Split

# Gains that differ by less than this share of a node's cost, or for classes of its weight, are equal. It is far above
# the rounding error of double precision, and far below any real difference.
EXACT_TIE = 1e-11
# Weights that were rounded to whole numbers blur a gain too. A tie is then wider by so many units of weight.
ROUNDED_WEIGHTS_TIE = 128
BINNED_TIE = 1e-6  # of the top score, which is a few steps of single precision: a cut so close to it is its equal
BINNED_GAIN_ERROR = 1e-5  # of a node's cost: the allowance for error when a binned gain is compared with a limit

# The formulas for impurity.
ENTROPY_BY_TABLE = 0
ENTROPY_BY_LOGS = 1
SQUARES = 2

# A float64 has 52 bits of mantissa, under an exponent that is stored plus 1023.
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023

# For each value of a mantissa's top bits: the reciprocal and the logarithm of the middle of that interval. Ten bits
# leave so little over that four terms of the series reach double precision.
_LOG_TABLE_BITS = 10
_MIDDLES = 1 + (np.arange(1 << _LOG_TABLE_BITS) + 0.5) / (1 << _LOG_TABLE_BITS)
_LOG_TABLE = np.column_stack([1 / _MIDDLES, np.log2(_MIDDLES)])
_LOG2_E = math.log2(math.e)

# The shares of the full penalty that a forest pays. Two subsets of noisy categories gain on average 2/pi of it. A
# single tree needs the rest as a margin, but a forest averages its mistakes away. With few rows to a category noise
# gains it all, and a quarter more, since the uneven weights of a bootstrap make its rows worth that much less.
_DENSE_PENALTY = 0.7
_SPARSE_PENALTY = 1.25
_SPARSE_ROWS_PER_CATEGORY = 3


class Criterion(NamedTuple):
    """How a node's impurity is worked out."""

    formula: int  # ENTROPY_BY_TABLE, ENTROPY_BY_LOGS or SQUARES
    n_log_n: Array  # n * log2(n) for small n


class ColumnDraw(NamedTuple):
    """The columns that a node may try, and the seed by which it draws them."""

    order: Array  # the columns on offer, shuffled in place as they are drawn
    n_constant: int  # so many at its front have one value in the node, and so in its descendants
    seed: int
    n_to_try: int


@inlined
def criterion_for(weight: int, context: GrowerContext) -> Criterion:
    """The quickest formula that serves a node of this weight."""
    n_log_n = context.targets.n_log_n
    formula = SQUARES
    if context.params.entropy:
        formula = ENTROPY_BY_TABLE if weight < len(n_log_n) else ENTROPY_BY_LOGS
    return Criterion(formula, n_log_n)


@inlined
def log2(number: float) -> float:
    """The logarithm, right to the last few bits, and finite for 0. The C library's would cost three times as much.

    The exponent is read off, the top of the mantissa is looked up, and a short series does for what is left.
    """
    bits = as_bits(number)
    nearest = _LOG_TABLE[at(bits >> (MANTISSA_BITS - _LOG_TABLE_BITS) & ((1 << _LOG_TABLE_BITS) - 1))]
    mantissa = as_float(bits & ((1 << MANTISSA_BITS) - 1) | EXPONENT_BIAS << MANTISSA_BITS)
    rest = mantissa * nearest[0] - 1
    series = rest * (_LOG2_E + rest * (-_LOG2_E / 2 + rest * (_LOG2_E / 3 - rest * (_LOG2_E / 4))))
    return (bits >> MANTISSA_BITS) - EXPONENT_BIAS + nearest[1] + series


@inlined
def term(weight: int, criterion: Criterion) -> float:
    """One class's part in an impurity: n log n, or n squared."""
    if criterion.formula == SQUARES:
        return float(weight) * weight
    if criterion.formula == ENTROPY_BY_TABLE:
        return criterion.n_log_n[at(weight)]
    return weight * log2(float(weight))


@inlined
def cost_of(weight: int, terms: float, criterion: Criterion) -> float:
    """Weight times impurity, from the sum of the classes' terms: n - sum(c * c) / n, or n log n - sum(c log c)."""
    if criterion.formula == SQUARES:
        return weight - terms / weight
    return term(weight, criterion) - terms


@inlined
def two_class_cost(weight: int, second_weight: int, criterion: Criterion) -> float:
    """Weight times the entropy of two classes. The criterion must be one of those for entropy."""
    return term(weight, criterion) - term(second_weight, criterion) - term(weight - second_weight, criterion)


@called
def split_information(weight: int, left_weight: int, context: GrowerContext) -> float:
    """Weight times the entropy of the sizes of two branches."""
    return two_class_cost(weight, left_weight, Criterion(plain(ENTROPY_BY_LOGS), context.targets.n_log_n))


@inlined
def large_enough(weight_count: int, node: NodeStats, params: GrowerParams) -> bool:
    """Whether a branch has the rows and the weight that a leaf needs."""
    has_rows = rows_in(weight_count, params) >= params.min_leaf_rows
    return has_rows & (weight_count >> params.weight_shift >= node.min_leaf_weight)


@called
def category_penalty(left: int, n_left: int, n_categories: int, node: NodeStats, context: GrowerContext) -> float:
    """What a column of noise could be expected to gain, with `n_left` categories and the weight_count `left` on a side.

    A category for every row fits anything, so that case pays all that it could gain. Fewer categories pay in
    proportion, as in adjusted R². For entropy, all it could gain is the bits needed to say where each row goes.
    """
    params = context.params
    weight = node.weight_count >> params.weight_shift
    if not params.entropy:
        max_gain = node.cost
    elif params.multiway:
        max_gain = weight * (node.n_classes - 1.0)
    else:
        by_categories = split_information(n_categories, n_left, context) * weight / n_categories
        by_rows = split_information(weight, min(left >> params.weight_shift, weight), context)
        max_gain = max(by_categories, by_rows)
    return max_gain * penalty_share(float(n_categories), float(rows_in(node.weight_count, params)), params)


@inlined
def penalty_share(n_categories: Any, n_rows: Any, params: GrowerParams) -> Any:
    """The share of all that a column of noise could gain which it pays, for one node or for lanes of them."""
    n_cases = max(n_rows / params.rows_per_case, n_categories)
    share = (n_categories - 1) / (n_cases - 1)
    if not params.forest:
        return share
    sparseness = min(1.0, _SPARSE_ROWS_PER_CATEGORY * share)
    return share * (_DENSE_PENALTY + (_SPARSE_PENALTY - _DENSE_PENALTY) * sparseness)


@inlined
def beats(score: float, best_score: float, tolerance: float, comes_later: bool) -> bool:
    """Whether a column takes the place of the best so far. If they tie, it does so unless it comes later."""
    return score > best_score + (tolerance if comes_later else -tolerance)


@inlined
def draw_column(order: Array, place: int, seed: int) -> int:
    """One step of a Fisher-Yates shuffle. Moves a random column of order[place:] to `place`, and returns it."""
    bits = (seed + place) * MIX_1  # the seed is well mixed already, so one more round will do
    other = at(place + random_below((bits ^ bits >> 32) * MIX_1, len(order) - place))
    column = order[other]
    order[other] = order[at(place)]
    order[at(place)] = column
    return column


@inlined
def set_aside_constant(order: Array, place: int, n_constant: int) -> int:
    """Move the column at `place` to join the constant ones, which descendants skip. Returns their new number."""
    column = order[at(place)]
    order[at(place)] = order[at(n_constant)]
    order[at(n_constant)] = column
    return n_constant + 1


@inlined
def blanks_go_right(split: Split, weight_count: int, params: GrowerParams) -> bool:
    """Whether a threshold sends blanks to the right. If the node had none, they join the heavier branch."""
    right_is_heavier = 2 * (split.left >> params.weight_shift) < weight_count >> params.weight_shift
    return pick(split.blanks == NO_BLANKS, right_is_heavier, split.blanks == BLANKS_RIGHT)
