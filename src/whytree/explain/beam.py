"""Beam search for a forest's counterfactuals: each round changes one more column of the most promising so far."""

import math
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.counterfactuals import Counterfactual, changed_rows, domain_of
from whytree.explain.date_changes import DateChanges
from whytree.explain.goals import Goal
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.model.splits import splits_in
from whytree.table.schema import Kind
from whytree.table.table import Table

# The budget is about how many rows each of the first rounds tries; later rounds try fewer. A larger one finds smaller
# changes more often, and takes longer.
_MAX_ROWS = 30_000
_MAX_WALKS = 3_000_000  # rows times trees, which bounds the time for a large forest
_MAX_CELLS = 1 << 22  # rows times columns, which bounds the memory for a wide table: 32 MB
_MAX_FEATURE_CELLS = 1 << 26  # rows times features, which bounds the time for a model of many words
_MIN_ROWS = 100  # so that even a huge model gets a search
_MIN_VALUES = 4  # tried in each direction of each column, even if that goes over the budget

_MAX_COLUMNS = 50  # changed at once; it ends the search for a goal that is out of reach
_MAX_EDITS = 400  # tried on each counterfactual after the first round; more would leave a narrower beam
_MIN_EDITS_A_COLUMN = 12  # of those, so that a few promising columns are each tried across their range
_BEST_EDITS_A_COLUMN = 2  # of those, chosen for their progress; the rest are spread evenly
_FOUND_FOR_EACH_WANTED = 3  # some prove to be alike once they are shrunk, so spares are kept
_POOL_FOR_EACH_PLACE = 4  # the beam is picked from a pool so many times as large, to leave a choice of columns
_FEW_EDITS = 64  # with no more than this, the beam has room for counterfactuals that make the same progress
_SCAN_SIZE = 64  # values of one column that are predicted in one call, which costs little more than one value
_SHRINKING_PASSES = 3  # shrinking one change can free another, but each pass costs predictions for every change


class _Edits(NamedTuple):
    """Changes of one cell each: a column, and the value to give it."""

    columns: Array
    values: Array

    def take(self, places: Array) -> "_Edits":
        return _Edits(self.columns[places], self.values[places])


class _Trials(NamedTuple):
    """One round's results. Each trial is a counterfactual of the beam with one more edit."""

    parents: Array  # places in the beam
    edits: _Edits
    met: Array  # whether it meets the goal
    progress: Array  # higher is nearer to the goal


def forest_counterfactuals(
    model: Model, table: Table, kept: set[int], goal: Goal, most: int, threads: int
) -> list[Counterfactual]:
    """Counterfactuals that meet the goal and leave the `kept` columns alone, in no order. It aims for `most`."""
    search = _BeamSearch(model, table, kept, goal, threads)
    return [search.shrink(counterfactual) for counterfactual in search.find(most)]


class _BeamSearch:
    """The search for one row and one goal."""

    def __init__(self, model: Model, table: Table, kept: set[int], goal: Goal, threads: int) -> None:
        self._model = model
        self._schema = table.schema  # which holds the row's texts
        row = table.by_row(range(1))[0]
        self._row = row
        self._goal = goal
        self._threads = threads
        affordable = min(_MAX_ROWS, _MAX_WALKS // len(model.trees), _MAX_CELLS // len(row))
        self._budget = max(_MIN_ROWS, min(affordable, _MAX_FEATURE_CELLS // len(model.features)))
        self._grids = {
            column: _value_grids(model, column, row.item(column), thresholds)
            for column, thresholds in _thresholds_by_column(model).items()
            if column not in kept and column not in model.features.dated
        }
        for column in model.features.dated:
            if column not in kept:
                grid = DateChanges(model, column, row.item(column)).grid()
                self._grids[column] = [grid[grid != row.item(column)]]

    def find(self, most: int) -> list[Counterfactual]:
        """Counterfactuals that meet the goal. The search goes at most one round past its first success."""
        found: list[Counterfactual] = []
        beam = [Counterfactual()]
        edits = self._first_edits()
        for n_changes in range(1, min(len(self._grids), _MAX_COLUMNS) + 1):
            is_last_round = bool(found)
            trials = self._extend(beam, edits)
            beam = self._next_beam(beam, trials, found, most, len(edits.columns))
            if is_last_round or len(found) >= most or not beam:
                break
            if n_changes == 1:
                edits = _promising_edits(edits, trials.progress)
        return found

    def _first_edits(self) -> _Edits:
        """The edits of the first round, which shares the budget equally among the grids."""
        grids = [(column, grid) for column, directions in self._grids.items() for grid in directions]
        picked = [_evenly_spaced(grid, max(_MIN_VALUES, self._budget // len(grids))) for _, grid in grids]
        columns = np.repeat([column for column, _ in grids], [len(values) for values in picked])
        return _Edits(columns.astype(np.int64), np.concatenate([np.empty(0), *picked]))

    def _extend(self, beam: list[Counterfactual], edits: _Edits) -> _Trials:
        """Try each edit on each counterfactual that has not changed that column yet."""
        rows = changed_rows(self._row, beam)
        is_changed = (rows != self._row) & ~np.isnan(rows)
        parents, edit_places = np.nonzero(~is_changed[:, edits.columns])
        return self._try_edits(rows, parents, edits.take(edit_places))

    def _try_edits(self, rows: Array, parents: Array, edits: _Edits) -> _Trials:
        """Predict each of `rows[parents]` with its edit made."""
        model = self._model
        batches = [np.empty((0, model.outcome.width))]
        for start in range(0, len(parents), self._budget):
            batch = slice(start, start + self._budget)
            edited = rows[parents[batch]]
            edited[np.arange(len(edited)), edits.columns[batch]] = edits.values[batch]
            batches.append(model.values(Table(self._schema, len(edited), edited), self._threads))
        predictions = np.concatenate(batches)
        return _Trials(parents, edits, self._goal.met(predictions), self._goal.progress(predictions))

    def _next_beam(
        self, beam: list[Counterfactual], trials: _Trials, found: list[Counterfactual], most: int, n_edits: int
    ) -> list[Counterfactual]:
        """The most promising trials that fall short of the goal. Those that meet it are added to `found`."""
        width = self._beam_width(len(beam[0]) + 1, n_edits)
        columns, values = trials.edits
        pool: dict[object, Counterfactual] = {}
        for trial in np.argsort(-trials.progress, kind="stable").tolist():
            extended = beam[trials.parents[trial]] | {columns.item(trial): values.item(trial)}
            if any(success.keys() <= extended.keys() for success in found):
                continue
            if trials.met[trial]:
                if len(found) < _FOUND_FOR_EACH_WANTED * most:
                    found.append(extended)
            elif n_edits > _FEW_EDITS:  # those that do alike with the same columns would only crowd out the others
                pool.setdefault((frozenset(extended), trials.progress.item(trial)), extended)
            else:
                pool.setdefault(frozenset(extended.items()), extended)
            if len(pool) >= _POOL_FOR_EACH_PLACE * width:
                break
        return _most_varied(list(pool.values()), width)

    def _beam_width(self, n_changes: int, n_edits: int) -> int:
        """How many counterfactuals of so many changes to extend. Round two has the whole budget; later ones less."""
        next_budget = 2 * self._budget // (n_changes + 1)
        edits_each = min(_MAX_EDITS, max(1, n_edits))
        return max(1, next_budget // edits_each)

    def shrink(self, counterfactual: Counterfactual) -> Counterfactual:
        """A copy in which each change is undone if the others suffice, or else is made as small as it can be."""
        shrunk = dict(counterfactual)
        for _ in range(_SHRINKING_PASSES):
            before = dict(shrunk)
            for column in before:
                is_needless = self._first_to_meet_goal(shrunk, column, self._row[[column]]) == 0
                if is_needless:
                    del shrunk[column]
                elif self._model.schema[column].kind != Kind.CATEGORY:
                    shrunk[column] = self._nearest_value(shrunk, column)
            if shrunk == before or len(shrunk) == 1:
                break
        return shrunk

    def _nearest_value(self, counterfactual: Counterfactual, column: int) -> float:
        """The value nearest to the row's that still meets the goal, found by ever finer scans."""
        current = counterfactual[column]
        grid = next(grid for grid in self._grids[column] if current in grid)
        grid = grid[: np.flatnonzero(grid == current)[0] + 1]
        if column in self._model.features.dated:  # its parts come round again, so a coarse scan could pass the nearest
            return float(grid[self._first_to_meet_goal(counterfactual, column, grid)])
        while len(grid) > 1:
            places = _evenly_spaced(np.arange(len(grid)), _SCAN_SIZE)
            first = self._first_to_meet_goal(counterfactual, column, grid[places])
            after_last_failure = places[first - 1] + 1 if first else 0
            grid = grid[after_last_failure : places[first] + 1]
        return float(grid[0])

    def _first_to_meet_goal(self, counterfactual: Counterfactual, column: int, values: Array) -> int:
        """The place of the first of these values of a column with which the counterfactual meets the goal, or -1."""
        parents = np.zeros(len(values), np.int64)
        edits = _Edits(np.full(len(values), column), values)
        met = self._try_edits(changed_rows(self._row, [counterfactual]), parents, edits).met
        return int(met.argmax()) if met.any() else -1


def _most_varied(ranked: list[Counterfactual], width: int) -> list[Counterfactual]:
    """So many of them: the best for each set of columns first, then the second best for each, and so on."""
    seen: dict[frozenset[int], int] = {}
    ranks = []
    for counterfactual in ranked:
        columns = frozenset(counterfactual)
        seen[columns] = seen.get(columns, 0) + 1
        ranks.append(seen[columns])
    return [ranked[place] for place in np.argsort(ranks, kind="stable")[:width]]


def _promising_edits(edits: _Edits, progress: Array) -> _Edits:
    """The edits for later rounds. From each column, best first, come those that did best alone and an even spread."""
    if len(edits.columns) <= _MAX_EDITS:
        return edits
    column_starts = np.flatnonzero(np.diff(edits.columns)) + 1
    places_by_column = np.split(np.arange(len(edits.columns)), column_starts)
    quota = max(_MIN_EDITS_A_COLUMN, _MAX_EDITS // len(places_by_column))
    chosen = []
    for places in sorted(places_by_column, key=lambda places: -progress[places].max()):
        best = places[np.argsort(-progress[places], kind="stable")[:_BEST_EDITS_A_COLUMN]]
        spread = _evenly_spaced(places, quota - _BEST_EDITS_A_COLUMN)
        chosen.append(np.union1d(best, spread))
    return edits.take(np.concatenate(chosen)[:_MAX_EDITS])


def _evenly_spaced(entries: Array, most: int) -> Array:
    """At most so many of the entries, with the first and the last among them."""
    if len(entries) <= most:
        return entries
    return entries[np.linspace(0, len(entries) - 1, most).round().astype(np.int64)]


def _thresholds_by_column(model: Model) -> dict[int, Array]:
    """The distinct thresholds of each column that is itself split on. A column of categories has none."""
    features, thresholds = splits_in(model.packs)
    is_column = features < len(model.schema)
    thresholds = thresholds[is_column]
    columns = features[is_column].astype(np.min_scalar_type(len(model.schema)))  # NumPy sorts small integers by radix
    order = np.argsort(columns, kind="stable")
    used, starts = np.unique(columns[order], return_index=True)
    groups = np.split(thresholds[order], starts[1:])
    return {column: np.unique(group[~np.isnan(group)]) for column, group in zip(used.tolist(), groups, strict=False)}


def _value_grids(model: Model, column: int, value: float, thresholds: Array) -> list[Array]:
    """The values worth trying for a column: a grid for each direction from its present value, nearest first."""
    domain = domain_of(model, column)
    if domain.column.kind == Kind.CATEGORY:
        codes = np.arange(float(len(domain.column.categories)))
        return [np.setdiff1d(codes, [value])]
    if math.isnan(value):
        values = [*domain.at_most(thresholds[:1]), *domain.just_over(thresholds)]
        middle = domain.nearest_in(Region(), value)
        if middle is not None:
            values.append(middle)
        grids = [np.unique(values)]
    else:
        upward = np.unique(domain.just_over(thresholds[thresholds >= value]))
        downward = np.unique(domain.at_most(thresholds[thresholds < value]))[::-1]
        grids = [upward, downward]
    return [grid[(domain.low <= grid) & (grid <= domain.high) & np.isfinite(grid)] for grid in grids]
