"""The report's table of scores for each group, period or band of one column."""

from collections.abc import Sequence
from typing import NamedTuple

from whytree.arrays import Array
from whytree.export.text import percent, rounded
from whytree.model.model import Model
from whytree.model.scores import Judged
from whytree.model.thresholds import class_to_catch
from whytree.report.privacy import MIN_TO_NAME
from whytree.table.schema import Kind
from whytree.table.table import Table
from whytree.workflow.breakdown import Breakdown, breakdown_by_column
from whytree.workflow.evaluating import scores_by_group
from whytree.workflow.group_scores import Estimate

_ABOUT_A_CLASS = {
    "true_rate": "truly {}",
    "flagged": "called {}",
    "flagged_by_model": "called {} by this tree",
    "caught": "found",
    "false_alarms": "others wrongly flagged",
    "accuracy": "answers right",
}
_ABOUT_ALL_CLASSES = {"accuracy": "answers right"}
_ABOUT_A_NUMBER = {"true_mean": "true average", "mean_prediction": "predicted average", "mae": "average miss"}


class GroupRow(NamedTuple):
    """One group's row of the table."""

    name: str
    rows: int
    figures: list[tuple[str, str]]  # each one's value, and its interval


class GroupTable(NamedTuple):
    """The scores of the groups that a column makes."""

    column: str
    headings: list[str]  # of the figures
    rows: list[GroupRow]
    n_left_out: int  # groups that are too small to show


def leading_breakdown(table: Table, places: Sequence[int]) -> Breakdown | None:
    """The groups that the first of these columns makes, passing over any of text."""
    place = next((place for place in places if table.schema[place].kind != Kind.TEXT), None)
    return None if place is None else breakdown_by_column(table.schema[place], table.column(place))


def group_table(model: Model, judged: Judged, by: Breakdown, flags: Array | None) -> GroupTable:
    """The scores by group. `flags` are those of `own_flags`."""
    label = class_to_catch(model)
    if model.outcome.classes is None:
        headings = _ABOUT_A_NUMBER
    elif label is None:
        headings = _ABOUT_ALL_CLASSES
    else:
        name = model.outcome.class_names[label]
        headings = {figure: heading.format(name) for figure, heading in _ABOUT_A_CLASS.items()}
        del headings["flagged_by_model" if flags is None else "flagged"]
    groups = scores_by_group(model, judged, by, flags)
    rows = [
        GroupRow(group.name, group.rows, [_in_words(model, group.figures[name]) for name in headings])
        for group in groups
        if group.rows >= MIN_TO_NAME
    ]
    return GroupTable(by.column or "group", list(headings.values()), rows, len(groups) - len(rows))


def _in_words(model: Model, figure: Estimate | None) -> tuple[str, str]:
    """A figure's value and its interval."""
    if figure is None:
        return "–", ""

    def text(value: float) -> str:
        return rounded(value, model.spread) if model.outcome.classes is None else percent(min(max(value, 0), 1), 1)

    return text(figure.value), " to ".join(map(text, figure.interval or ()))
