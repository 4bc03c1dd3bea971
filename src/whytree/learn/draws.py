"""The rows that a forest's trees drew. They are not kept, but drawn again from each tree's seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whytree.arrays import Array
from whytree.features.feature import Features
from whytree.kernels.compiler.lanes import LANES
from whytree.kernels.grow.random_draws import draw_again
from whytree.learn.growing import sampler_for, seeds_for
from whytree.model.model import Model
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.model.tree import Tree, pack_trees
from whytree.table.table import Table

# So many trees are checked against the table's order. Two rows that changed places go unnoticed only if every one of
# these drew both or neither, and each check costs a walk of the whole table.
_TREES_CHECKED = 8


@dataclass(frozen=True, eq=False)
class Draws:
    """How some adjacent trees of a forest drew from the table on which they grew."""

    trees: range  # their numbers in the forest
    settings: Settings
    fingerprint: str  # of that table
    n_rows: int  # that had weight
    groups: Array | None = None  # of those rows, with any copies
    places: Array | None = None  # of those rows in the user's table, if it had others

    @property
    def seeds(self) -> Array:
        return seeds_for(self.settings, self.trees.stop)[self.trees.start :]

    def counts(self) -> Iterator[Array]:
        """For each tree, how often it drew each row. The one array is filled again for each."""
        sampler = sampler_for(self.settings, self.n_rows, self.groups)
        counts = np.ones(self.n_rows + LANES, np.int32)  # padded, since the kernel stores whole lanes
        for seed in self.seeds:
            if sampler.draws:
                draw_again(sampler, seed, counts)
            yield counts[: self.n_rows]

    def bits(self) -> Array:
        """By tree, a bit for each row that it drew."""
        return np.array([np.packbits(counts > 0, bitorder="little") for counts in self.counts()])

    def samples(self) -> list[Array]:
        """For each tree, the places in the user's table of the rows that it drew, each as often as it was drawn."""
        places = (np.arange(self.n_rows) if self.places is None else self.places).astype(np.int32)
        return [np.repeat(places, counts) for counts in self.counts()]

    def match_sizes(self, forest: Sequence[Tree]) -> bool:
        """Whether each tree holds as many rows as these draws would give it. Other draws seldom would."""
        pairs = zip(self.trees, self.counts(), strict=True)
        return all(_rows_in(forest[number]) == np.count_nonzero(counts) for number, counts in pairs)

    def match_order(self, forest: Sequence[Tree], table: Table, features: Features) -> bool:
        """Whether these draws from this table give each leaf of the first few trees the rows that it counted."""
        checked = [forest[number] for number in self.trees[:_TREES_CHECKED]]
        leaves = Walker([pack_trees(checked)], checked[0].width, features).leaves(table, 1)
        return all(map(_fill_its_leaves, checked, leaves.T, self.counts()))

    def joined(self, later: "Draws") -> "Draws | None":
        """These and the draws of the next trees from the same rows as one, or None if they were made another way."""
        is_same_way = _way_of(self.settings) == _way_of(later.settings)
        if is_same_way and self.trees.stop == later.trees.start and _are_equal(self.places, later.places):
            return replace(self, trees=range(self.trees.start, later.trees.stop))
        return None

    def share_rows_with(self, other: "Draws") -> bool:
        """Whether both are from the same rows in the same groups, though the rows may be in another order."""
        is_same_table = self.fingerprint == other.fingerprint and self.n_rows == other.n_rows
        return is_same_table and _are_equal(self.groups, other.groups)


def presumed_draws(model: Model, groups: Array | None) -> Draws | None:
    """A forest's draws, if all of its trees drew as its settings say, from rows in these groups."""
    trees = range(len(model.trees))
    draws = Draws(trees, model.grown_settings, model.training.fingerprint, model.training.rows, groups)
    return draws if not model.is_imported and draws.match_sizes(model.trees) else None


def _way_of(settings: Settings) -> tuple[object, ...]:
    """All in the settings that the draws depend on. A `max_samples` of 1 is a row, and one of 1.0 is all of them."""
    max_samples = settings.given_max_samples
    return settings.random_state, settings.bootstrap, max_samples, isinstance(max_samples, float)


def _rows_in(tree: Tree) -> int:
    """The size of a tree's root, without summing every other node."""
    return int(tree.leaf_stats["rows"].sum()) // tree.n_targets


def _fill_its_leaves(tree: Tree, leaves: Array, counts: Array) -> bool:
    """Whether the drawn rows, which reach these leaves, give each as many as it counted in training."""
    return np.array_equal(np.bincount(leaves[counts > 0], minlength=len(tree)), tree.sizes * tree.is_leaf)


def _are_equal(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)
