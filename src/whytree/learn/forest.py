"""Learn a forest: choose its settings, grow it, and calibrate its votes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import PackedTrees
from whytree.learn import correcting
from whytree.learn.bagging import ValidationSample, grow_batches, mean_of, training_walker, validation_sample
from whytree.learn.calibrating import calibration_for
from whytree.learn.context import Grown, TrainingContext
from whytree.learn.growing import seeds_for, task_for
from whytree.learn.trials import trial_rows
from whytree.learn.tuning import can_tune, starting_recipe, tune
from whytree.learn.validation import Judges, Pair, Validation, is_learnable, out_of_bag
from whytree.memory import need_memory
from whytree.model.calibration import Calibrations, jointly_calibrated
from whytree.model.mixture import Component, Mixture, by_tree, heaviest, joined, resized, uncorrected
from whytree.threads import spans

EVERY_BIT = np.uint8(0xFF)  # bars a tree from eight rows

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
    mixture: Mixture  # theirs
    further: Mixture  # that of the trees to be added
    max_samples: float | None  # for those, if it was chosen
    barred: Callable[[], Array]  # gives, by tree, a bit for each row that it may have learned from
    n_voters: int  # those that are known to have left some of the rows out


@dataclass(frozen=True, eq=False)
class Forest:
    """A learned forest's trees, and what was chosen and fitted along with them."""

    packs: tuple[PackedTrees, ...]
    drawn: Array  # by tree, a bit for each row that it drew, if out-of-bag predictions are needed
    mixture: Mixture
    max_samples: float | None  # if it chose that
    calibrations: Calibrations  # empty if its votes are not calibrated
    later: LaterForest | None  # if the rows are in time

    @property
    def chosen(self) -> dict[str, int | float | str]:
        """By name, the settings of most of its trees."""
        drawing = {} if self.max_samples is None else {"max_samples": self.max_samples}
        return heaviest(self.mixture).as_settings() | drawing


def learn_forest(
    context: TrainingContext, needs_drawn: bool, kept: KeptTrees | None = None, like: Mixture = ()
) -> Forest:
    """A forest, which starts with any trees that are `kept`, or else may be `like` another. Otherwise it is tuned."""
    n_trees = context.settings.n_estimators
    need_memory(n_trees * _MIN_TREE_BYTES, counted(n_trees, "tree"), "ask for fewer")

    n_voters = n_trees if kept is None else n_trees - kept.n_trees + kept.n_voters
    calibrates = context.using(n_estimators=n_voters).calibrates if n_voters < n_trees else context.calibrates
    # Out-of-bag rows calibrate a class's votes, and give a number its ranges.
    needs_drawn |= calibrates or (context.settings.bootstrap and context.target.outcome.classes is None)
    plan = _plan_for(context, like) if kept is None else _Plan(uncorrected(kept.mixture + kept.further))
    max_samples = plan.max_samples if kept is None else kept.max_samples
    if max_samples is not None:
        context = context.using(max_samples=max_samples)
    later = None if context.later is None else later_forest(context, context.later, plan.mixture)

    seeds = seeds_for(context.settings, n_trees)
    if kept is None:
        judges, mixture = _grow_as_planned(context, plan, seeds, needs_drawn)
    else:
        judges, mixture = _grow_further(context, kept, seeds[kept.n_trees :], needs_drawn)

    calibrations: Calibrations = ()
    if calibrates:
        sample = plan.sample or validation_sample(context, np.arange(context.rows))
        calibrations = _calibrations(context, judges, sample, () if later is None else later.calibrations)
    return Forest(*judges, mixture, max_samples, calibrations, later)


class _Plan(NamedTuple):
    """How a forest's new trees are to be grown."""

    mixture: Mixture  # in proportion, and with no tree that corrects
    corrects: bool | None = False  # whether half of them correct the rest; None if a trial is to say
    max_samples: float | None = None  # if tuning chose it
    first_trees: Sequence[Grown] = ()  # of the first recipe, if some have been grown already
    sample: ValidationSample | None = None  # from all of the rows, if one was taken


def _plan_for(context: TrainingContext, like: Mixture, may_tune: bool = True) -> _Plan:
    if like:
        return _Plan(uncorrected(like), corrects=any(component.corrects for component in like))
    if not (may_tune and can_tune(context)):
        return _Plan((Component(starting_recipe(context), 1),))
    samples = trial_rows(context, context.later or out_of_bag(context.rows))
    tuned = tune(context, samples)
    sample = None if context.later else samples[0].judged
    return _Plan(tuned.mixture, None, tuned.max_samples, tuned.first_trees, sample)


def _grow_as_planned(context: TrainingContext, plan: _Plan, seeds: Array, needs_drawn: bool) -> tuple[Judges, Mixture]:
    """A tree for each seed, and their mixture."""
    if plan.corrects is False or not correcting.can_correct(context, len(seeds) // 2):
        mixture = resized(plan.mixture, len(seeds))
        return _as_judges(_grow_trees(context, mixture, seeds, needs_drawn, first_trees=plan.first_trees)), mixture

    first_seeds, second_seeds = np.array_split(seeds, 2)
    first_mixture = resized(plan.mixture, len(first_seeds))
    first = _as_judges(_grow_trees(context, first_mixture, first_seeds, True, first_trees=plan.first_trees))
    errors = correcting.errors_of(mean_votes(context, first), context)
    corrects = plan.corrects or correcting.can_be_predicted(errors, heaviest(plan.mixture), context)
    if corrects:
        context = context.learning(correcting.corrected_targets(errors, context))
    second_mixture = tuple(each._replace(corrects=corrects) for each in resized(plan.mixture, len(second_seeds)))
    second = _as_judges(_grow_trees(context, second_mixture, second_seeds, True))
    return _together([first, second]), joined(first_mixture, second_mixture)


def _grow_further(context: TrainingContext, kept: KeptTrees, seeds: Array, needs_drawn: bool) -> tuple[Judges, Mixture]:
    """The kept trees and a new one for each seed, and their mixture. Those that correct go by all that do not."""
    barred = kept.barred() if needs_drawn else np.empty((0, math.ceil(context.rows / 8)), np.uint8)
    judges = Judges(kept.packs, barred)
    plain = tuple(each for each in kept.further if not each.corrects)
    rest = kept.further[len(plain) :]
    n_plain = sum(each.n_trees for each in plain)
    if plain:
        judges = _together([judges, _as_judges(_grow_trees(context, plain, seeds[:n_plain], needs_drawn))])
    if not rest:
        return judges, joined(kept.mixture, plain)

    if correcting.can_correct(context, kept.n_voters // 2 + n_plain):
        has_corrected = np.array([each.corrects for each in by_tree(kept.mixture + plain)])
        uncorrected_judges = judges._replace(barred=np.where(has_corrected[:, None], EVERY_BIT, judges.barred))
        errors = correcting.errors_of(mean_votes(context, uncorrected_judges), context)
        context = context.learning(correcting.corrected_targets(errors, context))
    else:
        rest = tuple(each._replace(corrects=False) for each in rest)
    judges = _together([judges, _as_judges(_grow_trees(context, rest, seeds[n_plain:], needs_drawn))])
    return judges, joined(kept.mixture, plain, rest)


def _as_judges(grown: Sequence[Grown]) -> Judges:
    return Judges(tuple(batch.packed for batch in grown), np.concatenate([batch.drawn for batch in grown]))


def _grow_trees(
    context: TrainingContext,
    mixture: Mixture,
    seeds: Array,
    needs_drawn: bool,
    rows: Array | None = None,
    first_trees: Sequence[Grown] = (),
) -> list[Grown]:
    """The mixture's trees, which have a seed each, from these rows or else all. The first few may be given."""
    n_given = sum(len(batch.drawn) for batch in first_trees)
    batch_size = _batch_size(context, len(seeds))
    batches: list[tuple[Task, Array]] = []
    stop = 0
    for component in mixture:
        start = max(stop, n_given)
        stop += component.n_trees
        task = task_for(context.using(**component.recipe._asdict()), rows, until_pure=False)
        if batches:  # a grower sorts the rows again whenever it meets another sampler
            task = task._replace(sampler=batches[0][0].sampler)
        batches += [(task, seeds[start + span.start : start + span.stop]) for span in spans(stop - start, batch_size)]
    grown = grow_batches(context, batches, "Growing trees", needs_drawn, to_keep=context.settings.n_estimators)
    return [*first_trees, *grown]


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


def later_forest(context: TrainingContext, later: Validation, mixture: Mixture) -> LaterForest:
    """Trees of a mixture, grown on earlier rows and judged on later ones.

    Later rows show how far votes can be trusted, which is the power. They do not set the classes' scales: if a class
    has grown commoner, the final forest learns that for itself.
    """
    by_pair = [_judges_of_pair(context, mixture, pair, len(later.pairs)) for pair in later.pairs]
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


def judges_of_later_rows(context: TrainingContext, later: Validation, like: Mixture) -> Judges:
    """Trees like a forest's, each of which may vote only on rows later than those it learned from."""
    mixture = _plan_for(context, like, may_tune=False).mixture
    return _together([_judges_of_pair(context, mixture, pair, len(later.pairs))[0] for pair in later.pairs])


def _judges_of_pair(context: TrainingContext, mixture: Mixture, pair: Pair, n_pairs: int) -> tuple[Judges, Array]:
    """Trees that may vote only on the pair's judged rows; and by tree, a bit for each row that it drew."""
    n_trees = min(context.settings.n_estimators, max(_MIN_JUDGING_TREES, _JUDGING_TREES // n_pairs))
    seeds = seeds_for(context.settings, n_trees)
    grown = _grow_trees(context.for_fewer_rows(), resized(mixture, n_trees), seeds, context.calibrates, pair.learned)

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
