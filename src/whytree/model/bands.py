"""How a model's columns were spread in training: a few bands of each, and how many sampled rows fell in them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.model.deferred import Deferred, settled
from whytree.model.golden import golden_places
from whytree.table.schema import Kind, Schema
from whytree.table.sparse import is_sparse
from whytree.table.table import Table

# A band is the values up to `high`, or just that one value if it is `exact`. Of the sampled `rows` that are not blank
# in its column, so many are `inside` it.
BAND = np.dtype([("column", "i8"), ("high", "f8"), ("exact", "?"), ("inside", "i8"), ("rows", "i8")])
NO_BANDS: Deferred[Array] = settled(np.empty(0, BAND))

FEWEST_VALUES = 100  # of a column that are not blank: the shares of fewer are too rough to compare
_FEWEST_SAMPLED = 200
_MOST_SAMPLED = 2000  # rows, which give a share to within about two points
_ROWS_FOR_EACH_SAMPLED = 16  # between those limits, so that this stays a small part of a fit
_MOST_CELLS = 1 << 21  # in the sample: 16 MB
_MOST_SPARSE_COLUMNS = 256  # that have bands, the fullest first. The rest are 0 in nearly every row.

# A band ends at a round number between one of these quantiles and the one a twentieth later. So it either is no row's
# own value, or is no finer than what at least six rows have in common.
_QUANTILES = np.array([[0.1, 0.3, 0.5, 0.7, 0.9], [0.15, 0.35, 0.55, 0.75, 0.95]])
_FEWEST_IN_CATEGORY = 6  # sampled rows; fewer could point to one person
_MOST_CATEGORIES = 12  # of a column, the commonest first, that have a band each
_FLOAT32_ROUNDING = 2.0**-22  # as a share of a value, and doubled for safety


def deferred_bands(table: Table, wanted: Callable[[], Array]) -> Deferred[Array]:
    """The bands of the columns that `wanted` flags, in order of column. A small table has none."""
    n_sampled = min(max(_FEWEST_SAMPLED, table.rows // _ROWS_FOR_EACH_SAMPLED), _MOST_SAMPLED)
    n_sampled = min(n_sampled, _MOST_CELLS // table.row_size)
    if min(table.rows, n_sampled) < _FEWEST_SAMPLED:
        return NO_BANDS
    rows = table.block(golden_places(np.arange(n_sampled), table.rows))
    schema = table.schema.without_texts()
    return Deferred(lambda: _bands_of(rows, schema, wanted()))


def _bands_of(rows: Any, schema: Schema, is_wanted: Array) -> Array:
    """The bands that a sample of rows gives the wanted columns. Dates and texts have none."""
    if not schema.all_numbers:
        is_wanted = is_wanted & [not column.is_date and column.kind != Kind.TEXT for column in schema.columns]
    columns = is_wanted.nonzero()[0]
    if is_sparse(rows):
        counts = np.bincount(rows.indices, minlength=len(schema))[columns]
        columns = np.sort(columns[np.argsort(-counts, kind="stable")[:_MOST_SPARSE_COLUMNS]])
    if not len(columns):
        return NO_BANDS.get()

    sample = rows[:, columns].T.toarray(order="C") if is_sparse(rows) else rows.T[columns]
    sample.sort(axis=1)  # which puts the blanks last
    n_values = np.isfinite(sample).sum(axis=1)
    bands = _quantile_bands(sample, n_values)
    if not schema.all_numbers:
        bands = _with_category_bands(bands, sample, category_counts(schema)[columns])

    places = bands["column"]
    lows, highs = limits_of(bands)
    values = sample[places]
    bands["inside"] = ((values >= lows[:, None]) & (values <= highs[:, None])).sum(axis=1)
    bands["rows"] = (sample == sample).sum(axis=1)[places]
    bands["column"] = columns[places]
    return bands[bands["rows"] >= FEWEST_VALUES]


def limits_of(bands: Array) -> tuple[Array, Array]:
    """Each band's lowest and highest value, with room for a value that has been stored as a float32."""
    highs = bands["high"]
    room = np.abs(highs) * _FLOAT32_ROUNDING
    with np.errstate(over="ignore"):
        return np.where(bands["exact"], highs - room, -np.inf), highs + room


def commonest_categories(bands: Array, schema: Schema) -> dict[int, tuple[int, ...]]:
    """By column of categories, the codes of those that have bands of their own, from the commonest."""
    of_categories = bands[bands["exact"] & (schema.category_counts[bands["column"]] > 0)]
    commonest: dict[int, tuple[int, ...]] = {}
    for band in of_categories[np.argsort(-of_categories["inside"], kind="stable")]:
        column = int(band["column"])
        commonest[column] = (*commonest.get(column, ()), int(band["high"]))
    return commonest


def category_counts(schema: Schema) -> Array:
    """By column, how many values it has that are in no order: its categories, or true and false."""
    return np.asarray(schema.category_counts + 2 * schema.is_kind(Kind.BOOLEAN))


def _quantile_bands(sample: Array, n_values: Array) -> Array:
    """Uncounted bands for each sorted row of the sample. A value that spans a twentieth of it gets an exact one."""
    places = np.arange(len(sample))[:, None]
    starts, stops = sample[places, (_QUANTILES[:, None] * n_values[:, None]).astype(np.int64)]
    is_tied = starts == stops
    with np.errstate(all="ignore"):
        steps = 10 ** np.floor(np.log10(stops - starts))
        highs = np.where(is_tied, starts, np.ceil(starts / steps) * steps)
    is_repeat = np.zeros_like(is_tied)
    is_repeat[:, 1:] = starts[:, 1:] == starts[:, :-1]

    bands = np.zeros(highs.shape, BAND)
    bands["column"] = places
    bands["high"] = highs
    bands["exact"] = is_tied & is_repeat  # the first band at such a value reaches down, and the second is the value
    is_third = is_repeat & np.roll(is_repeat, 1, axis=1)
    return bands[np.isfinite(highs) & ~is_third]


def _with_category_bands(bands: Array, sample: Array, n_categories: Array) -> Array:
    """The bands, with an exact one for each common category.

    A column of many categories keeps its bands of codes too, which show a change among those that are less common.
    """
    of_bands = n_categories[bands["column"]]
    is_kept = (of_bands == 0) | ((of_bands > _MOST_CATEGORIES) & ~bands["exact"])
    added = []
    for place in n_categories.nonzero()[0].tolist():
        codes = sample[place]
        counts = np.bincount(codes[codes >= 0].astype(np.int64))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        added += [(place, code, True, 0, 0) for code in commonest[counts[commonest] >= _FEWEST_IN_CATEGORY].tolist()]
    bands = np.concatenate([bands[is_kept], np.array(added, BAND)])
    return bands[np.argsort(bands["column"], kind="stable")]
