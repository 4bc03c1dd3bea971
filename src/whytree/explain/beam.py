"""Beam search for a forest's counterfactuals: each round changes one more field of the most promising so far."""

import math
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.explain.counterfactuals import ColumnDomain, Counterfactual
from whytree.explain.date_changes import DateChanges
from whytree.explain.editing import RowEditor, Scope
from whytree.explain.goals import Goal
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.model.splits import splits_in
from whytree.table.schema import Kind

# The budget is about how many rows each of the first rounds tries; later rounds try fewer. A larger one finds smaller
# changes more often, and takes longer.
THOROUGH_ROWS = 30_000
QUICK_ROWS = 600  # for a whole file, where the time counts thousands of times over
_MAX_WALKS = 3_000_000  # rows times trees, which bounds the time for a large forest
_MAX_CELLS = 1 << 22  # rows times columns, which bounds the memory for a wide table: 32 MB
_MAX_FEATURE_CELLS = 1 << 26  # rows times features, which bounds the time for a model of many words
_MAX_SPARSE_ROWS = 6000  # which bounds the time for the deep trees of a sparse matrix
_MAX_SPARSE_COLUMNS = 300  # that are tried for a sparse row, so that each gets several values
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
    """Changes of one field each: its place among the columns, and the value to give it."""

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


class ForestSearch:
    """The search of one forest, for any number of rows. Its first rounds each try about `budget` changes to a row."""

    def __init__(self, scope: Scope, budget: int, threads: int) -> None:
        model = scope.model
        self._scope = scope
        affordable = min(budget, _MAX_WALKS // len(model.trees))
        self._sparse_budget = max(_MIN_ROWS, min(affordable, _MAX_SPARSE_ROWS))
        affordable = min(affordable, _MAX_CELLS // len(model.schema), _MAX_FEATURE_CELLS // len(model.features))
        self._budget = max(_MIN_ROWS, affordable)
        self._threads = threads
        self._dated = [column for column in model.features.dated if column not in scope.kept]
        by_field = {scope.fields.of_column.item(column): cuts for column, cuts in _thresholds_by_column(model).items()}
        self._thresholds = {
            field: thresholds
            for field, thresholds in by_field.items()
            if field not in scope.kept and field not in model.features.dated
        }
        self._stops: dict[int, _Stops] = {}

    def counterfactuals(self, editor: RowEditor, goal: Goal, most: int) -> list[Counterfactual]:
        """Counterfactuals that meet the goal, cheapest first. It aims for `most`.

        They resemble real rows, unless none such was found.
        """
        if editor.is_sparse:
            grids = self._promising_grids(editor, goal)
        else:
            grids = {field: self._grids(field, editor) for field in self._thresholds}
        for column in self._dated:
            moment = editor.values.item(column)
            grid = DateChanges(editor.scope.model, column, moment).grid()
            grids[column] = [grid[grid != moment]]
        search = _BeamSearch(
            editor, grids, goal, self._sparse_budget if editor.is_sparse else self._budget, self._threads
        )
        found = search.find(most)
        if not found and search.has_passed_over:
            search.allows_unusual = True
            found = search.find(most)
        return sorted(map(search.shrink, found), key=editor.cost)

    def _grids(self, field: int, editor: RowEditor) -> list[Array]:
        if field not in self._stops:
            self._stops[field] = _Stops(self._scope.domain(field), self._thresholds[field])
        return self._stops[field].grids_from(editor.values.item(field))

    def _promising_grids(self, editor: RowEditor, goal: Goal) -> dict[int, list[Array]]:
        """The grids of only the columns that promise most, for a row that has too many to try."""
        fields = self._scope.fields
        promise = _promise_of_columns(editor, goal)
        promise[np.isin(fields.of_column, [*self._scope.kept])] = 0
        columns = np.argsort(-promise, kind="stable")[:_MAX_SPARSE_COLUMNS]
        columns = columns[promise[columns] > 0]
        grids = {field: self._grids(field, editor) for field in np.unique(fields.of_column[columns]).tolist()}
        for field in grids.keys() & fields.groups.keys():
            codes = np.intersect1d(grids[field][0], fields.code_of_column[columns[fields.of_column[columns] == field]])
            if len(codes):  # or else it is only the row's own category that promises, by being left
                grids[field] = [codes]
        return grids


def _promise_of_columns(editor: RowEditor, goal: Goal) -> Array:
    """By column, how much nearer to the goal than the row's leaves are the branches that it is turned away from."""
    model = editor.scope.model
    promise = np.zeros(len(model.schema))
    leaves = model.walker.leaves(editor.table.excerpt(range(editor.place, editor.place + 1)), 1)[0]
    for tree, leaf in zip(model.trees, leaves.tolist(), strict=True):
        path = np.array(tree.path_to(leaf), np.int64)
        splits = tree.parents[path]
        others = tree.first_children[splits] + (path == tree.first_children[splits])
        gains = goal.progress(tree.values[others]) - goal.progress(tree.values[[leaf]])
        np.add.at(promise, tree.features[splits], np.maximum(gains, 0))
    return promise


class _BeamSearch:
    """The search for one row and one goal. `grids` has the values to try, by field and direction."""

    def __init__(self, editor: RowEditor, grids: dict[int, list[Array]], goal: Goal, budget: int, threads: int) -> None:
        self._editor = editor
        self._model = editor.scope.model
        self._grids = grids
        self._goal = goal
        self._budget = budget
        self._threads = threads
        self.allows_unusual = False  # whether it tries rows that are unlike real ones
        self.has_passed_over = False  # whether it has left any untried for that reason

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
                edits = _promising_edits(edits, self._progress_alone(edits, trials))
        return found

    def _first_edits(self) -> _Edits:
        """The edits of the first round, which shares the budget equally among the grids."""
        grids = [(column, grid) for column, directions in self._grids.items() for grid in directions]
        picked = [_evenly_spaced(grid, max(_MIN_VALUES, self._budget // len(grids))) for _, grid in grids]
        columns = np.repeat([column for column, _ in grids], [len(values) for values in picked])
        return _Edits(columns.astype(np.int64), np.concatenate([np.empty(0), *picked]))

    def _progress_alone(self, edits: _Edits, first_round: _Trials) -> Array:
        """Each edit's progress in the first round. One that was not tried there may be allowed beside another."""
        progress = np.full(len(edits.columns), -math.inf)
        progress[self._allowed([{}], np.zeros(len(progress), np.int64), edits)] = first_round.progress
        return progress

    def _extend(self, beam: list[Counterfactual], edits: _Edits) -> _Trials:
        """Try each edit on each counterfactual that has not changed that field yet."""
        is_changed = np.zeros((len(beam), len(self._editor.row)), bool)
        for flags, counterfactual in zip(is_changed, beam, strict=True):
            flags[list(counterfactual)] = True
        parents, edit_places = np.nonzero(~is_changed[:, edits.columns])
        is_allowed = self._allowed(beam, parents, edits.take(edit_places))
        return self._try_edits(beam, parents[is_allowed], edits.take(edit_places[is_allowed]))

    def _allowed(self, beam: list[Counterfactual], parents: Array, edits: _Edits) -> Array:
        """Whether each of the beam's `parents` may be tried with its edit."""
        if self.allows_unusual:
            return np.ones(len(parents), bool)
        is_unusual = self._editor.are_unusual(beam, parents, *edits)
        self.has_passed_over |= bool(is_unusual.any())
        return ~is_unusual

    def _try_edits(self, beam: list[Counterfactual], parents: Array, edits: _Edits) -> _Trials:
        """Predict each of the beam's `parents` with its edit made."""
        batches = [np.empty((0, self._model.outcome.width))]
        for start in range(0, len(parents), self._budget):
            batch = slice(start, start + self._budget)
            edited = self._editor.edited_rows(beam, parents[batch], edits.columns[batch], edits.values[batch])
            batches.append(self._editor.predictions(edited, self._threads))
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
        """A copy in which each change is undone if the others suffice, or else is made as small as it can be.

        A category becomes the commonest that will do.
        """
        shrunk = dict(counterfactual)
        for _ in range(_SHRINKING_PASSES):
            before = dict(shrunk)
            for column in before:
                others = {field: value for field, value in shrunk.items() if field != column}
                if others and self._suffices(others):
                    shrunk = others
                elif self._editor.scope.fields[column].kind != Kind.CATEGORY:
                    shrunk[column] = self._nearest_value(shrunk, column)
                elif column in self._editor.scope.sides:
                    codes = np.array(self._editor.scope.commonest_first(column, self._grids[column][0].tolist()))
                    shrunk[column] = codes.item(self._first_to_meet_goal(shrunk, column, codes))
            if shrunk == before or len(shrunk) == 1:
                break
        return shrunk

    def _suffices(self, counterfactual: Counterfactual) -> bool:
        if not self.allows_unusual and self._editor.unusual_pairs(counterfactual):
            return False
        return bool(self._goal.met(self._editor.predictions(self._editor.rows([counterfactual]), 1))[0])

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
        met = self._try_edits([counterfactual], parents, edits).met
        if met.any():
            met &= self._allowed([counterfactual], parents, edits)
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


class _Stops:
    """The values worth trying for a field: its categories, or those on either side of each of its thresholds."""

    def __init__(self, domain: ColumnDomain, thresholds: Array) -> None:
        self._domain = domain
        self._has_categories = domain.column.kind == Kind.CATEGORY
        if not self._has_categories:
            self._over = self._allowed(domain.just_over(thresholds))
            self._under = self._allowed(domain.at_most(thresholds))

    def _allowed(self, values: Array) -> Array:
        return np.unique(values[(self._domain.low <= values) & (values <= self._domain.high) & np.isfinite(values)])

    def grids_from(self, value: float) -> list[Array]:
        """A grid for each direction from the field's present value, nearest first."""
        if self._has_categories:
            codes = np.arange(float(len(self._domain.column.categories)))
            return [codes[codes != value]]
        if math.isnan(value):
            middle = self._domain.nearest_in(Region(), value)
            return [np.unique([*self._under[:1], *self._over, *([] if middle is None else [middle])])]
        upward = self._over[self._over.searchsorted(value, "right") :]
        downward = self._under[: self._under.searchsorted(value)][::-1]
        return [upward, downward]
