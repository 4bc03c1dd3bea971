"""Warn of what in a training table would make a model or its score mislead."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from whytree.errors import counted, listed, quoted, warn
from whytree.features.copies import copies_in, with_copies
from whytree.learn.context import TrainingContext
from whytree.learn.fitting import caps_outliers, with_time
from whytree.learn.outliers import far_out_note, far_out_rows
from whytree.learn.timeline import MIN_ROWS, have_plain_order, labels_in_time
from whytree.learn.validation import FOLDS, is_well_cut
from whytree.table.schema import spelled
from whytree.table.target import Target
from whytree.workflow.contrary import warn_of_contrary_constraints
from whytree.workflow.identifiers import FREE_TEXT, UNSPACED_TEXT, WHEN_TEXT_IS_USED, identifiers_in_table
from whytree.workflow.leaks import leaking_columns

_SMALL_TABLE = 100  # rows. Under this, a class needs only one row in each fold to be scored, and not two.
_FEWEST_CODED = 5  # rows with the same far-out number; fewer are told of as mistyped
_FEWEST_MEASURED = 10  # different values among the first rows; a target with fewer is a scale, such as -1, 0 and 1


def checked_and_prepared(context: TrainingContext, trusted: Collection[str] = ()) -> TrainingContext:
    """Warn of each trap. Returns the context, with its time found and with each row in one group with its copies.

    The user has said that the `trusted` columns are no IDs.
    """
    context = with_time(_with_copies_grouped(context))
    _tell_of_time(context)
    _warn_of_identifiers(context, trusted)
    _warn_of_rare_classes(context.target)
    _warn_of_outliers(context)
    _warn_of_code_for_blank(context.target)
    _warn_of_leaks(context)
    warn_of_contrary_constraints(context)
    return context


def _tell_of_time(context: TrainingContext) -> None:
    """Say so if the rows were found to be in time, or if a date or a time cannot be used."""
    schema = context.coded.table.schema
    timeline = context.timeline
    if timeline is not None and timeline.is_followed:
        name = quoted(schema[timeline.column].name)
        if context.later is None:
            warn(f"no group is left to learn from before the latest rows by {name}, so rows from any time are judged")
        elif context.settings.time == "auto":
            warn(
                f"the rows are in order of {name}, so the model is chosen and scored on later rows than it learned "
                "from; if new rows will not be later ones, use --no-time (in Python, time=None)"
            )
        elif context.rows >= MIN_ROWS and not is_well_cut(context.later, context.rows):
            n_learned = max(len(pair.learned) for pair in context.later.pairs)
            n_judged = sum(len(pair.judged) for pair in context.later.pairs)
            warn(
                f"{name} leaves only {counted(n_learned, 'earlier row')} and {counted(n_judged, 'later row')} to "
                "choose and score the model by, so neither may be good; name a finer time, or none"
            )
        labels = labels_in_time(schema[timeline.column])
        if labels and not have_plain_order(labels):
            warn(
                f"{name} is text, so time is taken to run by its letters, from {quoted(labels[0])} to "
                f"{quoted(labels[-1])}; if that is wrong, give it as dates or numbers"
            )
    if not schema.all_numbers:
        columns = zip(schema.columns, context.coded.varies, strict=False)
        fixed = [place for place, (column, varies) in enumerate(columns) if column.is_date and not varies]
        for n_levels, what in enumerate(("blank", "the same")):
            names = [
                quoted(schema[place].name) for place in fixed if context.coded.surveys["levels"][place] == n_levels
            ]
            if names and context.rows > 1:
                warn(f"the date in {listed(names)} is {what} in every row, so nothing can be learned from it")


def _warn_of_identifiers(context: TrainingContext, trusted: Collection[str]) -> None:
    if len(context.coded.table.schema) == 1:
        _warn_of_only_column(context)
        return
    if context.timeline is not None:
        trusted = [*trusted, context.coded.table.schema[context.timeline.column].name]
    identifiers = {name: what for name, what in identifiers_in_table(context.coded).items() if name not in trusted}
    found = [f"{quoted(name)} ({what})" for name, what in identifiers.items()]
    if found:
        advice = "leave it out" if len(found) == 1 else "leave them out"
        if FREE_TEXT in identifiers.values():
            advice += f" ({WHEN_TEXT_IS_USED})"
        warn(f"{listed(found)} can teach nothing about new rows, and may mislead the model; {advice}")


def _warn_of_only_column(context: TrainingContext) -> None:
    """A table's only column is never taken for an ID, and cannot be left out. But it may be text of no use."""
    for name, what in identifiers_in_table(context.coded).items():
        if what in (FREE_TEXT, UNSPACED_TEXT):
            advice = WHEN_TEXT_IS_USED if what == FREE_TEXT else "put spaces between the words"
            warn(f"the only column, {quoted(name)} ({what}), can teach nothing about new rows; {advice}")


def _with_copies_grouped(context: TrainingContext) -> TrainingContext:
    target = context.target
    copies = copies_in(context.coded, target.first.values, target.groups)
    if copies is None:
        return context
    if target.groups is None or len(np.unique(target.groups)) > copies.groups.max() + 1:
        warn(
            f"{counted(context.rows - copies.n_distinct, 'row')} repeat earlier ones in the columns that are used, far "
            "more than chance explains, so each row is kept with its copies whenever rows are held out"
        )
    return replace(context, target=with_copies(target, copies))


def _warn_of_rare_classes(target: Target) -> None:
    if target.outcome.classes is None or target.outcome.parts:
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
    for target in () if caps_outliers(context.settings, context.rows) else context.target.parts():
        if far_out := far_out_rows(target):
            warn(f"{far_out_note(target, far_out[0])}; with these settings it is learned as it is")


def _warn_of_code_for_blank(target: Target) -> None:
    """A target's one negative number, such as -999, is seldom measured if it repeats, far below the rest."""
    if target.outcome.classes is not None or target.outcome.parts or (lowest := target.values.min()) >= 0:
        return
    others = target.values[target.values > lowest]
    n_coded = len(target.values) - len(others)
    if n_coded < _FEWEST_CODED or len(np.unique(others[:_SMALL_TABLE])) < _FEWEST_MEASURED:
        return
    if others.min() >= 0 and -lowest > others.max():
        warn(
            f"the target is {spelled(float(lowest))} in {counted(n_coded, 'row')} and is never otherwise negative; "
            "if that stands for a missing value, leave those rows out"
        )


def _warn_of_leaks(context: TrainingContext) -> None:
    schema = context.coded.table.schema
    time = None if context.timeline is None else context.timeline.column
    columns = {column for target in context.target.parts() for column in leaking_columns(context.coded, target, time)}
    leaks = [quoted(schema[column].name) for column in sorted(columns)]
    subject = "a target" if context.target.outcome.parts else "the target"
    if leaks:
        warn(
            f"{listed(leaks)} {'gives' if len(leaks) == 1 else 'each give'} {subject} away on its own; "
            "if it is not known until the target is, leave it out (the command has --drop)"
        )
