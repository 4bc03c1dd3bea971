"""The bits of a packed node. Only `kernels` and `model` know them; all other code asks a `Tree`."""

# `rule` is column << COLUMN_SHIFT | kind | BLANK_SECOND, and the kind says what the bits of `test` are.
COLUMN_SHIFT = 8  # the low byte is for the kind and BLANK_SECOND
BLANK_SECOND = 1  # a blank takes the second of two branches
THRESHOLD = 0  # test is a float64, and values up to it take the first branch
IS_BLANK = 2  # blanks take the first branch and all else the second
MASK = 4  # bit c of test is set if category c takes the first branch
LIST = 8  # test is a span of `members`: the sorted categories that take the first branch
MULTIWAY = 16  # test is a span of `members`: the branch for blanks, then the sorted category of each branch
LEAF = 32  # test is a span of `leaf_stats`
KIND = IS_BLANK | MASK | LIST | MULTIWAY | LEAF
MASK_WIDTH = 64  # the bits of `test`, and so the most categories that a mask can hold

# A span is a run of entries in another array, packed as size << SIZE_SHIFT | start.
SIZE_SHIFT = 32
LOW_HALF = 0xFFFFFFFF

# A leaf's span also has NAN_BITS, which make it NaN as a threshold: no value is above it, so a walk that has reached a
# leaf stays there without asking. That leaves sixteen bits for its size.
NAN_BITS = 0x7FF8 << 48
LEAF_SIZE_MASK = 0xFFFF
