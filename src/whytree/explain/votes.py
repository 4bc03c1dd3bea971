"""Explain a forest's rows by its vote and their SHAP values."""

from collections.abc import Iterator

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, printable
from whytree.explain.cautions import FEW_ROWS, cautions_about, cell_statuses
from whytree.explain.explanation import Caution, Explanation, Reason
from whytree.explain.rows import BLOCK_CELLS, cell_of, for_json
from whytree.explain.shap import expected_values, shap_values
from whytree.explain.words import NOTICEABLE, PredictionFormatter
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.table.table import Table
from whytree.threads import spans

_FEW_ROWS_FOR_FOREST = 40  # higher than FEW_ROWS, since it counts the whole table and not only the rows like this one
_MAX_REASONS = 3  # each way, so that an explanation can be read at a glance
_ROUNDING_ERROR = 1e-12  # a SHAP value under this share of the expected value counts as zero


def forest_explanations(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    """The explanation of each row. They are made a block of rows at a time, since SHAP values take room."""
    for rows in spans(table.rows, BLOCK_CELLS // (len(model.schema) * model.outcome.width)):
        yield from _explain_block(model, table.take(np.arange(rows.start, rows.stop)), threads)


def _explain_block(model: Model, table: Table, threads: int) -> Iterator[Explanation]:
    formatter = PredictionFormatter(model)
    names = [printable(name) for name in model.outcome.class_names]
    n_trees = len(model.trees)
    expected = expected_values(model)
    contributions = shap_values(model, table, threads)
    mean_votes = model.mean_votes(table, threads)
    calibrated = model.calibrated(mean_votes)
    hard_votes = None if model.outcome.classes is None else model.walker.sums(table, threads, hard=True).astype(int)
    rows = range(table.rows)
    cells = table.by_row(rows)
    statuses = cell_statuses(model, table, rows)

    for row in rows:
        label = int(calibrated[row].argmax())
        row_contributions = contributions[row, :, label]
        ranked = _ranked_columns(row_contributions, expected[label])
        reasons = tuple(
            _reason(
                model, column, row_contributions.item(column), *cell_of(table, row, column, cells.item(row, column))
            )
            for column in _largest_each_way(ranked, row_contributions)
        )
        if hard_votes is None:
            agreeing = None
            average = rounded(expected[0], model.spread)
            evidence = f"That is the mean of {counted(n_trees, 'tree')}; for an average row it is {average}."
        else:
            agreeing = int(hard_votes[row, label])
            evidence = _vote_text(names[label], agreeing, n_trees, mean_votes[row], expected[label], calibrated[row])
        cautions = _few_rows_cautions(model, label) + cautions_about(model, statuses[row].tobytes(), ranked.tolist())
        values = calibrated[row].tolist()
        prediction, probabilities = formatter.prediction(values)
        headline = f"The forest predicts {formatter.answer(values)}."
        yield Explanation(prediction, probabilities, headline, reasons, evidence, n_trees, agreeing, cautions)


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


def _vote_text(name: str, agreeing: int, n_trees: int, mean_votes: Array, expected: float, calibrated: Array) -> str:
    """The evidence for one row's predicted class, which has this `name`. The arrays are by class."""
    label = calibrated.argmax()
    mean_vote = mean_votes[label]
    probability = calibrated[label]
    verb = "votes" if agreeing == 1 else "vote"
    text = (
        f"{agreeing:,} of the {counted(n_trees, 'tree')} {verb} for {name}. "
        f"The mean vote of them all is {percent(mean_vote)}, against {percent(expected)} for an average row."
    )
    if abs(mean_vote - probability) >= NOTICEABLE or mean_votes.argmax() != label:
        text += f" Calibration on out-of-bag rows makes that {percent(probability)}."
    return text


def _reason(model: Model, column: int, contribution: float, value: object, words: str) -> Reason:
    """One column's SHAP value, beside the row's `value` and the `words` for that."""
    name = model.schema[column].name
    if model.outcome.classes is None:
        three_digits = float(f"{contribution:.3g}")
        size = f"{three_digits:+.12g}"  # +12300, and not +1.23e+04
    else:
        size = f"{100 * contribution:+.1f} points"
    return Reason(name, for_json(value), f"{printable(name)} is {words} ({size})", contribution)


def _few_rows_cautions(model: Model, label: int) -> tuple[Caution, ...]:
    """A caution if the forest had few rows, in all or of this class. Its leaves are meant to be tiny."""
    if model.training.rows < _FEW_ROWS_FOR_FOREST:
        return (Caution("few rows", (), f"The forest had only {counted(model.training.rows, 'row')} to learn from."),)
    if model.class_sizes[label] < FEW_ROWS:
        return (Caution("few rows", (), "Few training rows were of this class."),)
    return ()
