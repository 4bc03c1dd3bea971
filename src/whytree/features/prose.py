"""Tell a column of prose from one of categories, and from one of IDs, addresses or codes."""

import re
from collections.abc import Sequence

import numpy as np

from whytree.features.words import MIN_TEXTS, WordIndex
from whytree.table.schema import Label

_LOOKED_AT = 300  # different texts, which are enough to judge a column by

# Text is prose if so many of its rows differ that new rows will often have new texts, which as categories are blanks.
_DISTINCT_SHARE = 0.25
_MIN_TEXTS = 2 * MIN_TEXTS  # with fewer, no word could be in enough of them and missing from enough
# Texts that repeat more are prose only if they are too many to list, and their common words tell nearly all of them
# apart. Then nothing is lost by asking about words, as it would be for the names of towns or shops.
_MANY_TEXTS = 100
_TOLD_APART = 0.9

_PHRASE_SHARE = 1 / 3  # of the texts, which must have several words. Many short titles have only one.
# Between two spaces, a piece of prose has two letters in a row, or one in a script such as Korean. It has no digit and
# nothing that marks an e-mail address, a link or a path.
_PIECE_OF_PROSE = re.compile(r"(?!.*(\d|\w[@_\\]\w|://)).*?([^\W\d_]{2}|[^\W\d_a-zA-Z])")
_PIECES_LOOKED_AT = 12  # of one text
_LONGEST_PIECE = 80  # characters that are looked at, since the pattern takes time by their square


def may_be_prose(texts: Sequence[Label], n_rows: int) -> bool:
    """Whether a column with these different texts in so many filled rows reads like prose. It is a quick test."""
    has_enough = len(texts) >= max(_MIN_TEXTS, min(_MANY_TEXTS, _DISTINCT_SHARE * n_rows))
    if not has_enough:
        return False
    sample = texts[:: 1 + len(texts) // _LOOKED_AT]
    return sum(isinstance(text, str) and _is_phrase(text) for text in sample) >= _PHRASE_SHARE * len(sample)


def _is_phrase(text: str) -> bool:
    """Whether a text has several pieces between spaces, of which two, and a third of all, are words and not codes."""
    pieces = text.split(maxsplit=_PIECES_LOOKED_AT)[:_PIECES_LOOKED_AT]
    if len(pieces) < 2:
        return False
    n_words = sum(bool(_PIECE_OF_PROSE.match(piece[:_LONGEST_PIECE])) for piece in pieces)
    return n_words >= 2 and 3 * n_words >= len(pieces)


def has_common_words(texts: Sequence[str]) -> bool:
    """Whether any word is in enough of these different texts. A few of them usually show it."""
    samples = (texts[:: 1 + len(texts) // _LOOKED_AT], texts)
    return any(WordIndex(sample).vocabulary(np.ones(len(sample), bool)) for sample in samples)


def words_serve_better(index: WordIndex, words: Sequence[str], n_rows: int) -> bool:
    """Whether to ask about these common words of a column that may be prose, and not about its texts as categories."""
    if not words:
        return False
    matrix = index.matrix(words)
    n_texts = matrix.shape[0] - 1
    if n_texts >= _DISTINCT_SHARE * n_rows:
        return True
    hashes = matrix @ np.random.default_rng(0).integers(1 << 62, size=len(words))  # of each text's set of words
    return len(np.unique(hashes[:-1])) >= _TOLD_APART * n_texts
