"""What `whytree fit` warns of in a table, since it would make the score mislead."""

from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted, listed, quoted, warn
from whytree.learn.bagging import sampled_rows
from whytree.learn.fitting import caps_wild_numbers
from whytree.learn.folds import FOLDS
from whytree.learn.outliers import far_out_note, far_out_rows
from whytree.model.settings import Settings
from whytree.table.repeats import copies_in
from whytree.table.table import Table
from whytree.table.target import Target

_MOST_ROWS = 4000
_GIVEN_AWAY, _FEWEST_CHANCES = 0.05, 10  # of the loss from guessing; and how much of that loss it takes to tell


def checked(table: Table, target: Target, settings: Settings) -> Target:
    """The target, with its copies marked if the score must keep them together."""
    if (copies := copies_in(table, target.values, target.groups)) is not None:
        repeats = counted(table.rows - int(copies.max()) - 1, "row") if target.groups is None else "many rows"
        warn(
            f"{repeats} repeat earlier ones in the columns that are used, far more than chance explains, "
            "so the score keeps each row with its copies"
        )
        target = replace(target, copies=copies)
    _note_rare_classes(target)
    if not caps_wild_numbers(settings, table.rows) and (far_out := far_out_rows(target)):
        warn(f"{far_out_note(target, far_out[0])}; with these settings it is learned as it is")
    rows = np.arange(table.rows) if target.together is None else np.unique(target.together, return_index=True)[1]
    rows = np.random.default_rng(0).permutation(rows[sampled_rows(target.take(rows), _MOST_ROWS, (0, 0))[0]])
    sample, truth = table.take(rows), target.take(rows)
    leaks = [quoted(name) for place, name in enumerate(table.schema.names) if _gives_away(sample.column(place), truth)]
    if leaks:
        warn(
            f"{listed(leaks)} {'gives' if len(leaks) == 1 else 'each give'} the target away on its own; "
            "if it is not known until the target is, leave it out with --drop"
        )
    return target


def _note_rare_classes(target: Target) -> None:
    if target.outcome.classes is not None:
        counts, fewest = np.bincount(target.values), FOLDS * (2 if len(target.values) >= 100 else 1)
        pairs = zip(target.outcome.class_names, counts.tolist(), strict=True)
        if rare := [f"{quoted(name)} ({counted(count, 'row')})" for name, count in pairs if count < fewest]:
            warn(f"there are too few rows to score the {'class' if len(rare) == 1 else 'classes'} {listed(rare)}")


def _gives_away(values: Array, target: Target) -> bool:
    """Whether rows that are neighbours in this column nearly always have the same answer. They must come shuffled."""
    order = np.argsort(values, kind="stable")
    values, truth = values[order], target.values[order]
    if len(truth) < 2 * _FEWEST_CHANCES:
        return False
    tied = (values[1:] == values[:-1]) | np.isnan(values[:-1])
    between_ties = np.append(tied[1:], False) & np.append(False, tied[:-1])
    counts = tied | ~between_ties  # every step to a neighbour, but not from one set of ties to the next
    if target.outcome.classes is None:
        ranks = np.searchsorted(np.sort(truth), truth) / len(truth)
        loss, guess = (np.diff(ranks)[counts] ** 2).sum(), 2 * ranks.var() * counts.sum()
        return bool(guess > 1 and loss <= _GIVEN_AWAY / 5 * guess)
    shares = np.bincount(truth) / len(truth)
    changes, guess = np.diff(truth) != 0, (1 - shares @ shares) * counts.sum()
    loss = min(changes[counts].sum(), changes.sum() - (np.count_nonzero(shares) - 1))  # each class must end somewhere
    return bool(guess >= _FEWEST_CHANCES and loss <= _GIVEN_AWAY * guess)
