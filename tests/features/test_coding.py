"""Each value's code is its rank."""

import numpy as np
import pytest

from whytree.features.coding import encode
from whytree.table.frames import frame_of, training_table


@pytest.mark.parametrize("levels", [0, 1, 2, 15, 16, 17, 255, 256, 257, 4096, 4097, 140_000])
def test_a_level_is_the_rank_among_the_columns_distinct_values(levels):
    random = np.random.default_rng(levels)
    distinct = np.sort([*random.normal(size=max(levels - 2, 0)), -np.inf, np.inf][:levels])
    X = np.column_stack([random.permutation([*distinct, *distinct[::3], np.nan]) for _ in range(2)])
    planes, columns, _ = encode(training_table(frame_of(X), None, 1), 1).codes
    for values, own in zip(X.T, columns, strict=True):
        bins, *digits = (planes[own["plane"] + i * own["stride"]].astype(int) for i in range(1 + own["digits"]))
        found = bins * own["per_bin"] + sum(digit << 8 * i for i, digit in enumerate(digits))
        blank = own["bins"] * own["per_bin"]
        assert (found == np.where(np.isnan(values), blank, np.searchsorted(distinct, values))).all()
