"""The spellings of yes and no. The readers, the matching of categories and every export take theirs from here.

Each is a pair in lower case, with yes first.
"""

from typing import TypeAlias

Pair: TypeAlias = tuple[str, str]

TRUE_AND_FALSE = ("true", "false")  # the only pair that makes a column of text a column of booleans
YES_AND_NO = ("yes", "no")

# How programs write a boolean: as itself, as an integer, as a float, and as a database's NUMERIC with two decimals.
STORED_PAIRS = (TRUE_AND_FALSE, ("1", "0"), ("1.0", "0.0"), ("1.00", "0.00"))
# A column of only one of these is learned as categories, but a database may load it as booleans. So those categories
# also match the STORED_PAIRS.
CATEGORY_PAIRS = (YES_AND_NO, ("y", "n"), ("t", "f"))


def _meanings(*pairs: Pair) -> dict[str, bool]:
    return {yes: True for yes, _ in pairs} | {no: False for _, no in pairs}


STRICT_WORDS = _meanings(TRUE_AND_FALSE)
BOOLEAN_WORDS = _meanings(*STORED_PAIRS, YES_AND_NO)  # all that is read in a column which is known to hold booleans
SIDE_OF_STORED = {pair[side]: side for side in (0, 1) for pair in STORED_PAIRS}  # a spelling's index in its pair
