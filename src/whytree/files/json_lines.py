"""Read JSON: an object on each line, or one list of them, or one object of columns."""

import json
from typing import Any

from whytree.errors import WhytreeError
from whytree.files.header import check_width
from whytree.files.values import BYTES_PER_CELL, frames_of
from whytree.memory import need_memory
from whytree.table.sheet import Sheet, distinct_names


def read_json(text: str, source: str) -> Sheet:
    """The table in a JSON file. JSON has no dates, so its text is typed like a CSV file's."""
    documents = _documents(text, source)
    rows = _rows(documents[0]) if len(documents) == 1 else documents
    if not rows or not all(isinstance(row, dict) for row in rows) or not any(rows):
        raise WhytreeError(f"{source} must hold a JSON object for each row, with a key for each column")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    check_width(len(keys), source)
    need_memory(BYTES_PER_CELL * len(keys) * len(rows), f"reading {source}", "give its rows the same keys")
    names = distinct_names(keys)
    columns = {name: [row.get(key) for row in rows] for key, name in zip(keys, names, strict=True)}
    try:
        cells, given = frames_of(columns)
    except UnicodeError:
        raise WhytreeError(f"{source} has a \\u escape that is only half of a character") from None
    return Sheet(source, cells, is_text=True, headings=keys, given=given)


def _documents(text: str, source: str) -> list[Any]:
    """The JSON values that follow one another in the text."""
    decoder = json.JSONDecoder()
    documents = []
    position = 0
    try:
        while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        line = text.count("\n", 0, getattr(error, "pos", position)) + 1
        problem = getattr(error, "msg", "it is too large")
        raise WhytreeError(f"line {line:,} of {source} cannot be read as JSON: {problem}") from None
    return documents


def _rows(document: Any) -> list[Any]:
    """The rows of a file that is one JSON value: a list of rows, one row, or pandas' object of columns by row label."""
    if isinstance(document, dict) and document and all(isinstance(column, dict) for column in document.values()):
        row_labels = next(iter(document.values()))
        return [{name: column.get(label) for name, column in document.items()} for label in row_labels]
    return document if isinstance(document, list) else [document]
