"""The report's table of scores for each group, period or band of one column."""

from collections.abc import Sequence
from typing import NamedTuple

from whytree.model.model import Model
from whytree.model.scores import Judged
from whytree.report.privacy import MIN_TO_NAME
from whytree.table.schema import Kind
from whytree.table.table import Table
from whytree.workflow.breakdown import Breakdown, breakdown_by_column
from whytree.workflow.evaluating import scores_by_group
from whytree.workflow.evaluation_text import figure_text

_ABOUT_A_CLASS = {
    "true_rate": "truly {}",
    "mean_prediction": "predicted chance",
    "caught": "found",
    "false_alarms": "false alarms",
    "accuracy": "answers right",
}
_ABOUT_ALL_CLASSES = {"accuracy": "answers right"}
_ABOUT_A_NUMBER = {"true_mean": "true average", "mean_prediction": "predicted average", "mae": "average miss"}


class GroupRow(NamedTuple):
    """One group's row of the table."""

    name: str
    rows: int
    figures: list[str]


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


def group_table(model: Model, judged: Judged, by: Breakdown, label: int | None) -> GroupTable:
    """The scores by group. `label` is the class to catch, if there is one."""
    if model.outcome.classes is None:
        headings = _ABOUT_A_NUMBER
    elif label is None:
        headings = _ABOUT_ALL_CLASSES
    else:
        name = model.outcome.class_names[label]
        headings = {figure: heading.format(name) for figure, heading in _ABOUT_A_CLASS.items()}
    groups = scores_by_group(model, judged, by)
    rows = [
        GroupRow(group.name, group.rows, [figure_text(model, name, group.figures[name]) for name in headings])
        for group in groups
        if group.rows >= MIN_TO_NAME
    ]
    return GroupTable(by.column or "group", list(headings.values()), rows, len(groups) - len(rows))
