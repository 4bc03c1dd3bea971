"""A column of prose in a table. Each cell is its place among the column's different texts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.table.schema import TEXT_BLANKS, Column, Label, Texts, folded, spelled

_LONGEST_BLANK = max(map(len, TEXT_BLANKS))  # a longer text is not worth putting in lower case


def text_column(column: Column, labels: Sequence[Label | None], places: Array) -> tuple[Column, Array]:
    """The column holding these labels as its texts, and the values of the cells that have these places among them.

    A place of -1 is a blank. So is a text such as "n/a", as it is in a file.
    """
    texts = ["" if label is None else spelled(label) for label in labels]
    is_filled = np.array([not _is_blank(text) for text in texts] + [False])
    codes = np.where(is_filled, np.cumsum(is_filled) - 1, np.nan)
    filled = tuple(text for text, is_kept in zip(texts, is_filled.tolist(), strict=False) if is_kept)
    return replace(column, texts=Texts(filled)), codes[places]


def _is_blank(text: str) -> bool:
    trimmed = text.strip(" \t\r\n")
    return len(trimmed) <= _LONGEST_BLANK and folded(trimmed) in TEXT_BLANKS
