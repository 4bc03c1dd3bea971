"""A forest's mixture: the settings with which each run of its trees was grown."""

from collections import Counter
from itertools import accumulate, chain, groupby, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whytree.model.golden import golden_places


class Recipe(NamedTuple):
    """The settings that may differ from one of a forest's trees to another."""

    max_features: int
    min_samples_leaf: int | float
    splitter: str
    word_share: float = 0.0
    trusts_categories: bool = False

    def as_settings(self) -> dict[str, Any]:
        """By name, the usual three, and any other that is in use."""
        return {name: value for name, value in self._asdict().items() if value or name not in self._field_defaults}


class Component(NamedTuple):
    """Some adjacent trees that have one recipe."""

    recipe: Recipe
    n_trees: int
    corrects: bool = False  # whether they learned targets that were moved by the errors of the trees that do not

    def to_dict(self) -> dict[str, Any]:
        return {
            "n_estimators": self.n_trees,
            **self.recipe.as_settings(),
            **({"corrects": True} if self.corrects else {}),
        }

    @classmethod
    def from_dict(cls, described: dict[str, Any]) -> "Component":
        recipe = Recipe(**{name: value for name, value in described.items() if name in Recipe._fields})
        return cls(recipe, described["n_estimators"], described.get("corrects", False))


Mixture: TypeAlias = tuple[Component, ...]  # in the order of the trees


def heaviest(mixture: Mixture) -> Recipe:
    """The recipe of the most trees. Of equals it is the first."""
    return uncorrected(mixture)[0].recipe


def uncorrected(mixture: Mixture) -> Mixture:
    """As many trees of each recipe, none of which corrects the others, with the heaviest recipe first."""
    n_trees = dict.fromkeys((component.recipe for component in mixture), 0)
    for component in mixture:
        n_trees[component.recipe] += component.n_trees
    return tuple(Component(recipe, n_trees[recipe]) for recipe in sorted(n_trees, key=lambda recipe: -n_trees[recipe]))


def resized(mixture: Mixture, n_trees: int) -> Mixture:
    """The mixture in the same proportions, as nearly as exactly so many trees allow."""
    ends = list(accumulate((component.n_trees for component in mixture), initial=0))
    new_ends = [-(-end * n_trees // ends[-1]) for end in ends]  # rounded up, which favours the first
    sizes = [stop - start for start, stop in pairwise(new_ends)]
    return tuple(component._replace(n_trees=size) for component, size in zip(mixture, sizes, strict=True) if size)


def continued(mixture: Mixture, n_trees: int) -> Mixture:
    """The mixture of so many further trees, with those that correct last.

    Each is like an old one, picked by the golden ratio. That keeps the proportions even if trees come one at a time.
    """
    old = by_tree(mixture)
    places = golden_places(np.arange(len(old), len(old) + n_trees), len(old)).tolist()
    counts = Counter((old[place].corrects, old[place].recipe) for place in places)
    in_order = sorted(counts, key=lambda kind: kind[0])
    return tuple(Component(recipe, counts[corrects, recipe], corrects) for corrects, recipe in in_order)


def joined(*mixtures: Mixture) -> Mixture:
    """One mixture after another, with equal neighbours as one component."""
    runs = groupby(chain(*mixtures), lambda component: (component.recipe, component.corrects))
    return tuple(Component(recipe, sum(each.n_trees for each in run), corrects) for (recipe, corrects), run in runs)


def by_tree(mixture: Mixture) -> list[Component]:
    """The component of each tree."""
    return [component for component in mixture for _ in range(component.n_trees)]
