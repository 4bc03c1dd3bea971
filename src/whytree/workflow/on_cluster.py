"""Fit and predict on a cluster. Of a folder of files, each is a partition that a worker reads."""

import glob
import os
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from whytree.cluster.connecting import connected, sending_large_objects
from whytree.errors import WhytreeError, noted, printable, warn
from whytree.files.reading import read_examples
from whytree.learn.fitting import Fit
from whytree.model.settings import Settings
from whytree.table.inference import typed_columns
from whytree.table.schema import Column, FileConventions, Kind
from whytree.table.sheet import ReadOptions
from whytree.workflow.examples import Examples, column_named, rows_with_known_target
from whytree.workflow.fitting import warn_if_later_rows_differ, with_file_conventions
from whytree.workflow.orders import with_order
from whytree.workflow.predicting import FilePredictor
from whytree.workflow.traps import checked_and_prepared

Result = TypeVar("Result")

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".gz")


def files_in(data: Path) -> list[Path]:
    """The files that a folder, a file or a glob stands for, by name.

    The paths are absolute, since a worker has a folder of its own.
    """
    if data.is_dir():
        found = [path for path in data.iterdir() if path.suffix.lower() in _TABLE_SUFFIXES and path.name[0] not in "._"]
    elif data.is_file():
        found = [data]
    else:
        found = [*map(Path, glob.glob(str(data)))]
    files = sorted(path.resolve() for path in found if path.is_file())
    if not files:
        raise WhytreeError(f"there are no CSV or Parquet files at {printable(data)}")
    return files


def fit_partitions(
    examples: Sequence[Any], classify: bool, settings: Settings, scored: bool = False, trusted: Collection[str] = ()
) -> Fit:
    """`fit_model` on the current cluster, from a delayed (X, y, weights) for each partition."""
    from whytree.cluster.fitting import fit_on_cluster

    fitted = fit_on_cluster(examples, classify, settings, scored, partial(checked_and_prepared, trusted=trusted))
    if not scored:  # a caller that asks for the scores will show them
        warn_if_later_rows_differ(fitted.model)
    return fitted


def fit_files(address: str, files: Sequence[Path], first: Examples, settings: Settings, reading: ReadOptions) -> Fit:
    """Fit on the cluster at this address. The `first` file settles the task, the columns to use and their types."""
    with connected(address) as client:
        import dask

        reader = _reader_like(first, reading)
        topic = f"whytree-{uuid.uuid4()}"
        parts = [dask.delayed(partial(_logging_notes, topic, reader.read))(path) for path in files]
        classify = first.target.outcome.classes is not None
        fitted = fit_partitions(parts, classify, settings, scored=True, trusted=first.features.columns)
        notes = {tuple(event) for _, event in client.get_events(topic)}  # a file may be read twice
    folder = os.path.commonpath([path.parent for path in files])
    for path, text in sorted(notes):
        if Path(path) != files[0]:
            warn(f"in {printable(os.path.relpath(path, folder))}, {text}")
    return with_file_conventions(fitted, first.conventions)


def predict_files(address: str, data: Path, predictor: FilePredictor, output: Path | None) -> int:
    """Write each file's predictions to a file of its name in the folder `output`. Returns the number of rows."""
    files = files_in(data)
    if output is None or output.suffix or not set(files).isdisjoint((output / path.name).resolve() for path in files):
        raise WhytreeError("on a cluster, each file's predictions go in a file of its name; give -o another folder")
    if len({path.name for path in files}) < len(files):
        raise WhytreeError("some of the files have the same name, so their predictions would too")
    output.mkdir(exist_ok=True)
    folder = output.resolve()
    return sum(_for_each_file(address, lambda path: predictor.write(path, folder / path.name), files))


@dataclass(frozen=True)
class _PartitionReader:
    """Reads any of the files with the columns and the types of the first."""

    features: Sequence[Column]
    target: Column
    target_type: pl.DataType
    weight: str | None
    reading: ReadOptions
    conventions: FileConventions
    orders: dict[str, tuple[str, ...]]

    def read(self, path: Path) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
        """A file's features, answers and weights."""
        columns = [*self.features, self.target]
        if self.weight:
            columns.append(Column(self.weight))
        sheet = read_examples(path, self.reading, [column.name for column in columns if column.has_categories])
        wanted = {column_named(column.name, sheet): column for column in columns}
        typed, _ = typed_columns(sheet, wanted, self.reading, self.conventions)
        table = pl.DataFrame(
            {
                column.name: cells.cast(pl.Categorical) if column.is_declared else cells
                for column, cells in zip(columns, typed, strict=True)
            }
        )
        table = table.with_columns(with_order(table[name], order) for name, order in self.orders.items())
        if table.height:
            table = table.filter(rows_with_known_target(table[self.target.name]))
        answers = table[self.target.name]
        if self.target_type.is_integer() and (answers.alias("") % 1 == 0).all():
            answers = answers.cast(self.target_type)
        return table[:, : len(self.features)], answers, table[self.weight] if self.weight else None


def _reader_like(first: Examples, reading: ReadOptions) -> _PartitionReader:
    outcome = first.target.outcome
    target_type = pl.Float64() if outcome.classes is None else pl.Series(outcome.classes[:1].tolist()).dtype
    return _PartitionReader(
        features=[_column_of_type(cells.name, cells.dtype) for cells in first.features],
        target=_column_of_type(str(outcome.name), pl.Categorical() if target_type == pl.String else target_type),
        target_type=target_type,
        weight=first.target.names.get("weight"),
        reading=reading,
        conventions=first.conventions,
        orders=first.orders,
    )


def _column_of_type(name: str, dtype: pl.DataType) -> Column:
    if dtype == pl.Boolean:
        return Column(name, Kind.BOOLEAN)
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, Kind.DATETIME, zone=getattr(dtype, "time_zone", None))
    if dtype.is_numeric() or dtype.is_temporal():
        return Column(name, is_clock=dtype == pl.Time)
    return Column(name, Kind.CATEGORY, is_declared=dtype != pl.String)  # plain text may be prose


def _for_each_file(address: str, work: Callable[[Path], Result], files: Sequence[Path]) -> list[Result]:
    """The result of `work` on each file, done on the workers. What they note is noted here."""
    with connected(address) as client, sending_large_objects():
        shared = client.submit(partial(_itself, work), pure=False)  # so that the model is sent only once
        results = client.gather([client.submit(noted, shared, path, pure=False) for path in files])
    return [result.told(f"in {printable(path.name)}, ") for path, result in zip(files, results, strict=True)]


def _itself(value: Any) -> Any:
    return value


def _logging_notes(topic: str, work: Callable[[Path], Result], path: Path) -> Result:
    """The result of `work` on a worker, whose warnings go to the scheduler's log of events."""
    from distributed import get_worker

    result, notes = noted(work, path)
    for text in notes:
        get_worker().log_event(topic, (str(path), text))
    return result
