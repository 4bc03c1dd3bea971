"""Explain rows: a tree's by their paths, and a forest's through `votes`."""

from collections.abc import Iterator

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.explain.cautions import FEW_ROWS, Oddity, cautions_about, oddities
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.paths import Clause, Paths
from whytree.explain.rows import cell_of, for_json
from whytree.explain.votes import forest_explanations
from whytree.explain.words import NOTICEABLE, Words
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.table.table import Table
from whytree.threads import spans

_MOST_CATEGORIES = 6
_BLOCK_CELLS = 1 << 22
_AS_BLANK = (Oddity.BLANK, Oddity.UNSEEN)


def explanations(model: Model, table: Table, threads: int) -> list[Explanation]:
    if model.settings.forest:
        return list(forest_explanations(model, table, threads))
    leaves, found = _Leaves(model), []
    for rows, reached, odd in _blocks(model, table, threads):
        known: dict[tuple[int, float], Reason] = {}  # rows that have a clause and a value in common share their reason
        for row, leaf, values, own in zip(rows, reached.tolist(), table.by_row(rows), odd, strict=True):
            reasons = []
            for column, clause in leaves.paths[leaf].items():
                key = (id(clause), values.item(column))
                if key not in known:
                    known[key] = _reason(table, row, column, key[1], clause)
                reasons.append(known[key])
            found.append(leaves.explanation(leaf, own.tobytes(), tuple(reasons)))
    return found


def reason_lines(model: Model, table: Table, threads: int) -> list[str]:
    """For a column beside the rows. A tree's leave out the row's own values, so that rows alike share their text."""
    if model.settings.forest:
        return [explanation.in_a_line() for explanation in forest_explanations(model, table, threads)]
    leaves, lines = _Leaves(model), []
    for _, reached, odd in _blocks(model, table, threads):
        # A row's leaf and oddities, as one run of bytes, so that np.unique can find the rows that are alike.
        keys = np.column_stack([reached[:, None].view(np.uint8), odd])
        _, firsts, places = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        texts = [
            leaves.line(leaf, own.tobytes()) for leaf, own in zip(reached[firsts].tolist(), odd[firsts], strict=True)
        ]
        lines += np.array(texts, object)[places].tolist()
    return lines


def _blocks(model: Model, table: Table, threads: int) -> Iterator[tuple[range, Array, Array]]:
    """Rows, their leaves, and their oddities."""
    reached = model.walker.leaves(table, threads)[:, 0]
    for rows in spans(table.rows, _BLOCK_CELLS // len(model.schema)):
        yield rows, reached[rows.start : rows.stop], oddities(model, table, rows)


def _reason(table: Table, row: int, column: int, value: float, clause: Clause) -> Reason:
    given, words = cell_of(table, row, column, value)
    if words == clause.words:
        text = clause.text(False)
    elif value != value:
        text = f"{clause.name} is {words}, so the row goes with those where it is {clause.words}"
    else:
        text = f"{clause.text(False)} (it is {words})"
    return Reason(table.schema[column].name, for_json(given), text)


class _Leaves:
    """What can be said at a leaf without the row's own values."""

    def __init__(self, model: Model) -> None:
        self._model, self._tree = model, model.trees[0]
        self.paths = Paths(self._tree, model.schema, _MOST_CATEGORIES)
        self._words, self._known = Words(model), dict[int, Explanation]()
        self._lines: dict[tuple[int, bytes], str] = {}

    def explanation(self, leaf: int, odd: bytes, reasons: tuple[Reason, ...] = ()) -> Explanation:
        if leaf not in self._known:
            self._known[leaf] = self._at(leaf)
        at = self._known[leaf]
        shares = at.probabilities and dict(at.probabilities)  # a copy, so that each row has its own
        cautions = cautions_about(self._model, odd, self.paths[leaf])
        return Explanation(
            at.prediction, shares, at.headline, reasons, at.evidence, at.out_of, at.agreeing, at.cautions + cautions
        )

    def line(self, leaf: int, odd: bytes) -> str:
        path = self.paths[leaf]
        key = (leaf, bytes(map(odd.__getitem__, path)))
        if key not in self._lines:
            clauses = "; ".join(clause.text(odd[column] in _AS_BLANK) for column, clause in path.items())
            self._lines[key] = f"{clauses}{'. ' * bool(path)}{self.explanation(leaf, odd).in_a_line()}"
        return self._lines[key]

    def _at(self, leaf: int) -> Explanation:
        model, tree, words = self._model, self._tree, self._words
        values, size, agreeing = tree.values[leaf].tolist(), int(tree.sizes[leaf]), None
        like = f"{counted(size, 'training row')}{' like this' * bool(leaf)}"
        if tree.is_regression:
            mean, deviation = (rounded(x, model.spread) for x in (tree.means[leaf, 0], tree.deviations[leaf]))
            evidence = f"The {like} {f'average {mean}, give or take {deviation}' if size > 1 else f'had {mean}'}."
            moved = mean != rounded(values[0], model.spread)
        else:
            best = values.index(max(values))
            agreeing = int(tree.counts[leaf, best])
            share = f"{agreeing:,} of the" if agreeing < size else "All" if size > 1 else "The"
            evidence = f"{share} {like} {words.were(best, agreeing)}."
            if model.is_imported and model.is_weighted:  # its counts by class are not known
                evidence = f"By weight, {percent(values[best])} of the {like} {words.were(best, 2)}."
            moved = abs(agreeing / size - values[best]) >= NOTICEABLE
        if moved:
            why = "counts some rows for more than others" if model.is_weighted else "also leans on the rows nearby"
            evidence += f" The prediction {why}."
        few = (Caution("few rows", (), "That is few rows to go on."),) * (size < FEW_ROWS)
        headline = f"The tree predicts {words.answer(values)}{', because:' if leaf else ' for every row.'}"
        return Explanation(*words.prediction(values), headline, (), evidence, size, agreeing, few)
