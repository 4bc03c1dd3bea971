"""Explain rows: a tree's by their paths, and a forest's by its vote and their SHAP values."""

from collections.abc import Iterable, Iterator

import numpy as np

from whytree.errors import counted, printable
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.paths import Clause, Paths
from whytree.explain.rows import Oddity, caution_text, cell_of, for_json, oddities
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.words import Words
from whytree.export.text import percent, rounded
from whytree.kernels.layout import Array
from whytree.model.model import Model
from whytree.table.table import Table
from whytree.threads import spans

FEW_ROWS, _FEW_FOR_FOREST = 10, 40
_MOST_CATEGORIES, _MOST_PUSHES = 6, 3
_BLOCK_CELLS = 1 << 22
_AS_BLANK = (Oddity.BLANK, Oddity.UNSEEN)
_KINDS = {Oddity.BLANK: "blank", Oddity.UNSEEN: "unseen", Oddity.OUT_OF_RANGE: "out of range"}


def explanations(model: Model, table: Table, threads: int) -> list[Explanation]:
    if model.settings.forest:
        return list(_by_votes(model, table, threads))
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
        return [explanation.in_a_line() for explanation in _by_votes(model, table, threads)]
    leaves, lines = _Leaves(model), []
    for _, reached, odd in _blocks(model, table, threads):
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
        self._model, self._tree, self.paths = (
            model,
            model.trees[0],
            Paths(model.trees[0], model.schema, _MOST_CATEGORIES),
        )
        self._words, self._known = Words(model), dict[int, Explanation]()
        self._lines: dict[tuple[int, bytes], str] = {}

    def explanation(self, leaf: int, odd: bytes, reasons: tuple[Reason, ...] = ()) -> Explanation:
        if leaf not in self._known:
            self._known[leaf] = self._at(leaf)
        at = self._known[leaf]
        shares, cautions = at.probabilities and dict(at.probabilities), _cautions(self._model, odd, self.paths[leaf])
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
            moved = abs(agreeing / size - values[best]) >= 0.02
        if moved:
            why = "counts some rows for more than others" if model.is_weighted else "also leans on the rows nearby"
            evidence += f" The prediction {why}."
        few = (Caution("few rows", (), "That is few rows to go on."),) * (size < FEW_ROWS)
        headline = f"The tree predicts {words.answer(values)}{', because:' if leaf else ' for every row.'}"
        return Explanation(*words.prediction(values), headline, (), evidence, size, agreeing, few)


def _cautions(model: Model, odd: bytes, columns: Iterable[int]) -> tuple[Caution, ...]:
    """About those of these columns that are odd."""
    found: dict[int, list[int]] = {}
    for column in columns if any(odd) else ():
        if odd[column]:
            found.setdefault(odd[column], []).append(column)
    return tuple(
        Caution(_KINDS[Oddity(oddity)], tuple(model.schema.names[c] for c in own), caution_text(model, oddity, own))  # type: ignore[arg-type]
        for oddity, own in sorted(found.items())
    )


def _by_votes(model: Model, whole: Table, threads: int) -> Iterator[Explanation]:
    words, usual, trees, classify = (
        Words(model),
        expected_values(model),
        len(model.trees),
        model.outcome.classes is not None,
    )
    for part in spans(whole.rows, _BLOCK_CELLS // (len(model.schema) * model.outcome.width)):
        table = whole.take(np.arange(part.start, part.stop))
        rows, pushes, means = range(table.rows), shap_values(model, table, threads), model.mean_votes(table, threads)
        answers, cells, odd = model.calibrated(means), table.by_row(rows), oddities(model, table, rows)
        votes = model.walker.sums(table, threads, hard=True).astype(int) if classify else None
        for row in rows:
            values, best = answers[row].tolist(), int(answers[row].argmax())
            own, agreeing = pushes[row, :, best], None if votes is None else int(votes[row, best])
            order = np.argsort(-np.abs(own), kind="stable")[: np.count_nonzero(np.abs(own) > 1e-12 * abs(usual[best]))]
            shown = [*order[own[order] > 0][:_MOST_PUSHES].tolist(), *order[own[order] < 0][:_MOST_PUSHES].tolist()]
            reasons = tuple(_push(model, c, own.item(c), *cell_of(table, row, c, cells.item(row, c))) for c in shown)
            if agreeing is None:
                average = rounded(usual[0], model.spread)
                evidence = f"That is the mean of {counted(trees, 'tree')}; for an average row it is {average}."
            else:
                evidence = (
                    f"{agreeing:,} of the {counted(trees, 'tree')} vote for it. The mean vote of them all is "
                    f"{percent(means[row, best])}, against {percent(usual[best])} for an average row."
                )
                if abs(means[row, best] - values[best]) >= 0.02:
                    evidence += f" Calibration on out-of-bag rows makes that {percent(values[best])}."
            cautions = _few_in_forest(model, best) + _cautions(model, odd[row].tobytes(), order.tolist())
            headline = f"The forest predicts {words.answer(values)}."
            yield Explanation(*words.prediction(values), headline, reasons, evidence, trees, agreeing, cautions)


def _push(model: Model, column: int, push: float, value: object, words: str) -> Reason:
    name, classify = model.schema[column].name, model.outcome.classes is not None
    size = f"{100 * push:+.1f} points" if classify else f"{float(f'{push:.3g}'):+.12g}"
    return Reason(name, for_json(value), f"{printable(name)} is {words} ({size})", push)


def _few_in_forest(model: Model, label: int) -> tuple[Caution, ...]:
    """Its leaves are meant to be tiny, so what counts is how many rows it had at all."""
    if model.training.rows < _FEW_FOR_FOREST:
        return (Caution("few rows", (), f"The forest had only {counted(model.training.rows, 'row')} to learn from."),)
    if model.class_sizes[label] < FEW_ROWS:
        return (Caution("few rows", (), "Few training rows were of this class."),)
    return ()
