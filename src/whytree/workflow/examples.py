"""From a file to the rows and columns to learn from."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from whytree.errors import WhytreeError, counted, did_you_mean, listed, quoted, warn
from whytree.files.reading import read_examples
from whytree.table.inference import typed_columns
from whytree.table.schema import Column, FileConventions, Kind, LabelIndex
from whytree.table.sheet import ReadOptions, Sheet
from whytree.table.target import Target, read_weights
from whytree.workflow.guesses import are_labels, target_from, useless_columns
from whytree.workflow.identifiers import FREE_TEXT, WHEN_TEXT_IS_USED, is_prose
from whytree.workflow.orders import evident_order, with_order

_MAX_NAMED = 12  # columns in one message


@dataclass(frozen=True)
class ColumnChoices:
    """What the user said about a file's columns."""

    target: str
    classify: bool | None = None  # None leaves it to be guessed
    weight: str | None = None
    group: str | None = None
    time: str | None = None  # a column that is to be kept, however much it looks like a row number
    drop: Collection[str] = ()
    keep: Collection[str] = ()  # although they look like IDs
    kinds: dict[str, Kind] = field(default_factory=dict)
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column, its categories from the lowest
    increasing: Collection[str] = ()
    decreasing: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Examples:
    """A file's rows, ready to learn from."""

    features: pl.DataFrame
    target: Target
    n_file_columns: int
    left_out: dict[str, str]  # by column, why
    summary: list[str]  # what was read and what was inferred, a sentence a line
    conventions: FileConventions
    time: str | None  # the name of the column that the user gave for the time, as the file spells it
    directions: dict[str, int]  # by constrained column, 1 or -1
    orders: dict[str, tuple[str, ...]]  # those that columns were given, or that their constraints rest on


def examples_in(data: Path, choices: ColumnChoices, reading: ReadOptions, whole: bool = True) -> Examples:
    """Read a file, and settle its types, its task and the columns to use.

    A file that is not the `whole` table may lack some classes.
    """
    as_text = [*choices.kinds, *choices.orders, choices.group or "", choices.target]
    sheet = require_rows(read_examples(data, reading, as_text))
    choices = _as_spelled(choices, sheet)
    table, conventions = _typed(sheet, choices, reading)
    summary = [_what_was_read(sheet, table)]

    known = rows_with_known_target(table[choices.target])
    features, left_out = _features(table, sheet, choices)  # before rows go, which would break a run of row numbers
    directions = dict.fromkeys(choices.increasing, 1) | dict.fromkeys(choices.decreasing, -1)
    evident = {name: evident_order(features[name]) for name in directions if name not in choices.orders}
    orders = choices.orders | {name: order for name, order in evident.items() if order}
    for name, order in orders.items():
        if name in evident and features[name].dtype != pl.Enum:
            summary.append(f"In {quoted(name)}, {quoted(order[1])} counts as more than {quoted(order[0])}.")
        features = features.with_columns(with_order(features[name], order))
    if choices.weight:  # and while a message can still give a bad weight's row
        read_weights(table[choices.weight].set(~known, 0), table.height)
    features = features.filter(known)
    table = table.filter(known)
    weights = table[choices.weight] if choices.weight else None
    groups = table[choices.group] if choices.group else None
    if groups is not None and groups.has_nulls():
        rows = counted(groups.null_count(), "row")
        warn(f"the group {quoted(groups.name)} is blank in {rows}; each is a group of its own")

    if left_out:
        reasons = [f"{quoted(name)} ({why})" for name, why in left_out.items()]
        summary.append(f"Left out {listed(reasons, most=_MAX_NAMED)}; --keep keeps one.")
    if FREE_TEXT in left_out.values():
        summary.append(f"{WHEN_TEXT_IS_USED.capitalize()}.")
    if choices.weight is not None and choices.weight == sheet.weight:
        summary.append("The rows have the weights that the file gives them.")

    target, task = target_from(table[choices.target], choices.classify, whole, weights, groups)
    if len(sheet.places):
        target = replace(target, places=sheet.places.filter(known).to_numpy(), unit=sheet.unit)
    units = {name: unit for name, unit in conventions.units.items() if name not in left_out}
    conventions = replace(conventions, units=units)
    summary.append(task)
    return Examples(
        features, target, sheet.cells.width, left_out, summary, conventions, choices.time, directions, orders
    )


def _as_spelled(choices: ColumnChoices, sheet: Sheet) -> ColumnChoices:
    """The choices with each name as the sheet has it, and with the types that the columns' roles call for."""
    target = column_named(choices.target, sheet)
    weight = column_named(choices.weight, sheet) if choices.weight else sheet.weight
    group = column_named(choices.group, sheet) if choices.group else None
    if target in (weight, group):
        role = "weight" if target == weight else "group"
        raise WhytreeError(f"the target {quoted(target)} cannot also be the --{role}")
    drop = {column_named(name, sheet) for name in choices.drop}.difference((target, weight, group))
    if sheet.weight not in (None, weight):
        drop.add(sheet.weight)
    keep = {column_named(name, sheet) for name in choices.keep}
    time = column_named(choices.time, sheet) if choices.time else None
    orders = {column_named(name, sheet): order for name, order in choices.orders.items()}
    increasing = [column_named(name, sheet) for name in choices.increasing]
    decreasing = [column_named(name, sheet) for name in choices.decreasing]
    needed = {"time": [time] if time else [], "order": [*orders], "increasing": increasing, "decreasing": decreasing}
    for option, names in needed.items():
        for name in names:
            if name in (target, weight, group, *drop):
                raise WhytreeError(f"--{option} {quoted(name)} must be one of the columns that are learned from")
            keep.add(name)
    if both := [name for name in increasing if name in decreasing]:
        raise WhytreeError(f"column {quoted(both[0])} cannot be both --increasing and --decreasing")
    kinds = {column_named(name, sheet): kind for name, kind in choices.kinds.items()}
    for name in orders:
        if kinds.setdefault(name, Kind.CATEGORY) != Kind.CATEGORY:
            raise WhytreeError(f"column {quoted(name)} cannot be both --{kinds[name]} and --order")
    if group:
        kinds[group] = Kind.CATEGORY
    if weight:
        kinds[weight] = Kind.NUMBER
    if choices.classify is False:
        kinds[target] = Kind.NUMBER
    return ColumnChoices(
        target, choices.classify, weight, group, time, drop, keep, kinds, orders, increasing, decreasing
    )


def _typed(sheet: Sheet, choices: ColumnChoices, reading: ReadOptions) -> tuple[pl.DataFrame, FileConventions]:
    """The columns that are not dropped, each as the type that the user gave or that its text shows."""
    wanted = {
        name: Column(name, choices.kinds[name]) if name in choices.kinds else None
        for name in sheet.cells.columns
        if name not in choices.drop
    }
    table, conventions = typed_columns(sheet, wanted, reading)
    target = choices.target
    if target not in choices.kinds and are_labels(sheet.cells[target], table[target], choices.classify, conventions):
        labels, _ = typed_columns(sheet, {target: Column(target, Kind.CATEGORY)}, reading)
        table = table.with_columns(labels)
    return table, conventions


def _features(table: pl.DataFrame, sheet: Sheet, choices: ColumnChoices) -> tuple[pl.DataFrame, dict[str, str]]:
    """The columns to learn from, and why each of the useless ones was left out."""
    features = _without(table, {choices.target, choices.weight, choices.group})
    if not features.width:
        raise WhytreeError(f"{sheet.source} has no column to learn from besides {quoted(choices.target)}")
    has_unnamed_first = bool(sheet.headings) and not sheet.headings[0]  # where pandas and R write their index
    left_out = useless_columns(features, choices.keep, sheet.cells.columns[0] if has_unnamed_first else None)

    def settled(column: pl.Series) -> pl.Series:
        """What was found to be text must not be taken for numbers later. Prose is left for the learner to judge."""
        if column.dtype != pl.String:
            return column
        is_category = column.name in choices.kinds or (sheet.is_text and not is_prose(column))
        return column.cast(pl.Categorical) if is_category else column

    return pl.DataFrame([settled(column) for column in features if column.name not in left_out]), left_out


def _without(table: pl.DataFrame, names: set[str | None]) -> pl.DataFrame:
    return pl.DataFrame([column for column in table if column.name not in names])  # `drop` reads names as patterns


def require_rows(sheet: Sheet) -> Sheet:
    """The sheet itself, which is refused if it has no rows."""
    if not sheet.cells.height:
        raise WhytreeError(f"{sheet.source} has no rows of data")
    return sheet


def column_named(wanted: str, sheet: Sheet) -> str:
    """The sheet's own spelling of a name that the user typed."""
    names = sheet.cells.columns
    place = LabelIndex(names).find(wanted)
    if place < 0:
        all_names = listed([quoted(name) for name in names], most=_MAX_NAMED)
        hint = did_you_mean(wanted, names) or f"; its columns are {all_names}"
        raise WhytreeError(f"{sheet.source} has no column {quoted(wanted)}{hint}")
    return names[place]


def rows_with_known_target(answers: pl.Series) -> pl.Series:
    """Which rows have an answer. A note counts the others."""
    values = answers.alias("")
    known = values.is_not_null()
    if values.dtype.is_float():
        known &= values.is_not_nan()
    elif values.dtype == pl.String:
        known &= values.str.strip_chars() != ""
    if not known.any():
        raise WhytreeError(f"the target {quoted(answers.name)} is blank in every row")
    if blanks := len(known) - int(known.sum()):
        warn(f"left out {counted(blanks, 'row')} where the target {quoted(answers.name)} is blank")
    return known


def _what_was_read(sheet: Sheet, table: pl.DataFrame) -> str:
    """The sentences that give a file's size, its types and its blanks."""
    kinds = [f"{count} {name}" for name, count in Counter(map(_type_name, table.dtypes)).most_common()]
    if dropped := sheet.cells.width - table.width:
        kinds.append(f"{dropped} dropped")
    blanks = Counter({column.name: _blank_count(column) for column in table})
    with_blanks = [f"{quoted(name)} ({count:,})" for name, count in blanks.most_common() if count]
    size = f"{counted(table.height, 'row')} and {counted(sheet.cells.width, 'column')}"
    about_blanks = f"Blanks in {listed(with_blanks)}" if with_blanks else "No blanks"
    return f"Read {size} from {sheet.source}: {', '.join(kinds)}. {about_blanks}."


def _type_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == pl.Duration:
        return "numeric"
    if dtype == pl.Time:
        return "time of day"
    if dtype.is_temporal():
        return "date"
    return "true/false" if dtype == pl.Boolean else "text"


def _blank_count(column: pl.Series) -> int:
    nans = int(column.alias("").is_nan().sum()) if column.dtype.is_float() else 0
    return column.null_count() + nans
