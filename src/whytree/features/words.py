"""What a word is, and which words each of a column's texts has.

A word is a run of characters between separators, with its letters in lower case. Both are fixed tables of single
characters, so that a database or a regular expression can find exactly the same words.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import count
from typing import Any

import numpy as np

from whytree.arrays import Array

# The first and last code point of each run of separators.
SEPARATORS = (
    (0x00, 0x2F),  # ASCII but for its letters and digits, in four runs; the last goes on through Latin-1's signs
    (0x3A, 0x40),
    (0x5B, 0x60),
    (0x7B, 0xBF),
    (0xD7, 0xD7),  # the sign for times
    (0xF7, 0xF7),  # and for division
    (0x37E, 0x37E),  # Greek punctuation
    (0x387, 0x387),
    (0x55A, 0x55F),  # Armenian
    (0x589, 0x58A),
    (0x5BE, 0x5BE),  # Hebrew
    (0x60C, 0x60D),  # Arabic
    (0x61B, 0x61F),
    (0x66A, 0x66D),
    (0x6D4, 0x6D4),
    (0x964, 0x965),  # the full stops of the Indian scripts
    (0x1360, 0x1368),  # Ethiopic
    (0x1680, 0x1680),  # a space
    (0x2000, 0x200B),  # spaces, but not the two joiners that follow, which Persian has inside words
    (0x200E, 0x206F),  # dashes, quotation marks and other punctuation
    (0x20A0, 0x20CF),  # currencies
    (0x2122, 0x2122),  # the trade mark sign
    (0x2190, 0x2BFF),  # arrows, mathematics, bullets and other symbols
    (0x3000, 0x3003),  # East Asian punctuation
    (0x3008, 0x3020),
    (0xFE00, 0xFE0F),  # the marks that choose how an emoji looks
    (0xFEFF, 0xFF0F),  # a byte order mark, and full-width punctuation
    (0xFF1A, 0xFF20),
    (0xFFFD, 0xFFFD),  # what stands for a character that could not be read
    (0x1F000, 0x1FAFF),  # emoji
)
SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
FINAL_SIGMA = "\N{GREEK SMALL LETTER FINAL SIGMA}"
_LAST_CASED = 0x1FFF  # up to here are Latin, Greek, Cyrillic, Armenian and Georgian, with all of their accents

MIN_TEXTS = 6  # different ones that must have a word. A rarer word could teach little, and could point to one person.
MAX_WORDS = 100_000  # of one column, the commonest: more than a million texts of ordinary prose have
_LONGEST_WORD = 40  # characters: a longer run is a link, a key, or a sentence in a script that has no spaces
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of a character, which no file or query can hold


@cache
def lower_cases() -> dict[str, str]:
    """By letter, the one letter that it counts as in a word, if that is another."""
    letters = map(chr, range(_LAST_CASED + 1))
    lowered = {letter: letter.lower()[0] for letter in letters if letter.lower() != letter}
    return lowered | {FINAL_SIGMA: SIGMA}  # Greek has two small letters for one capital


@cache
def _translation() -> dict[int, str]:
    spaces = {code: " " for first, last in SEPARATORS for code in range(first, last + 1)}
    unchanged = {code: chr(code) for code in range(_LAST_CASED + 1)}  # a character that is not listed takes longer
    return unchanged | str.maketrans(lower_cases()) | spaces


def words_in(text: str) -> list[str]:
    """A text's words, in order."""
    return text.translate(_translation()).split()


def is_word(text: str) -> bool:
    """Whether this is one word, as `words_in` would give it."""
    return words_in(text) == [text]


def _is_worth_asking(word: str) -> bool:
    """Whether a split may ask about it. One Latin letter is usually what an apostrophe left over."""
    is_one_letter = len(word) == 1 and "a" <= word <= "z"
    return len(word) <= _LONGEST_WORD and not is_one_letter and not _SURROGATE.search(word)


class WordIndex:
    """The words of a column's different texts. Each text is split once, when first needed."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._matrices: dict[int, tuple[Sequence[str], Any]] = {}

    @cached_property
    def _found(self) -> tuple[dict[str, int], Array, Array]:
        """A number for each word; each text's numbers, end to end; and where each text's start."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        number_of = numbers.__getitem__
        listed = array("i")
        starts = array("q", [0])
        for text in self.texts:
            listed.extend(set(map(number_of, words_in(text))))
            starts.append(len(listed))
        return dict(numbers), np.asarray(listed), np.asarray(starts)

    def vocabulary(self, occurs: Array) -> tuple[str, ...]:
        """The words that are in enough of the texts that are flagged but not in all, the commonest first."""
        numbers, listed, starts = self._found
        if not occurs.all():
            listed = listed[np.repeat(occurs, np.diff(starts))]
        counts = np.bincount(listed, minlength=len(numbers)).tolist()
        n_flagged = np.count_nonzero(occurs)
        common = [
            (-n_texts, word)
            for word, n_texts in zip(numbers, counts, strict=True)
            if MIN_TEXTS <= n_texts < n_flagged and _is_worth_asking(word)
        ]
        return tuple(word for _, word in sorted(common)[:MAX_WORDS])

    def matrix(self, words: Sequence[str]) -> Any:
        """A sparse matrix, by text and word, of whether it has it. A last, empty row is for blanks."""
        if id(words) not in self._matrices:
            self._matrices[id(words)] = words, self._new_matrix(words)  # holding the words keeps their id their own
        return self._matrices[id(words)][1]

    def _new_matrix(self, words: Sequence[str]) -> Any:
        from scipy.sparse import csr_array

        numbers, listed, starts = self._found
        places = np.full(len(numbers) + 1, -1, np.int32)  # the last is for the words that no text has
        places[[numbers.get(word, -1) for word in words]] = np.arange(len(words))
        listed = places[listed]
        is_wanted = listed >= 0
        starts = starts - np.searchsorted(np.flatnonzero(~is_wanted), starts)
        listed = listed[is_wanted]
        shape = (len(starts), len(words))
        return csr_array((np.ones(len(listed), bool), listed, np.append(starts, len(listed))), shape)
