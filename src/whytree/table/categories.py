"""Read a column of text as categories: find its blanks, and merge the spellings of each word."""

import re
from collections import Counter, defaultdict

import polars as pl

from whytree.errors import listed, quoted, warn
from whytree.table.parsing import without_blanks
from whytree.table.schema import TEXT_BLANKS, Column
from whytree.table.text import TextColumn

# These have the shape of codes such as EU, but beside them NA is a blank.
_WORDS_IN_CAPITALS = ["YES", "TRUE", "FALSE", "LOW", "HIGH", "GOOD", "BAD", "PASS", "FAIL"]
# A word has three letters in a row, a vowel and no digit, and is not one letter repeated. In a code, case may matter.
_WORD = re.compile(r"(?=.*[^\W\d_]{3})(?=.*[aeiouy\x80-\uffff])(?!(.)\1*$)\D+|no|ok")
_LONGEST_NAME = 80  # bytes: a longer text is prose, whose spellings need no merging


def as_categories(text: TextColumn, known: Column | None = None) -> pl.Series:
    """The column as tidy text, with null for each blank.

    If a model has categories for it (`known`), those are never blanks, and the model matches spellings for itself.
    """
    if text.is_clean:
        return text.cells
    values = without_blanks(text.distinct, TEXT_BLANKS)
    if known is None:
        not_blanks = _codes_like_blanks(values)
    else:
        blanked = text.distinct.filter(values.is_null()).to_list()
        not_blanks = [value for value in blanked if known.finder.find(value) >= 0]
    values = values.zip_with(~text.distinct.is_in(not_blanks), text.distinct)
    if known is None:
        is_word = ~values.str.contains(r"\d") & (values.str.len_bytes() <= _LONGEST_NAME)
        words = values.filter(is_word)
        if _normalised(words).str.to_lowercase().n_unique() < words.n_unique():
            values = values.replace(_merged_spellings(words, text.counts.filter(is_word), text.name))
    return text.expand(values)


def _codes_like_blanks(values: pl.Series) -> list[str]:
    """The spellings of NA that are real categories beside these values.

    Na is sodium, and among other codes in capitals NA is Namibia or North America.
    """
    are_mostly_capitals = 2 * values.str.contains("^[A-Z]{2,5}$").sum() > values.count()
    if are_mostly_capitals and not values.is_in(_WORDS_IN_CAPITALS).any():
        return ["Na", "NA"]
    return ["Na"]


def _normalised(words: pl.Series) -> pl.Series:
    return words.str.normalize("NFKC").str.strip_suffix(".")


def _merged_spellings(words: pl.Series, row_counts: pl.Series, name: str) -> dict[str, str]:
    """For each word written in lower, UPPER or Capitalised, with or without a full stop, the commonest way."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    casings = defaultdict(set)
    for spelling, normalised, count in zip(words, _normalised(words), row_counts, strict=True):
        spellings[normalised.lower()][spelling] += count
        casings[normalised.lower()].add(normalised)
    merged: dict[str, str] = {}
    for word, counts in spellings.items():
        if _WORD.fullmatch(word) and casings[word] <= {word, word.upper(), word.capitalize(), word.title()}:
            commonest = max(sorted(counts), key=counts.__getitem__)
            merged |= {spelling: commonest for spelling in counts if spelling != commonest}
    if merged:
        changes = [f"{quoted(old)} as {quoted(new)}" for old, new in merged.items()]
        warn(f"in column {quoted(name)}, read {listed(changes)}")
    return merged
