"""Search for changes that turn a forest's answer: one more column at a time, from the most promising so far."""

import numpy as np

from whytree.arrays import Array
from whytree.explain.goals import Goal
from whytree.explain.moves import Moves, axis_of, moved
from whytree.model.conditions import Region
from whytree.model.model import Model
from whytree.model.splits import splits_in
from whytree.table.schema import Kind
from whytree.table.table import Table

_MOST_ROWS, _MOST_WALKS, _MOST_CELLS = 30_000, 3_000_000, 1 << 22  # tried in the first rounds; later ones try fewer
_MOST_COLUMNS = 50  # changed at once
_MOST_STEPS, _STEPS_A_COLUMN = 400, 12  # that a later round adds to each way
_SCAN = 64  # values of one column that are tried at once


class _Search:
    def __init__(self, model: Model, row: Array, kept: set[int], goal: Goal, threads: int) -> None:
        self.model, self.row, self.goal, self.threads = model, row, goal, threads
        self.budget = max(100, min(_MOST_ROWS, _MOST_WALKS // len(model.trees), _MOST_CELLS // len(row)))
        self.lines = {c: _lines(model, c, row.item(c), cuts) for c, cuts in _cuts(model).items() if c not in kept}

    def tried(self, rows: Array, bases: Array, columns: Array, values: Array) -> tuple[Array, Array]:
        """Whether each of these rows meets the goal, with one cell changed; and how near it comes."""
        answers = [np.empty((0, self.model.outcome.width))]
        for start in range(0, len(bases), self.budget):
            part = slice(start, start + self.budget)
            changed = rows[bases[part]]
            changed[np.arange(len(changed)), columns[part]] = values[part]
            answers.append(self.model.values(Table(self.model.schema, len(changed), changed), self.threads))
        predictions = np.concatenate(answers)
        return self.goal.met(predictions), self.goal.progress(predictions)

    def first_steps(self) -> tuple[Array, Array]:
        lines = [(column, line) for column, own in self.lines.items() for line in own]
        picked = [_thinned(line, max(4, self.budget // len(lines))) for _, line in lines]
        columns = np.repeat([column for column, _ in lines], [len(own) for own in picked]).astype(np.int64)
        return columns, np.concatenate([np.empty(0), *picked])

    def tightened(self, way: Moves) -> Moves:
        """Each change is undone if the others suffice, or else is drawn back as far as it can be."""
        for _ in range(3):
            before, way = way, dict(way)
            for column in before:
                if self._first_that_meets(way, column, self.row[[column]]) == 0:
                    del way[column]
                elif self.model.schema[column].kind != Kind.CATEGORY:
                    way[column] = self._drawn_back(way, column)
            if way == before or len(way) == 1:
                break
        return way

    def _drawn_back(self, way: Moves, column: int) -> float:
        """The value nearest the row's own that still meets the goal, found by ever finer scans."""
        line = next(line for line in self.lines[column] if way[column] in line)
        line = line[: np.flatnonzero(line == way[column])[0] + 1]
        while len(line) > 1:
            places = _thinned(np.arange(len(line)), _SCAN)
            first = self._first_that_meets(way, column, line[places])
            line = line[places[first - 1] + 1 if first else 0 : places[first] + 1]
        return float(line[0])

    def _first_that_meets(self, way: Moves, column: int, values: Array) -> int:
        zeros = np.zeros(len(values), np.int64)
        met = self.tried(moved(self.row, [way]), zeros, zeros + column, values)[0]
        return int(met.argmax()) if met.any() else -1


def forest_changes(model: Model, row: Array, kept: set[int], goal: Goal, most: int, threads: int) -> list[Moves]:
    search, found = _Search(model, row, kept, goal, threads), list[Moves]()
    ways, (columns, values) = [Moves()], search.first_steps()
    for count in range(1, min(len(search.lines), _MOST_COLUMNS) + 1):
        rows = moved(row, ways)
        changed = (rows != row) & ~np.isnan(rows)
        bases, steps = np.nonzero(~changed[:, columns])
        met, progress = search.tried(rows, bases, columns[steps], values[steps])
        last_round = bool(found)  # the search goes one round past its first success
        order, next_ways = np.argsort(-progress, kind="stable"), dict[object, Moves]()
        room = max(1, 2 * search.budget // (count + 1) // min(_MOST_STEPS, max(1, len(columns))))
        for place in order.tolist():
            way = ways[bases[place]] | {columns.item(steps[place]): values.item(steps[place])}
            if any(other.keys() <= way.keys() for other in found):
                continue
            if met[place] and len(found) < 3 * most:
                found.append(way)
            elif not met[place]:  # ways that do alike with the same columns would only crowd out the others
                likeness = (frozenset(way), progress.item(place)) if len(columns) > _SCAN else frozenset(way.items())
                next_ways.setdefault(likeness, way)
            if len(next_ways) >= 4 * room:
                break
        ways = _varied(list(next_ways.values()), room)
        if last_round or len(found) >= most or not ways:
            break
        if count == 1:
            columns, values = _best_steps(columns, values, progress)
    return [search.tightened(way) for way in found]


def _varied(ways: list[Moves], room: int) -> list[Moves]:
    """The best of each set of columns first, then the second best of each, and so on."""
    seen: dict[frozenset[int], int] = {}
    ranks = []
    for way in ways:
        seen[frozenset(way)] = seen.get(frozenset(way), 0) + 1
        ranks.append(seen[frozenset(way)])
    return [ways[place] for place in np.argsort(ranks, kind="stable")[:room]]


def _best_steps(columns: Array, values: Array, progress: Array) -> tuple[Array, Array]:
    """Of each column's, those that did best alone and an even spread of the rest."""
    if len(columns) <= _MOST_STEPS:
        return columns, values
    kept, groups = [], np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns)) + 1)
    each = max(_STEPS_A_COLUMN, _MOST_STEPS // len(groups))
    for own in sorted(groups, key=lambda own: -progress[own].max()):
        kept.append(np.union1d(own[np.argsort(-progress[own], kind="stable")[:2]], _thinned(own, each - 2)))
    steps = np.concatenate(kept)[:_MOST_STEPS]
    return columns[steps], values[steps]


def _thinned(line: Array, most: int) -> Array:
    """Evenly spaced entries, with the first and the last."""
    return line if len(line) <= most else line[np.linspace(0, len(line) - 1, most).round().astype(np.int64)]


def _cuts(model: Model) -> dict[int, Array]:
    """For each column that is split on, its distinct thresholds."""
    columns, thresholds = splits_in(model.packs)
    columns = columns.astype(np.min_scalar_type(len(model.schema)))
    order = np.argsort(columns, kind="stable")
    cuts = thresholds[order]
    used, starts = np.unique(columns[order], return_index=True)
    parts = np.split(cuts, starts[1:])
    return {column: np.unique(own[~np.isnan(own)]) for column, own in zip(used.tolist(), parts, strict=False)}


def _lines(model: Model, column: int, value: float, cuts: Array) -> list[Array]:
    """The values worth trying in each direction, from the nearest."""
    axis = axis_of(model, column)
    if axis.column.kind == Kind.CATEGORY:
        return [np.setdiff1d(np.arange(float(len(axis.column.categories))), [value])]
    if value != value:
        middle = axis.nearest_in(Region(), value)
        lines = [np.unique([*axis.at_most(cuts[:1]), *axis.just_over(cuts), np.nan if middle is None else middle])]
    else:
        lines = [np.unique(axis.just_over(cuts[cuts >= value])), np.unique(axis.at_most(cuts[cuts < value]))[::-1]]
    return [line[(axis.low <= line) & (line <= axis.high) & np.isfinite(line)] for line in lines]
