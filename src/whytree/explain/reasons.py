"""Explain rows: a tree's by their paths, and a forest's through `votes`."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.explain.cautions import FEW_ROWS, CellStatus, cautions_about, cell_statuses
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.paths import Clause, Paths, TextClause, ValueClause
from whytree.explain.ranges import with_ranges
from whytree.explain.rows import BLOCK_CELLS, cell_of, for_json
from whytree.explain.votes import forest_explanations
from whytree.explain.words import MAX_CATEGORIES, NOTICEABLE, PredictionFormatter
from whytree.export.constraints import is_constrained
from whytree.export.decisions import why_given
from whytree.export.text import percent, rounded
from whytree.features.feature import Feature
from whytree.model.conditions import region_words, value_text
from whytree.model.model import Model
from whytree.model.objective import OBJECTIVES
from whytree.table.table import Table
from whytree.threads import spans

_TREATED_AS_BLANK = (CellStatus.BLANK, CellStatus.UNSEEN)


def explanations(model: Model, table: Table, threads: int) -> list[Explanation]:
    """The explanation of each row's prediction, with its range if it is a number."""
    return with_ranges(_explanations(model, table, threads), model, table, threads)


def _explanations(model: Model, table: Table, threads: int) -> list[Explanation]:
    if model.settings.forest:
        return list(forest_explanations(model, table, threads))
    explainer = LeafExplainer(model)
    sources = explainer.sources
    dense = model.features.dense_table(table)
    found = []
    for rows, leaves, block_statuses in _blocks(model, table, threads):
        cache: dict[tuple[int, float], Reason] = {}  # rows that have a clause and a cell in common share their reason
        block = table.by_row(rows)
        dense_block = block if dense is table else dense.by_row(rows)
        for row, leaf, cells, statuses in zip(rows, leaves.tolist(), block, block_statuses, strict=True):
            reasons = []
            for feature, clause in explainer.paths[leaf].items():
                cell = cells.item(sources[feature])
                key = (id(clause), cell)
                if key not in cache:
                    value = dense_block.item(row - rows.start, feature)
                    cache[key] = _reason(table, row, cell, model.features[feature], value, clause)
                reasons.append(cache[key])
            found.append(explainer.explanation(leaf, statuses.tobytes(), tuple(reasons)))
    return found


def reason_lines(model: Model, table: Table, threads: int) -> list[str]:
    """Each row's explanation on one line, for a column beside the rows.

    A tree's lines leave out the row's values, so that rows that are alike share their text. They give only a category
    that a shortened list may not name.
    """
    if model.settings.forest:
        return [explanation.in_a_line() for explanation in forest_explanations(model, table, threads)]
    explainer = LeafExplainer(model)
    lines = []
    for rows, leaves, block_statuses in _blocks(model, table, threads):
        codes = _codes_to_name(explainer, table, rows, leaves)
        first_rows, group_of_row = _group_alike([leaves, *codes.values()], block_statuses)
        texts = []
        for row, leaf in zip(first_rows.tolist(), leaves[first_rows].tolist(), strict=True):
            row_codes = tuple(codes[column].item(row) for column in explainer.shortened_columns(leaf))
            texts.append(explainer.line(leaf, block_statuses[row].tobytes(), row_codes))
        lines += np.array(texts, object)[group_of_row].tolist()
    return lines


def _blocks(model: Model, table: Table, threads: int) -> Iterator[tuple[range, Array, Array]]:
    """The table's rows a block at a time, with the leaves that they reach and their `cell_statuses`."""
    leaves = model.walker.leaves(table, threads)[:, 0]
    for rows in spans(table.rows, BLOCK_CELLS // model.features.n_dense):
        yield rows, leaves[rows.start : rows.stop], cell_statuses(model, table, rows)


def _codes_to_name(explainer: "LeafExplainer", table: Table, rows: range, leaves: Array) -> dict[int, Array]:
    """By column, each row's category if its leaf's list for that column is cut short; otherwise, or for a blank, -1."""
    leaves_by_column = defaultdict(list)
    for leaf in np.unique(leaves).tolist():
        for column in explainer.shortened_columns(leaf):
            leaves_by_column[column].append(leaf)
    codes = {}
    for column, shortened_at in leaves_by_column.items():
        cells = table.by_column(range(column, column + 1), rows)[0]
        codes[column] = np.where(np.isin(leaves, shortened_at) & (cells >= 0), cells, -1).astype(np.int64)
    return codes


def _group_alike(numbers: list[Array], statuses: Array) -> tuple[Array, Array]:
    """Group the rows that have the same numbers and statuses. Returns each group's first row, and each row's group."""
    row_bytes = np.column_stack([np.column_stack(numbers).view(np.uint8), statuses])
    keys = row_bytes.view(f"V{row_bytes.shape[1]}")[:, 0]  # one value a row, which np.unique can sort
    _, first_rows, group_of_row = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, group_of_row


def _reason(table: Table, row: int, cell: float, feature: Feature, value: float, clause: Clause) -> Reason:
    """A clause of the row's path, with its feature's `value` where that adds something. That comes from the `cell`."""
    given, words = cell_of(table, row, feature.source, cell)
    is_blank = math.isnan(cell)
    if feature.part is not None and not is_blank:
        words = value_text(value, feature)

    if isinstance(clause, TextClause):
        is_blank_unsaid = is_blank and clause.region.present
        text = f"{clause.name} is blank, so it {clause.contents}" if is_blank_unsaid else clause.text(False)
    elif words == clause.words:
        text = clause.text(mention_blanks=False)
    elif is_blank:
        text = f"{clause.name} is {words}, so the row goes with those where it is {clause.words}"
    else:
        text = f"{clause.text(mention_blanks=False)} (it is {words})"
    return Reason(table.schema.names[feature.source], for_json(given), text)


class LeafExplainer:
    """Says what can be said at each leaf of a single tree without a row's values, and caches it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tree = model.trees[0]
        self._formatter = PredictionFormatter(model)
        self._explanations: dict[int, Explanation] = {}
        self._lines: dict[tuple[int, bytes, tuple[int, ...]], str] = {}
        self._shortened_columns: dict[int, list[int]] = {}
        self.paths = Paths(self._tree, model.features, model.list_limit(MAX_CATEGORIES))
        self.sources: list[int] = model.features.sources.tolist()

    def explanation(self, leaf: int, statuses: bytes, reasons: tuple[Reason, ...] = ()) -> Explanation:
        """The leaf's explanation, with one row's reasons and cautions."""
        if leaf not in self._explanations:
            self._explanations[leaf] = self._explain_leaf(leaf)
        shared = self._explanations[leaf]
        probabilities = shared.probabilities and dict(shared.probabilities)  # a copy, so that rows do not share it
        cautions = shared.cautions + cautions_about(self._model, statuses, self.paths[leaf])
        return Explanation(
            shared.prediction,
            probabilities,
            shared.headline,
            reasons,
            shared.evidence,
            shared.out_of,
            shared.agreeing,
            cautions,
        )

    def shortened_columns(self, leaf: int) -> list[int]:
        """The columns whose lists of categories are cut short in the leaf's clauses."""
        if leaf not in self._shortened_columns:
            path = self.paths[leaf]
            self._shortened_columns[leaf] = [number for number in path if self._is_cut_short(number, path[number])]
        return self._shortened_columns[leaf]

    def _is_cut_short(self, number: int, clause: Clause) -> bool:
        feature = self._model.features[number]
        if not isinstance(clause, ValueClause) or feature.part is not None or len(feature.categories) <= MAX_CATEGORIES:
            return False
        return clause.words != region_words(clause.region, feature)

    def line(self, leaf: int, statuses: bytes, codes: tuple[int, ...]) -> str:
        """The leaf's clauses and evidence, and one row's cautions, on one line.

        `codes` are the row's categories in the leaf's `shortened_columns`, with -1 for a blank.
        """
        path = self.paths[leaf]
        statuses_on_path = bytes(statuses[self.sources[feature]] for feature in path)
        key = (leaf, statuses_on_path, codes)
        if key not in self._lines:
            with_statuses = zip(path, statuses_on_path, strict=True)
            texts = {feature: path[feature].text(status in _TREATED_AS_BLANK) for feature, status in with_statuses}
            for column, code in zip(self.shortened_columns(leaf), codes, strict=True):
                if code >= 0:
                    texts[column] += f" (it is {value_text(code, self._model.schema[column])})"
            clauses = "; ".join(texts.values())
            evidence = self.explanation(leaf, statuses).in_a_line()
            self._lines[key] = f"{clauses}. {evidence}" if path else evidence
        return self._lines[key]

    def _explain_leaf(self, leaf: int) -> Explanation:
        """The part of an explanation that all of a leaf's rows share."""
        values = self._tree.values[leaf].tolist()
        size = int(self._tree.sizes[leaf])
        if not self._model.knows_moments:
            agreeing = None
            evidence = f"It learned this from {_rows_text(leaf, size)}."
        elif self._tree.is_regression:
            agreeing = None
            evidence = self._number_evidence(leaf, size, values[0])
        else:
            label = self._formatter.label(values)
            agreeing = int(self._tree.counts[leaf, label])
            evidence = self._class_evidence(leaf, size, label, agreeing, values[label])
        if not self._tree.is_regression and (decided := why_given(self._model, values, self._formatter.label(values))):
            evidence += f" {decided}"
        ending = ", because:" if leaf else " for every row."
        headline = f"The tree predicts {self._formatter.answer(values)}{ending}"
        cautions = (Caution("few rows", (), "That is few rows to go on."),) if size < FEW_ROWS else ()
        prediction, probabilities = self._formatter.prediction(values)
        return Explanation(prediction, probabilities, headline, (), evidence, size, agreeing, cautions)

    def _number_evidence(self, leaf: int, size: int, prediction: float) -> str:
        spread = self._model.spread
        centre = rounded(self._tree.centres[leaf, 0], spread)
        if size > 1 and OBJECTIVES[self._model.settings.criterion].is_robust:
            deviation = rounded(self._tree.optima["impurity"][leaf, 0], spread)
            evidence = f"The {_rows_text(leaf, size)} have a median of {centre}, give or take {deviation}."
        elif size > 1:
            deviation = rounded(self._tree.deviations[leaf], spread)
            evidence = f"The {_rows_text(leaf, size)} average {centre}, give or take {deviation}."
        else:
            evidence = f"The {_rows_text(leaf, size)} had {centre}."
        if centre != rounded(prediction, spread):
            evidence += self._why_prediction_differs()
        return evidence

    def _class_evidence(self, leaf: int, size: int, label: int, agreeing: int, probability: float) -> str:
        singular = agreeing == 1
        if self._model.is_imported and self._model.is_weighted:  # its counts by class are not known
            how_many = f"By weight, {percent(probability)} of the"
            singular = False
        elif agreeing < size:
            how_many = f"{agreeing:,} of the"
        else:
            how_many = "All" if size > 1 else "The"
        evidence = f"{how_many} {_rows_text(leaf, size)} {self._formatter.were(label, singular)}."
        if abs(agreeing / size - probability) >= NOTICEABLE:
            evidence += self._why_prediction_differs()
        return evidence

    def _why_prediction_differs(self) -> str:
        """The sentence for a prediction that is not its leaf's plain mean: by weights, constraints or shrinkage."""
        if self._model.weighs_classes:
            return " The prediction weighs the classes, so its percentage is not a real chance."
        if self._model.is_weighted:
            return " The prediction counts some rows for more than others."
        if is_constrained(self._model):
            return " The prediction also leans on the rows nearby, and obeys the constraints."
        return " The prediction also leans on the rows nearby."


def _rows_text(leaf: int, size: int) -> str:
    """A leaf's rows in words, such as "47 training rows like this". The root has all rows, alike or not."""
    rows = counted(size, "training row")
    return f"{rows} like this" if leaf else rows
