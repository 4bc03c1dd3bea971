"""Numbers in a target that lie so far beyond the rest, as a mistyped price does, that squared error sees only them."""

import math
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed
from whytree.table.target import Target

_MIN_RATIO = 3.0  # far-out numbers are at least so many times as far from the median as any other
# A long tail has wide gaps too. On a scale of logarithms they are about exponential, so one that is five times their
# mean comes by chance about once in a hundred tables.
_TIMES_THE_USUAL_GAP = 5.0
_GAPS_AVERAGED = 15  # for that mean, by Hill's estimate: fewer would be noisy, and more would reach beyond the tail
_MIN_SHARE = 0.1  # their squared distances, against those of all the others: less would mislead nothing
# Mistakes are few: up to three, or one in 200, but never over one in twenty of the numbers that differ from the median.
_ALWAYS_FEW = 3
_FEW_ONE_IN = 200
_NEVER_OVER_ONE_IN = 20


def far_out_rows(target: Target) -> list[Array]:
    """Each set of rows that lies beyond a wide gap, the largest set first. Each includes those that follow it."""
    if target.outcome.classes is not None:
        return []
    scaled = target.values / (np.abs(target.values).max() or 1.0)  # keeps the squares in range
    distances = np.abs(scaled - np.median(scaled))
    n_varied = int(np.count_nonzero(distances))
    most_rows = min(max(_ALWAYS_FEW, n_varied // _FEW_ONE_IN), n_varied // _NEVER_OVER_ONE_IN)
    if not most_rows:
        return []
    farthest = _largest_first(distances, most_rows + _GAPS_AVERAGED + 1)
    gaps = -np.diff(np.log(distances[farthest]))  # gaps[i] parts the i + 1 farthest rows from the rest
    sizes = 1 + np.flatnonzero(gaps[:most_rows] >= math.log(_MIN_RATIO))
    found = []
    for size in reversed(sizes.tolist()):
        usual_gap = np.mean(gaps[size : size + _GAPS_AVERAGED] * np.arange(1, _GAPS_AVERAGED + 1))
        rows = np.sort(farthest[:size])
        is_heavy = np.sum(distances[rows] ** 2) >= _MIN_SHARE * np.sum(np.delete(distances, rows) ** 2)
        if is_heavy and gaps[size - 1] >= _TIMES_THE_USUAL_GAP * usual_gap:
            found.append(rows)
    return found


def _largest_first(values: Array, count: int) -> Array:
    """The places of the `count` largest values, in descending order of value."""
    places = np.argpartition(-values, count - 1)[:count]
    return places[np.argsort(-values[places])]


def capped(target: Target, rows: Array) -> Target:
    """The target, with the numbers of these rows drawn in to the range of the others."""
    if not len(rows):
        return target
    others = np.delete(target.values, rows)
    return replace(target, values=np.clip(target.values, others.min(), others.max()))


def far_out_note(target: Target, rows: Array) -> str:
    """The start of a note that names the rows."""
    found = listed([f"{target.values[row]:.12g} at {target.place(row)}" for row in rows.tolist()])
    return f"{target.outcome.subject} is {found}, which is so far beyond its other values that it may be a mistake"
