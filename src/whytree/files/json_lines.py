"""Read JSON: an object on each line, or one list of them, or one object of columns."""

import json
from typing import Any

from whytree.errors import WhytreeError
from whytree.files.heading import check_width
from whytree.files.values import frames_of
from whytree.memory import need_memory
from whytree.table.sheet import Sheet, distinct_names


def read_json(text: str, source: str) -> Sheet:
    """JSON has no dates, so its text is typed like a CSV file's."""
    decoder, items, place = json.JSONDecoder(), list[Any](), 0
    try:
        while (place := json.decoder.WHITESPACE.match(text, place).end()) < len(text):  # type: ignore[attr-defined]
            item, place = decoder.raw_decode(text, place)
            items.append(item)
    except (ValueError, RecursionError) as error:
        line = text.count("\n", 0, getattr(error, "pos", place)) + 1
        raise WhytreeError(
            f"line {line:,} of {source} cannot be read as JSON: {getattr(error, 'msg', 'it is too large')}"
        ) from None
    rows = _rows(items[0]) if len(items) == 1 else items
    if not rows or not all(isinstance(row, dict) for row in rows) or not any(rows):
        raise WhytreeError(f"{source} must hold a JSON object for each row, with a key for each column")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    check_width(len(keys), source)
    need_memory(16 * len(keys) * len(rows), f"reading {source}", "give its rows the same keys")
    try:
        cells, given = frames_of(
            {name: [row.get(key) for row in rows] for key, name in zip(keys, distinct_names(keys), strict=True)}
        )
    except UnicodeError:
        raise WhytreeError(f"{source} has a \\u escape that is only half of a character") from None
    return Sheet(source, cells, is_text=True, headings=keys, given=given)


def _rows(item: Any) -> Any:
    """pandas writes each column as an object, by row."""
    if isinstance(item, dict) and item and all(isinstance(column, dict) for column in item.values()):
        return [{name: column.get(row) for name, column in item.items()} for row in next(iter(item.values()))]
    return item if isinstance(item, list) else [item]
