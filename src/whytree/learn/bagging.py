"""Grow trees on samples of the rows, and predict rows from the trees that did not draw them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.grow.binned.rare_rows import RARE
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import PackedTrees
from whytree.learn.context import Grown, TrainingContext
from whytree.learn.growing import growers_for
from whytree.learn.monotonic import constrained_forest
from whytree.learn.pruning import pruned_at
from whytree.memory import need_memory
from whytree.model.prediction import Walker
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.threads import in_threads

_PROGRESS_FROM = 2_000_000  # rows times columns tried, over all trees; less is over too soon to need a progress bar
# In a sample, a stratum may keep up to 1 / (this * the number of strata) of the rows, however rare it is. So the rare
# strata together add at most a quarter to the sample's size.
_STRATUM_DIVISOR = 4

# A validation sample's size trades the noise in tuning and calibration for their time. A table with many columns or
# classes gets fewer rows, so that their values and their votes each take about 16 MB.
_MAX_VALIDATION_ROWS = 5000
_MIN_VALIDATION_ROWS = 500
_VALIDATION_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class ValidationSample:
    """A sample of the training rows, on which settings are judged and votes are calibrated."""

    rows: Array  # their places in the training table
    table: Table
    truth: Array
    weights: Array  # each row's weight, times the number of rows that it stands for


def grow_batches(
    context: TrainingContext,
    batches: Sequence[tuple[Task, Array]],
    doing: str,
    drawn: bool = False,
    gains: bool = False,
    to_keep: int = 0,
) -> list[Grown]:
    """Grow a batch of trees for each task, one from each of its seeds. The tasks must be on the same rows.

    `doing` labels the progress bar. `drawn` and `gains` ask for those fields of `Grown`. It stops with an error as soon
    as it sees that there is no room `to_keep` so many trees like these. Trees that are to be kept obey any constraints.
    """
    if not batches:
        return []
    penalty = context.settings.ccp_alpha
    needs_gains = gains or penalty > 0
    constrains = to_keep > 0 and context.directions is not None
    coded = context.coded
    growers = [growers_for(batches[0][0])]  # in a list, so that their scratch memory can be let go
    largest_checked = [0]

    def grow_batch(batch: tuple[Task, Array]) -> Grown:
        task, seeds = batch
        grower = context.remote or growers[0]()
        grown = grower.grow(task, seeds, needs_gains, drawn or constrains)
        packed = pruned_at(penalty, grown, context.target.outcome.width, task.params.target_unit)
        bytes_per_tree = sum(array.nbytes for array in (*packed, grown.drawn)) // len(seeds)
        if bytes_per_tree > largest_checked[0]:  # each check reads the system's limits, and holds the GIL for that
            largest_checked[0] = bytes_per_tree
            trees = counted(to_keep, "tree") + " of this size"
            need_memory(bytes_per_tree * to_keep, trees, "ask for fewer, or raise min_samples_leaf")
        if coded.holds_values:  # while its nodes are still in the cache
            coded.place_thresholds([packed.nodes], 1)
        return grown._replace(packed=packed)

    cost = sum(
        task.sampler.size * (task.params.max_features + task.params.max_sparse) * len(seeds) for task, seeds in batches
    )
    grown = in_threads(grow_batch, batches, context.threads, doing if cost > _PROGRESS_FROM else None)
    growers.clear()  # a pool thread may hold on to `grow_batch` a while longer
    if not coded.holds_values:
        coded.place_thresholds([batch.packed.nodes for batch in grown], context.threads)
    return constrained_forest(grown, context, batches[0][0]) if constrains else grown


def sampled_rows(target: Target, size: int, seed: tuple[int, int]) -> tuple[Array, Array]:
    """A stratified sample of about `size` rows in ascending order, and how many rows each stands for.

    A rare class keeps more than its share, and so do numbers that lie far out.
    """
    n_rows = len(target.values)
    if n_rows <= size:
        return np.arange(n_rows), np.ones(n_rows)
    answers = target.first.values
    strata = answers if target.outcome.classes is not None else _are_far_out(answers).view(np.uint8)
    counts = np.bincount(strata)
    one_in = np.clip(_STRATUM_DIVISOR * len(counts) * counts / size, 1, n_rows / size)  # by stratum
    if one_in.min() < one_in.max():
        one_in = np.floor(one_in)  # these become weights, and trees grow faster with whole ones
    chances = (1 / one_in).astype(np.float32)
    draws = np.random.default_rng(seed).random(n_rows, np.float32)
    rows = np.flatnonzero(draws < chances[strata])
    return rows, one_in[strata[rows]]


def _are_far_out(numbers: Array) -> Array:
    """Which numbers are so far from the mean that they must be rare, by Chebyshev's inequality."""
    scaled = numbers / (np.abs(numbers).max() or 1.0)  # keeps the squares in range
    squares = (scaled - scaled.mean()) ** 2
    return squares > RARE * squares.mean()


def sample_of_rows(target: Target, rows: Array, size: int, seed: tuple[int, int]) -> tuple[Array, Array]:
    """`sampled_rows` among only these rows, which are in ascending order."""
    if len(rows) == len(target.values):
        return sampled_rows(target, size, seed)
    places, stands_for = sampled_rows(target.take(rows), size, seed)
    return rows[places], stands_for


def validation_sample(context: TrainingContext, among: Array, share: float = 1.0) -> ValidationSample:
    """A sample of these training rows, with their values copied out. It may be only a share of the usual size."""
    cells_per_row = max(context.target.outcome.width, context.coded.table.row_size)
    size = min(_MAX_VALIDATION_ROWS, max(_MIN_VALIDATION_ROWS, _VALIDATION_CELLS // cells_per_row))
    rows, weights = sample_of_rows(context.target, among, int(share * size), (context.settings.random_state, 0))
    if context.weights is not None:
        weights = weights * (context.weights[rows] / context.weights.max())
    return ValidationSample(rows, context.coded.table.excerpt(rows), context.target.values[rows], weights)


def mean_of(sums: Array, voters: Array) -> Array:
    """The mean of the votes that `Walker.out_of_bag` gives; NaN for a row that had none."""
    return sums / np.where(voters, voters, np.nan)[:, None]


def training_walker(context: TrainingContext, packs: Sequence[PackedTrees]) -> Walker:
    """A walker for trees grown from this context. A table of numbers with no blanks gives only plain thresholds."""
    only_thresholds = context.coded.table.schema.all_numbers and not np.count_nonzero(context.coded.surveys["blanks"])
    return Walker(packs, context.target.outcome.width, context.coded.features, only_thresholds)
