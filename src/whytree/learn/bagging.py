"""Grow trees on samples of the rows, and predict rows from the trees that did not draw them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.grow.binned.rare_rows import RARE
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import PackedTrees
from whytree.learn.growing import Grown, TrainingContext, growers_for
from whytree.learn.pruning import pruned_at
from whytree.memory import need_memory
from whytree.model.prediction import Walker
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.threads import in_threads

_LONG_FROM = 2_000_000  # rows times columns tried; less takes no time to speak of


@dataclass(frozen=True, eq=False)
class ValidationSample:
    """A sample of the rows, on which settings are judged and votes are calibrated."""

    rows: Array
    table: Table
    truth: Array
    weights: Array  # their own, times the number of rows that each stands for


def grow_batches(
    context: TrainingContext,
    batches: Sequence[tuple[Task, Array]],
    doing: str,
    drawn: bool = False,
    gains: bool = False,
    to_keep: int = 0,
) -> list[Grown]:
    """For each task, a tree from each of its seeds. The tasks must be on the same rows.

    It stops with an error as soon as it sees that there is no room `to_keep` so many trees like these.
    """
    penalty, coded = context.settings.ccp_alpha, context.coded
    growers = [growers_for(task) for task, _ in batches[:1]]

    def work(batch: tuple[Task, Array]) -> Grown:
        task, seeds = batch
        if context.remote:
            grown = context.remote.grow(task, seeds, gains or penalty > 0, drawn)
        else:
            grown = growers[0]().grow(task, seeds, gains or penalty > 0, drawn)
        packed = pruned_at(penalty, grown, context.target.outcome.width, task.params.target_unit)
        size = sum(array.nbytes for array in (*packed, grown.drawn)) / len(seeds) * to_keep
        need_memory(size, counted(to_keep, "tree") + " of this size", "ask for fewer, or raise min_samples_leaf")
        if coded.holds_values:  # while its nodes are still in the cache
            coded.place_thresholds([packed], 1)
        return grown._replace(packed=packed)

    long = sum(task.bag.size * task.params.tries * len(seeds) for task, seeds in batches) > _LONG_FROM
    grown = in_threads(work, batches, context.threads, doing if long else None)
    growers.clear()
    if not coded.holds_values:
        coded.place_thresholds([part.packed for part in grown], context.threads)
    return grown


def sampled_rows(target: Target, size: int, seed: tuple[int, int]) -> tuple[Array, Array]:
    """About `size` rows in ascending order, and how many each stands for.

    A rare class keeps more than its share, and so do numbers that lie far out.
    """
    total = len(target.values)
    if total <= size:
        return np.arange(total), np.ones(total)
    strata = target.values if target.outcome.classes is not None else _are_far_out(target.values).view(np.uint8)
    counts = np.bincount(strata)
    odds = np.clip(4 * len(counts) * counts / size, 1, total / size)  # by stratum: one row in so many is taken
    odds = np.floor(odds) if odds.min() < odds.max() else odds  # whole weights grow faster
    chances, draws = (1 / odds).astype(np.float32), np.random.default_rng(seed).random(total, np.float32)
    rows = np.flatnonzero(draws < chances[strata])
    return rows, odds[strata[rows]]


def _are_far_out(numbers: Array) -> Array:
    scaled = numbers / (np.abs(numbers).max() or 1.0)  # keeps the squares in range
    squares = (scaled - scaled.mean()) ** 2
    return squares > RARE * squares.mean()


def validation_sample(context: TrainingContext, size: int) -> ValidationSample:
    table, (rows, counts) = context.coded.table, sampled_rows(context.target, size, (context.settings.random_state, 0))
    weights = counts if context.weights is None else counts * (context.weights[rows] / context.weights.max())
    return ValidationSample(
        rows, Table(table.schema, len(rows), table.by_row(rows)), context.target.values[rows], weights
    )


def mean_of(sums: Array, voters: Array) -> Array:
    """The mean of the votes that `Walker.out_of_bag` gives; NaN for a row that had none."""
    return sums / np.where(voters, voters, np.nan)[:, None]


def on_panel(
    context: TrainingContext,
    packs: Sequence[PackedTrees],
    panel: ValidationSample,
    drawn: Array,
    places: Array,
    threads: int,
) -> tuple[Array, Array]:
    """`Walker.out_of_bag` for the panel's rows, which have these places among the rows that the trees drew from."""
    simple = context.coded.table.schema.all_numbers and not np.count_nonzero(context.coded.surveys["blanks"])
    return Walker(packs, context.target.outcome.width, simple).out_of_bag(panel.table, drawn, threads, places=places)
