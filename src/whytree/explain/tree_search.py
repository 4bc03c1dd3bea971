"""The exact search for a tree's counterfactuals, best first. Going down a tree never lowers the cost."""

import heapq
import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from whytree.explain.counterfactuals import Counterfactual
from whytree.explain.date_changes import DateChanges
from whytree.explain.editing import RowEditor, Scope
from whytree.explain.goals import Goal
from whytree.model.conditions import ANYWHERE, Categories, Condition, Region
from whytree.model.relations import MAX_BINS
from whytree.table.schema import Kind


class _Branch(NamedTuple):
    """A way down from a node."""

    child: int
    condition: Condition  # as the tree asks it
    field: int
    on_field: Condition  # the same, or for a column of a one-hot group, what it asks of the group's category


class _OpenNode(NamedTuple):
    """A node that the search has reached. These sort by cost, and then by node."""

    cost: tuple[int, float]
    node: int
    regions: dict[int, Region]  # by feature, or by field for a one-hot group: what the path to it requires
    counterfactual: Counterfactual  # the least that takes the row there


class TreeSearch:
    """The search of one tree, for any number of rows."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._tree = scope.model.trees[0]
        self._branches = cache(self._branches_at)
        self._categories = cache(self._categories_in)
        self._nearest: dict[tuple[int, Region, tuple[bool, ...]], float | None] = {}
        self._leading_to = cache(self._nodes_leading_to)

    def counterfactuals(self, editor: RowEditor, goal: Goal) -> Iterator[Counterfactual]:
        """The counterfactual for each leaf that meets the goal, cheapest first."""
        model = self._scope.model
        leads_to_goal = self._leading_to(goal)
        if not leads_to_goal[0]:
            return
        features = model.features.by_row(editor.table, range(editor.place, editor.place + 1))[0]
        dates = {place: DateChanges(model, place, editor.row.item(place)) for place in model.features.dated}
        frontier = [_OpenNode(cost=(0, 0.0), node=0, regions={}, counterfactual={})]
        while frontier:
            cost, node, regions, counterfactual = heapq.heappop(frontier)
            if self._tree.is_leaf[node]:
                yield self._with_usual_categories(editor, counterfactual, regions)
                continue
            for child, condition, field, on_field in self._branches(node):
                if not leads_to_goal[child]:
                    continue
                region = regions.get(on_field.feature, ANYWHERE).meeting(on_field)
                narrowed = {**regions, on_field.feature: region}
                if field not in counterfactual:
                    asked = region if on_field is condition else ANYWHERE.meeting(condition)
                    is_inside = asked.holds(features.item(condition.feature))
                elif field in dates:
                    is_inside = dates[field].satisfy(np.array([counterfactual[field]]), {condition.feature: region})[0]
                else:
                    is_inside = region.holds(counterfactual[field])
                if is_inside:
                    heapq.heappush(frontier, _OpenNode(cost, child, narrowed, counterfactual))
                elif field not in self._scope.kept:
                    if field in dates:
                        new = dates[field].nearest_in(narrowed)
                    else:
                        new = self._nearest_in(field, region, editor.values.item(field))
                    if new is not None:
                        extended = {**counterfactual, field: new}
                        heapq.heappush(frontier, _OpenNode(editor.cost(extended), child, narrowed, extended))

    def _nodes_leading_to(self, goal: Goal) -> list[bool]:
        """By node, whether a leaf below it meets the goal."""
        tree = self._tree
        return list((tree.summed_up(goal.met(tree.values) & tree.is_leaf) > 0).tolist())

    def _branches_at(self, node: int) -> list[_Branch]:
        fields = self._scope.fields
        branches = []
        for child, condition in zip(self._tree.children(node), self._tree.conditions(node), strict=True):
            column = self._scope.model.features.sources.item(condition.feature)
            field = fields.of_column.item(column)
            on_field = condition
            if field in fields.groups:
                on_field = _on_group(condition, field, fields.code_of_column.item(column))
            branches.append(_Branch(child, condition, field, on_field))
        return branches

    def _with_usual_categories(
        self, editor: RowEditor, counterfactual: Counterfactual, regions: Mapping[int, Region]
    ) -> Counterfactual:
        """The counterfactual, with the categories that best suit the rest of the row, of those that reach its leaf."""
        for field in counterfactual:
            column = self._scope.fields[field]
            if column.kind != Kind.CATEGORY or field not in self._scope.sides:
                continue
            options = (counterfactual | {field: code} for code in self._categories(field, regions[field]))
            commonest = next(options)
            if editor.unusual_pairs(commonest):
                counterfactual = min([commonest, *options], key=lambda option: len(editor.unusual_pairs(option)))
            else:
                counterfactual = commonest
        return counterfactual

    def _categories_in(self, field: int, region: Region) -> list[float]:
        """The commonest of a field's categories in a region."""
        codes = map(float, region.categories(self._scope.fields[field]))
        return self._scope.commonest_first(field, codes)[:MAX_BINS]

    def _nearest_in(self, field: int, region: Region, value: float) -> float | None:
        """`ColumnDomain.nearest_in`. All values on one side of a region share an answer, so it is worked out once."""
        side = math.isnan(value), value > region.high, value <= region.low
        if (field, region, side) not in self._nearest:
            self._nearest[field, region, side] = self._scope.domain(field).nearest_in(region, value)
        return self._nearest[field, region, side]


def _on_group(condition: Condition, field: int, code: int) -> Categories:
    """A condition on one column of a one-hot group, as one on the group's category. That column's is `code`."""
    region = ANYWHERE.meeting(condition)
    allows_others = bool(region.holds(0.0))
    is_apart = bool(region.holds(1.0)) != allows_others
    return Categories(field, (code,) if is_apart else (), negated=allows_others, blank=False)
