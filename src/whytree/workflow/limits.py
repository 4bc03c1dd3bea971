"""Count the values of new rows that lie outside given limits, whether the rows are dense or sparse."""

from functools import cached_property
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.kernels.checks.ranges import count_stored_strays, count_strays
from whytree.table.sparse import stored_rows

NO_COUNTS = np.empty((0, 2), np.int64)


class Limits:
    """EXPECTATIONs in order of column, for a table of so many columns."""

    def __init__(self, expectations: Array, width: int) -> None:
        self.expectations = expectations
        self._width = width

    @cached_property
    def _firsts(self) -> Array:
        """Where each column's expectations start, and then where the last one's end."""
        return np.append(0, np.cumsum(np.bincount(self.expectations["column"], minlength=self._width)))

    def count(self, rows: Any, step: int, n_rows: int, counts: Array = NO_COUNTS) -> bool:
        """As `count_strays`, for rows as `Table.block` gives them."""
        if isinstance(rows, np.ndarray):
            return count_strays(rows, step, n_rows, self.expectations, counts)
        found = np.zeros((len(self.expectations), 2), np.int64)
        has_too_many = count_stored_strays(stored_rows(rows), step, n_rows, self.expectations, self._firsts, found)
        if len(counts):
            counts += found
        return has_too_many
