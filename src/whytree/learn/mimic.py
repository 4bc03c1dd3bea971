"""A small tree that gives nearly the answers that a forest gives: a global surrogate."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.learn.bagging import mean_of
from whytree.learn.fitting import fit
from whytree.learn.held_out import replayed_draws
from whytree.learn.monotonic import constrained_tree
from whytree.model.best_subtree import best_splits
from whytree.model.decision import DecisionRule
from whytree.model.intervals import NO_INTERVALS
from whytree.model.model import Model
from whytree.model.monotonic import constraints_on, directions_of
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.tree import Tree, pack_trees
from whytree.table.table import Table
from whytree.table.target import Outcome, Target

MIMIC_LEAVES = 12  # few enough to read at a glance
SMALLEST_SEGMENT = 0.01  # of the rows: the rate in a smaller group would be mostly chance
_LEAST_CHANCE = 1e-6  # so that no row has a weight of zero, and is left out
_MAX_ROWS = 50_000  # more would take longer, and hardly move the splits of so small a tree


def mimic_of(forest: Model, table: Table, leaves: int, threads: int, trained: bool | None = None) -> Model:
    """A tree of at most so many leaves, learned from the forest's answers for these rows.

    Its cross-validated score is thus its agreement with the forest. A caller may already know whether the forest was
    `trained` on the rows.
    """
    table, values, groups = _forests_values(forest, table, threads, trained)
    classify = forest.outcome.classes is not None
    answers = forest.decision.labels(values).astype(np.int16) if classify else values[:, 0].copy()
    settings = Settings(criterion="entropy" if classify else "squared_error", max_leaf_nodes=leaves, time=None)
    settings = replace(settings, monotonic_cst=forest.settings.monotonic_cst)
    mimic = fit(table, Target(forest.outcome, answers, groups=groups), settings, threads, scored=True).model
    if classify:
        tree = mimic.trees[0]
        means = _means_that_keep_answers(tree, mimic.walker.leaves(table, threads)[:, 0], values, forest.decision)
        mimic = replace(mimic, packs=(pack_trees([tree.predicting(means)]),))
    return _standing_for(forest, mimic)


def mimic_of_chances(forest: Model, table: Table, label: int, threads: int, most_leaves: int = MIMIC_LEAVES) -> Model:
    """A small tree whose leaves differ most in the forest's probability of one class.

    A forest may never give a rare class, so a tree that learned only its answers would have one leaf. Here each row is
    learned twice, as of the class and as not, with weights that are the forest's probabilities of those.
    """
    table, values, _ = _forests_values(forest, table, threads, None)
    chances = values[:, label].clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    twice = table.take(np.tile(np.arange(table.rows), 2))
    is_of_class = np.repeat(np.array([0, 1], np.int16), table.rows)
    weights = np.concatenate([1 - chances, chances])
    target = Target(Outcome(None, np.array([False, True])), is_of_class, weights)
    smallest = max(1, round(SMALLEST_SEGMENT * twice.rows))
    settings = Settings(prune=False, min_samples_leaf=smallest, time=None)  # the chances have no noise to prune
    if (directions := directions_of(forest.settings, forest.schema, forest.outcome)) is not None:
        settings = replace(settings, monotonic_cst=directions if label else -directions)
    mimic = fit(twice, target, settings, threads).model
    full = mimic.trees[0]
    gains = full.cost_decreases(full.total_weights * full.impurities(settings.criterion))
    mimic = replace(mimic, packs=(pack_trees([full.pruned(best_splits(full, gains, most_leaves))]),))

    # The same splits, with leaves that hold the forest's classes.
    leaves = mimic.walker.leaves(table, threads)[:, 0]
    sums = np.zeros((len(mimic.trees[0]), forest.outcome.width))
    np.add.at(sums, leaves, values)
    counts = np.zeros(sums.shape, np.int64)
    np.add.at(counts, (leaves, forest.decision.labels(values)), 1)
    means = sums / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    tree = mimic.trees[0].with_leaves(counts, counts, means)
    return _standing_for(forest, replace(mimic, outcome=forest.outcome, packs=(pack_trees([tree]),)))


def _standing_for(forest: Model, mimic: Model) -> Model:
    """The mimic with the forest's decision rule, class weights and constraints, since it holds its probabilities."""
    directions = directions_of(forest.settings, forest.schema, forest.outcome)
    if directions is not None and forest.outcome.classes is not None:  # its leaves have been given new values
        tree = constrained_tree(mimic.trees[0], constraints_on(mimic.features, directions))
        mimic = replace(mimic, packs=(pack_trees([tree]),))
    class_weight = "balanced" if isinstance(forest.settings.class_weight, str) else forest.settings.class_weight
    settings = replace(
        mimic.settings,
        class_weight=class_weight,
        monotonic_cst=forest.settings.monotonic_cst,
        monotonic_class=forest.settings.monotonic_class,
    )
    return replace(
        mimic,
        intervals=NO_INTERVALS,  # they would be ranges of the forest's answers, and not of the truth
        settings=settings,
        training=replace(mimic.training, is_mimic=True, conventions=forest.training.conventions),
        decision=forest.decision,
    )


def _forests_values(
    forest: Model, table: Table, threads: int, trained: bool | None
) -> tuple[Table, Array, Array | None]:
    """The rows to learn from, the forest's values for them as for new rows, and any groups of copies among them."""
    if trained is None:
        trained = forest.learned_from(table, threads)
    values = forest.values(table, threads)
    copies = copies_in(encode(table, threads), values[:, 0].copy(), None)  # equal rows get equal values
    groups = None if copies is None else copies.groups
    if trained:
        _take_out_of_bag(values, forest, table, groups, threads)
    rows = np.sort(np.random.default_rng(0).permutation(table.rows)[:_MAX_ROWS])
    return table.take(rows), values[rows], None if groups is None else groups[rows]


def _take_out_of_bag(values: Array, forest: Model, table: Table, copies: Array | None, threads: int) -> None:
    """Replace the forest's predictions for its training rows with those that it makes out of bag.

    On those rows a forest mostly repeats the truth, noise and all. Out of bag it answers as it would for new rows.
    """
    drawn = replayed_draws(forest, table, None)
    if drawn is None and copies is not None:
        drawn = replayed_draws(forest, table, copies)
    if drawn is not None:
        sums, voters = Walker(forest.voting_packs, forest.outcome.width, forest.features).out_of_bag(
            table, drawn, threads
        )
        voted = voters > 0
        values[voted] = forest.calibrated(mean_of(sums, voters)[voted])


def _means_that_keep_answers(tree: Tree, leaves: Array, values: Array, decision: DecisionRule) -> Array:
    """By node, the forest's mean probabilities for the rows in each leaf.

    The leaf's share of the forest's answers would read as a certainty.
    """
    means = np.zeros((len(tree), tree.width))
    np.add.at(means, leaves, values)
    means /= np.maximum(tree.sizes, 1)[:, None]
    # Near a boundary the mean may not give the answer that was scored. The nearest row that does takes its place.
    answers = tree.values.argmax(axis=1)
    given = decision.labels(values)
    for leaf in np.flatnonzero(tree.is_leaf & (decision.labels(means) != answers)).tolist():
        agreeing = values[(leaves == leaf) & (given == answers[leaf])]
        if len(agreeing):  # a small leaf may have leaned on its parent for an answer that none of its rows has
            means[leaf] = agreeing[np.abs(agreeing - means[leaf]).sum(axis=1).argmin()]
    return means
