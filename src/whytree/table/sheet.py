"""A file's table before its text is given types, and the choices that settle how to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from whytree.errors import WhytreeError, listed, quoted, warn
from whytree.table.schema import unused_name

BATCH_CELLS = 1 << 20  # read at a time: this trades memory against the fixed cost of each batch


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading a file. None means that the file itself must tell."""

    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | int | None = None
    expected: Sequence[str] = ()  # the columns that a model needs, which show where the header is

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise WhytreeError(f'the decimal mark must be "." or ",", not {quoted(self.decimal)}')
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise WhytreeError(f"the separator must be one ASCII character, not {quoted(self.separator)}")


@dataclass(frozen=True, eq=False)
class Sheet:
    """Some or all of a file's rows, with what is needed to type them, to point to one and to write them back."""

    source: str  # the file's name, for messages
    cells: pl.DataFrame
    is_text: bool = False  # its text is as it was typed, and may stand for numbers or dates
    separator: str = ","
    headings: Sequence[str | None] = ()  # the names as they were typed
    places: pl.Series = field(default_factory=pl.Series)  # each row's in the file, if they are not 1, 2, 3 ...
    unit: str = "row"  # what the places count
    needs_bom: bool = False  # whether the program that wrote it would need a byte-order mark to read UTF-8
    # As objects, the columns that `cells` cannot hold exactly.
    given: pl.DataFrame = field(default_factory=pl.DataFrame)
    weight: str | None = None  # the column that holds the weights which the file itself gives its rows

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.unit} {self.places[row] if len(self.places) else row + 1:,}"

    def keeping(self, rows: pl.Series) -> "Sheet":
        """The sheet with only the rows that are flagged."""
        places = self.places if len(self.places) else pl.int_range(1, self.cells.height + 1, eager=True)
        given = self.given.filter(rows) if self.given.width else self.given
        return replace(self, cells=self.cells.filter(rows), places=places.filter(rows), given=given)

    @staticmethod
    def joined(batches: Sequence["Sheet"]) -> "Sheet":
        """A file's batches as one sheet."""
        cells = pl.concat([batch.cells for batch in batches], rechunk=False)
        places = pl.concat([batch.places for batch in batches])
        return replace(batches[0], cells=cells, places=places)


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows hold only spaces. A column or two usually shows that none does."""
    if any(column.dtype != pl.String and not column.has_nulls() for column in cells):
        return pl.Series(np.zeros(cells.height, bool))
    empty = pl.repeat(True, cells.height, eager=True)
    for place in range(cells.width):
        column = cells.to_series(place).alias("")
        empty &= (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()
        if not empty.any():
            break
    return empty


def distinct_names(headings: Sequence[str | None]) -> list[str]:
    """The headings as column names: trimmed, made up where there is none, and with a number after each repeat."""
    names = [(heading or "").strip() or f"column_{place + 1}" for place, heading in enumerate(headings)]
    taken = set(names)
    seen = set()
    renamed = []
    for place, name in enumerate(names):
        if name in seen:
            names[place] = unused_name(name, taken)
            taken.add(names[place])
            renamed.append(quoted(names[place]))
        seen.add(name)
    if renamed:
        warn(f"some columns have the same name, so the later ones are now {listed(renamed)}")
    return names
