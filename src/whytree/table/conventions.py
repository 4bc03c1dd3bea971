"""Carry a file's decimal mark, order of day and month, and units from `read_table` to the model that learns from it.

A frame cannot hold them, so each file's are recorded here, and a model finds them by the names of its columns.
"""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

from whytree.table.schema import FileConventions, Schema

Value = TypeVar("Value")

_MAX_FILES = 100  # remembered at once, so that a long-running service does not grow
_files: deque[tuple[frozenset[str], FileConventions]] = deque(maxlen=_MAX_FILES)


def record_conventions(columns: Iterable[str], conventions: FileConventions) -> None:
    """Note how a file with these columns was written."""
    record = (frozenset(columns), conventions)
    if record not in list(_files):
        _files.append(record)


def conventions_for(schema: Schema, target: str | None) -> FileConventions | None:
    """What is agreed by the files that had most of these columns. None if there were no such files."""
    if not schema.named or not _files:
        return None
    names = set(schema.names)
    found = [conventions for columns, conventions in list(_files) if 2 * len(columns & names) > len(names)]
    if not found:
        return None
    with_units = dict.fromkeys(name for file in found for name in file.units if name in names or name == target)
    units = {name: _agreed(file.units.get(name) for file in found) for name in with_units}
    return FileConventions(
        decimal=_agreed(file.decimal for file in found),
        day_first=_agreed(file.day_first for file in found),
        units={name: unit for name, unit in units.items() if unit is not None},
        headerless_width=_agreed(file.headerless_width for file in found),
    )


def _agreed(values: Iterable[Value | None]) -> Value | None:
    """The one value that is given, if there is only one."""
    given = set(values) - {None}
    return given.pop() if len(given) == 1 else None
