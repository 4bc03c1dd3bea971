"""Samples of a table that fits on no worker. Each has rows from every partition, in the table's order."""

import math
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np

from whytree.arrays import Array
from whytree.cluster.partitions import PartitionedTable
from whytree.cluster.parts import Part, joined, rows_of
from whytree.features.coding import encode
from whytree.features.copies import copies_in
from whytree.table.repeats import short_hashes

# Rows that no sample takes, for calibration and the score. The client gets them all, so their number is capped.
_HELD_OUT_SHARE = 0.05
_MAX_HELD_OUT = 20_000
HELD_OUT = 0  # the number of their sample. The batches and their samples are numbered from 1.

_ROWS_TO_SHOW_COPIES = 20_000  # enough to measure the share of rows that have a twin, and small beside a batch's sample
# Rows that repeat naturally may do so millions of times, so a partition gives that search at most so many times its
# share, and a few rows more in case its share is tiny.
_MOST_SHARES = 4
_SPARE_ROWS = 100
_MIXER = np.uint64(0xBF58476D1CE4E5B9)  # SplitMix64's first multiplier


@dataclass(frozen=True)
class Sampler:
    """Draws numbered samples of a table. The same number always gives the same rows."""

    seed: int
    held_out_chance: float  # of each row
    batch_chance: float  # of each row that is not held out
    joins_copies: bool = False  # whether a sample has all of a row's copies or none

    def sample(self, table: PartitionedTable, number: int) -> Any:
        """A delayed Part with the sample's rows from every partition."""
        draws = [
            dask.delayed(self._draw)(part, place, start, number)
            for place, (part, start) in enumerate(zip(table.parts, table.starts, strict=False))
        ]
        return dask.delayed(joined)(draws)

    def _draw(self, part: Part, place: int, start: int, number: int) -> Part:
        """The sample's rows in the part at this place, which has `start` rows before it."""
        hashes = _hashes(part) if self.joins_copies else None

        def random_numbers(stream: int) -> Array:
            if hashes is not None:
                return _numbers_by_hash(hashes, self.seed, stream)
            return np.random.default_rng([self.seed, place, stream]).random(part.table.rows, np.float32)

        is_held_out = random_numbers(HELD_OUT) < self.held_out_chance
        if number == HELD_OUT:
            rows = np.flatnonzero(is_held_out)
        else:
            rows = np.flatnonzero(~is_held_out & (random_numbers(number) < self.batch_chance))
        return Part(rows_of(part.table, rows), replace(part.target.take(rows), places=start + rows + 1))


def sampler_of(table: PartitionedTable, rows: int, seed: int) -> Sampler:
    """A sampler whose batches each get about so many rows."""
    share = rows / table.rows
    held_out_chance = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / table.rows, share)
    return Sampler(seed, held_out_chance, share / (1 - held_out_chance))


def has_copies(table: PartitionedTable, most_rows: int) -> Any:
    """Whether the table has copies, delayed. Rows drawn one by one would seldom have theirs, so these go by hash."""
    chance = min(most_rows, _ROWS_TO_SHOW_COPIES) / table.rows
    return dask.delayed(_show_copies)([dask.delayed(_drawn_with_copies)(part, chance) for part in table.parts])


def _drawn_with_copies(part: Part, chance: float) -> Part:
    most = math.ceil(_MOST_SHARES * chance * part.table.rows) + _SPARE_ROWS
    rows = np.flatnonzero(_numbers_by_hash(_hashes(part), seed=0, stream=0) < chance)[:most]
    return Part(rows_of(part.table, rows), part.target.take(rows))


def _show_copies(draws: list[Part]) -> bool:
    if not any(draw.table.rows for draw in draws):
        return False
    table, target = joined(draws)
    return copies_in(encode(table, 1), target.values, None) is not None


def _hashes(part: Part) -> Array:
    return short_hashes(part.table, range(part.table.rows), ()).view(np.uint64)


def _numbers_by_hash(hashes: Array, seed: int, stream: int) -> Array:
    """A random number from 0 to 1 for each row, which is the same for its copies in every partition."""
    (salt,) = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    mixed = (hashes + salt) * _MIXER
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIXER
    return np.asarray(mixed / 2.0**64)
