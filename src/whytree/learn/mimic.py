"""A small tree that gives nearly the answers that a forest gives."""

import numpy as np

from whytree.learn.bagging import mean_of, out_of_bag
from whytree.learn.fitting import fit
from whytree.learn.jury import draws_again
from whytree.model.model import Model
from whytree.model.settings import Settings
from whytree.table.table import Table
from whytree.table.target import Target

MIMIC_LEAVES = 12
_MOST_ROWS = 50_000


def mimic_of(forest: Model, table: Table, leaves: int, threads: int) -> Model:
    """It learns the forest's answers for these rows, so its cross-validated score is its agreement with the forest."""
    values, classify = forest.values(table, threads), forest.outcome.classes is not None
    if forest.learned_from(table, threads) and (drawn := draws_again(forest, table, None)) is not None:
        # On its own rows a forest mostly repeats the truth, noise and all. Out of bag it answers as for new ones.
        sums, voters = out_of_bag(forest.voting_groves, forest.outcome.width, table, drawn, threads)
        values[voters > 0] = forest.calibrated(mean_of(sums, voters)[voters > 0])
    target = Target(forest.outcome, values.argmax(axis=1).astype(np.int16) if classify else values[:, 0].copy())
    rows = np.sort(np.random.default_rng(0).permutation(table.rows)[:_MOST_ROWS])
    settings = Settings(criterion="entropy" if classify else "squared_error", max_leaf_nodes=leaves)
    return fit(table.take(rows), target.take(rows), settings, threads, scored=True).model
