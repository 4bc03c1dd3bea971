"""Find one-hot groups: columns of 0 and 1 that spell out one category, so that no row has two of them on."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import Codes
from whytree.table.schema import Column, Kind, Schema
from whytree.threads import spans

_BLOCK_CELLS = 1 << 20  # packed at a time, which bounds the memory
_SPARSEST_SPAN = 3  # columns for each flag, up to which packing all that lie between is quicker than copying the flags
_SEPARATORS = "_=:."  # what encoders put between a column's name and its category
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")

# These count the rows in which two of a group's columns would both be on, if the columns were unrelated.
_CONVINCING_CLASHES = 10  # unrelated columns avoid so many once in 22,000 times
_CLASHES_IF_FULL = 2  # fewer will do where the columns also cover every row

_MAX_SCATTERED = 256  # columns and part groups that are each tried with all the others, the commonest first
_FIRST_ROWS = (1 << 1024) - 1  # a mask for so many rows, which are enough to part most columns that are not in a group


class OneHotGroup(NamedTuple):
    """Columns of which at most one is on in any row."""

    columns: tuple[int, ...]
    is_full: bool  # whether one always is. If not, one of the categories was left without a column.


class Flags(NamedTuple):
    """A table's columns that hold only 0 and 1."""

    columns: Array
    bits: Array  # by column, a bit for each row in which it is on
    filled: Array  # by column, the number of rows in which it is not blank


class _Run(NamedTuple):
    """Columns that are never on together."""

    members: tuple[int, ...]  # places among the flags
    rows: int  # a bit for each row in which one of them is on
    size: int  # the number of those rows

    def __or__(self, other: "_Run") -> "_Run":
        return _Run((*self.members, *other.members), self.rows | other.rows, self.size + other.size)

    def avoids(self, other: "_Run") -> bool:
        return not (self.rows & _FIRST_ROWS & other.rows or self.rows & other.rows)


def may_be_flag(column: Column) -> bool:
    """Whether a column is of a kind that an encoder could have made."""
    return column.kind in (Kind.NUMBER, Kind.BOOLEAN)


def flag_columns(schema: Schema, surveys: Array) -> Array:
    """The columns that hold both 0 and 1 and no other value, as numbers or as booleans."""
    surveys = surveys[: len(schema)]
    places = (surveys["levels"] == 2).nonzero()[0]
    if len(places):
        places = places[(surveys["low"][places] == 0) & (surveys["high"][places] == 1)]
    if len(places) and not schema.all_numbers:
        places = places[[may_be_flag(schema[place]) for place in places.tolist()]]
    return places


def flag_bits(columns: Array, has_blanks: bool, codes: Codes) -> Array:
    """For each of these columns of 0 and 1, a bit for each row in which it is 1."""
    planes = codes.planes  # the first ones are the columns' bins, in order, and a flag's bin is its value
    if not has_blanks and columns[-1] - columns[0] < _SPARSEST_SPAN * len(columns):
        return np.packbits(planes[columns[0] : columns[-1] + 1], axis=1)[columns - columns[0]]
    blocks = [columns[part.start : part.stop] for part in spans(len(columns), _BLOCK_CELLS // planes.shape[1])]
    return np.concatenate([np.packbits(planes[block] == 1, axis=1) for block in blocks])


def one_hot_groups(flags: Flags, names: Sequence[str]) -> tuple[OneHotGroup, ...]:
    """The groups among these columns, in a table whose columns have these names.

    Encoders lay a group's columns side by side, so neighbours are tried first, and then the columns that are left.
    """
    finder = _Finder(flags, [names[column] for column in flags.columns.tolist()])
    runs = finder.with_scattered_joined(finder.runs_of_neighbours())
    groups = [
        OneHotGroup(tuple(sorted(flags.columns[list(run.members)].tolist())), finder.is_full(run))
        for run in runs
        if finder.is_group(run)
    ]
    return tuple(sorted(groups))


def shared_stem(names: Sequence[str]) -> str:
    """What these names all start with, up to and including a separator, as "colour_" is of "colour_red"."""
    first = min(names)
    last = max(names)  # all the others lie between these two, so share what they share
    common = first[: next((place for place, letter in enumerate(first) if letter != last[place]), len(first))]
    return common[: 1 + max(map(common.rfind, _SEPARATORS))]


def without_separator(stem: str) -> str:
    return stem.rstrip(f"{_SEPARATORS} ")


def first_word(name: str) -> str:
    return _SEPARATOR.split(name, maxsplit=1)[0]


def may_share_a_group(word: str, other: str, word_counts: Counter[str]) -> bool:
    """Whether two columns' first words allow it. Those that are named for different categories are never one group."""
    return word == other or word_counts[word] == 1 or word_counts[other] == 1


def keep_apart_beyond_chance(sizes: Sequence[int], n_rows: int, is_full: bool) -> bool:
    """Whether columns that are on in so many rows each, and never together, would have clashed if unrelated."""
    clashes = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) / 2 / n_rows
    return bool(clashes >= (_CLASHES_IF_FULL if is_full else _CONVINCING_CLASHES))


class _Finder:
    """The search among one table's flags."""

    def __init__(self, flags: Flags, names: list[str]) -> None:
        self._names = names
        self._filled = flags.filled.tolist()
        self._first_words = [first_word(name) for name in names]
        self._word_counts = Counter(self._first_words)
        rows = [int.from_bytes(bits.tobytes(), "little") for bits in flags.bits]
        self._singles = [_Run((place,), bits, bits.bit_count()) for place, bits in enumerate(rows)]

    def is_full(self, run: _Run) -> bool:
        return bool(run.size >= min(self._filled[member] for member in run.members))

    def is_group(self, run: _Run) -> bool:
        """Whether more than chance keeps these columns apart: their counts show it, or they alone share a name."""
        if len(run.members) < 2:
            return False
        sizes = [self._singles[member].size for member in run.members]
        if keep_apart_beyond_chance(sizes, self._filled[run.members[0]], self.is_full(run)):
            return True
        stem = self._stem(run.members)
        return bool(stem) and sum(name.startswith(stem) for name in self._names) == len(run.members)

    def runs_of_neighbours(self) -> list[_Run]:
        """The flags, cut wherever the next one clashes. Those whose names start alike count as neighbours."""
        first_places: dict[str, int] = {}
        ranks = [first_places.setdefault(word, place) for place, word in enumerate(self._first_words)]
        runs: list[_Run] = []
        for place in np.argsort(ranks, kind="stable").tolist():
            single = self._singles[place]
            if runs and runs[-1].avoids(single) and self._may_join(runs[-1], single):
                runs[-1] |= single
            else:
                runs.append(single)
        for place in range(len(runs) - 1, 0, -1):
            runs[place - 1], runs[place] = self._with_boundary_settled(runs[place - 1], runs[place])
        return runs

    def _may_join(self, one: _Run, other: _Run) -> bool:
        words = self._first_words
        return may_share_a_group(words[one.members[0]], words[other.members[0]], self._word_counts)

    def _with_boundary_settled(self, before: _Run, after: _Run) -> tuple[_Run, _Run]:
        """Two neighbouring runs, once the first has given up the columns that it took only because they are rare."""
        while len(before.members) > 1 and not self.is_full(before):
            last = self._singles[before.members[-1]]
            rest = _Run(before.members[:-1], before.rows ^ last.rows, before.size - last.size)
            if not last.avoids(after) or self._pull(after, last) <= self._pull(rest, last):
                break
            before = rest
            after = last | after
        return before, after

    def _pull(self, run: _Run, single: _Run) -> tuple[int, int]:
        """How strongly a column belongs with a run: by name, and then by how many rows it had to keep out of."""
        return len(self._stem((*run.members, *single.members))), run.size

    def with_scattered_joined(self, runs: list[_Run]) -> list[_Run]:
        """The runs, with those joined that keep apart beyond chance although they are not neighbours."""
        full = []
        loose = []
        for run in runs:
            if not self.is_group(run):
                loose += [self._singles[member] for member in run.members]
            elif self.is_full(run):
                full.append(run)
            else:
                loose.append(run)
        loose.sort(key=lambda run: -run.size)
        joined: list[_Run] = []
        for run in loose[:_MAX_SCATTERED]:
            hosts = [place for place, host in enumerate(joined) if self._belong_together(host, run)]
            if hosts:
                joined[max(hosts, key=lambda place: joined[place].size)] |= run
            else:
                joined.append(run)
        return [*full, *self._completed(joined), *loose[_MAX_SCATTERED:]]

    def _completed(self, runs: list[_Run]) -> list[_Run]:
        """The runs, with rare columns given to any larger run whose empty rows they fill exactly."""
        remaining = sorted(runs, key=lambda run: -run.size)
        done = []
        while remaining:
            host, *remaining = remaining
            grown = host
            left = []
            for run in remaining:
                if grown.avoids(run) and self._may_join(grown, run):
                    grown |= run
                else:
                    left.append(run)
            if self.is_full(grown):
                host = grown
                remaining = left
            done.append(host)
        return done

    def _belong_together(self, host: _Run, run: _Run) -> bool:
        if not host.avoids(run) or not self._may_join(host, run):
            return False
        clashes = host.size * run.size / self._filled[run.members[0]]
        return bool(clashes >= _CONVINCING_CLASHES)

    def _stem(self, members: Iterable[int]) -> str:
        return shared_stem([self._names[member] for member in members])
