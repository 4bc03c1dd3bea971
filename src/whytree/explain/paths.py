"""What the path to a node says about each feature, with its conditions merged."""

from typing import NamedTuple, TypeAlias

from whytree.errors import printable
from whytree.features.feature import Feature, Features
from whytree.features.wording import contents_text
from whytree.model.conditions import ANYWHERE, Condition, ListLimit, Region, Threshold, region_words
from whytree.model.tree import Tree
from whytree.table.schema import Kind


class ValueClause(NamedTuple):
    """All that a path requires of one column, or of one part of a date, as a region and in words."""

    region: Region
    name: str  # the feature's, fit to print
    words: str  # such as "over 40 and at most 50"

    def text(self, mention_blanks: bool) -> str:
        """The whole clause, such as "age is over 40 (or blank)"."""
        if mention_blanks and self.region.blank and self.words != "blank":
            return f"{self.name} is {self.words} (or blank)"
        return f"{self.name} is {self.words}"

    def shortened(self, feature: Feature, limit: ListLimit) -> "ValueClause":
        """The same clause, with any long list of the feature's categories cut short."""
        return self._replace(words=region_words(self.region, feature, limit)) if feature.has_categories else self


class TextClause(NamedTuple):
    """All that a path requires of a column of text."""

    region: Region  # which says only whether it is blank
    name: str
    contained: tuple[int, ...]  # the features of the words that it must have
    lacked: tuple[int, ...]  # and of those that it must not
    features: Features
    most_words: int | None  # named in each of the two lists

    @property
    def contents(self) -> str:
        """What follows the name, such as `contains "a", but not "b"`."""
        contained = [self.features[number].word or "" for number in self.contained]
        lacked = [self.features[number].word or "" for number in self.lacked]
        return contents_text(contained, lacked, self.most_words)

    def text(self, mention_blanks: bool) -> str:
        """The whole clause. Blanks need no mention, since a blank text contains no word."""
        if not self.region.present:
            return f"{self.name} is blank"
        if self.contained or self.region.blank:
            return f"{self.name} {self.contents}"
        return f"{self.name} is not blank, and {self.contents}" if self.lacked else f"{self.name} is not blank"

    def shortened(self, feature: Feature, limit: ListLimit) -> "TextClause":
        """The same clause, with any long list of words cut short."""
        return self._replace(most_words=limit.most_of(max(len(self.contained), len(self.lacked))))


Clause: TypeAlias = ValueClause | TextClause


def takes_blank_unsaid(clause: Clause, mention_blanks: bool) -> bool:
    """Whether a blank meets a clause on a value, although its `text` with this option does not say so."""
    return isinstance(clause, ValueClause) and clause.region.blank and not mention_blanks


class Paths:
    """The clauses on the path to each node of a tree. A node's are worked out once, from its parent's."""

    def __init__(self, tree: Tree, features: Features, limit: ListLimit) -> None:
        self._tree = tree
        self._features = features
        self._limit = limit
        self._parents = tree.parents.tolist()
        self._cache: dict[int, dict[int, Clause]] = {0: {}}

    def __getitem__(self, node: int) -> dict[int, Clause]:
        """The node's clauses by feature, in the order that its path meets them. Words come under their column."""
        ancestors = []
        ancestor = node
        while ancestor not in self._cache:
            ancestor = self._parents[ancestor]
            ancestors.append(ancestor)
        for parent in reversed(ancestors):
            path = self._cache[parent]
            for child, condition in zip(self._tree.children(parent), self._tree.conditions(parent), strict=True):
                self._cache[child] = path | self._narrowed(path, condition)
        return self._cache[node]

    def clause(self, number: int, region: Region) -> ValueClause:
        """The clause that holds the feature with this number to a region."""
        feature = self._features[number]
        return ValueClause(region, printable(feature.name), region_words(region, feature, self._limit))

    def _narrowed(self, path: dict[int, Clause], condition: Condition) -> dict[int, Clause]:
        """The one entry of the path that changes when a condition is added."""
        feature = self._features[condition.feature]
        if feature.word is not None or feature.kind == Kind.TEXT:
            return {feature.source: self._narrowed_text(path.get(feature.source), condition)}
        region = path[condition.feature].region if condition.feature in path else ANYWHERE
        return {condition.feature: self.clause(condition.feature, region.meeting(condition))}

    def _narrowed_text(self, clause: Clause | None, condition: Condition) -> TextClause:
        if not isinstance(clause, TextClause):
            name = printable(self._features[condition.feature].name)
            clause = TextClause(ANYWHERE, name, (), (), self._features, self._limit.most)
        if not isinstance(condition, Threshold):
            return clause._replace(region=clause.region.meeting(condition))
        if condition.above:
            return clause._replace(lacked=(*clause.lacked, condition.feature))
        return clause._replace(contained=(*clause.contained, condition.feature))
