"""The part of an ONNX graph that finds the parts of a date. It works in float64, in which NaN stays NaN."""

import numpy as np

from whytree.export.clocks import (
    CYCLE,
    FOUR_CENTURIES,
    FOUR_YEARS,
    MARCH_2000,
    SKIP,
    clocks_of,
    cycle_origin,
)
from whytree.export.onnx.graph import GraphBuilder
from whytree.features.dates import HALF_A_MINUTE, WEEKDAY_OF_DAY_0, WEEKDAYS, part_values
from whytree.table.schema import DAY, DAY_SECONDS, SECOND, Column, DatePart, Kind
from whytree.table.zones import OffsetSteps


def add_clock(graph: GraphBuilder, moments: str, column: Column) -> str:
    """Add what the clocks of a column's zone show at each moment, in whole seconds since 1970."""
    seconds = _add_quotient(graph, moments, SECOND)
    clocks = clocks_of(column)
    if clocks is None:
        return seconds
    looked_up = seconds
    if (start := clocks.cycle_start) is not None:
        skips = graph.add("Mul", _add_skipped_leap_days(graph, _add_days(graph, seconds)), float(SKIP))
        counted = graph.add("Sub", graph.add("Add", seconds, skips), float(cycle_origin(start)))
        in_cycle = graph.add("Add", _add_remainder(graph, counted, CYCLE), float(start))
        looked_up = graph.add("Where", graph.add("Less", seconds, float(start + CYCLE)), seconds, in_cycle)
    return graph.add("Add", seconds, _add_offsets(graph, looked_up, clocks.offsets))


def add_part(graph: GraphBuilder, clock: str, part: DatePart) -> str:
    """Add a part of the times that `add_clock` gave, as `features.dates` has it."""
    if part == DatePart.TIME:
        minutes = _add_quotient(graph, _add_remainder(graph, clock, DAY_SECONDS), 60)
        return graph.add("Add", graph.add("Mul", minutes, 60.0), float(HALF_A_MINUTE))
    days = _add_days(graph, clock)
    if part == DatePart.WEEKDAY:
        return _add_remainder(graph, graph.add("Add", days, float(MARCH_2000 + WEEKDAY_OF_DAY_0)), len(WEEKDAYS))

    # With the skipped leap days put back, the calendar repeats every four years. One more entry is for blanks.
    moments = np.append(MARCH_2000 + np.arange(FOUR_YEARS), np.nan) * DAY
    (by_place,) = part_values(moments, Column("", Kind.DATE), [part])
    places = _add_remainder(graph, graph.add("Add", days, _add_skipped_leap_days(graph, days)), FOUR_YEARS)
    places = graph.add("Where", graph.add("IsNaN", places), float(FOUR_YEARS), places)
    return graph.add("Gather", by_place.astype(float), graph.add("Cast", places, to=graph.onnx.TensorProto.INT64))


def _add_days(graph: GraphBuilder, seconds: str) -> str:
    """Add the whole days since March 2000."""
    return graph.add("Sub", _add_quotient(graph, seconds, DAY_SECONDS), float(MARCH_2000))


def _add_skipped_leap_days(graph: GraphBuilder, days: str) -> str:
    """Add `clocks.skipped_leap_days`, for days since March 2000."""
    centuries = _add_quotient(graph, graph.add("Add", graph.add("Mul", days, 4.0), 3.0), FOUR_CENTURIES)
    return graph.add("Sub", centuries, _add_quotient(graph, centuries, 4))


def _add_offsets(graph: GraphBuilder, times: str, steps: OffsetSteps) -> str:
    """Add the offset at each time, by a binary search for the number of changes before it."""
    n_bits = len(steps.changes).bit_length()
    padded = np.full(1 << n_bits, np.nan)  # no time is at or after NaN
    padded[1 : len(steps.changes) + 1] = steps.changes
    changes = graph.add("Identity", padded)  # so that the graph holds them once
    n_before: str | int = 0
    for bit in reversed(range(n_bits)):
        tried = graph.add("Add", n_before, 1 << bit)
        has_changed = graph.add("GreaterOrEqual", times, graph.add("Gather", changes, tried))
        n_before = graph.add("Where", has_changed, tried, n_before)
    return graph.add("Gather", steps.offsets.astype(float), n_before)


def _add_quotient(graph: GraphBuilder, values: str, divisor: float) -> str:
    return graph.add("Floor", graph.add("Div", values, float(divisor)))


def _add_remainder(graph: GraphBuilder, values: str, divisor: float) -> str:
    """Add a remainder that is never negative, as that of ONNX's Mod may be."""
    return graph.add("Sub", values, graph.add("Mul", _add_quotient(graph, values, divisor), float(divisor)))
