"""Learn a forest: choose its settings, grow it, and calibrate its votes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import ValidationSample, grow_batches, training_walker, validation_sample
from whytree.learn.calibrating import calibration_for
from whytree.learn.growing import Grown, TrainingContext, seeds_for, task_for
from whytree.learn.tuning import Candidate, can_tune, starting_candidate, tune
from whytree.memory import need_memory
from whytree.model.calibration import Calibration
from whytree.threads import spans

_MIN_TREE_BYTES = 200  # even for a single leaf; it lets an absurd number of trees be refused before any work

# Small trees are grown in batches, which saves calls from Python. A batch has at most so many rows over all its trees,
# since room is set aside for the largest trees that they could give.
_MAX_BATCH_ROWS = 100_000
# A thread takes one more batch for each so many rows that it has to grow, up to a limit. Smaller batches cost more
# calls, but leave less time at the end in which one thread waits for another.
_ROWS_PER_ADDED_BATCH = 1 << 16
_MAX_BATCHES_PER_THREAD = 5

# The validation sample's size trades the noise in tuning and calibration for their time. A table with many columns or
# classes gets fewer rows, so that their values and their votes each take about 16 MB.
_MAX_VALIDATION_ROWS = 5000
_MIN_VALIDATION_ROWS = 500
_VALIDATION_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Forest:
    """A learned forest's trees, and what was chosen and fitted along with them."""

    packs: tuple[PackedTrees, ...]
    drawn: Array  # by tree, a bit for each row that it drew, if out-of-bag predictions are needed
    chosen: dict[str, int | float | str]
    calibration: Calibration | None


def learn_forest(context: TrainingContext) -> Forest:
    n_trees = context.settings.n_estimators
    need_memory(n_trees * _MIN_TREE_BYTES, counted(n_trees, "tree"), "ask for fewer")
    tunes = can_tune(context)
    calibrates = context.calibrates
    validation = validation_sample(context, _validation_size(context)) if tunes or calibrates else None

    if validation and tunes:
        chosen, grown = tune(context, validation)
    else:
        chosen = starting_candidate(context)
        grown = []
    grown += _grow_remaining_trees(context, chosen, grown)
    packs = tuple(batch.packed for batch in grown)
    drawn = np.concatenate([batch.drawn for batch in grown])

    calibration = _calibration(context, packs, drawn, validation) if validation and calibrates else None
    return Forest(packs, drawn, chosen._asdict(), calibration)


def _validation_size(context: TrainingContext) -> int:
    cells_per_row = max(context.target.outcome.width, len(context.coded.table.schema))
    return min(_MAX_VALIDATION_ROWS, max(_MIN_VALIDATION_ROWS, _VALIDATION_CELLS // cells_per_row))


def _grow_remaining_trees(context: TrainingContext, chosen: Candidate, kept: list[Grown]) -> list[Grown]:
    """The forest's trees, but for the first ones, which were `kept` from tuning."""
    settings = context.settings
    n_kept = sum(len(batch.packed.starts) - 1 for batch in kept)
    seeds = seeds_for(settings, settings.n_estimators)[n_kept:]
    task = task_for(context.using(**chosen._asdict()), until_pure=False)
    batches = [(task, seeds[span.start : span.stop]) for span in spans(len(seeds), _batch_size(context, len(seeds)))]
    needs_drawn = settings.oob_score or context.calibrates
    return grow_batches(context, batches, "Growing trees", needs_drawn, to_keep=settings.n_estimators)


def _batch_size(context: TrainingContext, n_trees: int) -> int:
    """The most trees to grow in one call."""
    rows_per_thread = context.rows * n_trees // context.threads
    batches_per_thread = min(_MAX_BATCHES_PER_THREAD, 1 + rows_per_thread // _ROWS_PER_ADDED_BATCH)
    even_share = math.ceil(n_trees / (batches_per_thread * context.threads))
    return min(_MAX_BATCH_ROWS // context.rows, even_share)


def _calibration(
    context: TrainingContext, packs: tuple[PackedTrees, ...], drawn: Array, validation: ValidationSample
) -> Calibration | None:
    """The calibration that fits the validation sample's out-of-bag votes."""
    walker = training_walker(context, packs)
    sums, voters = walker.out_of_bag(validation.table, drawn, context.threads, places=validation.rows)
    voted = voters > 0
    return calibration_for(sums[voted] / voters[voted, None], validation.truth[voted], validation.weights[voted])


def forest_for_scoring(context: TrainingContext, chosen: Mapping[str, int | float | str]) -> Forest:
    """The same forest, but its samples take each row with its copies, so that out-of-bag rows are truly new."""
    twin = context.using(**chosen, bootstrap=True, oob_score=True)
    grouped = replace(context.target, groups=context.target.scoring_groups)
    return learn_forest(replace(twin, target=grouped))
