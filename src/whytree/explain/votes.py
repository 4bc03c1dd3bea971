"""Explain a forest's rows by its vote and their SHAP values."""

from collections.abc import Iterator

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, printable
from whytree.explain.cautions import FEW_ROWS, cautions_about, oddities
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.rows import cell_of, for_json
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.words import NOTICEABLE, Words
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.table.table import Table
from whytree.threads import spans

_FEW_FOR_FOREST, _MOST_PUSHES = 40, 3
_BLOCK_CELLS = 1 << 22


def forest_explanations(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    """A block of rows at a time, since their SHAP values take room."""
    for part in spans(table.rows, _BLOCK_CELLS // (len(model.schema) * model.outcome.width)):
        yield from _explained(model, table.take(np.arange(part.start, part.stop)), threads)


def _explained(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    words, usual, trees, rows = Words(model), expected_values(model), len(model.trees), range(table.rows)
    pushes, means = shap_values(model, table, threads), model.mean_votes(table, threads)
    answers, cells, odd = model.calibrated(means), table.by_row(rows), oddities(model, table, rows)
    votes = None if model.outcome.classes is None else model.walker.sums(table, threads, hard=True).astype(int)
    names = [printable(name) for name in model.outcome.class_names]
    for row in rows:
        values, best = answers[row].tolist(), int(answers[row].argmax())
        own = pushes[row, :, best]
        order = _largest_first(own, usual[best])
        shown = [*order[own[order] > 0][:_MOST_PUSHES].tolist(), *order[own[order] < 0][:_MOST_PUSHES].tolist()]
        reasons = tuple(_push(model, c, own.item(c), *cell_of(table, row, c, cells.item(row, c))) for c in shown)
        if votes is None:
            agreeing, average = None, rounded(usual[0], model.spread)
            evidence = f"That is the mean of {counted(trees, 'tree')}; for an average row it is {average}."
        else:
            agreeing = int(votes[row, best])
            evidence = _vote_text(names[best], agreeing, trees, means[row], usual[best], answers[row])
        cautions = _few_in_forest(model, best) + cautions_about(model, odd[row].tobytes(), order.tolist())
        headline = f"The forest predicts {words.answer(values)}."
        yield Explanation(*words.prediction(values), headline, reasons, evidence, trees, agreeing, cautions)


def _largest_first(pushes: Array, usual: float) -> Array:
    """The columns, without those whose push is only rounding error."""
    sizes = np.abs(pushes)
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1e-12 * abs(usual))]


def _vote_text(name: str, agreeing: int, trees: int, means: Array, usual: float, answers: Array) -> str:
    best = answers.argmax()
    mean, calibrated = means[best], answers[best]
    text = (
        f"{agreeing:,} of the {counted(trees, 'tree')} {'votes' if agreeing == 1 else 'vote'} for {name}. "
        f"The mean vote of them all is {percent(mean)}, against {percent(usual)} for an average row."
    )
    if abs(mean - calibrated) >= NOTICEABLE or means.argmax() != best:
        text += f" Calibration on out-of-bag rows makes that {percent(calibrated)}."
    return text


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
