"""A predicted number's range, in words."""

from dataclasses import replace
from functools import cache

from whytree.explain.explanation import Explanation
from whytree.export.text import percent, rounded
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.model.model import Model
from whytree.table.table import Table


def with_ranges(explanations: list[Explanation], model: Model, table: Table, threads: int) -> list[Explanation]:
    """These rows' explanations, each with its range if the model has ranges."""
    if model.intervals.get() is None:
        return explanations
    sentence = cache(lambda low, high: range_sentence(model, low, high))  # a tree's rows share a few
    ranges = model.ranges(table, DEFAULT_COVERAGE, threads).tolist()
    return [
        replace(explanation, interval=(low, high), interval_text=sentence(low, high))
        for explanation, (low, high) in zip(explanations, ranges, strict=True)
    ]


def range_sentence(model: Model, low: float, high: float) -> str:
    """A sentence that gives a range at the default coverage."""
    ends = " to ".join(rounded(end, model.spread) for end in (low, high))
    return f"The true value is likely to be from {ends}: such ranges hold it {percent(DEFAULT_COVERAGE)} of the time."
