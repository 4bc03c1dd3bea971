"""From a file to the rows and columns that a command learns from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from whytree.errors import WhytreeError, counted, did_you_mean, listed, quoted
from whytree.files.reading import read_examples
from whytree.table.inference import typed_columns
from whytree.table.schema import Column, Finder, Habits, Kind
from whytree.table.sheet import Reading, Sheet, note
from whytree.table.target import Target, read_target

_MOST_NUMBERED_CLASSES = 10
_FEWEST_IDS, _MOST_YEARS = 8, 300
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|rowid|no|number)$|^id[\W_]|^unnamed|^column_1$)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    target: str
    classify: bool | None = None
    weight: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Examples:
    features: pl.DataFrame
    target: Target
    columns: int  # in the file
    left_out: dict[str, str]  # by column, why
    summary: list[str]  # what was read and what was inferred, a sentence a line
    habits: Habits


def choices_from(given: dict[str, Any]) -> Choices:
    """From a command's options."""
    kinds = {name: kind for kind in (Kind.CATEGORY, Kind.NUMBER, Kind.DATE) for name in given[kind.value] or ()}
    classify = given["task"] and given["task"] == "classification"
    return Choices(
        given["target"],
        classify,
        given.get("weight"),
        given.get("group"),
        given["drop"] or (),
        given["keep"] or (),
        kinds,
    )


def examples_in(data: Path, choices: Choices, reading: Reading, whole: bool = True) -> Examples:
    """A file that is not the `whole` table may lack some classes."""
    sheet = read_examples(data, reading, [*choices.kinds, choices.group or ""])
    if not sheet.cells.height:
        raise WhytreeError(f"{sheet.source} has no rows of data")
    target, weight = column_named(choices.target, sheet), choices.weight and column_named(choices.weight, sheet)
    group = choices.group and column_named(choices.group, sheet)
    if target in (weight, group):
        raise WhytreeError(
            f"the target {quoted(target)} cannot also be the --{'weight' if target == weight else 'group'}"
        )
    dropped, kept = (
        {column_named(name, sheet) for name in names} - {target, weight, group}
        for names in (choices.drop, choices.keep)
    )
    kinds = {column_named(name, sheet): kind for name, kind in choices.kinds.items()}
    kinds |= {group: Kind.CATEGORY} if group else {}
    kinds |= {weight: Kind.NUMBER} if weight else {}
    kinds |= {target: Kind.NUMBER} if choices.classify is False else {}
    wanted = {name: Column(name, kinds[name]) if name in kinds else None for name in sheet.cells.columns}
    table, habits = typed_columns(
        sheet, {name: column for name, column in wanted.items() if name not in dropped}, reading
    )
    summary = [_what_was_read(sheet, table)]
    table = with_known_target(table, target)
    if group and (blanks := table[group].null_count()):
        note(f"the group {quoted(group)} is blank in {counted(blanks, 'row')}; each is a group of its own")
    features = _without(table, {target, weight, group})
    if not features.width:
        raise WhytreeError(f"{sheet.source} has no column to learn from besides {quoted(target)}")
    left_out = {column.name: why for column in features if column.name not in kept and (why := _useless(column))}
    if len(left_out) == features.width:
        left_out.pop(max(left_out, key=lambda name: left_out[name] != "empty"))
    if left_out:
        reasons = [f"{quoted(name)} ({why})" for name, why in left_out.items()]
        summary.append(f"Left out {listed(reasons, most=12)}; --keep keeps one.")
    features = _without(features, set(left_out))
    # Text that was typed as text must not be taken for numbers later.
    settled = [column.dtype == pl.String and (sheet.is_text or column.name in kinds) for column in features]
    features = pl.DataFrame([c.cast(pl.Categorical) if own else c for c, own in zip(features, settled, strict=True)])
    answers, sentence = _target(
        table[target], choices.classify, whole, *(table[name] if name else None for name in (weight, group))
    )
    return Examples(features, answers, sheet.cells.width, left_out, [*summary, sentence], habits)


def _without(table: pl.DataFrame, names: set[str | None]) -> pl.DataFrame:
    return pl.DataFrame([column for column in table if column.name not in names])  # `drop` reads names as patterns


def column_named(wanted: str, sheet: Sheet) -> str:
    names = sheet.cells.columns
    place = Finder(names).find(wanted)
    if place < 0:
        hint = did_you_mean(wanted, names) or f"; its columns are {listed([quoted(name) for name in names], most=12)}"
        raise WhytreeError(f"{sheet.source} has no column {quoted(wanted)}{hint}")
    return names[place]


def with_known_target(table: pl.DataFrame, target: str) -> pl.DataFrame:
    values = table[target].alias("")
    known = values.is_not_null()
    if values.dtype.is_float() or values.dtype == pl.String:
        known &= values.is_not_nan() if values.dtype.is_float() else values.str.strip_chars() != ""
    if not known.any():
        raise WhytreeError(f"the target {quoted(target)} is blank in every row")
    if not known.all():
        note(f"left out {counted(table.height - int(known.sum()), 'row')} where the target {quoted(target)} is blank")
    return table.filter(known)


def _what_was_read(sheet: Sheet, table: pl.DataFrame) -> str:
    def kind(dtype: pl.DataType) -> str:
        if dtype.is_numeric():
            return "numeric"
        if dtype.is_temporal():
            return "date"
        return "true/false" if dtype == pl.Boolean else "text"

    kinds = [f"{count} {name}" for name, count in Counter(map(kind, table.dtypes)).most_common()]
    kinds += [f"{sheet.cells.width - table.width} dropped"] * (table.width < sheet.cells.width)
    blanks = {
        column.name: column.null_count() + (int(column.alias("").is_nan().sum()) if column.dtype.is_float() else 0)
        for column in table
    }
    some = [f"{quoted(name)} ({count:,})" for name, count in sorted(blanks.items(), key=lambda pair: -pair[1]) if count]
    size = f"{counted(table.height, 'row')} and {counted(sheet.cells.width, 'column')}"
    return (
        f"Read {size} from {sheet.source}: {', '.join(kinds)}. {f'Blanks in {listed(some)}' if some else 'No blanks'}."
    )


def _useless(column: pl.Series) -> str | None:
    """Why a column could teach nothing about new rows, if it could not."""
    filled = column.alias("").drop_nulls()
    if not len(filled):
        return "empty"
    if column.dtype.is_nested():
        return "lists or objects"
    is_text = column.dtype in (pl.String, pl.Categorical)
    if column.dtype.is_float() and (filled.head(100) % 1 > 0).any():
        return None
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


def _target(
    values: pl.Series, classify: bool | None, complete: bool, weights: pl.Series | None, groups: pl.Series | None
) -> tuple[Target, str]:
    heading, values = values.name, values.alias("")
    name, distinct = quoted(heading), values.n_unique()
    whole = values.dtype.is_numeric() and (values.cast(pl.Float64) % 1 == 0).all()
    if distinct == 1 and complete:
        raise WhytreeError(f"the target {name} is {quoted(values[0])} in every row, so there is nothing to learn")
    guessed = classify is None and values.dtype.is_numeric()
    if classify is None:
        few = distinct == 2 or (whole and distinct <= min(_MOST_NUMBERED_CLASSES, len(values) // 2))
        classify = few or not (values.dtype.is_numeric() or values.dtype.is_temporal())
        if classify and distinct > 20 and 2 * distinct > len(values):
            raise WhytreeError(
                f"the target {name} has {distinct:,} different values in {len(values):,} rows, which looks like "
                "an ID or free text: probably the wrong column; name another, or insist with --task classification"
            )
    if classify and values.dtype.is_numeric():
        values = values.cast(pl.Int64 if whole else pl.String)
    target = read_target(values.alias(heading), classify, len(values), weights, groups)
    classes = listed([quoted(label) for label in target.outcome.class_names])
    task = f"classification of {name}" + f" into {classes}" * complete if classify else f"regression of {name}"
    other = " (--task regression predicts a number)" if classify else " (--task classification predicts classes)"
    return target, f"Task: {task}{other * guessed}."
