"""Changes to a row: which fields are open to them, what they cost, and whether the result is like a real row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.explain.counterfactuals import ColumnDomain, Counterfactual, domain_of
from whytree.features.coding import encode
from whytree.features.fields import Fields
from whytree.model.model import Model
from whytree.model.patterns import deferred_groups, spread_rows
from whytree.model.relations import MIN_BIN_ROWS, Axis, Relation, relations_in
from whytree.table.sparse import FULL_SHARE
from whytree.table.table import Table

# Of a table of real rows that the caller gives. More would hardly move the gaps, and would take longer.
_MAX_REAL_ROWS = 20_000
_MAX_REAL_CELLS = 1 << 22

_SPARSE_FROM = 1000  # columns. With fewer, every one can be tried, in dense rows.


class Scope:
    """What holds for the changes to any row: the model, the fields that are kept, and what real rows are like.

    A table of `real` rows adds to what the model remembers of its own.
    """

    def __init__(self, model: Model, keep: Iterable[Any] = (), real: Table | None = None) -> None:
        self.model = model
        self.fields = model.fields
        self.relations = model.training.relations.get()
        if real is not None and real.rows:
            self._learn_from(real)
        named = [place for name in keep for place in self.fields.columns_named(name)]
        self.held = sorted({self.fields.of_column.item(place) for place in (*model.fixed, *named)})  # by the user
        self.kept = {*self.held, *model.schema.text_columns}
        self._domains: dict[int, ColumnDomain] = {}

        self.sides: dict[int, list[Relation]] = {}  # by field, its relations, each turned to have it first
        for first, second, gaps in self.relations:
            self.sides.setdefault(first.field, []).append(Relation(first, second, gaps))
            self.sides.setdefault(second.field, []).append(Relation(second, first, gaps.T))

    def _learn_from(self, real: Table) -> None:
        model = self.model
        if model.is_imported or model.training.saved_by_0_1_0:  # such a model was never shown its groups
            self.fields = Fields(model.schema, deferred_groups(encode(real, 1)).get())
        count = min(_MAX_REAL_ROWS, _MAX_REAL_CELLS // len(model.schema))
        values = self.fields.values(real.by_row(spread_rows(real.rows, count)), real.schema)
        remembered = [_without_filled_gaps(each, values) for each in self.relations]
        self.relations = (*remembered, *relations_in(values, self.fields, model.used_columns))

    def commonest_first(self, field: int, codes: Iterable[float]) -> list[float]:
        """These of a field's categories, the commonest first as far as that is known."""
        return sorted(codes, key=self.sides[field][0].first.bin) if field in self.sides else list(codes)

    def domain(self, field: int) -> ColumnDomain:
        """The values that a field may be changed to."""
        if field not in self._domains:
            self._domains[field] = replace(domain_of(self.model, field), column=self.fields[field])
        return self._domains[field]


def _without_filled_gaps(relation: Relation, values: Array) -> Relation:
    """The relation, with no gap where several of these rows lie. The model's sample may have missed such rows."""
    first, second, gaps = relation
    counts = np.zeros(gaps.shape, np.int64)
    np.add.at(counts, (first.bins(values[:, first.field]), second.bins(values[:, second.field])), 1)
    return relation._replace(gaps=gaps & (counts < MIN_BIN_ROWS))


class RowEditor:
    """One row of a table, and what changes would make of it."""

    def __init__(self, scope: Scope, table: Table, place: int) -> None:
        self.scope = scope
        self.table = table
        self.place = place
        cells = table.by_row(range(place, place + 1))
        self.row = cells[0]  # by column
        self.values = scope.fields.values(cells, table.schema)[0]  # by field
        self._bins: dict[Axis, int] = {}
        # Whether changed copies of it are better held as sparse rows.
        self.is_sparse = (
            len(self.row) >= _SPARSE_FROM
            and not (scope.model.features.has_derived or table.schema.text_columns)
            and np.count_nonzero(self.row) <= FULL_SHARE * len(self.row)
        )

    def rows(self, counterfactuals: Sequence[Counterfactual]) -> Array:
        """A copy of the row for each counterfactual, with its changes made."""
        rows = np.repeat(self.row[None], len(counterfactuals), axis=0)
        places = np.repeat(np.arange(len(rows)), [len(changes) for changes in counterfactuals])
        fields = np.array([field for changes in counterfactuals for field in changes], np.int64)
        values = np.array([value for changes in counterfactuals for value in changes.values()], float)
        self.scope.fields.write(rows, places, fields, values)
        return rows

    def edited_rows(self, beam: Sequence[Counterfactual], parents: Array, fields: Array, values: Array) -> Any:
        """A row for each of the beam's `parents`, with one more field given a value."""
        rows = self.rows(beam)
        if self.is_sparse:
            from scipy.sparse import csr_array

            return self.scope.fields.rewritten(csr_array(rows)[parents], fields, values)
        edited = rows[parents]
        self.scope.fields.write(edited, np.arange(len(edited)), fields, values)
        return edited

    def predictions(self, rows: Any, threads: int) -> Array:
        """The model's values for changed copies of the row."""
        return self.scope.model.values(Table(self.table.schema, rows.shape[0], rows), threads)  # which has its texts

    def cost(self, counterfactual: Counterfactual) -> tuple[int, float]:
        """What counterfactuals are ranked by: how many fields they change, and then how far."""
        domain = self.scope.domain
        distances = (domain(field).distance(self.values.item(field), new) for field, new in counterfactual.items())
        return len(counterfactual), sum(distances)

    def unusual_pairs(self, counterfactual: Counterfactual) -> list[tuple[int, int]]:
        """The pairs of fields that the changes move into a gap, or to a rare category."""
        pairs = []
        for field in counterfactual:
            for edited, other, gaps in self.scope.sides.get(field, ()):
                cell = self._bin(edited, counterfactual), self._bin(other, counterfactual)
                has_moved = cell != (self._bin(edited, {}), self._bin(other, {}))
                if (gaps[cell] and has_moved) or cell[0] == edited.rare_bin:
                    pairs.append((min(field, other.field), max(field, other.field)))
        return list(dict.fromkeys(pairs))

    def _bin(self, axis: Axis, counterfactual: Counterfactual) -> int:
        if axis.field in counterfactual:
            return axis.bin(counterfactual[axis.field])
        if axis not in self._bins:
            self._bins[axis] = axis.bin(self.values.item(axis.field))
        return self._bins[axis]

    def are_unusual(self, beam: Sequence[Counterfactual], parents: Array, fields: Array, values: Array) -> Array:
        """For each edit of one field, whether that field would be in `unusual_pairs` once it is made to its parent."""
        is_unusual = np.zeros(len(parents), bool)
        for field in self.scope.sides.keys() & set(fields.tolist()):
            places = np.flatnonzero(fields == field)
            for edited, other, gaps in self.scope.sides[field]:
                other_bins = [self._bin(other, changes) for changes in beam]
                is_gap = gaps[:, other_bins]  # by bin of the edited field, and by parent
                if edited.is_ordered and not is_gap.any():  # which is usual, and spares finding the edits' bins
                    continue
                is_gap[self._bin(edited, {}), np.equal(other_bins, self._bin(other, {}))] = False  # the row's own
                if edited.rare_bin >= 0:
                    is_gap[edited.rare_bin] = True
                is_unusual[places] |= is_gap[edited.bins(values[places]), parents[places]]
        return is_unusual
