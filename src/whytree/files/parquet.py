"""Read a Parquet file, whole or in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from whytree.errors import WhytreeError
from whytree.files.header import check_width
from whytree.files.source import Source
from whytree.memory import need_memory
from whytree.table.arrow import frame_from_arrow, needs_converting
from whytree.table.sheet import BATCH_CELLS, Sheet

_MIN_BATCH_ROWS = 2000  # since each column of a batch has a fixed cost
_BYTES_PER_CELL = 4  # a low guess, so that only a table that surely does not fit is refused
_MILLISECONDS_A_DAY = 86_400_000
_READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException, OSError)


@dataclass(frozen=True)
class ParquetReader:
    """A Parquet file's batches of rows.

    Polars reads faster, so Arrow reads only the files that have a type which Polars would get wrong.
    """

    source: Source
    at_once: bool  # whether to give all the rows as one batch

    def __iter__(self) -> Iterator[Sheet]:
        first_row = 1
        try:
            file = self._opened_by_arrow()
            for cells in self._by_polars() if file is None else self._by_arrow(file):
                row_numbers = pl.int_range(first_row, first_row + cells.height, eager=True)
                yield Sheet(self.source.name, cells, places=row_numbers)
                first_row += cells.height
        except MemoryError:  # Arrow's is an ArrowException too
            raise
        except _READ_ERRORS:
            raise WhytreeError(f"{self.source.name} is damaged or is not a Parquet file") from None

    def _opened_by_arrow(self) -> Any:
        """The file as Arrow opens it, or None if Polars is to read it."""
        try:
            file = pq.ParquetFile(self.source.stream)
        except (pa.ArrowException, OSError):  # Polars has types that Arrow lacks, such as integers of 128 bits
            return None
        return file if _interval_columns(file) or any(map(needs_converting, file.schema_arrow)) else None

    def _batch_size(self, rows: int, width: int) -> int | None:
        """The rows in a batch, or None to read them all at once. A table past the limits is refused."""
        check_width(width, self.source.name)
        if self.at_once:
            need_memory(_BYTES_PER_CELL * rows * width, f"reading {self.source.name}", "use a sample of its rows")
        size = max(_MIN_BATCH_ROWS, BATCH_CELLS // max(1, width))
        return None if self.at_once or rows <= size else size

    def _by_polars(self) -> Iterable[pl.DataFrame]:
        self.source.stream.seek(0)
        scan = pl.scan_parquet(self.source.stream)
        size = self._batch_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return [scan.collect()] if size is None else scan.collect_batches(chunk_size=size)

    def _by_arrow(self, file: Any) -> Iterator[pl.DataFrame]:
        size = self._batch_size(file.metadata.num_rows, len(file.schema_arrow))
        intervals = _interval_columns(file)
        tables = [file.read()] if size is None else file.iter_batches(size)
        for table in tables:
            cells = frame_from_arrow(table)
            yield pl.DataFrame([_durations(column) if column.name in intervals else column for column in cells])


def _interval_columns(file: Any) -> set[str]:
    """The names of the columns of intervals, which Arrow takes for plain bytes."""
    columns = map(file.schema.column, range(len(file.schema)))
    return {column.path for column in columns if column.converted_type == "INTERVAL"}


def _durations(intervals: pl.Series) -> pl.Series:
    """Intervals as durations. A month counts as 30 days, as in PostgreSQL."""
    # Parquet holds an interval in 12 bytes: its months, days and milliseconds.
    parts = np.frombuffer(b"".join(intervals.fill_null(bytes(12))), "<u4").reshape(-1, 3).astype(np.int64)
    months, days, milliseconds = parts.T
    total = (30 * months + days) * _MILLISECONDS_A_DAY + milliseconds
    return pl.Series(intervals.name, total).cast(pl.Duration("ms")).scatter(intervals.is_null().arg_true(), None)
