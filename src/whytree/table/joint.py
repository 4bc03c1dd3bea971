"""Several targets of the same rows, as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whytree.errors import WhytreeError, counted
from whytree.table.cells import is_from
from whytree.table.frames import as_array
from whytree.table.matching import matched_target
from whytree.table.target import MAX_CLASSES, Outcome, Target, read_target


def joint_outcome(parts: Sequence[Outcome]) -> Outcome:
    """The outcome that is all of these at once."""
    classes = [part.classes for part in parts if part.classes is not None]
    return Outcome(None, np.concatenate(classes, dtype=object) if classes else None, tuple(parts))


def joint_target(parts: Sequence[Target]) -> Target:
    """These targets of the same rows as one, with the weights and the groups of the first."""
    if len(parts) == 1:
        return parts[0]
    outcome = joint_outcome([part.outcome for part in parts])
    if outcome.width > MAX_CLASSES:
        found = f"y has {outcome.width:,} columns" if outcome.classes is None else f"the targets have {outcome.width:,} classes in all"
        raise WhytreeError(f"{found}, and the limit is {MAX_CLASSES:,}")
    values = np.column_stack([part.values for part in parts])
    if outcome.classes is not None:
        values += np.array([span.start for span in outcome.spans], values.dtype)
    return replace(parts[0], outcome=outcome, values=values)


def read_targets(y: Any, classify: bool, rows: int, weights: Any = None, groups: Any = None) -> Target:
    """`read_target`, for a y that may have a column for each of several targets."""
    first, *others = _columns_of(y)
    parts = [read_target(first, classify, rows, weights, groups)]
    return joint_target(parts + [read_target(column, classify, rows) for column in others])


def _columns_of(y: Any) -> list[Any]:
    """The columns of y if it has several, and otherwise y itself."""
    if is_from("pyarrow", "Table", y):
        import polars

        y = polars.from_arrow(y)
    if is_from("polars", "DataFrame", y) and y.width > 1:
        return list(y.get_columns())
    if is_from("pandas", "DataFrame", y) and y.shape[1] > 1:
        return [column for _, column in y.items()]
    if isinstance(y, np.ndarray) or (isinstance(y, list | tuple) and len(y) and np.ndim(y[0])):
        array = as_array(y)
        if array.ndim == 2 and array.shape[1] > 1:
            return list(array.T)
    return [y]


def matched_targets(given: Target, outcome: Outcome) -> Target:
    """`matched_target` for each of a model's targets. They are paired by name if both sides have the same names."""
    if given.outcome.n_targets != outcome.n_targets:
        predicted = counted(outcome.n_targets, "target")
        raise WhytreeError(f"the model predicts {predicted}, but y has {given.outcome.n_targets:,}")
    parts = given.parts()
    by_name = {part.outcome.name: part for part in parts}
    if len(by_name) == len(parts) and by_name.keys() == {part.name for part in outcome.parts}:
        parts = [by_name[part.name] for part in outcome.parts]
    return joint_target(list(map(matched_target, parts, outcome.parts)))
