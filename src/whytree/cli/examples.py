"""From a file to the rows and columns that a command learns from."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from whytree.cli.guesses import MOST_NUMBERED_CLASSES, are_classes, target_from, useless_columns
from whytree.errors import WhytreeError, counted, did_you_mean, listed, quoted, warn
from whytree.files.reading import read_examples
from whytree.table.inference import typed_columns
from whytree.table.notations import CLOCK, MONTH
from whytree.table.schema import Column, FileConventions, Finder, Kind
from whytree.table.sheet import Reading, Sheet
from whytree.table.target import Target


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    target: str
    classify: bool | None = None
    weight: str | None = None
    group: str | None = None
    drop: Collection[str] = ()
    keep: Collection[str] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Examples:
    features: pl.DataFrame
    target: Target
    columns: int  # in the file
    left_out: dict[str, str]  # by column, why
    summary: list[str]  # what was read and what was inferred, a sentence a line
    conventions: FileConventions


def choices_from(given: dict[str, Any]) -> Choices:
    """From a command's options, by name. Only `fit` has a weight and a group."""
    kinds: dict[str, Kind] = {}
    for kind in (Kind.CATEGORY, Kind.NUMBER, Kind.DATE):
        for name in given[kind.value] or ():
            if kinds.setdefault(name, kind) != kind:
                raise WhytreeError(f"column {quoted(name)} cannot be both --{kinds[name]} and --{kind}")
    return Choices(
        target=given["target"],
        classify=None if given["task"] is None else given["task"] == "classification",
        weight=given.get("weight"),
        group=given.get("group"),
        drop=given["drop"] or (),
        keep=given["keep"] or (),
        kinds=kinds,
    )


def examples_in(data: Path, choices: Choices, reading: Reading, whole: bool = True) -> Examples:
    """A file that is not the `whole` table may lack some classes."""
    sheet = with_rows(read_examples(data, reading, [*choices.kinds, choices.group or "", choices.target]))
    choices = _as_spelled(choices, sheet)
    target, weight, group = choices.target, choices.weight, choices.group
    wanted = {
        name: Column(name, choices.kinds[name]) if name in choices.kinds else None
        for name in sheet.cells.columns
        if name not in choices.drop
    }
    table, conventions = typed_columns(sheet, wanted, reading)
    if target not in choices.kinds and _are_labels(sheet.cells[target], table[target], choices.classify, conventions):
        table = table.with_columns(typed_columns(sheet, {target: Column(target, Kind.CATEGORY)}, reading)[0])
    summary = [_what_was_read(sheet, table)]
    known = rows_with_known_target(table[target])
    table = table.filter(known)
    if group and (blanks := table[group].null_count()):
        warn(f"the group {quoted(group)} is blank in {counted(blanks, 'row')}; each is a group of its own")
    features = _without(table, {target, weight, group})
    if not features.width:
        raise WhytreeError(f"{sheet.source} has no column to learn from besides {quoted(target)}")
    if left_out := useless_columns(features, choices.keep, _unnamed_first_column(sheet)):
        reasons = [f"{quoted(name)} ({why})" for name, why in left_out.items()]
        summary.append(f"Left out {listed(reasons, most=12)}; --keep keeps one.")
    features = _without(features, set(left_out))
    # Text that was typed as text must not be taken for numbers later.
    settled = [column.dtype == pl.String and (sheet.is_text or column.name in choices.kinds) for column in features]
    features = pl.DataFrame([c.cast(pl.Categorical) if own else c for c, own in zip(features, settled, strict=True)])
    weights, groups = (table[name] if name else None for name in (weight, group))
    answers, sentence = target_from(table[target], choices.classify, whole, weights, groups)
    if len(sheet.places):
        answers = replace(answers, places=sheet.places.filter(known).to_numpy(), unit=sheet.unit)
    if weight is not None and weight == sheet.weight:
        summary.append("The rows have the weights that the file gives them.")
    conventions = replace(
        conventions, units={name: unit for name, unit in conventions.units.items() if name not in left_out}
    )
    return Examples(features, answers, sheet.cells.width, left_out, [*summary, sentence], conventions)


def _unnamed_first_column(sheet: Sheet) -> str | None:
    """Where pandas and R write their index."""
    return sheet.cells.columns[0] if sheet.headings and not sheet.headings[0] else None


def _are_labels(text: pl.Series, values: pl.Series, classify: bool | None, conventions: FileConventions) -> bool:
    """Whether a target's cells name classes that reading them as numbers or dates would respell, or would merge."""
    if text.dtype != pl.String or values.dtype in (pl.String, pl.Boolean):
        return False
    filled = values.alias("").drop_nulls()
    text = text.alias("").filter(values.is_not_null()).str.strip_chars()
    if values.dtype.is_temporal():
        return text.str.contains(f"{MONTH}|{CLOCK}").all()
    if values.name in conventions.units or text.str.contains("^[<>≤≥]").any():
        return filled.n_unique() <= MOST_NUMBERED_CLASSES if classify is None else classify
    if not (are_classes(filled) if classify is None else classify):
        return False
    spellings = text.unique().str.strip_prefix("+").str.replace(r"[.,]0*$", "").n_unique()
    return spellings > filled.n_unique()


def _as_spelled(choices: Choices, sheet: Sheet) -> Choices:
    """With each name as the sheet has it, and with the types that the columns' roles call for."""
    target = column_named(choices.target, sheet)
    weight, group = (name and column_named(name, sheet) for name in (choices.weight or sheet.weight, choices.group))
    if target in (weight, group):
        role = "weight" if target == weight else "group"
        raise WhytreeError(f"the target {quoted(target)} cannot also be the --{role}")
    drop = {column_named(name, sheet) for name in choices.drop}.difference((target, weight, group))
    drop |= {sheet.weight} - {weight} if sheet.weight else set()
    keep = {column_named(name, sheet) for name in choices.keep}
    kinds = {column_named(name, sheet): kind for name, kind in choices.kinds.items()}
    kinds |= {group: Kind.CATEGORY} if group else {}
    kinds |= {weight: Kind.NUMBER} if weight else {}
    kinds |= {target: Kind.NUMBER} if choices.classify is False else {}
    return Choices(target, choices.classify, weight, group, drop, keep, kinds)


def with_rows(sheet: Sheet) -> Sheet:
    if not sheet.cells.height:
        raise WhytreeError(f"{sheet.source} has no rows of data")
    return sheet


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
    return table.filter(rows_with_known_target(table[target]))


def rows_with_known_target(answers: pl.Series) -> pl.Series:
    target = answers.name
    values = answers.alias("")
    known = values.is_not_null()
    if values.dtype.is_float() or values.dtype == pl.String:
        known &= values.is_not_nan() if values.dtype.is_float() else values.str.strip_chars() != ""
    if not known.any():
        raise WhytreeError(f"the target {quoted(target)} is blank in every row")
    if not known.all():
        warn(f"left out {counted(len(known) - int(known.sum()), 'row')} where the target {quoted(target)} is blank")
    return known


def _what_was_read(sheet: Sheet, table: pl.DataFrame) -> str:
    def kind(dtype: pl.DataType) -> str:
        if dtype.is_numeric() or dtype == pl.Duration:
            return "numeric"
        if dtype == pl.Time:
            return "time of day"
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
