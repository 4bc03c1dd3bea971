"""Read a frame's text as a model's numbers, booleans or dates, and a model's text as a frame's."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree.errors import WhytreeError, quoted, warn
from whytree.forks import need_polars
from whytree.table.booleans import BOOLEAN_WORDS
from whytree.table.cells import PLAIN_NUMBER, Cells, cells_of
from whytree.table.schema import BLANKS, Column, FileConventions, Kind, Label, spelled

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII)
# Such as 31/12/2024, 2024/12/31, 31 Dec 2024 or December 31, 2024, with or without a time. It is a quick first test.
_LIKE_A_DATE = re.compile(r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d{1,4}($|[T ]\d\d?:)")


def text_read_as(cells: Cells, column: Column, conventions: FileConventions) -> Cells:
    """Cells of text, read as the numbers, booleans or dates that the model has in this column.

    Text as programs write it is read here, which is far quicker for a few rows and also works in a forked process.
    """
    texts = [None if label is None else spelled(label) for label in cells.labels]
    places = np.where(cells.values < 0, len(texts), cells.values)
    try:
        values = [_plain_value(text, column.kind) for text in (*texts, None)]
    except ValueError:
        return _read_as_typed(texts, places, column, conventions)
    return cells_of(np.array(values, object), column.name).take(places)


class Dates(NamedTuple):
    """A frame's text, read as dates."""

    cells: Cells
    day_first: bool | None  # the order of day and month, if the text showed one


def dates_in_text(cells: Cells, name: str) -> Dates | None:
    """These categories as dates, if there are many and all are written as dates. Otherwise None."""
    if not cells.may_be_retyped:
        return None
    texts = [None if label is None else str(label) for label in (*cells.labels, None)]
    try:
        values = [_plain_value(text, Kind.DATETIME) for text in texts]
    except ValueError:
        return _dates_as_typed(texts, cells.values, name)
    return Dates(cells_of(np.array(values, object), name).take(cells.values), None) if any(values) else None


def _dates_as_typed(texts: list[str | None], places: np.ndarray, name: str) -> Dates | None:
    """The text at each of these places as a date, by the rules for a file's cells, if every one looks like a date."""
    filled = (text.strip() for text in texts if text is not None and text.strip().lower() not in BLANKS)
    if not any(texts) or not all(map(_LIKE_A_DATE.match, filled)):
        return None
    need_polars(f"reading the text in column {quoted(name)}", "give ISO dates, or a categorical type")
    import polars as pl

    from whytree.table.inference import typed_columns
    from whytree.table.sheet import ReadOptions, Sheet

    sheet = Sheet("", pl.DataFrame({name: pl.Series(texts, dtype=pl.String)}), is_text=True)
    try:
        typed, conventions = typed_columns(sheet, {name: None}, ReadOptions())
    except WhytreeError:
        warn(
            f"column {quoted(name)} looks like dates, but they could be read in more than one way, so they are taken "
            "for categories; convert them first, as with pandas.to_datetime"
        )
        return None
    if not typed[name].dtype.is_temporal():
        return None
    return Dates(cells_of(typed[name], name).take(places), conventions.day_first)


def _plain_value(text: str | None, kind: Kind) -> Any:
    """The value of a plain number, a word for true or false, or an ISO date; None for a blank; or else ValueError."""
    if text is None or text.strip().lower() in BLANKS:
        return None
    text = text.strip()
    if kind == Kind.NUMBER and PLAIN_NUMBER.fullmatch(text):
        return float(text)
    if kind == Kind.BOOLEAN and text.lower() in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[text.lower()]
    if kind in (Kind.DATE, Kind.DATETIME) and _ISO_TIME.fullmatch(text):
        return dt.datetime.fromisoformat(text)
    raise ValueError(text)


def _read_as_typed(
    texts: Sequence[str | None], places: np.ndarray, column: Column, conventions: FileConventions
) -> Cells:
    """The text at each of these places, read by the rules for a file's cells."""
    need_polars(f"reading the text in column {quoted(column.name)}", "give plain numbers and ISO dates")
    import polars as pl

    from whytree.table.inference import read_as

    cells = pl.Series([*texts, None], dtype=pl.String).gather(places.astype(np.uint32))
    return cells_of(read_as(cells, column, conventions), column.name)


def labels_read_as(column: Column, kind: Kind) -> dict[Label | None, int]:
    """The code of each category that is a number or a date in words, such as "1000 CC" or "Jan-2019", by that value.

    A file's reader gives such cells as values, where a model may have learned them as text.
    """
    texts = [label if isinstance(label, str) else None for label in column.categories]
    if not any(text and not PLAIN_NUMBER.fullmatch(text) and any(map(str.isdigit, text)) for text in texts):
        return {}
    need_polars(f"matching values to the text of column {quoted(column.name)}", "give them as text")
    from whytree.table.inference import values_of_labels

    cells = cells_of(values_of_labels(texts, kind), column.name).as_categories()
    values = [cells.labels[place] if place >= 0 else None for place in cells.values.tolist()]
    counts = Counter(values)
    return {value: code for code, value in enumerate(values) if value is not None and counts[value] == 1}
