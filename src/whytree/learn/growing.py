"""Prepare the grower's inputs, and call it."""

import math
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.grower import Output, Task, grow_trees
from whytree.kernels.grow.objectives.state import ABSOLUTE_ERROR, CLASSES, PLAIN, POISSON
from whytree.kernels.grow.random_draws import RowSampler
from whytree.kernels.grow.small.pool import max_pooled_rows
from whytree.kernels.grow.state import GrowerParams, Targets
from whytree.kernels.layout import LEAF_STAT, NODE, OPTIMUM, PackedTrees
from whytree.learn.allocating import Shelf, scratch
from whytree.learn.buffers import buffers_for
from whytree.learn.context import (
    FREE_LEVELS,
    TEXTBOOK_ROWS,
    Grown,
    TrainingContext,
)
from whytree.learn.objectives import SAFE_EXPONENT, codes_with_directions, kernel_objective
from whytree.learn.weights import WholeWeights, whole_weights
from whytree.model.settings import Settings
from whytree.table.target import Target, numbered

_NO_LIMIT = 1 << 40  # beyond any table, yet safe to add to and to double in an int64
_EMPTY = np.empty(0, np.int64)

_SAMPLE_BITS = 62  # of an int64: one is for the sign, and one lets a sum be doubled
_MAX_WEIGHT_BITS = 52  # so that every sum of weights is exact as a float64
_MAX_ROW_BITS = 30  # the binned search counts rows in int32 lanes
_MIN_UNIT_EXPONENT = -500  # so that the unit's square is not 0
_MAX_UNIT_EXPONENT = 1023  # the largest power of two that is a float64
_N_LOG_N_SIZE = 1 << 16  # covers most nodes, and is small enough to stay in the cache
_SPARE_MEMBERS = 64  # beyond one a row. It is a first guess, and the room grows if that is too little.
_MEMBERS_GROWTH = 4  # a large step, since the trees must be grown again after each


def seeds_for(settings: Settings, count: int) -> Array:
    """A seed for each of `count` trees. Tree number i always gets the same seed, however many trees there are."""
    return np.random.SeedSequence(settings.random_state).generate_state(count, np.uint64).view(np.int64)


def features_tried(max_features: int | float | str | None, width: int) -> int:
    """How many of `width` columns a node tries."""
    if max_features is None:
        return width
    if isinstance(max_features, str):
        count = math.sqrt(width) if max_features == "sqrt" else math.log2(width)
        return max(1, int(count))
    if isinstance(max_features, float):
        return max(1, int(max_features * width))
    return min(max_features, width)


def task_for(
    context: TrainingContext, rows: Array | None = None, stands_for: Array | None = None, until_pure: bool = True
) -> Task:
    """The grower's task, on all rows or on these, each of which may stand for several."""
    settings = context.settings
    outcome = context.target.outcome
    n_classes = 0 if outcome.classes is None or outcome.parts else max(2, outcome.width)
    row_bits = context.rows.bit_length()
    weight_shift = row_bits + max(n_classes - 1, 0).bit_length()
    weight_bits = min(_SAMPLE_BITS - weight_shift, _MAX_WEIGHT_BITS)
    sampler, weights = _weighted_sampler(context, rows, stands_for, weight_bits)
    targets, target_unit = targets_of(context.target)
    impurity_unit = target_unit * target_unit
    is_textbook = context.rows < TEXTBOOK_ROWS or (settings.multiway and until_pure)
    params = GrowerParams(
        n_classes=n_classes,
        entropy=context.objective.entropy,
        by_ratio=context.objective.by_ratio,
        multiway=settings.multiway,
        forest=settings.forest,
        uses_binned_search=context.uses_binned_search,
        has_finalists=context.has_finalists,
        max_pooled_rows=0,
        random_cuts=settings.splitter == "random",
        until_pure=until_pure,
        free_levels=_NO_LIMIT if is_textbook else FREE_LEVELS,
        trusts_categories=settings.trusts_categories,
        max_features=_dense_features_tried(context),
        max_sparse=_sparse_features_tried(context),
        sparse_only=float(settings.word_share),
        rows_per_case=context.target.rows_per_case,
        max_depth=min(settings.max_depth or _NO_LIMIT, _NO_LIMIT),
        max_leaves=min(settings.max_leaf_nodes or 0, _NO_LIMIT),
        min_split_rows=in_rows(settings.min_samples_split, sampler.size),
        min_leaf_rows=in_rows(settings.min_samples_leaf, sampler.size),
        min_leaf_share=float(settings.min_weight_fraction_leaf),
        min_gain=settings.min_impurity_decrease / impurity_unit,
        min_impurity=settings.min_impurity / impurity_unit,
        tree_weight=0,
        row_bits=row_bits,
        weight_shift=weight_shift,
        weight_unit=weights.unit,
        rounded_weights=weights.rounded,
        rebalanced=_rebalances(context),
        target_unit=target_unit,
    )
    codes = context.coded.codes
    params = params._replace(max_pooled_rows=max_pooled_rows(params, codes))
    sparse = context.coded.sparse
    directions = None if context.uses_binned_search else context.directions  # that search cannot refuse a cut
    if directions is not None:
        codes, sparse = codes_with_directions(context.coded, directions)
    objective = kernel_objective(settings, context.target, has_directions=directions is not None)
    return Task(codes, targets, sampler, params, np.arange(len(codes.columns)), context.cancelled, sparse, objective)


def _dense_features_tried(context: TrainingContext) -> int:
    """How many dense features a node tries."""
    return 0 if context.has_only_words else features_tried(context.settings.max_features, context.n_dense_features)


def _sparse_features_tried(context: TrainingContext) -> int:
    """How many words a node tries: all, in a tree that tries every column, and otherwise the root of their number.

    Where most nodes try only words, they try twice as many, in place of the columns.
    """
    n_sparse = context.coded.features.n_sparse
    tries_all = not context.settings.forest and context.settings.max_features is None
    if tries_all:
        return n_sparse
    return math.isqrt(n_sparse) * (2 if context.settings.word_share else 1)


def in_rows(limit: int | float | str, n_rows: int) -> int:
    """A limit as a number of rows. A float is a share of them."""
    if isinstance(limit, float):
        return math.ceil(limit * n_rows)
    return min(int(limit), _NO_LIMIT)


def sampler_for(settings: Settings, size: int, groups: Array | None) -> RowSampler:
    """How each tree samples a table of `size` rows.

    Rows, or groups, are drawn evenly whatever their weights. Heavy rows would otherwise never be out of bag.
    """
    if not (settings.forest and settings.bootstrap):
        return RowSampler(rows=_EMPTY, weights=_EMPTY, size=size, draws=0, groups=_EMPTY, units=size)
    group_numbers = _EMPTY if groups is None else numbered(groups)
    units = int(group_numbers.max()) + 1 if len(group_numbers) else size
    max_samples = settings.given_max_samples
    if max_samples is None:
        draws = units
    elif isinstance(max_samples, float):
        draws = int(max_samples * units)
    else:  # a number of rows, which is made the same share of the groups
        draws = max_samples * units // size
    return RowSampler(rows=_EMPTY, weights=_EMPTY, size=size, draws=max(1, draws), groups=group_numbers, units=units)


def _rebalances(context: TrainingContext) -> bool:
    outcome = context.target.outcome
    return context.settings.class_weight == "balanced_subsample" and outcome.classes is not None and not outcome.parts


def _max_rows_drawn(sampler: RowSampler) -> int:
    """The most rows that a tree could draw, counting each as often as it is drawn; 0 if trees do not draw."""
    largest_group = int(np.bincount(sampler.groups).max()) if len(sampler.groups) else 1
    return sampler.draws * largest_group


def _at_rows(values: Array | None, rows: Array | None) -> Array | None:
    return values if values is None or rows is None else values[rows]


def _weighted_sampler(
    context: TrainingContext, rows: Array | None, stands_for: Array | None, weight_bits: int
) -> tuple[RowSampler, WholeWeights]:
    """A sampler of these rows, and their weights as whole numbers whose sum in any tree fits `weight_bits`."""
    n_rows = context.rows if rows is None else len(rows)
    sampler = sampler_for(context.settings, n_rows, _at_rows(context.target.groups, rows))
    max_drawn = _max_rows_drawn(sampler)
    max_rows = max(n_rows, max_drawn)
    if max_rows >> min(weight_bits, _MAX_ROW_BITS):
        raise WhytreeError(f"{max_rows:,} rows are too many for one tree with this target; learn from a sample")
    weights = _at_rows(context.weights, rows)
    if stands_for is not None:
        weights = stands_for if weights is None else weights * stands_for
    whole = whole_weights(weights, weight_bits, max_drawn, _rebalances(context))
    return sampler._replace(rows=_EMPTY if rows is None else rows, weights=whole.counts), whole


def targets_of(target: Target) -> tuple[Targets, float]:
    """The target as the grower takes it, and the power of two that its numbers were divided by."""
    if target.outcome.classes is not None and not target.outcome.parts:
        return Targets(labels=target.values, numbers=np.empty(0), n_log_n=_n_log_n()), 1.0
    largest = float(max(target.values.max(), -target.values.min()))
    _, exponent = math.frexp(largest)
    unit = 1.0
    numbers = target.values
    if abs(exponent) >= SAFE_EXPONENT:
        unit = 2.0 ** max(_MIN_UNIT_EXPONENT, min(exponent, _MAX_UNIT_EXPONENT))
        numbers = numbers / unit
    if target.outcome.parts:
        numbers = padded_rows(numbers)
    numbers = np.require(numbers, requirements=["C", "A", "W"])  # any other kind of array would be compiled for again
    return Targets(labels=np.empty(0, np.int16), numbers=numbers, n_log_n=_n_log_n()), unit


def padded_rows(values: Array) -> Array:
    """Several targets' values in one array, row after row. The last row is read in whole lanes, so it is padded."""
    return np.concatenate([values.ravel(), np.zeros(LANES)])


@cache
def _n_log_n() -> Array:
    """n * log2(n) for small n. Looking these up makes entropy as cheap as Gini."""
    counts = np.arange(float(_N_LOG_N_SIZE))
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


class Grower:
    """Grows trees on one thread. It keeps its scratch memory for any later task on the same rows or fewer."""

    def __init__(self, task: Task) -> None:
        self._buffers = buffers_for(task)
        self._last_sampler: RowSampler | None = None
        self._room = _room_for(0, 0, task)
        self._gains = np.empty(0)
        self._shelf = Shelf()

    @property
    def samples(self) -> Array:
        """The samples of the last tree, in the order of its leaves as they were grown."""
        return self._buffers.work.samples

    def grow(self, task: Task, seeds: Array, gains: bool = False, drawn: bool = False) -> Grown:
        """A tree for each seed. They are grown in room for the largest possible, and then copied out."""
        self._make_room(task, len(seeds), gains)
        starts = np.zeros((len(seeds) + 1, 3), np.int64)
        node_gains = self._gains if gains else self._gains[:0]
        drawn_bits = np.empty((len(seeds) if drawn else 0, -(-task.sampler.size // 8)), np.uint8)
        while True:
            out = Output(self._room._replace(starts=starts), node_gains, drawn_bits)
            rows_are_ordered = task.sampler is self._last_sampler
            self._last_sampler = task.sampler
            if grow_trees(task, seeds, self._buffers, rows_are_ordered, out):
                return _copied_out(out, self._shelf)
            if task.cancelled[0]:
                raise InterruptedError
            self._room = self._room._replace(members=np.empty(_MEMBERS_GROWTH * len(self._room.members), np.int32))

    def _make_room(self, task: Task, n_trees: int, gains: bool) -> None:
        """Make the output arrays large enough for trees that have a leaf for every row."""
        max_leaves = n_trees * min(task.sampler.size, _max_rows_drawn(task.sampler) or task.sampler.size)
        if 2 * max_leaves > len(self._room.nodes):
            n_members = max_leaves + _SPARE_MEMBERS if task.codes.columns["unordered"].any() else 0
            self._room = _room_for(max_leaves, n_members, task)
        if gains and 2 * max_leaves > len(self._gains):
            self._gains = scratch(float, 2 * max_leaves)


def growers_for(task: Task) -> Callable[[], Grower]:
    """A function that gives each thread the same grower every time. New ones would leave the heap full of holes."""
    grower_of = cache(lambda thread: Grower(task))
    return lambda: grower_of(threading.get_ident())


def _room_for(n_leaves: int, n_members: int, task: Task) -> PackedTrees:
    """Empty arrays for trees with so many leaves in all."""
    loss = PLAIN if task.objective is None else task.objective.loss
    n_targets = 1 if task.objective is None else task.objective.n_targets
    has_numbers = not task.params.n_classes and loss != CLASSES
    return PackedTrees(
        nodes=scratch(NODE, 2 * n_leaves),
        leaf_stats=scratch(LEAF_STAT, n_leaves * n_targets),
        moments=scratch(float, n_leaves * n_targets * has_numbers, 2),
        members=scratch(np.int32, n_members),
        starts=_EMPTY,
        optima=scratch(OPTIMUM, 2 * n_leaves if loss in (POISSON, ABSOLUTE_ERROR) else 0, n_targets),
    )


def _copied_out(out: Output, shelf: Shelf) -> Grown:
    """A copy of the part of each output array that the grower used."""
    room = out.packed
    n_nodes, n_leaf_stats, n_members = room.starts[-1].tolist()
    packed = PackedTrees(
        nodes=shelf.copy(room.nodes[:n_nodes]),
        leaf_stats=shelf.copy(room.leaf_stats[:n_leaf_stats]),
        moments=shelf.copy(room.moments[:n_leaf_stats]),
        members=room.members[:n_members].copy(),
        starts=room.starts,
        optima=room.optima[:n_nodes].copy(),
    )
    return Grown(packed, out.gains[:n_nodes].copy(), out.drawn)
