"""Find the columns that name rows and do not describe them: IDs, row numbers, and text with no common words.

The command leaves them out of a file, before they cost any time. The library is given a table, and warns of them.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.features.prose import has_common_words, may_be_prose
from whytree.features.words import MIN_TEXTS
from whytree.table.schema import Kind, spelled

if TYPE_CHECKING:
    import polars as pl

FREE_TEXT = "free text"
UNSPACED_TEXT = "text with no spaces between its words"
WHEN_TEXT_IS_USED = f"text is learned from only if some word is in {MIN_TEXTS} or more different texts, but not in all"
_MIN_IDS = 8  # distinct values: fewer are all different too easily
_DISTINCT_TEXT = 0.5  # the share of the rows that must differ, for text to be an ID or free text
_DISTINCT_NUMBERS = 0.9  # and for whole numbers, which are more often all different for good reasons
_MAX_YEARS = 300  # a longer run of consecutive numbers is not one of years
_LOOKED_AT = 1000  # texts, to see whether most have spaces
_UNSPACED_LETTER = re.compile("[\\u0e00-\\u109f\\u1780-\\u17ff\\u3040-\\u9fff]")  # from Thai to Chinese
_LONGEST_NAME = 4  # words, or such letters: more are a sentence
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|rowid|no|number)$|^id[\W_]|^unnamed|^column_1$)|[a-z](Id|ID)$")


def identifiers_in_table(coded: Coded) -> dict[str, str]:
    """By name, what each such column is."""
    table = coded.table
    levels = coded.surveys["levels"][: len(table.schema)]
    if levels.max() <= _DISTINCT_TEXT * table.rows:
        return {}
    found = {}
    for place in np.flatnonzero(
        coded.surveys["whole"][: len(levels)] & (levels > _DISTINCT_TEXT * table.rows)
    ).tolist():
        column = table.schema[place]
        what = None
        if column.kind == Kind.CATEGORY:
            what = _as_text(int(levels[place]), table.rows, column.categories)
            if what == FREE_TEXT and column.is_declared:
                what = "free text, given as categories"
        elif column.kind == Kind.NUMBER and not column.is_clock:
            what = _as_numbers(column.name, int(levels[place]), table.rows, partial(table.column, place))
        if what:
            found[column.name] = what
    return found


def identifier_in_file(column: "pl.Series") -> str | None:
    """What one of a file's columns is, if it is such a column."""
    import polars as pl

    filled = column.alias("").drop_nulls()
    if column.dtype in (pl.String, pl.Categorical):
        texts = filled.unique(maintain_order=True)
        what = _as_text(len(texts), len(column), texts)
        if what and len(texts) == len(column) and _ID_NAME.search(column.name) and _are_short(texts):
            return "an ID"  # such as people's names, which would pass for prose
        return None if what and column.dtype == pl.String and is_prose(column) else what
    if are_whole_numbers(filled):
        return _as_numbers(column.name, filled.n_unique(), len(column), filled.cast(pl.Float64).to_numpy)
    return None


def is_prose(column: "pl.Series") -> bool:
    """Whether one of a file's columns of text may be learned from by its words."""
    texts = column.alias("").drop_nulls().unique().sort().to_list()
    return may_be_prose(texts, column.count()) and has_common_words(texts)


def _are_short(texts: "pl.Series") -> bool:
    """Whether no text has more words than a name may."""
    return bool((texts.cast(str).str.count_matches(" ") < _LONGEST_NAME).all())


def are_whole_numbers(values: "pl.Series") -> bool:
    """Whether a column is of numbers, and all are whole. The first few settle it for most columns of decimals."""
    if values.dtype.is_integer():
        return True
    return values.dtype.is_numeric() and all((part.cast(float) % 1 == 0).all() for part in (values.head(), values))


def _as_text(distinct: int, rows: int, labels: Any) -> str | None:
    """What a column of categories is, from its distinct labels."""
    if distinct < _MIN_IDS or distinct <= _DISTINCT_TEXT * rows:
        return None
    texts = [spelled(label) for label in labels[:: 1 + distinct // _LOOKED_AT]]
    if 2 * sum(" " in text for text in texts) > len(texts):
        return FREE_TEXT
    if 2 * sum(len(_UNSPACED_LETTER.findall(text)) > _LONGEST_NAME for text in texts) > len(texts):
        return UNSPACED_TEXT
    return "an ID"


def _as_numbers(name: str, distinct: int, rows: int, values: Callable[[], Array]) -> str | None:
    """What a column of whole numbers is. Its `values` are fetched only if they are needed."""
    if distinct < _MIN_IDS or distinct < _DISTINCT_NUMBERS * rows:
        return None
    if distinct == rows:
        numbers = values()
        if (numbers[0] in (0, 1) or distinct > _MAX_YEARS) and (np.diff(numbers) == 1).all():
            return "a row number"
    return "an ID" if _ID_NAME.search(name) else None
