"""A tree as if/then rules. Every row meets exactly one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from whytree.arrays import Array
from whytree.display import ShortTuple, Shown, Text
from whytree.errors import counted, printable
from whytree.explain.paths import Clause, Paths, TextClause, takes_blank_unsaid
from whytree.export.decisions import decision_notes
from whytree.export.text import (
    CORRECTING_NOTE,
    counts_text,
    outcome_text,
    percent,
    printable_classes,
    probability_text,
    reading_limit,
    rounded,
)
from whytree.export.tree_summary import branch_words, pooled_text, summary_heading
from whytree.features.feature import Features
from whytree.model.conditions import WHOLE_LISTS, ListLimit, Region
from whytree.model.decision import DecisionRule
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.model.tree_summary import MOST_SHOWN_WHOLE, TreeSummary, check_leaves, summary_of
from whytree.table.schema import spelled
from whytree.table.table import Table

if TYPE_CHECKING:
    import polars as pl

_PROBABILITY_TOLERANCE = 0.1  # leaves of one class share a rule if their probabilities are all this close
_RATIO_TOLERANCE = 1.5  # unless another class is so many times likelier in one, as at 4% and 1%,
_STANDARD_ERRORS = 2  # and by more than chance would explain
_HOW_TO_SEE_ALL = "`whytree rules --all` prints every rule (in Python, to_text() of the rules)."


class _Rows:
    """A table's rows, to be tested against clauses. Their features are derived only once."""

    def __init__(self, features: Features, table: Table) -> None:
        self._features = features
        self._table = table
        self._dense = features.dense_table(table)

    def meeting(self, clauses: dict[int, Clause]) -> Array:
        """Which rows meet all of these clauses."""
        if self._table.is_thin:
            return self._stored_meeting(clauses)
        meets_all = np.ones(self._table.rows, bool)
        for feature, clause in clauses.items():
            meets_all &= clause.region.holds(self._dense.column(feature))
            if isinstance(clause, TextClause):
                meets_all &= self._count_of(clause.contained) == len(clause.contained)
                meets_all &= self._count_of(clause.lacked) == 0
        return meets_all

    def _stored_meeting(self, clauses: dict[int, Clause]) -> Array:
        """`meeting` for a sparse table. A row fails the clauses that a 0 does, but for those of its stored values."""
        by_column = self._table.stored_by_column
        n_failed = np.zeros(self._table.rows, np.int64)
        n_failed_by_zeros = 0
        for column, clause in clauses.items():
            stored = slice(by_column.indptr[column], by_column.indptr[column + 1])
            zero_fails = int(not clause.region.holds(0.0))
            n_failed_by_zeros += zero_fails
            n_failed[by_column.indices[stored]] += ~clause.region.holds(by_column.data[stored]) - zero_fails
        return n_failed == -n_failed_by_zeros

    @cached_property
    def _words(self) -> Any:
        return self._features.sparse_matrix(self._table).tocsc()

    def _count_of(self, words: tuple[int, ...]) -> Array:
        """By row, how many of the words with these features it has."""
        holders = self._words[:, np.array(words) - self._features.n_dense].indices if words else np.empty(0, np.int64)
        return np.bincount(holders, minlength=self._table.rows)


@dataclass(frozen=True, repr=False)
class Rule(Shown):
    """The conditions that lead to one answer, and how well that answer fits the training rows that meet them.

    conditions: the conditions in words, all of which must hold. One that a blank satisfies says so.
    prediction: the class or the number that the model gives.
    probability: that class's probability, or None for a number. With class weights, it is the class's true share of the
        rows, if the model knows that.
    rows: how many training rows meet the conditions.
    coverage: their share of all the training rows.
    accuracy: the share of them that are of the predicted class, or None for a number.
    error: for a number, the root mean squared error on them. It is None for a class.
    weighted_probability: with class weights, the probability that `predict_proba` gives. Otherwise it is None.
    """

    conditions: tuple[str, ...]
    prediction: Any
    probability: float | None
    rows: int
    coverage: float
    accuracy: float | None
    error: float | None
    weighted_probability: float | None
    _clauses: dict[int, Clause] = field(compare=False)
    _model: Model = field(compare=False)

    def matches(self, X: Any) -> Array:
        """Return an array that says, for each row, whether it meets the rule's conditions.

        X: a table with the columns that the model learned from.
        """
        return _Rows(self._model.features, self._model.table_for(X, 1)).meeting(self._clauses)

    @property
    def brief_conditions(self) -> list[str]:
        """Its conditions, with a star in place of "or blank" where the column had no blanks in training."""
        return _brief_conditions(self._model, self._clauses, WHOLE_LISTS)

    @property
    def answer(self) -> str:
        """Its prediction in words, with the probability if it is a class."""
        if self.probability is None:
            return rounded(self.prediction, self._model.spread)
        figure = self.probability if self.weighted_probability is None else self.weighted_probability
        return f"{printable(spelled(self.prediction))} ({probability_text(self._model, figure, self.accuracy)})"

    def __str__(self) -> str:
        return self._printed().text

    def _printed(self) -> "PrintedRule":
        return PrintedRule(
            _brief_conditions(self._model, self._clauses, reading_limit(self._model)), self._conclusion()
        )

    def _conclusion(self) -> str:
        """What follows "then"."""
        if self.accuracy is None:
            name = "typical error" if self._model.loss is None else "RMSE"  # which is not the loss that was chosen
            quality = f"{name} {rounded(self.error or 0)}"
        else:
            is_by_weight = self._model.is_imported and self._model.is_weighted
            quality = f"{'weighted ' if is_by_weight else ''}accuracy {percent(self.accuracy)}"
        figures = f"{counted(self.rows, 'row')}: coverage {percent(self.coverage, 1)}, {quality}"
        return f"{outcome_text(self._model.outcome, self.answer)}  [{figures}]"

    def _field_names(self) -> list[str]:
        """The fields that go into a dict or a frame, after its conditions."""
        names = ["prediction", "rows", "coverage"]
        names += ["error"] if self.accuracy is None else ["probability", "accuracy"]
        if self.weighted_probability is not None:
            names.append("weighted_probability")
        return names


def _brief_conditions(model: Model, clauses: dict[int, Clause], limit: ListLimit) -> list[str]:
    """The clauses in words, with a star for a blank that training never had, and any long lists cut short."""
    texts = []
    for feature, clause in clauses.items():
        had_blanks = bool(model.had_blanks[feature])
        star = "*" if takes_blank_unsaid(clause, had_blanks) else ""
        shown = clause if limit.most is None else clause.shortened(model.features[feature], limit)
        texts.append(shown.text(mention_blanks=had_blanks) + star)
    return texts


class PrintedRule(NamedTuple):
    """A rule as people read it."""

    conditions: list[str]
    conclusion: str

    @property
    def text(self) -> str:
        conditions = "\n and ".join(self.conditions)
        premise = f"if   {conditions}" if conditions else "always"
        return f"{premise}\nthen {self.conclusion}"


class SummaryRules(NamedTuple):
    """A tree's summary, with a rule for each of its ends."""

    summary: TreeSummary
    rules: list[PrintedRule]


@dataclass(frozen=True, repr=False)
class Rules(Sequence[Rule]):
    """A sequence of `Rule`, from a model's `rules`. Every row meets exactly one of them.

    They start with the rule that covers the most rows or, if they are segments, with the highest chance of the class.
    More than 20 print as a summary, but the sequence and `to_text()` have them all.

    heading: anything that a reader must know first, such as the model's threshold. It may be empty.
    """

    _rules: tuple[Rule, ...]
    heading: str
    _summarise: Callable[[int | None], SummaryRules] = field(compare=False)  # in so many leaves, or the usual number

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return ShortTuple(self._rules[index]) if isinstance(index, slice) else self._rules[index]

    def predict(self, X: Any) -> Array:
        """Predict each row's answer from the rules alone, without the tree, as an array.

        X: a table with the columns that the model learned from.
        """
        model = self[0]._model
        table = model.table_for(X, 1)
        classes = model.outcome.classes
        answers = np.empty(table.rows, float if classes is None else classes.dtype)
        rows = _Rows(model.features, table)
        for rule in self:
            answers[rows.meeting(rule._clauses)] = rule.prediction
        return answers

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a list with a dict for each rule, in which its conditions are joined into one text."""
        names = self[0]._field_names()
        return [
            {"conditions": " and ".join(rule.conditions)} | {name: getattr(rule, name) for name in names}
            for rule in self
        ]

    def to_frame(self) -> "pl.DataFrame":
        """Return a Polars DataFrame with a row for each rule."""
        import polars as pl

        return pl.DataFrame(self.to_dicts(), infer_schema_length=None)

    def to_text(self, leaves: int | None = None) -> str:
        """Return the rules as text.

        leaves: if there are more rules than this, give those of the best summary with so many leaves. By default, every
            rule is given.
        """
        check_leaves(leaves)
        if leaves is not None and len(self) > leaves:
            return Text(self._summary_text(leaves))
        return Text(self._text([], [rule._printed() for rule in self], []))

    def _summary_text(self, leaves: int | None) -> str:
        summary, printed = self._summarise(leaves)
        otherwise = [f"otherwise {pooled_text(summary)}"] if len(summary.pooled) else []
        return self._text([summary_heading(summary, _HOW_TO_SEE_ALL)], printed, otherwise)

    def _text(self, before: list[str], printed: list[PrintedRule], after: list[str]) -> str:
        """The heading, and these rules between other paragraphs."""
        paragraphs = [self.heading] if self.heading else []
        paragraphs += [*before, *(rule.text for rule in printed), *after]
        if any(text.endswith("*") for rule in printed for text in rule.conditions):
            paragraphs.append("* or blank, which no training row was")
        return "\n\n".join(paragraphs)

    def __repr__(self) -> str:
        return self._summary_text(None) if len(self) > MOST_SHOWN_WHOLE else str(self.to_text())


class _SiblingGroup(NamedTuple):
    """Sibling subtrees that one rule can stand for."""

    nodes: list[int]
    answer: float  # the class's place, or the number
    low: list[float]  # by class, the range of its leaves' probabilities
    high: list[float]
    rows: int


def rules_of(model: Model, number: int = 0) -> Rules:
    """The rules of one of a model's trees."""
    tree = model.tree(number)
    paths = Paths(tree, model.features, WHOLE_LISTS)
    groups = _groups(tree, model.decision)
    rules = [_rule(model, tree, group, _clauses(tree, paths, group.nodes)) for group in groups]
    rules.sort(key=lambda rule: -rule.rows)
    notes = decision_notes(model)
    if model.settings.forest:
        notes.insert(0, f"These are the rules of tree {number} alone, and not of the whole forest.")
    if model.corrects(number):
        notes.append(CORRECTING_NOTE)
    return Rules(tuple(rules), "\n".join(notes), partial(_summary_rules, model, number))


def _summary_rules(model: Model, number: int, most_leaves: int | None) -> SummaryRules:
    """The rules of a tree's summary, from the one that covers the most rows. None are merged."""
    summary = summary_of(model, number, most_leaves)
    tree = summary.tree
    paths = Paths(tree, model.features, WHOLE_LISTS)
    printed = []
    for node in sorted(summary.ends.tolist(), key=lambda node: -tree.sizes[node]):
        if tree.is_leaf[node]:
            (group,) = _leaf_groups(tree, model.decision, np.array([node])).values()
            conclusion = _rule(model, tree, group, paths[node])._conclusion()
        else:
            answer = outcome_text(model.outcome, str(branch_words(summary, node)))
            conclusion = f"{answer}  [{counts_text(model, tree, node, printable_classes(model))}]"
        printed.append(PrintedRule(_brief_conditions(model, paths[node], reading_limit(model)), conclusion))
    return SummaryRules(summary, printed)


def _clauses(tree: Tree, paths: Paths, siblings: list[int]) -> dict[int, Clause]:
    """The clauses that lead to any of these siblings. Their paths differ only in the feature that their parent asks."""
    clauses = dict(paths[siblings[0]])
    if len(siblings) > 1:
        feature = int(tree.features[tree.parents[siblings[0]]])
        region = reduce(Region.joined, (paths[node][feature].region for node in siblings))
        clauses[feature] = paths.clause(feature, region)
    return clauses


def _rule(model: Model, tree: Tree, group: _SiblingGroup, clauses: dict[int, Clause]) -> Rule:
    nodes = group.nodes
    rows = int(tree.sizes[nodes].sum())
    coverage = rows / int(tree.sizes[0])
    weights = tree.total_weights[nodes]
    shares = weights / weights.sum()
    conditions = tuple(clause.text(mention_blanks=True) for clause in clauses.values())
    if model.outcome.classes is None:
        # A node's squared error is its variance plus its squared bias. hypot adds squares without overflowing.
        node_errors = np.hypot(tree.deviations[nodes], tree.means[nodes, 0] - group.answer)
        error = float(np.hypot.reduce(node_errors * np.sqrt(shares)))
        return Rule(conditions, group.answer, None, rows, coverage, None, error, None, clauses, model)
    label = int(group.answer)
    probability = float(shares @ tree.mean_values[nodes, label])
    probability = min(max(probability, group.low[label]), group.high[label])  # rounding may take it out of that range
    accuracy = int(tree.counts[nodes, label].sum()) / rows
    weighted = probability if model.weighs_classes else None
    if model.weighs_classes and model.knows_class_counts:
        probability = accuracy
    prediction = model.outcome.classes.item(label)
    return Rule(conditions, prediction, probability, rows, coverage, accuracy, None, weighted, clauses, model)


def _leaf_groups(tree: Tree, decision: DecisionRule, leaves: Array) -> dict[int, _SiblingGroup]:
    """Each of these leaves as a group of its own."""
    values = tree.values[leaves]
    answers = values[:, 0] if tree.is_regression else decision.labels(values)
    by_leaf = zip(leaves.tolist(), answers.tolist(), values.tolist(), tree.sizes[leaves].tolist(), strict=True)
    return {leaf: _SiblingGroup([leaf], answer, shares, shares, rows) for leaf, answer, shares, rows in by_leaf}


def _groups(tree: Tree, decision: DecisionRule) -> Iterator[_SiblingGroup]:
    """The nodes of each rule. From the leaves up, siblings that agree are merged; if all do, so is their parent."""
    # By node, the subtrees that one rule covers, and that may yet merge with their siblings.
    uniform = _leaf_groups(tree, decision, np.flatnonzero(tree.is_leaf))
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():  # children before their parents
        groups = _merged([uniform.pop(child) for child in tree.children(node) if child in uniform])
        if groups and len(groups[0].nodes) == tree.branches[node]:
            uniform[node] = groups[0]._replace(nodes=[node])
        else:
            yield from groups
    yield from uniform.values()


def _merged(siblings: list[_SiblingGroup]) -> list[_SiblingGroup]:
    """These groups, with those that have one answer and close probabilities joined."""
    merged: list[_SiblingGroup] = []
    for group in sorted(siblings, key=lambda group: (group.answer, group.low, group.high)):
        if merged and merged[-1].answer == group.answer:
            last = merged[-1]
            low = list(map(min, last.low, group.low))
            high = list(map(max, last.high, group.high))
            if all(_are_close(*extremes, (last.rows, group.rows)) for extremes in zip(low, high, strict=True)):
                last.nodes.extend(group.nodes)
                merged[-1] = last._replace(low=low, high=high, rows=last.rows + group.rows)
                continue
        merged.append(group)
    return merged


def _are_close(low: float, high: float, rows: tuple[int, int]) -> bool:
    """Whether one figure can stand for two probabilities of a class, in groups of so many rows."""
    if high == low:  # as any two numbers here are
        return True
    standard_error = math.sqrt((low + high) / 2 * (1 / rows[0] + 1 / rows[1]))  # that of two rare events' rates
    stands_out = high > _RATIO_TOLERANCE * low and high - low > _STANDARD_ERRORS * standard_error
    return high - low <= _PROBABILITY_TOLERANCE and not stands_out
