"""A small tree that gives nearly the answers that a forest gives: a global surrogate."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.learn.bagging import mean_of
from whytree.learn.fitting import fit
from whytree.learn.held_out import replayed_draws
from whytree.model.intervals import NO_INTERVALS
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.tree import pack_trees
from whytree.table.table import Table
from whytree.table.target import Target

MIMIC_LEAVES = 12  # few enough to read at a glance
_MAX_ROWS = 50_000  # more would take longer, and hardly move the splits of so small a tree


def mimic_of(forest: Model, table: Table, leaves: int, threads: int, trained: bool | None = None) -> Model:
    """A tree of at most so many leaves, learned from the forest's answers for these rows.

    Its cross-validated score is thus its agreement with the forest. A caller may already know whether the forest was
    `trained` on the rows.
    """
    if trained is None:
        trained = forest.learned_from(table, threads)
    values = forest.values(table, threads)
    copies = copies_in(encode(table, threads), values[:, 0].copy(), None)  # equal rows get equal values
    groups = None if copies is None else copies.groups
    if trained:
        _take_out_of_bag(values, forest, table, groups, threads)
    rows = np.sort(np.random.default_rng(0).permutation(table.rows)[:_MAX_ROWS])
    table = table.take(rows)
    values = values[rows]

    classify = forest.outcome.classes is not None
    answers = values.argmax(axis=1).astype(np.int16) if classify else values[:, 0].copy()
    settings = Settings(criterion="entropy" if classify else "squared_error", max_leaf_nodes=leaves, time=None)
    target = Target(forest.outcome, answers, groups=None if groups is None else groups[rows])
    mimic = fit(table, target, settings, threads, scored=True).model
    if classify:
        return _with_probabilities(mimic, table, values, threads)
    return replace(mimic, intervals=NO_INTERVALS)  # they would be ranges of the forest's answers, and not of the truth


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


def _with_probabilities(mimic: Model, table: Table, values: Array, threads: int) -> Model:
    """The mimic, with each leaf giving the forest's mean probabilities there.

    The leaf's share of the forest's answers would read as a certainty.
    """
    tree = mimic.trees[0]
    means = np.zeros((len(tree), tree.width))
    np.add.at(means, mimic.walker.leaves(table, threads)[:, 0], values)
    means /= np.maximum(tree.sizes, 1)[:, None]
    # In a near tie the likeliest class may not be the leaf's answer. Swapping the two keeps the answer that was scored.
    nodes = np.arange(len(tree))
    likeliest = means.argmax(axis=1)
    answers = tree.values.argmax(axis=1)
    means[nodes, likeliest], means[nodes, answers] = means[nodes, answers], means[nodes, likeliest]
    return replace(mimic, packs=(pack_trees([tree.predicting(means)]),))
