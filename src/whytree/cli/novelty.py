"""How far a file's values lie outside what a model saw, counted over all of its batches."""

from collections import Counter, defaultdict

import numpy as np

from whytree.errors import counted, listed, quoted, warn
from whytree.explain.columns import range_text
from whytree.model.model import Model
from whytree.table.matching import label_counts, unseen_note
from whytree.table.table import Table

_MANY = 0.1  # of the rows, beyond what chance explains
_MOST_LABELS = 10_000


class Novelty:
    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._outside, self._blanks = np.zeros((2, len(model.schema)), np.int64)
        self._unseen: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._unseen_rows = Counter[int]()

    def add(self, table: Table) -> None:
        self._rows += table.rows
        for column in np.flatnonzero(self._model.used_columns).tolist():
            values = table.column(column)
            self._outside[column] += np.count_nonzero(self._model.training.outside(values, column))
            self._blanks[column] += np.count_nonzero(np.isnan(values))
        for column, cells in table.unseen.items():
            counts = label_counts(cells)
            self._unseen_rows[column] += counts.total()
            self._unseen[column] = Counter(dict((self._unseen[column] + counts).most_common(_MOST_LABELS)))

    def tell(self) -> None:
        schema, training = self._model.schema, self._model.training
        for column, counts in sorted(self._unseen.items()):
            warn(unseen_note(schema[column], counts, self._unseen_rows[column]))
            self._blanks[column] -= self._unseen_rows[column]
        strayed = np.flatnonzero(self._outside > (_MANY + 2 / training.rows) * self._rows).tolist()
        parts = [
            f"{quoted(schema[c].name)} ({self._outside[c]:,} outside {range_text(self._model, c)})" for c in strayed
        ]
        if parts:
            rows = counted(self._rows, "row")
            warn(f"of {rows}, many have values outside the training range, where a model only guesses: {listed(parts)}")
        emptier = np.flatnonzero(self._blanks > (5 * _MANY + training.ranges["blanks"] / training.rows) * self._rows)
        if len(emptier) and self._rows > 1:
            names = listed([quoted(schema[column].name) for column in emptier.tolist()])
            warn(f"far more cells are blank than in training, in {names}")
