"""A tree as if/then rules. Every row meets exactly one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, printable
from whytree.explain.paths import Clause, Paths
from whytree.export.text import outcome_text, percent, rounded
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.schema import spelled
from whytree.table.table import Table

if TYPE_CHECKING:
    import polars as pl

_MATTERS = 0.1  # leaves of one class share a rule if their probabilities are all this close
_MOST_IN_REPR = 50


@dataclass(frozen=True, repr=False)
class Rule:
    conditions: tuple[str, ...]  # all must hold; each says so if a blank satisfies it
    prediction: Any
    probability: float | None
    rows: int  # of the training table
    coverage: float  # their share of it
    accuracy: float | None  # the share of them that are of the predicted class
    error: float | None  # for a number, the root mean squared error
    _clauses: dict[int, Clause] = field(compare=False)
    _model: Model = field(compare=False)

    def matches(self, X: Any) -> Array:
        """Which rows meet its conditions."""
        return self._holds(self._model.table_for(X, 1))

    def _holds(self, table: Table) -> Array:
        rows = np.ones(table.rows, bool)
        for column, clause in self._clauses.items():
            rows &= clause.region.holds(table.column(column))
        return rows

    @property
    def brief_conditions(self) -> list[str]:
        """Where training had no blanks, a star stands for "or blank"."""
        had = self._model.training.ranges["blanks"]
        return [
            c.text(bool(had[column])) + "*" * (c.region.blank and not had[column])
            for column, c in self._clauses.items()
        ]

    @property
    def answer(self) -> str:
        if self.probability is None:
            return rounded(self.prediction, self._model.spread)
        return f"{printable(spelled(self.prediction))} ({percent(self.probability)})"

    def __repr__(self) -> str:
        right = (
            f"typical error {rounded(self.error or 0)}"
            if self.accuracy is None
            else f"accuracy {percent(self.accuracy)}"
        )
        conditions = "\n and ".join(self.brief_conditions)
        return (
            f"{f'if   {conditions}' if conditions else 'always'}\nthen {outcome_text(self._model.outcome, self.answer)}"
            f"  [{counted(self.rows, 'row')}: coverage {percent(self.coverage, 1)}, {right}]"
        )


@dataclass(frozen=True, repr=False)
class Rules(Sequence[Rule]):
    """The rules, from the one that covers the most rows."""

    _rules: tuple[Rule, ...]
    _heading: str

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self._rules[index]

    def predict(self, X: Any) -> Array:
        """By the rules alone."""
        model = self[0]._model
        table, classes = model.table_for(X, 1), model.outcome.classes
        answers = np.empty(table.rows, float if classes is None else classes.dtype)
        for rule in self:
            answers[rule._holds(table)] = rule.prediction
        return answers

    def to_dicts(self) -> list[dict[str, Any]]:
        own = ("error",) if self[0].accuracy is None else ("probability", "accuracy")
        return [
            {"conditions": " and ".join(rule.conditions)}
            | {name: getattr(rule, name) for name in ("prediction", "rows", "coverage", *own)}
            for rule in self
        ]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each rule."""
        import polars as pl

        return pl.DataFrame(self.to_dicts(), infer_schema_length=None)

    def _text(self, most: int) -> str:
        starred = any(text.endswith("*") for rule in self[:most] for text in rule.brief_conditions)
        parts = [self._heading, *map(repr, self[:most]), "* or blank, which no training row was" * starred]
        return "\n\n".join(filter(None, [*parts, f"... and {len(self) - most:,} more" * (len(self) > most)]))

    def __str__(self) -> str:
        return self._text(len(self))

    def __repr__(self) -> str:
        return self._text(_MOST_IN_REPR)


class _Group(NamedTuple):
    """Sibling subtrees that one rule can stand for."""

    nodes: list[int]
    answer: float  # the class's place, or the number
    low: float  # the range of its leaves' probabilities
    high: float


def rules_of(model: Model, number: int = 0, most_categories: int | None = None) -> Rules:
    tree = model.tree(number)
    paths, weights = Paths(tree, model.schema, most_categories), tree.total_weights
    shares = (weights / weights[0] * tree.is_leaf)[:, None]
    predicted = tree.summed_up(tree.values * shares) * (weights[0] / weights)[:, None]  # by node, its leaves' mean
    rules = [_rule(model, tree, group, _clauses(tree, paths, group.nodes), predicted) for group in _groups(tree)]
    heading = f"These are the rules of tree {number} alone, and not of the whole forest." * model.settings.forest
    return Rules(tuple(sorted(rules, key=lambda rule: -rule.rows)), heading)


def _clauses(tree: Tree, paths: Paths, siblings: list[int]) -> dict[int, Clause]:
    """Siblings' paths differ only in the column that their parent splits on."""
    clauses = dict(paths[siblings[0]])
    if len(siblings) > 1:
        column = int(tree.columns[tree.parents[siblings[0]]])
        region = reduce(Region.joined, (paths[node][column].region for node in siblings))
        clauses[column] = paths.clause(column, region)
    return clauses


def _rule(model: Model, tree: Tree, group: _Group, clauses: dict[int, Clause], predicted: Array) -> Rule:
    nodes, classes = group.nodes, model.outcome.classes
    rows, shares = int(tree.sizes[nodes].sum()), tree.total_weights[nodes] / tree.total_weights[nodes].sum()
    conditions, coverage = tuple(clause.text(True) for clause in clauses.values()), rows / int(tree.sizes[0])
    if classes is None:
        errors = np.hypot(tree.deviations[nodes], tree.means[nodes, 0] - group.answer) * np.sqrt(shares)
        return Rule(
            conditions, group.answer, None, rows, coverage, None, float(np.hypot.reduce(errors)), clauses, model
        )
    label = int(group.answer)
    probability = min(max(float(shares @ predicted[nodes, label]), group.low), group.high)  # despite rounding
    accuracy = int(tree.counts[nodes, label].sum()) / rows
    return Rule(conditions, classes.item(label), probability, rows, coverage, accuracy, None, clauses, model)


def _groups(tree: Tree) -> Iterator[_Group]:
    """From the leaves up, siblings that say the same are merged, and stand for their parent if none is left out."""
    answers = (tree.values[:, 0] if tree.is_regression else tree.values.argmax(axis=1)).tolist()
    shares = tree.values.max(axis=1).tolist()
    whole = {
        leaf: _Group([leaf], answers[leaf], shares[leaf], shares[leaf])
        for leaf in np.flatnonzero(tree.is_leaf).tolist()
    }
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        groups: list[_Group] = []
        for new in sorted((whole.pop(child) for child in tree.children(node) if child in whole), key=lambda g: g[1:]):
            last = groups[-1] if groups else None
            if last and last.answer == new.answer and max(last.high, new.high) - last.low <= _MATTERS:
                last.nodes.extend(new.nodes)
                groups[-1] = last._replace(high=max(last.high, new.high))
            else:
                groups.append(new)
        if groups and len(groups[0].nodes) == tree.branches[node]:
            whole[node] = groups[0]._replace(nodes=[node])
        else:
            yield from groups
    yield from whole.values()
