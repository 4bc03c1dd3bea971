"""Whatever the user passed as X, as a Table to learn from."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, listed, quoted, warn
from whytree.forks import need_polars
from whytree.table.cells import Cells, cells_of, has_huge_whole_numbers, is_from
from whytree.table.conventions import record_conventions
from whytree.table.retyping import dates_in_text
from whytree.table.schema import (
    EXACT_UP_TO,
    NO_CONVENTIONS,
    Column,
    FileConventions,
    Kind,
    Label,
    Schema,
    in_order,
    is_unnamed_index,
    number_column,
    spelled,
    unnamed_numbers,
)
from whytree.table.sparse import (
    SparseColumns,
    compressed_rows,
    is_sparse,
    is_thin,
    joined,
    need_room_for_dense,
    sparse_columns_of,
)
from whytree.table.table import Table
from whytree.threads import in_threads

MAX_COLUMNS = 1_000_000  # each has a Python object, even in a sparse matrix
# Long whole numbers are codes if they have two of three signs: they are few, they repeat, and many would be merged.
_FEW_CODES = 256
_MERGED_SHARE = 0.1
_ROWS_WORTH_A_SERIES = 100  # for each column; with fewer, copying a pandas frame beats making a Series of each
_EXACT_IN_FLOAT32 = 1 << 24
_THREADED_FROM = 5_000  # rows; below this, threads would only pass the GIL back and forth


@dataclass(frozen=True)
class Frame:
    """A user's table of any library, not yet converted."""

    rows: int
    width: int
    names: list[Any] | None
    column: Callable[[int], Any]
    matrix: Any = None  # the whole, if it is one matrix of numbers
    categorical: frozenset[int] = frozenset()  # columns to take as categories, whatever they hold
    conventions: FileConventions = NO_CONVENTIONS  # how its text writes numbers and dates, where that is in doubt
    sparse: SparseColumns | None = None  # those that it holds as sparse ones, if they are worth keeping so

    def name(self, index: int) -> str:
        return f"x{index}" if self.names is None else str(self.names[index])

    def cells(self, index: int) -> Cells:
        cells = cells_of(self.column(index), self.name(index))
        if index in self.categorical:
            return replace(cells.as_categories(), kind=Kind.CATEGORY, declared=True)
        return cells

    def with_categories(self, chosen: Any) -> "Frame":
        """The frame with some columns marked as categories.

        `chosen` is scikit-learn's categorical_features: names, places, or a flag for each column.
        """
        if chosen is None or (isinstance(chosen, str) and chosen == "from_dtype"):
            return self
        given = np.atleast_1d(chosen)
        names = {self.name(index): index for index in range(self.width)}
        if given.dtype == bool and len(given) == self.width:
            given = given.nonzero()[0]
        places: list[Any] = [names.get(entry, entry) if isinstance(entry, str) else entry for entry in given.tolist()]
        if not all(type(place) is int and 0 <= place < self.width for place in places):
            raise WhytreeError(f"categorical_features={chosen!r} must be columns' names or places, or a flag for each")
        sparse = self.sparse_columns()
        if sparse is not None:
            sparse = sparse.keeping(~np.isin(sparse.places, places))
        return replace(self, matrix=None, categorical=frozenset(places), sparse=sparse)

    def sparse_columns(self) -> SparseColumns | None:
        """Its `sparse` columns, which for a thin matrix are all of them."""
        if is_sparse(self.matrix) and is_thin(self.matrix.nnz, self.rows, self.width):
            return SparseColumns(np.arange(self.width), self.matrix, np.zeros(self.width, bool))
        return self.sparse

    def with_times_as_ticks(self) -> "Frame":
        """The frame with dates and durations as whole numbers of their column's unit, as scikit-learn takes them."""

        def column(index: int) -> Any:
            values = self.column(index)
            return values.astype(np.int64) if getattr(values.dtype, "kind", "") in ("m", "M") else values

        return replace(self, column=column)

    def threads(self, allowed: int) -> int:
        return allowed if self.rows >= _THREADED_FROM else 1


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def frame_of(data: Any) -> Frame:
    """A Frame over an array, a sparse matrix, any library's data frame, a list of rows or a dict of columns."""
    if isinstance(data, Frame):
        return data
    if type(data) is np.ndarray and not data.dtype.names:
        return _array_frame(data)
    if is_dask(data):
        raise WhytreeError(
            "only fit, score and the predictions take a Dask table; give this a part, such as X.head(1000)"
        )
    if is_from("pandas", "DataFrame", data):
        return _pandas_frame(data)
    if is_from("polars", "LazyFrame", data):
        need_polars("a LazyFrame", "collect it before the fork")
        data = data.collect()
    if is_from("pyarrow", "Table", data) or is_from("pyarrow", "RecordBatch", data):
        need_polars("an Arrow table", "give its to_pydict()")
        from whytree.table.arrow import frame_from_arrow

        data = frame_from_arrow(data.drop_columns([*filter(is_unnamed_index, data.schema.names)]))
    if is_from("polars", "DataFrame", data):
        return Frame(data.height, data.width, data.columns, data.to_series)
    if is_sparse(data):
        return _sparse_frame(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    return _mapping_frame(data) if isinstance(data, Mapping) else _array_frame(data)


def as_rows(data: Any) -> Any:
    """A table as it is, or one row (a list, an array or a pandas Series) as a table of that row."""
    if is_from("pandas", "Series", data):
        return [data.to_dict()]
    if isinstance(data, list | tuple) and data and (isinstance(data[0], str) or not hasattr(data[0], "__len__")):
        return [data]
    return data[None] if isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names else data


def as_array(values: Any) -> Array:
    """Like numpy.asarray, but a list that mixes numbers and text keeps its numbers, and a masked value is a blank."""
    if isinstance(values, np.ma.MaskedArray):
        blank: Any = np.nan if values.dtype.kind in "fiu" else None
        return np.where(np.ma.getmaskarray(values), blank, values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise WhytreeError("the rows are not all of the same length") from None
    if not isinstance(values, list | tuple):
        return array
    may_be_rounded = array.dtype == float and np.fmax.reduce(np.abs(array), axis=None, initial=0) >= EXACT_UP_TO
    return np.array(values, object) if array.dtype.kind in "US" or may_be_rounded else array


def _pandas_frame(data: Any) -> Frame:
    names = data.columns.tolist()
    dtypes = set(data.dtypes)
    is_matrix = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    if is_matrix and (len(names) > len(data) // _ROWS_WORTH_A_SERIES or _is_one_block(data)):
        matrix = data.to_numpy()
        return Frame(len(data), len(names), names, lambda index: matrix[:, index], matrix)
    series = [column for _, column in data.items()]
    sparse = sparse_columns_of(series) if any(hasattr(dtype, "fill_value") for dtype in dtypes) else None
    return Frame(len(data), len(names), names, series.__getitem__, sparse=sparse)


def _is_one_block(data: Any) -> bool:
    """Whether to_numpy gives a view, and not a copy of the whole."""
    first = data.iloc[:2]
    return bool(np.may_share_memory(first.to_numpy(), first.iloc[:, 0].to_numpy()))


def _mapping_frame(data: Mapping[Any, Any]) -> Frame:
    """A Frame over columns by name, or over one row's values by name."""
    columns = [
        values if hasattr(values, "dtype") and np.ndim(values) else np.atleast_1d(as_array(values))
        for values in data.values()
    ]
    if len({len(values) for values in columns}) > 1:
        raise WhytreeError("the columns are not all of the same length")
    return Frame(len(columns[0]) if columns else 0, len(columns), list(data), columns.__getitem__)


def _shape_of(array: Any) -> tuple[int, int]:
    if array.ndim != 2:
        raise WhytreeError(
            f"X must be a table of rows and columns, but it has {array.ndim} dimension(s). Reshape your data: "
            "X.reshape(-1, 1) is one column and X.reshape(1, -1) is one row. For a Series, use X.to_frame()"
        )
    n_rows, width = array.shape
    return n_rows, width


def _sparse_frame(data: Any) -> Frame:
    n_rows, width = _shape_of(data)
    matrix = compressed_rows(data)
    by_column = cache(lambda: matrix.tocsc().astype(data.dtype))
    return Frame(n_rows, width, None, lambda index: by_column()[:, [index]].toarray()[:, 0], matrix)


def _array_frame(data: Any) -> Frame:
    array = as_array(data)
    n_rows, width = _shape_of(array)
    matrix = array if array.dtype.kind in "fiu" else None
    return Frame(n_rows, width, None, lambda index: array[:, index], matrix)


def training_table(frame: Frame, rows: Array | None, threads: int) -> Table:
    """The table with the schema that its own values give. `rows` picks some of them."""
    _check_columns(frame)
    n_rows = frame.rows if rows is None else len(rows)
    would_round = isinstance(frame.matrix, np.ndarray) and has_huge_whole_numbers(frame.matrix)
    if frame.matrix is not None and not would_round:
        return Table(_schema_of_numbers(frame), n_rows, frame.matrix if rows is None else frame.matrix[rows])

    # Quoted names by index, so that the warnings are in order whichever thread ends first.
    retyped: dict[str, dict[int, str]] = {"numbers": {}, "dates": {}}
    long_codes: dict[int, str] = {}
    day_orders: set[bool | None] = set()

    def convert(index: int) -> tuple[Column, Array]:
        cells = frame.cells(index)
        plain = cells.as_numbers()
        if plain is None and (dates := dates_in_text(cells, frame.name(index))):
            plain = dates.cells
            day_orders.add(dates.day_first)
        if plain is not None:
            cells = plain
            retyped["numbers" if cells.kind == Kind.NUMBER else "dates"][index] = quoted(frame.name(index))
        cells = cells if rows is None else cells.take(rows)
        if are_long_codes(cells):
            cells = cells.as_categories()
            long_codes[index] = quoted(frame.name(index))
        return column_of(frame.name(index), cells)

    places = dense_places(frame.rows, frame.width, None if frame.sparse is None else frame.sparse.places)
    converted = in_threads(convert, places, frame.threads(threads))
    for kind, by_index in retyped.items():
        if by_index:
            names = listed([by_index[index] for index in sorted(by_index)])
            warn(f"read the text in {names} as {kind}; to keep categories, give the column a categorical type")
    for day_first in day_orders - {None}:  # so that the model reads a new 01/02/2024 in the same way
        record_conventions(map(frame.name, range(frame.width)), FileConventions(day_first=day_first))
    if long_codes:
        names = listed([long_codes[index] for index in sorted(long_codes)])
        warn(f"took the whole numbers in {names} for categories, since they are too long to tell apart as numbers")
    if frame.sparse is not None:
        return _sparse_table(frame, frame.sparse, rows, dict(zip(places, converted, strict=True)))
    columns, values = zip(*converted, strict=True)
    return Table(Schema(columns, frame.names is not None), n_rows, list(values))


def dense_places(n_rows: int, width: int, sparse_places: Array | None) -> Sequence[int]:
    """The places of a table's columns that are to be converted one by one, which are all but the sparse ones."""
    if sparse_places is None:
        return range(width)
    places: list[int] = np.setdiff1d(np.arange(width), sparse_places).tolist()
    need_room_for_dense(n_rows, len(places), "columns of categories cannot stay sparse, so name fewer")
    return places


def _sparse_table(
    frame: Frame, sparse: SparseColumns, rows: Array | None, others: dict[int, tuple[Column, Array]]
) -> Table:
    """One sparse table of a frame's sparse columns and, by place, the others with their values."""
    columns = {place: column for place, (column, _) in others.items()}
    for place, is_boolean in zip(sparse.places.tolist(), sparse.are_booleans.tolist(), strict=True):
        columns[place] = Column(frame.name(place), Kind.BOOLEAN if is_boolean else Kind.NUMBER)
    schema = Schema(tuple(columns[place] for place in range(frame.width)), frame.names is not None)
    matrix = sparse.matrix if rows is None else sparse.matrix[rows]
    whole = joined(sparse.places, matrix, {place: values for place, (_, values) in others.items()})
    return Table(schema, matrix.shape[0], whole)


def _check_columns(frame: Frame) -> None:
    """Raise an error if there are no columns, too many, or two with the same name."""
    if not frame.width:
        raise WhytreeError(f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required.")
    if frame.width > MAX_COLUMNS:
        raise WhytreeError(f"the table has {frame.width:,} columns, and the limit is {MAX_COLUMNS:,}")
    if frame.names is not None:
        name, times = Counter(map(str, frame.names)).most_common(1)[0]
        if times > 1:
            raise WhytreeError(f"{times} columns are named {quoted(name)}; give each a name of its own")


def _schema_of_numbers(frame: Frame) -> Schema:
    if frame.names is None:
        return unnamed_numbers(frame.width)
    return Schema(tuple(number_column(str(name)) for name in frame.names))


def are_long_codes(cells: Cells) -> bool:
    """Whether these are whole numbers, such as those of accounts, that a float64 would round together.

    Times in nanoseconds are as long, but are nearly all different, and are better rounded than left without an order.
    """
    if not cells.are_rounded:
        return False
    filled = ~np.isnan(cells.values)
    n_distinct = len(np.unique((cells.exact or cells).values[filled]))
    n_merged = n_distinct - len(np.unique(cells.values[filled].astype(float)))
    are_few = n_distinct <= _FEW_CODES
    repeat = 2 * n_distinct <= int(np.count_nonzero(filled))
    many_would_merge = n_merged >= _MERGED_SHARE * n_distinct
    return n_merged > 0 and sum([are_few, repeat, many_would_merge]) >= 2


def column_of(name: str, cells: Cells) -> tuple[Column, Array]:
    """The column that these cells make, and their values in it."""
    if cells.kind not in (Kind.CATEGORY, Kind.ORDERED):
        zone = cells.zone if cells.kind == Kind.DATETIME else None
        return Column(name, cells.kind, zone=zone, is_clock=cells.is_clock), cells.values
    column = Column(name, cells.kind, tuple(distinct_labels(cells)), is_declared=cells.declared)
    return column, recoded(cells, [-1 if label is None else column.finder.find(label) for label in cells.labels])


def distinct_labels(cells: Cells) -> list[Label]:
    """An ordered column's labels as declared, or else those that occur, sorted."""
    labels = list(cells.labels)
    if cells.kind != Kind.ORDERED:
        occurs = np.zeros(len(labels) + 1, bool)  # a blank's -1 marks the last entry
        occurs[cells.values] = True
        labels = [label for label, used in zip(labels, occurs.tolist(), strict=False) if used]
    distinct = {spelled(label): label for label in labels if label is not None}.values()
    return list(distinct) if cells.kind == Kind.ORDERED else in_order(distinct)


def recoded(cells: Cells, codes: list[int]) -> Array:
    """Each cell's entry in `codes`, which has one for each label. -1 becomes a blank."""
    dtype = np.float32 if max(codes, default=0) < _EXACT_IN_FLOAT32 else np.float64
    lookup: Array = np.array([*codes, -1], dtype)  # a blank's -1 picks the last entry
    lookup[lookup < 0] = np.nan
    return lookup.take(cells.values)
