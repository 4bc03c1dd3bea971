"""What a command guesses from a file's values: the task, and the columns to leave out."""

import re
from collections.abc import Collection

import polars as pl

from whytree.errors import WhytreeError, listed, quoted
from whytree.table.target import Target, read_target

MOST_NUMBERED_CLASSES = 10
_FEWEST_IDS, _MOST_YEARS = 8, 300
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|rowid|no|number)$|^id[\W_]|^unnamed|^column_1$)|[a-z](Id|ID)$")


def useless_columns(features: pl.DataFrame, kept: Collection[str], unnamed: str | None) -> dict[str, str]:
    """By name, why. One column is always spared, and if possible not an empty one.

    A first column that is `unnamed` and holds whole numbers is an index, even if joining tables has made them repeat.
    """
    useless = {column.name: why for column in features if column.name not in kept and (why := _useless(column))}
    if unnamed in features.columns and unnamed not in kept and features[unnamed].dtype.is_integer():
        useless.setdefault(unnamed, "an index with no name")
    if len(useless) == features.width:
        useless.pop(max(useless, key=lambda name: useless[name] != "empty"))
    return useless


def _useless(column: pl.Series) -> str | None:
    """Why a column could teach nothing about new rows, if it could not."""
    filled = column.alias("").drop_nulls()
    if not len(filled):
        return "empty"
    if column.dtype.is_nested():
        return "lists or objects"
    is_text = column.dtype in (pl.String, pl.Categorical)
    if column.dtype.is_float() and (filled.head(100) % 1 > 0).any():
        return None  # which spares counting the values of most columns of decimals
    if not (is_text or column.dtype.is_numeric()) or (distinct := filled.n_unique()) < _FEWEST_IDS:
        return None
    if is_text:
        wordy = filled.cast(pl.String).str.contains(" ").sum() * 2 > len(filled)
        return ("free text" if wordy else "an ID") if 2 * distinct > len(column) else None
    if distinct < 0.9 * len(column) or not (filled.cast(pl.Float64) % 1 == 0).all():
        return None
    counts_rows = (
        distinct == len(column)
        and (filled.min() in (0, 1) or distinct > _MOST_YEARS)
        and (filled.diff().drop_nulls() == 1).all()
    )
    return "a row number" if counts_rows else "an ID" if _ID_NAME.search(column.name) else None


def are_classes(values: pl.Series) -> bool:
    """Whether a target's values, which have no blanks, are taken for classes when the user has not said."""
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return True
    distinct = values.n_unique()
    are_few = values.dtype.is_numeric() and distinct <= min(MOST_NUMBERED_CLASSES, len(values) // 2)
    return distinct == 2 or (are_few and (values.cast(pl.Float64) % 1 == 0).all())


def target_from(
    values: pl.Series, classify: bool | None, whole_table: bool, weights: pl.Series | None, groups: pl.Series | None
) -> tuple[Target, str]:
    """The target, and a sentence that says which task it sets."""
    heading, values = values.name, values.alias("")
    name, distinct = quoted(heading), values.n_unique()
    whole = values.dtype.is_numeric() and (values.cast(pl.Float64) % 1 == 0).all()
    if distinct == 1 and whole_table:
        raise WhytreeError(f"the target {name} is {quoted(values[0])} in every row, so there is nothing to learn")
    guessed = classify is None and values.dtype.is_numeric()
    if classify is None:
        classify = are_classes(values)
        if classify and distinct > 20 and 2 * distinct > len(values):
            raise WhytreeError(
                f"the target {name} has {distinct:,} different values in {len(values):,} rows, which looks like "
                "an ID or free text: probably the wrong column; name another, or insist with --task classification"
            )
    if classify and values.dtype.is_numeric():
        values = values.cast(pl.Int64 if whole else pl.String)
    target = read_target(values.alias(heading), classify, len(values), weights, groups)
    classes = listed([quoted(label) for label in target.outcome.class_names])
    task = f"classification of {name}" + f" into {classes}" * whole_table if classify else f"regression of {name}"
    other = " (--task regression predicts a number)" if classify else " (--task classification predicts classes)"
    return target, f"Task: {task}{other * guessed}."
