"""A model as one table of two-way tests, for a program that walks it. It suits any size and depth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.model.conditions import Blank, Condition, Threshold
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of


class Test(NamedTuple):
    """A value passes if it is at most the threshold or, where there is none, if its code is among the members."""

    column: int  # among those that are used
    threshold: float | None
    members: tuple[int, ...]
    blank: bool  # whether a blank passes


@dataclass(frozen=True, eq=False)
class Flat:
    """A link is the number of a step, or else -1 less the number of a row of `votes`."""

    columns: list[int]  # those of the model that are used
    tests: list[Test]  # each different one
    steps: Array  # a row for each: its test, and its links for a value that passes and one that does not
    roots: list[int]  # a link for each tree
    votes: Array  # each different leaf's values


def flattened(model: Model) -> Flat:
    columns, tests = np.flatnonzero(model.used_columns).tolist(), dict[Condition, int]()
    votes, steps, roots, first = dict[bytes, int](), [], [], 0
    for tree in (tree for packed in model.voting_packs for tree in trees_of(packed, model.outcome.width)):
        # A split of n branches is n - 1 steps in a row.
        counts, links = np.maximum(tree.branches - 1, 0), np.empty(len(tree), np.int64)
        links[:] = first + np.cumsum(counts) - counts
        rows = np.ascontiguousarray(tree.values[tree.is_leaf]).view(f"V{8 * tree.width}")[:, 0].tolist()
        links[tree.is_leaf] = [-1 - votes.setdefault(row, len(votes)) for row in rows]
        steps.append(_steps(tree, links.tolist(), tests))
        roots.append(int(links[0]))
        first += len(steps[-1])
    places = {column: place for place, column in enumerate(columns)}
    table = np.frombuffer(b"".join(votes)).reshape(len(votes), -1)
    return Flat(columns, [_test(own, places[own.column]) for own in tests], np.concatenate(steps), roots, table)


def _steps(tree: Tree, links: list[int], tests: dict[Condition, int]) -> Array:
    steps: list[int] = []
    splits = np.flatnonzero(~tree.is_leaf)
    for node, child in zip(splits.tolist(), tree.first_children[splits].tolist(), strict=True):
        branches = list(enumerate(tree.conditions(node), child))
        if len(branches) > 2 or tree.is_multiway[node]:  # the branch for all other values goes last
            branches.sort(key=lambda branch: branch[1].blank)
        for place, (own, condition) in enumerate(branches[:-1], 1):
            otherwise = links[node] + place if place < len(branches) - 1 else links[branches[-1][0]]
            steps += tests.setdefault(condition, len(tests)), links[own], otherwise
    return np.array(steps, np.int64).reshape(-1, 3)


def _test(condition: Condition, column: int) -> Test:
    if isinstance(condition, Threshold):
        return Test(column, condition.value, (), condition.blank)
    return Test(column, None, () if isinstance(condition, Blank) else condition.codes, condition.blank)
