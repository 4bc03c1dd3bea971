"""Fit a model to a user's table: warn of its traps, learn, and remember how its file was written."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from whytree.errors import warn
from whytree.export.summary import later_rows_note
from whytree.learn import fitting
from whytree.learn.fitting import Fit
from whytree.model.model import Model
from whytree.model.settings import Settings
from whytree.table.conventions import conventions_for
from whytree.table.frames import Frame
from whytree.table.schema import FileConventions
from whytree.table.target import Target
from whytree.workflow.traps import checked_and_prepared


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A table to learn from, and what is known of where it came from."""

    frame: Frame
    target: Target
    conventions: FileConventions | None = None  # None if the caller did not read the file itself
    trusted: Collection[str] = ()  # the columns that are known not to be IDs


def fit_model(data: TrainingData, settings: Settings, threads: int, scored: bool = False) -> Fit:
    """The one way to fit a user's table on this machine. If `scored`, even a tree that is not pruned gets a score."""
    prepare = partial(checked_and_prepared, trusted=data.trusted)
    fitted = fitting.fit(data.frame, data.target, settings, threads, scored, prepare)
    warn_if_later_rows_differ(fitted.model)
    return with_file_conventions(fitted, data.conventions)


def warn_if_later_rows_differ(model: Model) -> None:
    """Give both scores of a table that has a date but is not in its order, if they differ."""
    if (note := later_rows_note(model)) is not None:
        warn(note)


def with_file_conventions(fitted: Fit, conventions: FileConventions | None = None) -> Fit:
    """The fit, with a model that reads new files as its training file was written, where they leave doubt.

    If the `conventions` are not given, they are those of the file that `read_table` read, if there was one.
    """
    model = fitted.model
    conventions = conventions or conventions_for(model.schema, model.outcome.name)
    if conventions is None:
        return fitted
    return fitted._replace(model=replace(model, training=replace(model.training, conventions=conventions)))
