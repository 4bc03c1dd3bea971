"""What is guessed from a file's values: the task, and the columns to leave out."""

from collections.abc import Collection

import polars as pl

from whytree.errors import WhytreeError, listed, quoted
from whytree.table.notations import CLOCK, MONTH
from whytree.table.schema import FileConventions
from whytree.table.target import Target, read_target
from whytree.workflow.identifiers import are_whole_numbers, identifier_in_file

_MAX_NUMBERED_CLASSES = 10  # whole numbers with more values are taken for amounts, such as ages
_MAX_RARE_CLASSES = 20  # a target with more, most of them in one row, is probably the wrong column


def useless_columns(features: pl.DataFrame, kept: Collection[str], unnamed: str | None) -> dict[str, str]:
    """The columns that could teach nothing about new rows, each with the reason.

    One column is always spared, and if possible not an empty one. A first column that is `unnamed` and holds whole
    numbers is an index, even if joining tables has made them repeat.
    """
    reasons = {column.name: _why_useless(column) for column in features if column.name not in kept}
    useless = {name: reason for name, reason in reasons.items() if reason}
    if unnamed in reasons and features[unnamed].dtype.is_integer():
        useless.setdefault(unnamed, "an index with no name")
    if len(useless) == features.width:
        useless.pop(max(useless, key=lambda name: useless[name] != "empty"))
    return useless


def _why_useless(column: pl.Series) -> str | None:
    if not column.count():
        return "empty"
    if column.dtype.is_nested():
        return "lists or objects"
    return identifier_in_file(column)


def are_classes(values: pl.Series) -> bool:
    """Whether a target's values, which have no blanks, are taken for classes when the user has not said."""
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return True
    distinct = values.n_unique()
    return distinct == 2 or (distinct <= min(_MAX_NUMBERED_CLASSES, len(values) // 2) and are_whole_numbers(values))


def are_labels(text: pl.Series, values: pl.Series, classify: bool | None, conventions: FileConventions) -> bool:
    """Whether a target's cells name classes that reading them as numbers or dates would respell, or would merge."""
    if text.dtype != pl.String or values.dtype in (pl.String, pl.Boolean):
        return False
    filled = values.alias("").drop_nulls()
    text = text.alias("").filter(values.is_not_null()).str.strip_chars()
    if values.dtype.is_temporal():
        return text.str.contains(f"{MONTH}|{CLOCK}").all()
    if values.name in conventions.units or text.str.contains("^[<>≤≥]").any():
        return filled.n_unique() <= _MAX_NUMBERED_CLASSES if classify is None else classify
    if classify is False or (classify is None and not are_classes(filled)):
        return False
    spellings = text.unique().str.strip_prefix("+").str.replace(r"[.,]0*$", "").n_unique()
    return spellings > filled.n_unique()


def target_from(
    column: pl.Series, classify: bool | None, whole_table: bool, weights: pl.Series | None, groups: pl.Series | None
) -> tuple[Target, str]:
    """The target, and a sentence that says which task it sets. `classify` is None if the user has not said."""
    name = quoted(column.name)
    values = column.alias("")
    distinct = values.n_unique()
    if distinct == 1 and whole_table:
        raise WhytreeError(f"the target {name} is {quoted(values[0])} in every row, so there is nothing to learn")
    could_be_either = classify is None and values.dtype.is_numeric()
    if classify is None:
        classify = are_classes(values)
        if classify and distinct > _MAX_RARE_CLASSES and 2 * distinct > len(values):
            raise WhytreeError(
                f"the target {name} has {distinct:,} different values in {len(values):,} rows, which looks like "
                "an ID or free text: probably the wrong column; name another, or insist with --task classification"
            )
    if classify and values.dtype.is_numeric():
        whole = values.cast(pl.Int64, strict=False)
        values = whole if are_whole_numbers(values) and not whole.has_nulls() else values.cast(pl.String)
    target = read_target(values.alias(column.name), classify, len(values), weights, groups)

    task = f"{'classification' if classify else 'regression'} of {name}"
    if classify and whole_table:
        task += f" into {listed([quoted(label) for label in target.outcome.class_names])}"
    if could_be_either:
        task += " (--task regression predicts a number)" if classify else " (--task classification predicts classes)"
    return target, f"Task: {task}."
