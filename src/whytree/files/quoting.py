"""Quotes in a CSV file that the strict rules do not explain."""

import csv
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from whytree.errors import WhytreeError
from whytree.files.heading import NUMBER

_CACHED = 1 << 17


def is_spaced(text: bytes, separator: str, quote: str) -> bool:
    """Whether a space comes between a separator and an opening quote, which Polars would then not take for one."""
    mark, own, spaced = re.escape(separator).encode(), quote.encode(), f"{separator} {quote}".encode()
    quoted = b"(?:^|(?<=%s))%s(?:[^%s]++|%s%s)*+%s" % (mark, own, own, own, own, own)
    return own in text and spaced in text and spaced in re.sub(quoted, b"", text, flags=re.MULTILINE)


def has_inner_quotes(piece: bytes, separator: str, quote: str) -> bool:
    """Whether any is in the middle of a cell and not doubled. Polars would drop it without a word."""
    whole = np.frombuffer(piece if quote.encode() in piece else b"", np.uint8)
    for start in range(0, len(whole), _CACHED):
        block = whole[start : start + _CACHED + 2]
        quotes = block == ord(quote)
        edges = quotes | (block == ord(separator)) | (block <= ord("\r"))
        if (quotes[1:-1] > (edges[:-2] | edges[2:])).any():
            return True
    return False


def keeping_backslashes(line: str, dialect: dict[str, Any]) -> str:
    """Where they escape, the csv module would drop every one, and not only those before a quote or a separator."""
    special = re.escape(dialect["delimiter"] + dialect["quotechar"])
    return re.sub(rf"\\([\\{special}\r\n])|\\", lambda found: found[0] * (1 if found[1] else 2), line)


def loosely(line: str, dialect: dict[str, Any]) -> list[str]:
    """A line with text after a closing quote: only spaces, or else the quote is escaped, or is part of the cell."""
    quote, mark = dialect["quotechar"], re.escape(dialect["delimiter"])
    tries = [
        (re.sub(rf"{quote} +(?={mark}|\r?$)", quote, line), dialect),
        (keeping_backslashes(line, dialect), dialect | {"escapechar": "\\"}),
    ]
    for text, options in tries:
        try:
            return next(csv.reader([text], strict=True, **options))
        except csv.Error:
            continue
    cells = re.findall(
        rf"(?:^|{mark})({quote}(?:[^{quote}]|{quote}{quote})*+{quote}(?={mark}|$)|[^{mark}]*)", line.rstrip("\r\n")
    )
    whole = re.compile(rf"{quote}((?:[^{quote}]|{quote}{quote})*){quote}")
    return [found[1].replace(quote * 2, quote) if (found := whole.fullmatch(cell)) else cell for cell in cells]


def check_for_swallowed_rows(
    cells: pl.DataFrame, lines: pl.Series, separator: str, numeric: Sequence[int], source: str
) -> None:
    """Two stray quotes make one cell of all the rows between them. Its lines then each look like a row."""
    texts, marks = pl.col(pl.String), cells.width - 1
    if not marks or pl.String not in cells.dtypes:
        return
    breaks, within = (pl.sum_horizontal(texts.str.count_matches(own, literal=True)) for own in ("\n", separator))
    for row in cells.select((breaks > 0) & (within >= breaks * marks)).to_series().arg_true():
        parts = [
            line.split(separator)
            for line in separator.join("" if c is None else str(c) for c in cells.row(row)).split("\n")
        ]
        alike = sum(
            len(own) > marks and all(NUMBER.fullmatch(own[place].strip()) for place in numeric) for own in parts
        )
        if alike >= 0.8 * len(parts) and (numeric or len(parts) > 5):
            raise WhytreeError(
                f"line {lines[row]:,} of {source} opens a quote that takes in {len(parts):,} lines "
                "which look like rows; remove the stray quotes, or put their cells in quotes and double them"
            )
