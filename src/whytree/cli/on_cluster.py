"""`fit` and `predict` for a folder of files, each of which is a partition that a worker reads."""

import glob
import uuid
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from whytree.cli.examples import Examples, column_named, with_known_target
from whytree.cluster.connecting import connected, sending_large_objects
from whytree.errors import WhytreeError, printable, warn
from whytree.files.reading import read_examples
from whytree.learn.fitting import Fit
from whytree.model.settings import Settings
from whytree.table.inference import typed_columns
from whytree.table.schema import Column, FileConventions, Kind
from whytree.table.sheet import Reading

Result = TypeVar("Result")

_TABLES = (".csv", ".tsv", ".parquet", ".gz")


def files_in(data: Path) -> list[Path]:
    """By name. The paths are absolute, since a worker has a folder of its own."""
    found = data.iterdir() if data.is_dir() else [data] if data.is_file() else map(Path, glob.glob(str(data)))
    files = sorted(
        path.resolve()
        for path in found
        if path.is_file() and (not data.is_dir() or (path.suffix.lower() in _TABLES and path.name[0] not in "._"))
    )
    if not files:
        raise WhytreeError(f"there are no CSV or Parquet files at {printable(data)}")
    return files


def fit_files(address: str, files: Sequence[Path], first: Examples, settings: Settings, reading: Reading) -> Fit:
    """The `first` file settles the task, the columns to use and their types."""
    with connected(address) as client:
        import dask

        from whytree.cluster.fitting import fit_on_cluster

        outcome, weight = first.target.outcome, first.target.names.get("weight")
        wanted = {own.name: _column(own.name, own.dtype) for own in first.features}
        answer = pl.Float64() if outcome.classes is None else pl.Series(outcome.classes[:1].tolist()).dtype
        read = partial(
            _examples, wanted, _column(str(outcome.name), answer), answer, weight, reading, first.conventions
        )
        topic = f"whytree-{uuid.uuid4()}"
        parts = [dask.delayed(partial(_logging_notes, topic, read))(path) for path in files]
        fitted = fit_on_cluster(parts, outcome.classes is not None, settings)
        for name, text in sorted({tuple(event) for _, event in client.get_events(topic)}):  # a file may be read twice
            if name != files[0].name:
                warn(f"in {printable(name)}, {text}")
        return fitted


def _logging_notes(topic: str, work: Callable[[Path], Result], path: Path) -> Result:
    from distributed import get_worker

    result, notes = _noting(work, path)
    for text in notes:
        get_worker().log_event(topic, (path.name, text))
    return result


def _column(name: str, dtype: pl.DataType) -> Column:
    if dtype.is_numeric() or dtype == pl.Boolean:
        return Column(name, Kind.BOOLEAN if dtype == pl.Boolean else Kind.NUMBER)
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, Kind.DATETIME, zone=getattr(dtype, "time_zone", None))
    return Column(name, Kind.NUMBER if dtype.is_temporal() else Kind.CATEGORY)


def _examples(
    features: dict[str, Column],
    target: Column,
    dtype: pl.DataType,
    weight: str | None,
    reading: Reading,
    conventions: FileConventions,
    path: Path,
) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
    columns = [*features.values(), target, *([Column(weight)] if weight else [])]
    sheet = read_examples(path, reading, [own.name for own in columns if own.has_categories])
    typed = typed_columns(sheet, {column_named(own.name, sheet): own for own in columns}, reading, conventions)[0]
    table = pl.DataFrame(
        {
            own.name: cells.cast(pl.Categorical) if own.has_categories else cells
            for own, cells in zip(columns, typed, strict=True)
        }
    )
    table = with_known_target(table, target.name) if table.height else table
    answers = table[target.name]
    answers = answers.cast(dtype) if dtype.is_integer() and (answers.alias("") % 1 == 0).all() else answers
    return table[:, : len(features)], answers, table[weight] if weight else None


def for_each_file(address: str, work: Callable[[Path], Result], files: Sequence[Path]) -> list[Result]:
    """What the workers note is noted here."""
    with connected(address) as client, sending_large_objects():
        shared = client.submit(partial(_itself, work), pure=False)
        results = client.gather([client.submit(_noting, shared, path, pure=False) for path in files])
    for path, (_, notes) in zip(files, results, strict=True):
        for text in notes:
            warn(f"in {printable(path.name)}, {text}")
    return [result for result, _ in results]


def _itself(value: Any) -> Any:
    return value


def _noting(work: Callable[[Path], Result], path: Path) -> tuple[Result, list[str]]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        return work(path), [str(own.message) for own in caught]
