"""A small tree that gives nearly the answers that a forest gives."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.learn.bagging import mean_of
from whytree.learn.fitting import fit
from whytree.learn.held_out import draws_again
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.tree import pack_trees
from whytree.table.table import Table
from whytree.table.target import Target

MIMIC_LEAVES = 12
_MOST_ROWS = 50_000


def mimic_of(forest: Model, table: Table, leaves: int, threads: int, trained: bool | None = None) -> Model:
    """It learns the forest's answers for these rows, so its cross-validated score is its agreement with the forest.

    A caller may already know whether the forest was `trained` on them.
    """
    values, classify = forest.values(table, threads), forest.outcome.classes is not None
    trained = forest.learned_from(table, threads) if trained is None else trained
    if trained and (drawn := draws_again(forest, table, None)) is not None:
        # On its own rows a forest mostly repeats the truth, noise and all. Out of bag it answers as for new ones.
        sums, voters = Walker(forest.voting_packs, forest.outcome.width).out_of_bag(table, drawn, threads)
        values[voters > 0] = forest.calibrated(mean_of(sums, voters)[voters > 0])
    rows = np.sort(np.random.default_rng(0).permutation(table.rows)[:_MOST_ROWS])
    table, values = table.take(rows), values[rows]
    target = Target(forest.outcome, values.argmax(axis=1).astype(np.int16) if classify else values[:, 0].copy())
    settings = Settings(criterion="entropy" if classify else "squared_error", max_leaf_nodes=leaves)
    mimic = fit(table, target, settings, threads, scored=True).model
    return _with_probabilities(mimic, table, values, threads) if classify else mimic


def _with_probabilities(mimic: Model, table: Table, values: Array, threads: int) -> Model:
    """Each leaf gives the forest's mean probabilities there. A share of its answers would read as a certainty."""
    tree, nodes = mimic.trees[0], np.arange(len(mimic.trees[0]))
    means = np.zeros((len(tree), tree.width))
    np.add.at(means, mimic.walker.leaves(table, threads)[:, 0], values)
    means /= np.maximum(tree.sizes, 1)[:, None]
    top, answers = means.argmax(axis=1), tree.values.argmax(axis=1)
    means[nodes, top], means[nodes, answers] = means[nodes, answers], means[nodes, top]  # a near tie keeps its answer
    return replace(mimic, packs=(pack_trees([tree.predicting(means)]),))
