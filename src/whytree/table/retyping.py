"""Read a frame's text as a model's numbers, booleans or dates, and a model's text as a frame's."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree.errors import quoted
from whytree.forks import need_polars
from whytree.table.booleans import BOOLEAN_WORDS
from whytree.table.cells import PLAIN_NUMBER, Cells, cells_of
from whytree.table.schema import BLANKS, Column, FileConventions, Kind, Label, spelled

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII)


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


def iso_dates(cells: Cells, name: str) -> Cells | None:
    """These categories as dates, if there are many and all are written as ISO 8601 has it. Otherwise None."""
    if not cells.may_be_retyped:
        return None
    try:
        values = [_plain_value(None if label is None else str(label), Kind.DATETIME) for label in (*cells.labels, None)]
    except ValueError:
        return None
    return cells_of(np.array(values, object), name).take(cells.values) if any(values) else None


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
