"""Prepare the grower's inputs, and call it."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.kernels.grow.grower import Output, Task, grow_trees
from whytree.kernels.grow.random_draws import Bag
from whytree.kernels.grow.state import GrowerParams, Targets
from whytree.kernels.layout import LEAF_STAT, NODE, PackedTrees
from whytree.learn.buffers import buffers_for, scratch
from whytree.learn.weights import whole_weights
from whytree.model.settings import Settings
from whytree.table.coding import Coded
from whytree.table.target import Target, numbered

TEXTBOOK_ROWS = 40  # a smaller table is learned exactly as a textbook would: no pruning, and no penalty for categories
FREE_LEVELS = 10
_FEWEST_TO_CALIBRATE = 20  # trees: with fewer, a row's out-of-bag votes are too unlike the whole forest's
_NO_LIMIT = 1 << 40
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class TrainingContext:
    """All that a tree or a forest learns from."""

    coded: Coded
    target: Target
    weights: Array | None  # each row's own times its class's; all positive
    settings: Settings
    threads: int
    cancelled: Array
    remote: "RemoteBackend | None" = None

    @property
    def rows(self) -> int:
        return self.coded.table.rows

    @property
    def calibrates(self) -> bool:
        settings = self.settings
        enough = settings.bootstrap and settings.n_estimators >= _FEWEST_TO_CALIBRATE
        return enough and settings.voting == "calibrated" and self.target.outcome.width > 1

    def using(self, **changes: object) -> "TrainingContext":
        return replace(self, settings=replace(self.settings, **changes))  # type: ignore[arg-type]


class Grown(NamedTuple):
    """Trees whose thresholds are not yet placed."""

    packed: PackedTrees
    gains: Array  # by node, if asked for: per unit of weight, and in units of target_unit squared for a number
    drawn: Array  # by tree, if asked for: a bit for each row that it drew


class RemoteBackend(Protocol):
    """Other machines that hold the table, and so must do whatever needs all of its rows."""

    def grow(self, task: Task, seeds: Array, gains: bool, drawn: bool) -> Grown: ...

    def out_of_bag(self, packs: Sequence[PackedTrees], width: int, drawn: Array, hard: bool) -> tuple[Array, Array]: ...


@contextmanager
def cancellation() -> Iterator[Array]:
    """A flag that is raised when the block ends, so that no thread grows on after Ctrl-C."""
    flag = np.zeros(1, np.uint8)
    try:
        yield flag
    finally:
        flag[0] = 1


def seeds_for(settings: Settings, count: int) -> Array:
    """Tree number i always gets the same seed, however many trees there are."""
    return np.random.SeedSequence(settings.random_state).generate_state(count, np.uint64).view(np.int64)


def features_tried(max_features: int | float | str | None, width: int) -> int:
    if max_features is None:
        return width
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(width) if max_features == "sqrt" else math.log2(width)))
    return max(1, int(max_features * width)) if isinstance(max_features, float) else min(max_features, width)


def task_for(
    context: TrainingContext, rows: Array | None = None, stands_for: Array | None = None, until_pure: bool = True
) -> Task:
    """The grower's task, on all rows or on these, each of which may stand for several."""
    settings, target, width = context.settings, context.target, len(context.coded.table.schema)
    classes = 0 if target.outcome.classes is None else max(2, target.outcome.width)
    row_bits = context.rows.bit_length()
    shift = row_bits + max(classes - 1, 0).bit_length()
    bag, unit, rounded = _bag(context, rows, stands_for, min(62 - shift, 52))
    targets, target_unit = targets_of(target)
    squared = target_unit * target_unit if not classes else 1.0

    def in_rows(limit: int | float | str) -> int:
        return math.ceil(limit * bag.size) if isinstance(limit, float) else min(int(limit), _NO_LIMIT)

    penalised = context.rows >= TEXTBOOK_ROWS and not (settings.multiway and until_pure)
    params = GrowerParams(
        classes=classes,
        entropy=settings.criterion not in ("gini", "squared_error"),
        by_ratio=settings.criterion == "gain_ratio",
        multiway=settings.multiway,
        forest=settings.forest,
        random_cuts=settings.splitter == "random",
        until_pure=until_pure,
        free_levels=FREE_LEVELS if penalised else _NO_LIMIT,
        tries=features_tried(settings.max_features, width),
        max_depth=min(settings.max_depth or _NO_LIMIT, _NO_LIMIT),
        max_leaves=min(settings.max_leaf_nodes or 0, _NO_LIMIT),
        min_split_rows=in_rows(settings.min_samples_split),
        min_leaf_rows=in_rows(settings.min_samples_leaf),
        min_leaf_share=float(settings.min_weight_fraction_leaf),
        min_gain=settings.min_impurity_decrease / squared,
        min_impurity=settings.min_impurity / squared,
        tree_weight=0,
        row_bits=row_bits,
        shift=shift,
        weight_unit=unit,
        rounded_weights=rounded,
        rebalanced=_rebalances(context),
        target_unit=target_unit,
    )
    return Task(context.coded.codes, targets, bag, params, np.arange(width), context.cancelled)


def bag_for(settings: Settings, size: int, groups: Array | None) -> Bag:
    """Rows, or groups, are drawn evenly whatever their weights. Heavy rows would otherwise never be out of bag."""
    if not (settings.forest and settings.bootstrap):
        return Bag(_NONE, _NONE, size, 0, _NONE, size)
    groups, asked = _NONE if groups is None else numbered(groups), settings.max_samples
    units = int(groups.max()) + 1 if len(groups) else size
    draws = units if asked is None else int(asked * units) if isinstance(asked, float) else asked * units // size
    return Bag(_NONE, _NONE, size, max(1, draws), groups, units)


def _rebalances(context: TrainingContext) -> bool:
    return context.settings.class_weight == "balanced_subsample" and context.target.outcome.classes is not None


def _most_drawn(bag: Bag) -> int:
    """In rows, counting each as often as it is drawn."""
    return bag.draws * (int(np.bincount(bag.groups).max()) if len(bag.groups) else 1)


def _bag(
    context: TrainingContext, rows: Array | None, stands_for: Array | None, weight_bits: int
) -> tuple[Bag, float, bool]:
    weights, groups = (
        own if own is None or rows is None else own[rows] for own in (context.weights, context.target.groups)
    )
    bag = bag_for(context.settings, context.rows if rows is None else len(rows), groups)
    draws = _most_drawn(bag)
    if max(bag.size, draws) >> min(weight_bits, 30):
        raise WhytreeError(
            f"{max(bag.size, draws):,} rows are too many for one tree with this target; learn from a sample"
        )
    if stands_for is not None:
        weights = stands_for if weights is None else weights * stands_for
    counts, unit, rounded = whole_weights(weights, weight_bits, draws, _rebalances(context))
    return bag._replace(rows=_NONE if rows is None else rows, weights=counts), unit, rounded


def targets_of(target: Target) -> tuple[Targets, float]:
    if target.outcome.classes is not None:
        return Targets(target.values, np.empty(0), _n_log_n()), 1.0
    exponent = math.frexp(float(max(target.values.max(), -target.values.min())))[1]
    unit = 1.0 if abs(exponent) < 100 else 2.0 ** max(-500, min(exponent, 1023))
    numbers = np.require(target.values if unit == 1 else target.values / unit, requirements=["C", "A", "W"])
    return Targets(np.empty(0, np.int16), numbers, _n_log_n()), unit


@cache
def _n_log_n() -> Array:
    """Looking these up makes entropy as cheap as Gini."""
    counts = np.arange(float(1 << 16))
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


class Grower:
    """For one thread. It keeps its scratch memory for any later task on the same rows or fewer."""

    def __init__(self, task: Task) -> None:
        self._buffers = buffers_for(task)
        self._last_bag: Bag | None = None
        self._room, self._gains = _room_for(0, 0, task.params), np.empty(0)

    @property
    def samples(self) -> Array:
        """The last tree's, as its leaves hold them."""
        return self._buffers.work.samples

    def grow(self, task: Task, seeds: Array, gains: bool = False, drawn: bool = False) -> Grown:
        """A tree for each seed. They are grown in room for the largest possible, and then copied out."""
        rows = min(task.bag.size, _most_drawn(task.bag) or task.bag.size) * len(seeds)
        if rows > len(self._room.leaf_stats):
            self._room = _room_for(rows, (rows + 64) * bool(task.codes.columns["unordered"].any()), task.params)
        if gains and 2 * rows > len(self._gains):
            self._gains = scratch(float, 2 * rows)
        starts = np.zeros((len(seeds) + 1, 3), np.int64)
        bits = np.empty((len(seeds) * drawn, -(-task.bag.size // 8)), np.uint8)
        while True:
            out = Output(self._room._replace(starts=starts), self._gains[: len(self._gains) * gains], bits)
            ranked, self._last_bag = task.bag is self._last_bag, task.bag
            if grow_trees(task, seeds, self._buffers, ranked, out):
                break
            if task.cancelled[0]:
                raise InterruptedError
            self._room = self._room._replace(members=np.empty(4 * len(self._room.members), np.int32))
        (nodes, leaf_stats, moments, members, _), (a, b, c) = out.packed, starts[-1].tolist()
        packed = PackedTrees(
            _copied(nodes[:a]), _copied(leaf_stats[:b]), moments[:b].copy(), members[:c].copy(), starts
        )
        return Grown(packed, out.gains[:a].copy(), bits)


def growers_for(task: Task) -> Callable[[], Grower]:
    """Gives each thread that calls it the same one every time. New ones would leave the heap full of holes."""
    own = cache(lambda thread: Grower(task))
    return lambda: own(threading.get_ident())


def _copied(records: Array) -> Array:
    """NumPy would copy them a field at a time."""
    return records.view(np.uint8).copy().view(records.dtype)


def _room_for(rows: int, members: int, params: GrowerParams) -> PackedTrees:
    moments = scratch(float, 0 if params.classes else rows, 2)
    return PackedTrees(scratch(NODE, 2 * rows), scratch(LEAF_STAT, rows), moments, scratch(np.int32, members), _NONE)
