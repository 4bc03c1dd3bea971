"""The form's fields, and what a split asks of them. scripts/form.js reads this data."""

import math
import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from whytree.errors import printable
from whytree.explain.cautions import CellStatus, caution_for
from whytree.features.words import SEPARATORS, lower_cases
from whytree.model.conditions import Blank, Condition, Threshold, clock_time, plain_value, value_text
from whytree.model.model import Model
from whytree.report.columns import days_rounded_to
from whytree.report.privacy import roughly
from whytree.table.schema import TEXT_BLANKS, Column, Kind, spelled
from whytree.table.table import Table
from whytree.table.zones import UTC

_MAX_IN_SIGHT = 24  # fields; those that matter less are folded away
_QUARTER_HOUR = 900  # seconds
_LARGEST = sys.float_info.max  # JSON has no infinity


class PageTest(NamedTuple):
    """What a row must satisfy to take a branch. In JSON it is a list."""

    feature: int
    blank: bool  # whether a blank passes
    kind: Literal["upto", "in", "out"]
    limit: float | list[int]  # a threshold, or categories


def page_test(model: Model, condition: Condition) -> PageTest:
    """A condition as the page tests it. It lists only categories that the form offers."""
    if isinstance(condition, Blank):
        return PageTest(condition.feature, condition.blank, "in", [])
    feature = model.features[condition.feature]
    if isinstance(condition, Threshold):
        return PageTest(condition.feature, condition.blank, "upto", _on_page(condition.value, feature))
    codes = [code for code in condition.codes if code not in feature.withheld]
    return PageTest(condition.feature, condition.blank, "out" if condition.negated else "in", codes)


def _on_page(value: float, column: Column) -> float:
    """A value as the page holds it: finite and, if it is a time, on the column's own clocks."""
    return float(clock_time(value, column)) if math.isfinite(value) else math.copysign(_LARGEST, value)


def form_data(model: Model, table: Table, by_importance: Sequence[str]) -> dict[str, Any]:
    """A field for each column that the model splits on. `by_importance` has their names, the weightiest first."""
    places = np.flatnonzero(model.used_columns).tolist()
    field_of = {place: field for field, place in enumerate(places)}
    used_names = {model.schema.names[place] for place in places}
    in_sight = set([name for name in by_importance if name in used_names][:_MAX_IN_SIGHT])
    features = {number: model.features[number] for number in np.flatnonzero(model.used_features).tolist()}
    has_text = any(model.schema[place].kind == Kind.TEXT for place in places)
    return {
        "fields": [_field(model, table, place, model.schema.names[place] in in_sight) for place in places],
        "features": {number: [field_of[each.source], each.part, each.word] for number, each in features.items()},
        # The tables by which the page finds a text's words just as `words_in` does, and tells a blank.
        "text": {"separators": SEPARATORS, "lowerCases": lower_cases(), "blanks": TEXT_BLANKS} if has_text else None,
    }


def _field(model: Model, table: Table, place: int, is_in_sight: bool) -> dict[str, Any]:
    column = model.schema[place]
    extent = model.training.ranges[place]
    name = column.name if column.zone in (None, UTC) else f"{column.name} ({column.zone})"
    choices = [
        [code, printable(spelled(label))] for code, label in enumerate(column.labels) if code not in column.withheld
    ]
    statuses = _possible_statuses(model, place)
    names_end = not column.is_date or days_rounded_to(model, place) == 1
    return {
        "name": printable(name),
        "kind": "time" if column.is_clock else column.kind,
        "choices": choices if column.labels else None,
        "start": _starting_text(table.typical(place), column, extent),
        "hasRareValues": bool(column.withheld),
        "isInSight": is_in_sight,
        "range": [_on_page(extent[end].item(), column) for end in ("low", "high")] if "above" in statuses else None,
        "cautions": {case: caution_for(model, status, [place], names_end).text for case, status in statuses.items()},
    }


def _possible_statuses(model: Model, place: int) -> dict[str, CellStatus]:
    """The ways in which a field's value can be unusual, under the names that the page gives them."""
    column = model.schema[place]
    extent = model.training.ranges[place]
    statuses = {"blank": CellStatus.BLANK}
    if column.has_categories:
        return statuses | {"unseen": CellStatus.UNSEEN}
    if not extent["low"] <= extent["high"]:
        return statuses
    if column.is_date and model.used_features[place]:
        return statuses | {"below": CellStatus.EARLIER, "above": CellStatus.LATER}
    if column.kind == Kind.NUMBER:
        return statuses | {"below": CellStatus.OUT_OF_RANGE, "above": CellStatus.OUT_OF_RANGE}
    return statuses


def _starting_text(typical: float, column: Column, extent: Any) -> str:
    """What a field starts with: the column's typical value, rounded so that it is no one person's. Text has none."""
    if not math.isfinite(typical) or column.kind == Kind.TEXT:
        return ""
    if column.is_date:
        date = str(plain_value(typical, column))[: len("1970-01-01")]
        return date if column.kind == Kind.DATE else f"{date} 12:00"
    if column.is_clock:
        return value_text(typical // _QUARTER_HOUR * _QUARTER_HOUR, column)
    return spelled(typical if column.labels else roughly(typical, extent))
