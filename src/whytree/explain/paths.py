"""What the path to a node says about each column, with its conditions merged."""

from typing import NamedTuple

from whytree.errors import printable
from whytree.model.conditions import Condition, Region, region_words
from whytree.model.tree import Tree
from whytree.table.schema import Schema

_ANYWHERE = Region()


class Clause(NamedTuple):
    """All that a path requires of one column, as a region and in words."""

    region: Region
    name: str  # the column's, fit to print
    words: str  # such as "over 40 and at most 50"

    def text(self, mention_blanks: bool) -> str:
        """The whole clause, such as "age is over 40 (or blank)"."""
        if mention_blanks and self.region.blank and self.words != "blank":
            return f"{self.name} is {self.words} (or blank)"
        return f"{self.name} is {self.words}"


class Paths:
    """The clauses on the path to each node of a tree. A node's are worked out once, from its parent's."""

    def __init__(self, tree: Tree, schema: Schema, most_categories: int | None) -> None:
        self._tree = tree
        self._schema = schema
        self._most_categories = most_categories
        self._parents = tree.parents.tolist()
        self._cache: dict[int, dict[int, Clause]] = {0: {}}

    def __getitem__(self, node: int) -> dict[int, Clause]:
        """The node's clauses by column, in the order that its path first meets the columns."""
        ancestors = []
        ancestor = node
        while ancestor not in self._cache:
            ancestor = self._parents[ancestor]
            ancestors.append(ancestor)
        for parent in reversed(ancestors):
            path = self._cache[parent]
            for child, condition in zip(self._tree.children(parent), self._tree.conditions(parent), strict=True):
                self._cache[child] = {**path, condition.feature: self._narrowed(path, condition)}
        return self._cache[node]

    def clause(self, place: int, region: Region) -> Clause:
        """The clause that holds the column at this place to a region."""
        column = self._schema[place]
        return Clause(region, printable(column.name), region_words(region, column, self._most_categories))

    def _narrowed(self, path: dict[int, Clause], condition: Condition) -> Clause:
        """The path's clause for a condition's column, once that condition is added."""
        region = path[condition.feature].region if condition.feature in path else _ANYWHERE
        return self.clause(condition.feature, region.meeting(condition))
