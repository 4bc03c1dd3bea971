"""Warn of what in a training table would make a model or its score mislead."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from whytree.errors import counted, listed, quoted, warn
from whytree.learn.fitting import caps_outliers
from whytree.learn.folds import FOLDS
from whytree.learn.growing import TrainingContext
from whytree.learn.outliers import far_out_note, far_out_rows
from whytree.table.copies import copies_in
from whytree.table.target import Target
from whytree.workflow.identifiers import identifiers_in_table
from whytree.workflow.leaks import leaking_columns

_SMALL_TABLE = 100  # rows. Under this, a class needs only one row in each fold to be scored, and not two.


def warn_and_mark_copies(context: TrainingContext, trusted: Collection[str] = ()) -> TrainingContext:
    """Warn of each trap. Returns the context, with its copied rows marked so that the score keeps them together.

    The user has said that the `trusted` columns are no IDs.
    """
    _warn_of_identifiers(context, trusted)
    context = _with_copies_marked(context)
    _warn_of_rare_classes(context.target)
    _warn_of_outliers(context)
    _warn_of_leaks(context)
    return context


def _warn_of_identifiers(context: TrainingContext, trusted: Collection[str]) -> None:
    found = [
        f"{quoted(name)} ({what})" for name, what in identifiers_in_table(context.coded).items() if name not in trusted
    ]
    if found:
        advice = "leave it out" if len(found) == 1 else "leave them out"
        warn(f"{listed(found)} can teach nothing about new rows, and may mislead the model; {advice}")


def _with_copies_marked(context: TrainingContext) -> TrainingContext:
    target = context.target
    copies = copies_in(context.coded, target.values, target.groups)
    if copies is None:
        return context
    repeats = counted(context.rows - int(copies.max()) - 1, "row") if target.groups is None else "many rows"
    warn(
        f"{repeats} repeat earlier ones in the columns that are used, far more than chance explains, "
        "so the score keeps each row with its copies"
    )
    return replace(context, target=replace(target, copies=copies))


def _warn_of_rare_classes(target: Target) -> None:
    if target.outcome.classes is None:
        return
    fewest = FOLDS if len(target.values) < _SMALL_TABLE else 2 * FOLDS
    counts = np.bincount(target.values).tolist()
    if min(counts) >= fewest:
        return
    classes = zip(target.outcome.class_names, counts, strict=False)
    rare = [f"{quoted(name)} ({counted(count, 'row')})" for name, count in classes if 0 < count < fewest]
    if rare:
        warn(f"there are too few rows to score the {'class' if len(rare) == 1 else 'classes'} {listed(rare)}")


def _warn_of_outliers(context: TrainingContext) -> None:
    """A model that caps such numbers says so itself."""
    if not caps_outliers(context.settings, context.rows) and (far_out := far_out_rows(context.target)):
        warn(f"{far_out_note(context.target, far_out[0])}; with these settings it is learned as it is")


def _warn_of_leaks(context: TrainingContext) -> None:
    schema = context.coded.table.schema
    leaks = [quoted(schema[column].name) for column in leaking_columns(context.coded, context.target)]
    if leaks:
        warn(
            f"{listed(leaks)} {'gives' if len(leaks) == 1 else 'each give'} the target away on its own; "
            "if it is not known until the target is, leave it out (the command has --drop)"
        )
