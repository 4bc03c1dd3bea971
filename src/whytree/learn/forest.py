"""Learn a forest: choose its settings, grow it, and calibrate its votes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import PackedTrees
from whytree.learn.bagging import ValidationSample, grow_batches, mean_of, training_walker, validation_sample
from whytree.learn.calibrating import calibration_for
from whytree.learn.growing import Grown, TrainingContext, seeds_for, task_for
from whytree.learn.trials import trial_rows
from whytree.learn.tuning import Candidate, can_tune, starting_candidate, tune
from whytree.learn.validation import Judges, Pair, Validation, is_learnable, out_of_bag
from whytree.memory import need_memory
from whytree.model.calibration import Calibrations, jointly_calibrated
from whytree.threads import spans

_MIN_TREE_BYTES = 200  # even for a single leaf; it lets an absurd number of trees be refused before any work

# Small trees are grown in batches, which saves calls from Python. A batch has at most so many rows over all its trees,
# since room is set aside for the largest trees that they could give.
_MAX_BATCH_ROWS = 100_000
# A thread takes one more batch for each so many rows that it has to grow, up to a limit. Smaller batches cost more
# calls, but leave less time at the end in which one thread waits for another.
_ROWS_PER_ADDED_BATCH = 1 << 16
_MAX_BATCHES_PER_THREAD = 5

# Trees that judge later rows: about as many as leave a row out of bag in a forest of 100. Several pairs of rows share
# them, but each has enough for its votes to be steady.
_JUDGING_TREES = 36
_MIN_JUDGING_TREES = 20


class LaterForest(NamedTuple):
    """Trees that learned from earlier rows, and what they showed on later ones."""

    judges: Judges
    predictions: Array  # by row; NaN for one that is not among the later
    calibrations: Calibrations = ()  # those that fit them, of which only the powers carry over


class KeptTrees(NamedTuple):
    """The trees of an earlier fit, with which a forest starts."""

    packs: tuple[PackedTrees, ...]
    n_trees: int
    chosen: dict[str, int | float | str]  # what that fit chose, for the settings that are still left open
    barred: Callable[[], Array]  # gives, by tree, a bit for each row that it may have learned from
    n_voters: int  # those that are known to have left some of the rows out


@dataclass(frozen=True, eq=False)
class Forest:
    """A learned forest's trees, and what was chosen and fitted along with them."""

    packs: tuple[PackedTrees, ...]
    drawn: Array  # by tree, a bit for each row that it drew, if out-of-bag predictions are needed
    chosen: dict[str, int | float | str]
    calibrations: Calibrations  # empty if its votes are not calibrated
    later: LaterForest | None  # if the rows are in time


def learn_forest(context: TrainingContext, needs_drawn: bool, kept: KeptTrees | None = None) -> Forest:
    """A forest, which starts with any trees that are `kept`. Only a forest with none chooses its settings."""
    n_trees = context.settings.n_estimators
    need_memory(n_trees * _MIN_TREE_BYTES, counted(n_trees, "tree"), "ask for fewer")

    n_voters = n_trees if kept is None else n_trees - kept.n_trees + kept.n_voters
    calibrates = context.using(n_estimators=n_voters).calibrates if n_voters < n_trees else context.calibrates
    # Out-of-bag rows calibrate a class's votes, and give a number its ranges.
    needs_drawn |= calibrates or (context.settings.bootstrap and context.target.outcome.classes is None)
    start = _tuned_start(context) if kept is None else _kept_start(context, kept, needs_drawn)
    context = context.using(**start.chosen._asdict())
    later = None if context.later is None else later_forest(context, context.later)

    n_grown = sum(len(packed.starts) - 1 for packed in start.packs)
    seeds = seeds_for(context.settings, n_trees)[n_grown:]
    grown = _grow_trees(context, task_for(context, until_pure=False), seeds, needs_drawn)
    packs = (*start.packs, *(batch.packed for batch in grown))
    drawn = np.concatenate([*start.drawn, *(batch.drawn for batch in grown)])

    calibrations: Calibrations = ()
    if calibrates:
        sample = start.sample or validation_sample(context, np.arange(context.rows))
        calibrations = _calibrations(context, Judges(packs, drawn), sample, () if later is None else later.calibrations)
    return Forest(packs, drawn, start.chosen.as_settings(), calibrations, later)


class _Start(NamedTuple):
    """A forest's settings, and the trees that it has before any are grown with them."""

    chosen: Candidate
    packs: list[PackedTrees]
    drawn: list[Array]  # as in `Forest`, for one or more of the packs at a time
    sample: ValidationSample | None = None  # from all of the rows, if one was taken


def _tuned_start(context: TrainingContext) -> _Start:
    """The settings that did best on trial, and that trial's trees if they can be the forest's first."""
    if not can_tune(context):
        return _Start(starting_candidate(context), [], [])
    samples = trial_rows(context, context.later or out_of_bag(context.rows))
    chosen, grown = tune(context, samples)
    sample = None if context.later else samples[0].judged
    return _Start(chosen, [batch.packed for batch in grown], [batch.drawn for batch in grown], sample)


def _kept_start(context: TrainingContext, kept: KeptTrees, needs_drawn: bool) -> _Start:
    context = context.using(**kept.chosen)
    chosen = starting_candidate(context)._replace(word_share=context.settings.word_share)
    drawn = kept.barred() if needs_drawn else np.empty((0, math.ceil(context.rows / 8)), np.uint8)
    return _Start(chosen, list(kept.packs), [drawn])


def _grow_trees(context: TrainingContext, task: Task, seeds: Array, needs_drawn: bool) -> list[Grown]:
    batches = [(task, seeds[span.start : span.stop]) for span in spans(len(seeds), _batch_size(context, len(seeds)))]
    return grow_batches(context, batches, "Growing trees", needs_drawn, to_keep=context.settings.n_estimators)


def _batch_size(context: TrainingContext, n_trees: int) -> int:
    """The most trees to grow in one call."""
    rows_per_thread = context.rows * n_trees // context.threads
    batches_per_thread = min(_MAX_BATCHES_PER_THREAD, 1 + rows_per_thread // _ROWS_PER_ADDED_BATCH)
    even_share = math.ceil(n_trees / (batches_per_thread * context.threads))
    return min(_MAX_BATCH_ROWS // context.rows, even_share)


def _calibrations(
    context: TrainingContext, judges: Judges, sample: ValidationSample, with_powers_of: Calibrations = ()
) -> Calibrations:
    """By target, the calibration that fits the votes on a sample. It keeps the power of any that is given."""
    walker = training_walker(context, judges.packs)
    sums, voters = walker.out_of_bag(sample.table, judges.barred, context.threads, places=sample.rows)
    voted = voters > 0
    votes = sums[voted] / voters[voted, None]
    class_spans = context.target.outcome.spans
    labels = sample.truth.reshape(len(voted), len(class_spans))[voted]
    given = with_powers_of or [None] * len(class_spans)
    powers = [None if calibration is None else calibration.power for calibration in given]
    return tuple(
        calibration_for(votes[:, span], of_target - span.start, sample.weights[voted], power)
        for span, of_target, power in zip(class_spans, labels.T, powers, strict=True)
    )


def mean_votes(context: TrainingContext, judges: Judges) -> Array:
    """By row, the mean vote of the trees that may vote on it; NaN if none may."""
    hard = context.settings.voting == "hard"
    walker = training_walker(context, judges.packs)
    if context.remote:
        return mean_of(*context.remote.out_of_bag(walker, judges.barred, hard))
    return mean_of(*walker.out_of_bag(context.coded.table, judges.barred, context.threads, hard))


def later_forest(context: TrainingContext, later: Validation) -> LaterForest:
    """Trees with the context's settings, grown on earlier rows and judged on later ones.

    Later rows show how far votes can be trusted, which is the power. They do not set the classes' scales: if a class
    has grown commoner, the final forest learns that for itself.
    """
    by_pair = [_judges_of_pair(context, pair, len(later.pairs)) for pair in later.pairs]
    judges = _together([judges for judges, _ in by_pair])
    predictions = mean_votes(context, judges)
    if not context.calibrates:
        return LaterForest(judges, predictions)

    judged = np.sort(np.concatenate([pair.judged[is_learnable(pair, context.target)] for pair in later.pairs]))
    on_later = _calibrations(context, judges, validation_sample(context, judged)) if len(judged) else ()
    if not any(on_later):
        return LaterForest(judges, predictions)
    for pair, (of_pair, drawn) in zip(later.pairs, by_pair, strict=True):
        sample = validation_sample(context, pair.learned)
        calibrations = _calibrations(context, of_pair._replace(barred=drawn), sample, on_later)
        class_spans = context.target.outcome.spans
        predictions[pair.judged] = jointly_calibrated(predictions[pair.judged], calibrations, class_spans)
    return LaterForest(judges, predictions, on_later)


def judges_of_later_rows(context: TrainingContext, later: Validation) -> Judges:
    """Trees with the context's settings, each of which may vote only on rows later than those it learned from."""
    return _together([_judges_of_pair(context, pair, len(later.pairs))[0] for pair in later.pairs])


def _judges_of_pair(context: TrainingContext, pair: Pair, n_pairs: int) -> tuple[Judges, Array]:
    """Trees that may vote only on the pair's judged rows; and by tree, a bit for each row that it drew."""
    n_trees = min(context.settings.n_estimators, max(_MIN_JUDGING_TREES, _JUDGING_TREES // n_pairs))
    task = task_for(context.for_fewer_rows(), pair.learned, until_pure=False)
    grown = _grow_trees(context, task, seeds_for(context.settings, n_trees), context.calibrates)

    is_barred = np.ones(context.rows, bool)
    is_barred[pair.judged] = False
    barred = np.tile(np.packbits(is_barred, bitorder="little"), (n_trees, 1))
    drawn = np.zeros_like(barred)
    is_drawn = np.zeros(context.rows, np.uint8)
    for number, bits in enumerate(bits for batch in grown for bits in batch.drawn):
        is_drawn[pair.learned] = np.unpackbits(bits, count=len(pair.learned), bitorder="little")
        drawn[number] = np.packbits(is_drawn, bitorder="little")
    return Judges(tuple(batch.packed for batch in grown), barred), drawn


def _together(judges: list[Judges]) -> Judges:
    packs = tuple(packed for each in judges for packed in each.packs)
    return Judges(packs, np.concatenate([each.barred for each in judges]))
