"""A table's fields, which are its columns as a person thinks of them: a one-hot group is one field of categories.

A group's field has the place of its first column. Its value is the place in the group of the column that is on, or the
number of columns if none is.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.features.one_hot import OneHotGroup, shared_stem, without_separator
from whytree.table.repeats import label_checksums
from whytree.table.schema import Column, Kind, Schema
from whytree.table.sparse import with_cells

_NO_COLUMN = "the category with no column"
_MAX_NAMED = 3  # columns, in the name of a group whose columns' names have nothing in common


class Fields:
    """The fields of a schema that has these one-hot groups."""

    def __init__(self, schema: Schema, groups: Sequence[OneHotGroup]) -> None:
        self.schema = schema
        self.groups = {group.columns[0]: group for group in groups}
        self.of_column = np.arange(len(schema))  # by column, its field
        self.code_of_column = np.zeros(len(schema), np.int64)  # by column, its place in its group
        self._members = {field: np.array(group.columns) for field, group in self.groups.items()}
        for field, members in self._members.items():
            self.of_column[members] = field
            self.code_of_column[members] = np.arange(len(members))
        self._described = {field: _as_column(schema, group) for field, group in self.groups.items()}

    def __getitem__(self, field: int) -> Column:
        return self._described[field] if field in self.groups else self.schema[field]

    def columns_of(self, field: int) -> tuple[int, ...]:
        return self.groups[field].columns if field in self.groups else (field,)

    def columns_named(self, name: object) -> tuple[int, ...]:
        """The column that a user names, or the columns of the group."""
        if name not in self.schema.names:
            for field, described in self._described.items():
                if described.name == name:
                    return self.columns_of(field)
        return (self.schema.place_of(name),)

    def values(self, rows: Array, source: Schema) -> Array:
        """Rows of a table whose schema is `source`, with each field's value at its place.

        A group that no category would give is blank. Where a model has forgotten a column's categories, their codes
        differ from table to table, so the value is a checksum of the label; or blank, if the column was not read.
        """
        values = rows.copy()
        for place in self.schema.forgotten_columns:
            is_known = ~np.isnan(rows[:, place]) & (source[place].forgotten is None)
            values[~is_known, place] = np.nan
            values[is_known, place] = label_checksums(rows[is_known, place], source[place])
        for field, (columns, is_full) in self.groups.items():
            cells = rows[:, columns]
            n_on = (cells == 1).sum(axis=1)
            is_plain = n_on + (cells == 0).sum(axis=1) == len(columns)
            is_valid = is_plain & ((n_on == 1) if is_full else (n_on <= 1))
            values[:, field] = np.where(is_valid, np.where(n_on, cells.argmax(axis=1), len(columns)), np.nan)
        return values

    def write(self, rows: Array, places: Array, fields: Array, values: Array) -> None:
        """Give each of these fields its value, in the row at its place."""
        rows[places, fields] = values
        for field in self.groups.keys() & set(fields.tolist()) if self.groups else ():
            columns = self.groups[field].columns
            is_here = fields == field
            rows[np.ix_(places[is_here], columns)] = values[is_here, None] == np.arange(len(columns))

    def rewritten(self, rows: Any, fields: Array, values: Array) -> Any:
        """A copy of sparse rows in which each has its entry in `fields` given its entry in `values`."""
        columns = fields.copy()
        cells = values.copy()
        for field in self.groups.keys() & set(fields.tolist()):
            members = self._members[field]
            is_here = fields == field
            columns[is_here] = members.take(values[is_here].astype(np.int64), mode="clip")
            cells[is_here] = values[is_here] < len(members)
        return with_cells(rows, columns, cells, self.of_column)


def check_fixed(wanted: Sequence[str], names: Sequence[str]) -> None:
    """Refuse, before a model is learned, a name that can be neither one of its columns nor a group of them."""
    schema = Schema(tuple(map(Column, names)))
    for name in wanted:
        is_stem = any(without_separator(other[: len(name) + 1]) == name for other in names)
        if not is_stem:
            schema.place_of(name)


def _as_column(schema: Schema, group: OneHotGroup) -> Column:
    """The column of categories that a group spells out."""
    names = [schema.names[column] for column in group.columns]
    stem = shared_stem(names)
    name = without_separator(stem)
    labels = [full_name.removeprefix(stem).strip() for full_name in names]
    if not name or not all(labels):
        name = "/".join(names if len(names) <= _MAX_NAMED else [names[0], "...", names[-1]])
        labels = names
    return Column(name, Kind.CATEGORY, tuple(labels if group.is_full else [*labels, _NO_COLUMN]))
