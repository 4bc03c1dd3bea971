"""A file's table before its text is typed, and the choices that settle how to read it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from whytree.errors import WhytreeError, WhytreeWarning, listed, quoted


@dataclass(frozen=True)
class Reading:
    """None means that the file itself must tell."""

    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise WhytreeError(f'the decimal mark must be "." or ",", not {quoted(self.decimal)}')
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise WhytreeError(f"the separator must be one ASCII character, not {quoted(self.separator)}")


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str  # the file's name, for messages
    cells: pl.DataFrame
    is_text: bool = False  # every cell is text as it was typed; otherwise the file gave the types
    separator: str = ","
    headings: Sequence[str | None] = ()  # the names as they were typed
    records: pl.Series = field(default_factory=pl.Series)  # each row's line, if no cell above it held a line break
    marked: bool = False  # whether the program that wrote it would need a byte-order mark to read UTF-8

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        if not len(self.records):
            return f"row {row + 1:,}"
        breaks = self.cells.head(row).select(pl.all().str.count_matches("\n", literal=True).sum())
        return f"line {self.records[row] + sum(breaks.row(0)):,}"


def note(text: str) -> None:
    warnings.warn(text, WhytreeWarning, stacklevel=4)


def distinct_names(headings: Sequence[str | None]) -> list[str]:
    """Trimmed, with a name for each column that has none, and a number after each repeat."""
    names = [(heading or "").strip() or f"column_{place + 1}" for place, heading in enumerate(headings)]
    taken, seen, renamed = set(names), set(), []
    for place, name in enumerate(names):
        if name in seen:
            names[place] = unused_name(name, taken)
            taken.add(names[place])
            renamed.append(quoted(names[place]))
        seen.add(name)
    if renamed:
        note(f"some columns have the same name, so the later ones are now {listed(renamed)}")
    return names


def unused_name(name: str, taken: set[str]) -> str:
    number, free = 1, name
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free
