"""What the path to a node says about each column, with its conditions merged."""

from typing import NamedTuple

from whytree.errors import printable
from whytree.model.conditions import Condition, Region, region_words
from whytree.model.tree import Tree
from whytree.table.schema import Schema

_ANYWHERE = Region()


class Clause(NamedTuple):
    region: Region
    name: str  # the column's, fit to print
    words: str  # such as "over 40 and at most 50"

    def text(self, mention_blanks: bool) -> str:
        blank = mention_blanks and self.region.blank and self.words != "blank"
        return f"{self.name} is {self.words}{' (or blank)' * blank}"


class Paths:
    """Each node's clauses are worked out once, from its parent's."""

    def __init__(self, tree: Tree, schema: Schema, most_categories: int | None) -> None:
        self._tree, self._schema, self._most = tree, schema, most_categories
        self._known: dict[int, dict[int, Clause]] = {0: {}}
        self._parents = tree.parents.tolist()

    def __getitem__(self, node: int) -> dict[int, Clause]:
        """By column, in the order first met."""
        above, ancestor = [], node
        while ancestor not in self._known:
            ancestor = self._parents[ancestor]
            above.append(ancestor)
        for parent in reversed(above):
            path = self._known[parent]
            for child, condition in zip(self._tree.children(parent), self._tree.conditions(parent), strict=True):
                self._known[child] = {**path, condition.column: self._meeting(path, condition)}
        return self._known[node]

    def clause(self, column: int, region: Region) -> Clause:
        own = self._schema[column]
        return Clause(region, printable(own.name), region_words(region, own, self._most))

    def _meeting(self, path: dict[int, Clause], condition: Condition) -> Clause:
        region = path[condition.column].region if condition.column in path else _ANYWHERE
        return self.clause(condition.column, region.meeting(condition))
