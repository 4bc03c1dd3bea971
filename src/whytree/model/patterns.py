"""What a model knows of how its columns go together in real rows, and how that is gathered and saved.

A fit only puts aside what is needed. The patterns are found when a change is first suggested, or the model is saved.
"""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.features.fields import Fields
from whytree.features.one_hot import Flags, OneHotGroup, flag_columns, may_be_flag, one_hot_groups
from whytree.features.one_hot_runs import clashes_of, groups_of_neighbours
from whytree.model.deferred import Deferred, settled
from whytree.model.golden import golden_places
from whytree.model.plain import require
from whytree.model.relations import MAX_BINS, MAX_RELATIONS, MIN_ROWS, Axis, Relation, relation, relations_in
from whytree.table.schema import Schema
from whytree.table.table import Table

NO_GROUPS: Deferred[tuple[OneHotGroup, ...]] = settled(())
NO_RELATIONS: Deferred[tuple[Relation, ...]] = settled(())

_MAX_HELD_BYTES = 1 << 20  # of flags that wait in memory. With more, finding the groups is a trifle beside the fit.
_MAX_SAMPLE_ROWS = 4096  # more would hardly sharpen bins so coarse
_MAX_SAMPLE_CELLS = 1 << 18  # 2 MB
_ROWS_FOR_EACH_SAMPLED = 16  # so that copying the sample costs little beside even the smallest tree


def deferred_groups(coded: Coded) -> Deferred[tuple[OneHotGroup, ...]]:
    """The one-hot groups of a table, as shown by all of its rows."""
    schema = coded.table.schema
    columns = flag_columns(schema, coded.surveys)
    if len(columns) < 2:
        return NO_GROUPS
    blanks = coded.surveys["blanks"][columns]
    filled = coded.table.rows - blanks
    if coded.matrix_columns is not None:
        return _deferred_sparse_groups(coded.table, columns, filled)
    flags = Flags(columns, coded.flag_bits(columns, bool(np.count_nonzero(blanks))), filled)
    groups = Deferred(partial(one_hot_groups, flags, schema.names))
    return groups if flags.bits.nbytes <= _MAX_HELD_BYTES else settled(groups.get())


def _deferred_sparse_groups(table: Table, columns: Array, filled: Array) -> Deferred[tuple[OneHotGroup, ...]]:
    """The groups among these flags of a sparse table. If their bits would be too many, only neighbours are tried."""
    is_on = table.values[:, columns] == 1
    schema = table.schema
    if len(columns) * table.rows > 8 * _MAX_HELD_BYTES:
        clashes = clashes_of(columns, is_on, filled)
        return Deferred(lambda: groups_of_neighbours(clashes, schema.names))
    return Deferred(
        lambda: one_hot_groups(Flags(columns, np.packbits(is_on.T.toarray(), axis=1), filled), schema.names)
    )


def deferred_relations(
    table: Table, few: Table, reading: Callable[[], tuple[Fields, Array]]
) -> Deferred[tuple[Relation, ...]]:
    """The relations in a sample of a table. `few` of its rows are at hand, and serve unless it is large.

    `reading` gives the model's fields, and which columns it uses.
    """
    count = min(table.rows // _ROWS_FOR_EACH_SAMPLED, _MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(table.schema))
    if max(count, few.rows) < MIN_ROWS or len(table.schema) < 2:
        return NO_RELATIONS
    sample = table.by_row(spread_rows(table.rows, count)) if count > few.rows else few.by_row(range(few.rows))
    source = table.schema.without_texts()

    def find() -> tuple[Relation, ...]:
        fields, used = reading()
        return relations_in(fields.values(sample, source), fields, used)

    return Deferred(find)


def spread_rows(n_rows: int, count: int) -> Array:
    """So many of a table's rows, one from each of as many equal stretches; or all, if it has no more."""
    if count >= n_rows:
        return np.arange(n_rows)
    numbers = np.arange(count)
    return numbers * n_rows // count + golden_places(numbers, n_rows // count)


def describe_relations(relations: Sequence[Relation]) -> dict[str, Any]:
    """The relations as values that JSON can hold."""
    axes = {axis.field: axis for each in relations for axis in (each.first, each.second)}
    return {
        "bins": [
            {"column": field, "edges" if axis.is_ordered else "categories": axis.marks.tolist()}
            for field, axis in sorted(axes.items())
        ],
        "pairs": [
            {"columns": [first.field, second.field], "gaps": _as_text(gaps[:-1, :-1])}
            for first, second, gaps in relations
        ],
    }


def _as_text(flags: Array) -> str:
    return base64.b64encode(np.packbits(flags).tobytes()).decode()


def read_relations(described: dict[str, Any], schema: Schema) -> Deferred[tuple[Relation, ...]]:
    """The relations that a model file describes, which are checked."""
    axes = {entry["column"]: _read_axis(entry, schema) for entry in described.get("bins", ())}
    relations = []
    for pair in described.get("pairs", ()):
        first, second = (axes[field] for field in pair["columns"])
        bits = np.unpackbits(np.frombuffer(base64.b64decode(pair["gaps"]), np.uint8))
        relations.append(relation(first, second, bits[: len(first) * len(second)].reshape(len(first), len(second))))
        require(len(relations) <= MAX_RELATIONS, "it has too many relations")
    return settled(tuple(relations))


def _read_axis(described: dict[str, Any], schema: Schema) -> Axis:
    is_ordered = "edges" in described
    marks = np.array(described["edges" if is_ordered else "categories"], float)
    ascending = marks if is_ordered else np.sort(marks)
    is_ascending = marks.ndim == 1 and np.isfinite(marks).all() and (ascending[1:] > ascending[:-1]).all()
    require(is_ascending and 0 < len(marks) <= MAX_BINS, "a column's bins are not valid")
    (field,) = read_columns([described["column"]], schema)
    return Axis(field, marks, is_ordered)


def read_groups(described: list[dict[str, Any]], schema: Schema) -> Deferred[tuple[OneHotGroup, ...]]:
    """The one-hot groups that a model file describes, which are checked."""
    groups = tuple(OneHotGroup(tuple(entry["columns"]), entry["is_full"]) for entry in described)
    columns = read_columns([*chain.from_iterable(group.columns for group in groups)], schema)
    are_flags = all(may_be_flag(schema[column]) for column in columns)
    are_whole = all(len(group.columns) > 1 and type(group.is_full) is bool for group in groups)
    require(are_flags and are_whole, "its one-hot groups are not valid")
    return settled(groups)


def read_columns(places: list[Any], schema: Schema) -> tuple[int, ...]:
    """Places that a model file gives, once they are known to be those of different columns."""
    are_columns = all(type(place) is int and 0 <= place < len(schema) for place in places)
    require(are_columns and len(set(places)) == len(places), "a column's place is not valid")
    return tuple(places)
