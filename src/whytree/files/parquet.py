"""Read a Parquet file, whole or in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from whytree.errors import WhytreeError
from whytree.files.heading import check_width
from whytree.files.source import Source
from whytree.memory import need_memory
from whytree.table.arrow import frame_from_arrow, needs_converting
from whytree.table.sheet import BATCH_CELLS, Sheet

_FEWEST_ROWS = 2000  # in a batch, since each column of one has a fixed cost
_MILLISECONDS_A_DAY = 86_400_000
_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException, OSError)


@dataclass(frozen=True)
class Parquet:
    """Polars reads faster, so Arrow reads only the files that have a type which Polars would get wrong."""

    source: Source
    whole: bool

    def __iter__(self) -> Iterator[Sheet]:
        first = 1
        try:
            file = self._opened_by_arrow()
            for cells in self._by_polars() if file is None else self._by_arrow(file):
                yield Sheet(self.source.name, cells, places=pl.int_range(first, first + cells.height, eager=True))
                first += cells.height
        except MemoryError:
            raise
        except _FAULTS:
            raise WhytreeError(f"{self.source.name} is damaged or is not a Parquet file") from None

    def _opened_by_arrow(self) -> Any:
        """None if the file is for Polars."""
        try:
            file = pq.ParquetFile(self.source.stream)
        except (pa.ArrowException, OSError):  # Polars has types that Arrow lacks, such as integers of 128 bits
            return None
        return file if _interval_columns(file) or any(map(needs_converting, file.schema_arrow)) else None

    def _batch_size(self, rows: int, width: int) -> int | None:
        """None if it is to be read at once."""
        check_width(width, self.source.name)
        need_memory(4 * rows * width * self.whole, f"reading {self.source.name}", "use a sample of its rows")
        size = max(_FEWEST_ROWS, BATCH_CELLS // max(1, width))
        return None if self.whole or rows <= size else size

    def _by_polars(self) -> Iterable[pl.DataFrame]:
        self.source.stream.seek(0)
        scan = pl.scan_parquet(self.source.stream)
        size = self._batch_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return [scan.collect()] if size is None else scan.collect_batches(chunk_size=size)

    def _by_arrow(self, file: Any) -> Iterator[pl.DataFrame]:
        size = self._batch_size(file.metadata.num_rows, len(file.schema_arrow))
        intervals = _interval_columns(file)
        for table in [file.read()] if size is None else file.iter_batches(size):
            cells = frame_from_arrow(table)
            yield pl.DataFrame([_durations(column) if column.name in intervals else column for column in cells])


def _interval_columns(file: Any) -> set[str]:
    """Arrow takes these for plain bytes."""
    columns = map(file.schema.column, range(len(file.schema)))
    return {column.path for column in columns if column.converted_type == "INTERVAL"}


def _durations(intervals: pl.Series) -> pl.Series:
    """Parquet holds an interval as months, days and milliseconds. A month counts as 30 days, as in PostgreSQL."""
    parts = np.frombuffer(b"".join(intervals.fill_null(bytes(12))), "<u4").reshape(-1, 3).astype(np.int64)
    months, days, milliseconds = parts.T
    total = (30 * months + days) * _MILLISECONDS_A_DAY + milliseconds
    return pl.Series(intervals.name, total).cast(pl.Duration("ms")).scatter(intervals.is_null().arg_true(), None)
