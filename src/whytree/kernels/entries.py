"""Condense a node's rows to entries sorted by one column: by histogram where that is cheap, or else by sorting."""

from typing import Any

from whytree.kernels.intrinsics import at, lowest_bit, take_flags
from whytree.kernels.jit import called, inlined
from whytree.kernels.layout import LOW_HALF, Array
from whytree.kernels.nodes import label_of, mass_of, row_of
from whytree.kernels.sorting import FEW, FEW_BITS, rank_few, sort_keys
from whytree.kernels.state import Entries, Rules, Workspace


@inlined
def _enter(entries: Entries, place: int, key: int, item: int, extra: int, rules: Rules) -> None:
    """One row as an entry."""
    if rules.classes == 2:
        extra = (item >> rules.shift) & -(item >> rules.row_bits & 1)
    elif rules.classes:
        extra = label_of(item, rules)
    entries.keys[at(place)], entries.masses[at(place)], entries.extras[at(place)] = key, mass_of(item, rules), extra


@inlined
def few_by_bin(bins: Array, items: Array, rules: Rules, work: Workspace) -> int:
    """For a node of at most FEW rows."""
    scratch = work.scratch
    for i in range(len(items)):
        scratch[i] = bins[at(row_of(items[i], rules))] << FEW_BITS | i
    rank_few(scratch, len(items))
    for i in range(len(items)):
        _enter(work.entries, scratch[FEW + i], scratch[i] >> FEW_BITS, items[i], work.spare[i], rules)
    return len(items)


@called
def read_levels(planes: Array, coding: Any, digits: int, items: Array, rules: Rules, keys: Array) -> None:
    """keys[i] = the level of item i << 32 | i. With no `digits`, its bin instead."""
    bins, step = planes[at(coding.plane)], (coding.per_bin if digits else 1) << 32
    for i in range(len(items)):
        keys[i] = bins[at(row_of(items[i], rules))] * step + i
    for digit in range(digits):
        plane, step = planes[at(coding.plane + (1 + digit) * coding.stride)], 1 << (32 + 8 * digit)
        for i in range(len(items)):
            keys[i] += plane[at(row_of(items[i], rules))] * step


@called
def by_sorting(planes: Array, coding: Any, digits: int, items: Array, rules: Rules, work: Workspace) -> int:
    keys = work.entries.keys
    read_levels(planes, coding, digits, items, rules, keys)
    sort_keys(keys, len(items), work.entries.masses, work.scratch)
    for place in range(len(items)):
        i = at(keys[place] & LOW_HALF)
        _enter(work.entries, place, keys[place] >> 32, items[i], work.spare[i], rules)
    return len(items)


@inlined
def paired_histogram(bins: Array, last: int, items: Array, rules: Rules, work: Workspace) -> int:
    """One entry for each occupied bin. The grid holds two numbers a bin: each class's mass, or mass and extra."""
    grid, flags, (keys, masses, extras) = work.grid, work.flags, work.entries
    if rules.classes:
        for i in range(len(items)):
            item = items[i]
            key = bins[at(row_of(item, rules))]
            grid[at(2 * key + (item >> rules.row_bits & 1))] += mass_of(item, rules)
            flags[key] = 1
    else:
        for i in range(len(items)):
            item, extra = items[i], work.spare[i]
            key = bins[at(row_of(item, rules))]
            grid[at(2 * key)] += mass_of(item, rules)
            grid[at(2 * key + 1)] += extra
            flags[key] = 1
    count = 0
    for first in range(0, last + 1, 64):  # most nodes are small, so visit only the bins in use
        used = take_flags(flags, first)
        while used:
            key = first + lowest_bit(used)
            used &= used - 1
            mass, extra = grid[at(2 * key)], grid[at(2 * key + 1)]
            grid[at(2 * key)] = grid[at(2 * key + 1)] = 0
            if rules.classes:
                mass, extra = mass + extra, extra >> rules.shift
            keys[at(count)], masses[at(count)], extras[at(count)] = key, mass, extra
            count += 1
    return count


@inlined
def class_histogram(bins: Array, last: int, items: Array, rules: Rules, work: Workspace) -> int:
    """One entry for each bin and class that occur together."""
    grid, flags, (keys, masses, extras) = work.grid, work.flags, work.entries
    label_bits = rules.shift - rules.row_bits
    for i in range(len(items)):
        item = items[i]
        cell = bins[at(row_of(item, rules))] << label_bits | label_of(item, rules)
        grid[at(cell)] += mass_of(item, rules)
        flags[at(cell)] = 1
    count = 0
    for first in range(0, (last + 1) << label_bits, 64):
        used = take_flags(flags, first)
        while used:
            cell = first + lowest_bit(used)
            used &= used - 1
            keys[at(count)], extras[at(count)] = cell >> label_bits, cell & ((1 << label_bits) - 1)
            masses[at(count)], grid[at(cell)] = grid[at(cell)], 0
            count += 1
    return count
