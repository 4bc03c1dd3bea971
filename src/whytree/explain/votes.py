"""Explain a forest's rows by its vote and their SHAP values."""

import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, listed, printable
from whytree.explain.cautions import FEW_ROWS, cautions_about, cell_statuses
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.pushes import feature_pushes
from whytree.explain.rows import BLOCK_CELLS, cell_of, for_json
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.words import NOTICEABLE, PredictionFormatter
from whytree.export.decisions import why_given
from whytree.export.text import percent, rounded
from whytree.features.feature import Feature
from whytree.features.wording import contents_text, part_text
from whytree.model.decision import LIKELIEST
from whytree.model.model import Model
from whytree.model.tree import trees_of
from whytree.table.schema import DatePart
from whytree.table.table import Table
from whytree.threads import spans

_FEW_ROWS_FOR_FOREST = 40  # higher than FEW_ROWS, since it counts the whole table and not only the rows like this one
_MAX_REASONS = 3  # each way, so that an explanation can be read at a glance
_MAX_WORDS = 4  # named in one reason, which then fits on a line
_MAX_PARTS = 2  # likewise
_MIN_SHARE_OF_LEADER = 0.25  # a word or a part that pushes less, beside the one that pushes most, is not named
_ROUNDING_ERROR = 1e-12  # a SHAP value under this share of the expected value counts as zero

_labels_by_node: WeakKeyDictionary[Model, list[Array]] = WeakKeyDictionary()  # for each tree of a model with a rule


def forest_explanations(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    """The explanation of each row. They are made a block of rows at a time, since SHAP values take room."""
    cells_a_row = max(len(model.schema) * model.outcome.width, len(model.features))
    for rows in spans(table.rows, BLOCK_CELLS // cells_a_row):
        yield from _explain_block(model, table.take(np.arange(rows.start, rows.stop)), threads)


def _explain_block(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    formatter = PredictionFormatter(model)
    n_trees = len(model.trees)
    expected = expected_values(model)
    contributions = shap_values(model, table, threads)
    mean_votes = model.mean_votes(table, threads)
    calibrated = model.calibrated(mean_votes)
    rows = range(table.rows)
    feature_values = model.features.by_row(table, rows)
    labels = model.decision.labels(calibrated)
    n_agreeing = None if model.outcome.classes is None else _trees_that_give(model, table, labels, threads)
    pushes = feature_pushes(model, table, labels, threads) if model.features.has_derived else np.empty((table.rows, 0))
    statuses = cell_statuses(model, table, rows)

    for row in rows:
        label = labels.item(row)
        row_contributions = contributions[row, :, label]
        ranked = _ranked_columns(row_contributions, expected[label])
        row_reasons = _RowReasons(model, table, row, feature_values[row], pushes[row])
        shown = _largest_each_way(ranked, row_contributions)
        reasons = tuple(row_reasons.reason(column, row_contributions.item(column)) for column in shown)
        if n_agreeing is None:
            agreeing = None
            average = rounded(expected[0], model.spread)
            evidence = f"That is the mean of {counted(n_trees, 'tree')}; for an average row it is {average}."
        else:
            agreeing = n_agreeing.item(row)
            evidence = _vote_text(model, label, agreeing, mean_votes[row], expected[label], calibrated[row])
        cautions = few_rows_cautions(model, label) + cautions_about(model, statuses[row].tobytes(), ranked.tolist())
        values = calibrated[row].tolist()
        prediction, probabilities = formatter.prediction(values)
        headline = f"The forest predicts {formatter.answer(values)}."
        yield Explanation(prediction, probabilities, headline, reasons, evidence, n_trees, agreeing, cautions)


def _trees_that_give(model: Model, table: Table, labels: Array, threads: int) -> Array:
    """By row, how many trees vote for its entry in `labels`.

    Each tree follows the decision rule, except under hard voting, where its likeliest class makes the probability.
    """
    if model.decision is LIKELIEST or model.settings.voting == "hard":
        return model.walker.sums(table, threads, hard=True)[np.arange(table.rows), labels].astype(np.int64)
    if model not in _labels_by_node:
        # Not model.trees, which would keep every node's sums.
        trees = (tree for packed in model.packs for tree in trees_of(packed, model.outcome.width))
        _labels_by_node[model] = [model.decision.labels(tree.values).astype(np.int16) for tree in trees]
    n_agreeing = np.zeros(table.rows, np.int64)
    for by_node, leaves in zip(_labels_by_node[model], model.walker.leaves(table, threads).T, strict=True):
        n_agreeing += by_node[leaves] == labels
    return n_agreeing


def _ranked_columns(contributions: Array, expected: float) -> Array:
    """The columns by the size of their SHAP values, largest first, without those that are only rounding error."""
    sizes = np.abs(contributions)
    n_real = np.count_nonzero(sizes > _ROUNDING_ERROR * abs(expected))
    return np.argsort(-sizes, kind="stable")[:n_real]


def _largest_each_way(ranked: Array, contributions: Array) -> list[int]:
    """The columns that raise the prediction most, and then those that lower it most."""
    in_order = contributions[ranked]
    raising = ranked[in_order > 0][:_MAX_REASONS]
    lowering = ranked[in_order < 0][:_MAX_REASONS]
    return raising.tolist() + lowering.tolist()


def _vote_text(model: Model, label: int, agreeing: int, mean_votes: Array, expected: float, calibrated: Array) -> str:
    """The evidence for one row's predicted class. The arrays are by class."""
    name = printable(model.outcome.class_names[label])
    n_trees = len(model.trees)
    mean_vote = mean_votes[label]
    probability = calibrated[label]
    verb = "votes" if agreeing == 1 else "vote"
    text = (
        f"{agreeing:,} of the {counted(n_trees, 'tree')} {verb} for {name}. "
        f"The mean of their chances is {percent(mean_vote)}, against {percent(expected)} for an average row."
    )
    if abs(mean_vote - probability) >= NOTICEABLE or model.decision.labels(mean_votes) != label:
        text += f" Calibration on out-of-bag rows makes that {percent(probability)}."
    if model.weighs_classes:
        text += " The classes were weighted, so these percentages are not real chances."
    if decided := why_given(model, calibrated.tolist(), label):
        text += f" {decided}"
    return text


class _RowReasons(NamedTuple):
    """Puts one row's SHAP values into words."""

    model: Model
    table: Table
    row: int
    values: Array  # by feature
    pushes: Array  # by feature, for the predicted class; empty if no column has parts or words

    def reason(self, place: int, contribution: float) -> Reason:
        """One column's SHAP value, beside the row's value or else the words of it that mattered."""
        column = self.model.schema[place]
        cell = self.values.item(place)
        given, words = cell_of(self.table, self.row, place, cell)
        statement = f"is {words}"
        size = self._size_text(contribution)
        if column.words and not math.isnan(cell):
            leaders = self._leaders(place, contribution, _MAX_WORDS)
            contained = [feature.word for feature, value in leaders if feature.word and value]
            lacked = [feature.word for feature, value in leaders if feature.word and not value]
            if contained or lacked:
                statement = contents_text(contained, lacked)
        elif column.parts and not math.isnan(cell):
            parts = {feature.part: value for feature, value in self._leaders(place, contribution, _MAX_PARTS)}
            if DatePart.WEEKDAY in parts:  # the one part that a written date does not show
                statement = f"is {part_text(DatePart.WEEKDAY, parts[DatePart.WEEKDAY])} {words}"
            if any(parts):
                size += f", mainly from {listed([f'its {part}' if part else 'the date itself' for part in parts])}"
        return Reason(column.name, for_json(given), f"{printable(column.name)} {statement} ({size})", contribution)

    def _size_text(self, contribution: float) -> str:
        if self.model.outcome.classes is not None:
            return f"{100 * contribution:+.1f} points"
        three_digits = float(f"{contribution:.3g}")
        return f"{three_digits:+.12g}"  # +12300, and not +1.23e+04

    def _leaders(self, place: int, contribution: float, most: int) -> list[tuple[Feature, float]]:
        """The features of a column that push most in the direction of its SHAP value, with the row's values of them."""
        numbers = np.flatnonzero(self.model.features.sources == place)
        pushes = self.pushes[numbers] * np.sign(contribution)
        strong = np.flatnonzero(pushes > max(0, _MIN_SHARE_OF_LEADER * pushes.max()))
        leaders = numbers[strong[np.argsort(-pushes[strong], kind="stable")[:most]]]
        return [(self.model.features[number], self.values.item(number)) for number in leaders.tolist()]


def few_rows_cautions(model: Model, label: int) -> tuple[Caution, ...]:
    """A caution if the forest had few rows, in all or of this class. Its leaves are meant to be tiny."""
    if model.training.rows < _FEW_ROWS_FOR_FOREST:
        return (Caution("few rows", (), f"The forest had only {counted(model.training.rows, 'row')} to learn from."),)
    if model.class_sizes[label] < FEW_ROWS:
        return (Caution("few rows", (), "Few training rows were of this class."),)
    return ()
