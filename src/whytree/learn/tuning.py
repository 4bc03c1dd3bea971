"""Choose a forest's mixture, by growing a few trees with each of a few recipes.

docs/accuracy.md describes the method, and the tables on which its trade-offs were set.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.learn.context import Grown, TrainingContext
from whytree.learn.growing import features_tried
from whytree.learn.trials import MIN_ROWS, TREES_PER_HALF, Trial, TrialRows, disagreements, run_trials
from whytree.model.mixture import Component, Mixture, Recipe, resized

# These bound the time that tuning adds to a fit.
_ROUNDS = 3
_MAX_FOLLOW_UPS = 2  # recipes in each round after the first

# The steps are coarse, since a few trees can tell apart only settings that differ much.
_FIRST_LEAF_SIZE = 5  # Breiman's for regression
_LEAF_SIZE_FACTOR = 4
_FEATURES_FACTOR = 2
_WORD_SHARE = 0.85  # where words say more than the other columns, a forest does better if so many nodes try only words
# Trees that trust categories fit their noise too. That averages out only if the trees differ as much as they can.
_TRUSTING_FEATURES = 1
_MANY_CATEGORIES_SHARE = 0.25  # of the features. A node that tries only one would seldom meet fewer.
_TRUSTING_LEAF_SIZE = 3

_PORTIONS = 10  # a forest is shared out among the recipes in so many equal parts
_LEAST_STRETCH = 0.01  # so that on pure noise, where every stretch is 0, the trees still go somewhere

# A trial's loss is raised by so many times its luck. Deep trees have the most, so where a trial cannot tell the
# recipes apart, steadier ones win.
_CAUTION = 3.0
# The share of the loss that a recipe must save for each doubling of the time. It is more for calibrated votes, since
# calibration recovers some of what bolder trees would gain.
_TIME_PRICE = 0.04
_CALIBRATED_TIME_PRICE = 0.05
# Where classes hardly overlap, the votes of varied trees are timid but in the right order. Calibration sharpens those
# more than a trial's few votes can show, so a recipe gets this share of the loss off for each e-fold of its variety.
_VARIETY_CREDIT = 0.5
_LOSS_FLOOR = 0.01  # of the always-guess loss: differences in a loss far below this matter to nobody
_NODE_OVERHEAD = 2  # the work at a node besides the search, such as partitioning its rows, counted in columns searched

# Where classes can be told apart this well, a tree's errors come from the rows that it missed and not from noise. Each
# then draws more rows, and so sees about five sixths of them in place of two thirds.
_CLEAN_LOSS = 0.25
_CLEAN_DRAWS = 1.8
_MIN_TREES_TO_DRAW_MORE = 100  # which still leave each row out of about sixteen bags


class Tuned(NamedTuple):
    """What tuning chose."""

    mixture: Mixture  # with the heaviest recipe first
    max_samples: float | None  # if it chose that
    first_trees: list[Grown]  # that recipe's trial trees, if they can be the forest's first


@dataclass(frozen=True, eq=False)
class _Result:
    """A recipe's trial."""

    recipe: Recipe
    trial: Trial
    cost: float  # in proportion to the time for a tree


def starting_recipe(context: TrainingContext) -> Recipe:
    """The user's values, and Breiman's for whatever was left to "auto"."""
    settings = context.settings
    max_features = settings.max_features
    if max_features == "auto":
        max_features = "sqrt" if context.target.outcome.classes is not None else 1 / 3
    return Recipe(
        max_features=features_tried(max_features, context.n_dense_features),
        min_samples_leaf=1 if isinstance(settings.min_samples_leaf, str) else settings.min_samples_leaf,
        splitter="best" if settings.splitter == "auto" else settings.splitter,
    )


def can_tune(context: TrainingContext) -> bool:
    """Whether there is a setting to choose, out-of-bag rows to judge it on, and a forest as large as a trial."""
    settings = context.settings
    return (
        settings.leaves_a_choice
        and settings.bootstrap
        and context.rows >= MIN_ROWS
        and settings.n_estimators >= 2 * TREES_PER_HALF
    )


def tune(context: TrainingContext, samples: Sequence[TrialRows]) -> Tuned:
    """The mixture of the recipes tried that promises the least loss."""
    results = _explore(context, samples)
    # Each recipe was judged as if it were calibrated by itself. The forest is calibrated as one, so a recipe whose
    # votes had to be toned down gets fewer trees.
    stretches = np.array([result.trial.stretch for result in results]) + _LEAST_STRETCH
    weights = np.ceil(_portions(results, context) * stretches / _LEAST_STRETCH).astype(np.int64)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
    in_proportion = tuple(Component(results[place].recipe, int(weights[place])) for place in order)
    mixture = resized(in_proportion, context.settings.n_estimators)

    leader = results[order[0]]
    if _draws_more(leader, context):
        return Tuned(mixture, _CLEAN_DRAWS, [])
    is_whole_table = len(samples[0].learned) == context.rows
    has_room = mixture[0].n_trees >= 4 * TREES_PER_HALF  # even if half of its trees are to correct the others
    is_free = context.directions is None  # a trial's trees are not held to constraints
    return Tuned(mixture, None, leader.trial.halves if is_whole_table and has_room and is_free else [])


def _explore(context: TrainingContext, samples: Sequence[TrialRows]) -> list[_Result]:
    """Trials of Breiman's values and of a step in each direction. Only the directions that win are followed."""
    start = _with_word_share(starting_recipe(context), context, samples)
    steps = [*_first_steps(start, context), *_trusting_steps(start, context, samples)]
    results = _results([start, *steps], context, samples)
    best, *challengers = results
    for _ in range(_ROUNDS - 1):
        winners = _winners(challengers, best, context)
        if not winners:
            break
        tried = {result.recipe for result in results}
        follow_ups = _follow_ups(best.recipe, [winner.recipe for winner in winners], context)
        recipes = [recipe for recipe in follow_ups if recipe not in tried][:_MAX_FOLLOW_UPS]
        if not recipes:
            break
        best = winners[0]
        challengers = _results(recipes, context, samples)
        results += challengers
    return results


def _with_word_share(start: Recipe, context: TrainingContext, samples: Sequence[TrialRows]) -> Recipe:
    """The start, with words given the lead if that does better. It is settled first, since the rest depends on it."""
    has_both_kinds = context.coded.features.n_sparse > 0 and not context.has_only_words
    if not has_both_kinds or context.settings.max_features != "auto":
        return start
    plain, worded = _results([start, start._replace(word_share=_WORD_SHARE)], context, samples)
    saving, _ = worded.trial.saving_over(plain.trial)
    return worded.recipe if saving > 0 else start


def _first_steps(start: Recipe, context: TrainingContext) -> list[Recipe]:
    """Larger leaves, more columns, and more columns with random cuts, as far as the user left them open."""
    more_features = _with_more_features(start, context)
    steps = [_with_larger_leaves(start, context), more_features]
    if context.settings.splitter == "auto" and context.has_ordered_values:
        steps.append(more_features._replace(splitter="random"))
    return [step for step in steps if step != start]


def _trusting_steps(start: Recipe, context: TrainingContext, samples: Sequence[TrialRows]) -> list[Recipe]:
    """The recipe that trusts categories, if a good share of the features have many, and those alone beat guessing."""
    has_many = context.has_many_categories
    is_open = context.settings.min_samples_leaf == context.settings.max_features == "auto"
    if not is_open or np.count_nonzero(has_many) < _MANY_CATEGORIES_SHARE * context.n_dense_features:
        return []
    leaf_size = round(_TRUSTING_LEAF_SIZE * context.target.rows_per_case)
    trusting = start._replace(max_features=_TRUSTING_FEATURES, min_samples_leaf=leaf_size, trusts_categories=True)
    (alone,) = _results([_with_larger_leaves(trusting, context)], context.without(~has_many), samples)
    return [trusting] if alone.trial.losses.sum() + _CAUTION * alone.trial.luck < 1 - _LOSS_FLOOR else []


def _with_larger_leaves(recipe: Recipe, context: TrainingContext) -> Recipe:
    if context.settings.min_samples_leaf != "auto":
        return recipe
    first_size = round(_FIRST_LEAF_SIZE * context.target.rows_per_case)
    return recipe._replace(min_samples_leaf=max(first_size, _LEAF_SIZE_FACTOR * recipe.min_samples_leaf))


def _with_more_features(recipe: Recipe, context: TrainingContext) -> Recipe:
    if context.settings.max_features != "auto":
        return recipe
    return recipe._replace(max_features=min(context.n_dense_features, _FEATURES_FACTOR * recipe.max_features))


def _follow_ups(start: Recipe, winners: list[Recipe], context: TrainingContext) -> list[Recipe]:
    """The next recipes: the best step from `start` taken again, and taken together with the second best."""
    best = winners[0]
    recipes = []
    if best.min_samples_leaf != start.min_samples_leaf:
        recipes.append(_with_larger_leaves(best, context))
        recipes.append(_with_more_features(best, context))
    elif best.max_features != start.max_features:
        recipes.append(_with_more_features(best, context))
        recipes.append(_with_larger_leaves(best, context))  # which may help now that the splits are better
    if len(winners) > 1:
        changes = {name: value for name, value in best._asdict().items() if value != getattr(start, name)}
        recipes.insert(1, winners[1]._replace(**changes))
    return list(dict.fromkeys(recipes))


def _winners(challengers: list[_Result], best: _Result, context: TrainingContext) -> list[_Result]:
    """The challengers that beat the best so far, with the widest margin first."""
    results = [best, *challengers]
    losses = _priced_losses(results, context)
    return [results[place] for place in np.argsort(losses, kind="stable").tolist() if losses[place] < losses[0]]


def _priced_losses(results: list[_Result], context: TrainingContext) -> Array:
    """Each trial's loss, with charges for its luck and its time, and credit for what it understates."""
    losses = np.array([result.trial.losses.sum() for result in results])
    least = losses.min()
    at_stake = max(0.0, min(least, 1 - least)) + _LOSS_FLOOR  # a forest that explains little is judged by that little
    doublings = np.log2([result.cost for result in results])
    time_price = _CALIBRATED_TIME_PRICE if context.calibrates else _TIME_PRICE
    if context.calibrates:
        variety = np.log([result.trial.variety or _LOSS_FLOOR for result in results])
        losses -= _VARIETY_CREDIT * least * max(0.0, 1 - 2 * least) * variety
    luck = np.array([result.trial.luck for result in results])
    return losses + _CAUTION * luck + time_price * at_stake * doublings


def _portions(results: list[_Result], context: TrainingContext) -> Array:
    """By recipe, its portions of the forest. Each portion in turn goes to the recipe that then leaves the least loss.

    A mixture's squared error is the mean of its parts' errors, less half of their mean squared disagreement. It also
    hedges against luck. That works less on a noisy table, where luck is mostly in the rows that all trials drew.
    """
    losses = _priced_losses(results, context)
    distances = disagreements([result.trial for result in results])
    luck = np.array([result.trial.luck for result in results])
    hedged_share = 1 - np.clip(min(result.trial.losses.sum() for result in results), 0, 1) ** 2
    one_more = np.eye(len(results))
    portions = np.zeros(len(results))
    for n_portions in range(1, _PORTIONS + 1):
        shares = (portions + one_more) / n_portions  # by the recipe that gets this portion, and by recipe
        savings = (shares @ distances * shares).sum(axis=1) / 2
        savings += _CAUTION * hedged_share * (shares @ luck - np.sqrt(shares**2 @ luck**2))
        portions[(shares @ losses - savings).argmin()] += 1
    return portions.astype(np.int64)


def _draws_more(leader: _Result, context: TrainingContext) -> bool:
    """Whether each tree should draw more rows than the table has."""
    settings = context.settings
    return (
        settings.max_samples == "auto"
        and settings.n_estimators >= _MIN_TREES_TO_DRAW_MORE
        and context.target.outcome.classes is not None
        and leader.recipe.min_samples_leaf == 1
        and _LOSS_FLOOR < leader.trial.losses.sum() < _CLEAN_LOSS
    )


def _results(recipes: list[Recipe], context: TrainingContext, samples: Sequence[TrialRows]) -> list[_Result]:
    trials = run_trials([context.using(**recipe._asdict()) for recipe in recipes], samples, "Choosing settings")
    return [
        _Result(recipe, trial, _cost(recipe, trial.halves[0])) for recipe, trial in zip(recipes, trials, strict=True)
    ]


def _cost(recipe: Recipe, half: Grown) -> float:
    """A number in proportion to the time for a tree: the work at each level, times the depth of a balanced tree.

    Asking a clock would make the choice differ from run to run.
    """
    nodes_per_tree = len(half.packed.nodes) / TREES_PER_HALF
    depth = math.log2(2 + nodes_per_tree)  # the 2 keeps a single leaf from costing nothing
    return (recipe.max_features + _NODE_OVERHEAD) * depth
