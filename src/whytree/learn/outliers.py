"""Numbers in a target that lie so far beyond the rest, as a mistyped price does, that squared error sees only them."""

import math
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed, quoted
from whytree.table.target import Target

# Far-out numbers are at least so many times as far from the median as any other.
_GAP = 3.0
# A long tail has wide gaps of its own. On a scale of logarithms they are about exponential, so one that is this many
# times their mean (Hill's estimate, from so many of the next numbers) comes by chance once in a hundred tables.
_TIMES_THE_USUAL_GAP = 5.0
_NEXT_NUMBERS = 15
_LEAST_SHARE = 0.1  # their squared distances, against those of all the others: less would mislead nothing
# They are few: up to three, or one in 200, but never over one in twenty of the numbers that differ from the median.
_ALWAYS_FEW = 3
_FEW = 200
_NEVER_FEW = 20


def far_out_rows(target: Target) -> list[Array]:
    """Each set of rows that lies beyond a wide gap, the largest set first. Each includes those that follow it."""
    if target.outcome.classes is not None:
        return []
    scaled = target.values / (np.abs(target.values).max() or 1.0)  # keeps the squares in range
    distances = np.abs(scaled - np.median(scaled))
    varied = int(np.count_nonzero(distances))
    most = min(max(_ALWAYS_FEW, varied // _FEW), varied // _NEVER_FEW)
    if not most:
        return []
    count = most + _NEXT_NUMBERS + 1
    farthest = np.argpartition(-distances, count - 1)[:count]
    farthest = farthest[np.argsort(-distances[farthest])]
    gaps = -np.diff(np.log(distances[farthest]))
    found = []
    for size in (1 + np.flatnonzero(gaps[:most] >= math.log(_GAP)))[::-1].tolist():
        usual_gap = np.mean(gaps[size : size + _NEXT_NUMBERS] * np.arange(1, _NEXT_NUMBERS + 1))
        rows = np.sort(farthest[:size])
        is_heavy = np.sum(distances[rows] ** 2) >= _LEAST_SHARE * np.sum(np.delete(distances, rows) ** 2)
        if is_heavy and gaps[size - 1] >= _TIMES_THE_USUAL_GAP * usual_gap:
            found.append(rows)
    return found


def capped(target: Target, rows: Array) -> Target:
    """The target, with the numbers of these rows drawn in to the range of the others."""
    if not len(rows):
        return target
    others = np.delete(target.values, rows)
    return replace(target, values=np.clip(target.values, others.min(), others.max()))


def far_out_note(target: Target, rows: Array) -> str:
    """The start of a note that names the rows."""
    subject = "the target" if target.outcome.name is None else f"the target {quoted(target.outcome.name)}"
    found = listed([f"{target.values[row]:.12g} at {target.place(row)}" for row in rows.tolist()])
    return f"{subject} is {found}, which is so far beyond its other values that it may be a mistake"
