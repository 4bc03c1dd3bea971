"""A model as one table of two-way tests, for a program that walks it. It suits any size and depth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.export.inputs import input_places
from whytree.model.conditions import Blank, Condition, Threshold
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of


class Test(NamedTuple):
    """A two-way test of one input.

    A value passes if it is at most the threshold or, where there is none, if its code is among the members. A
    text's words pass if the word is one of them.
    """

    place: int  # among `inputs_of`
    threshold: float | None
    members: tuple[int, ...]
    blank: bool  # whether a blank passes
    word: str | None = None


@dataclass(frozen=True, eq=False)
class FlatModel:
    """All of a model's trees, as steps that each make a test and follow one of two links.

    A link is the index of the next step or, at a leaf, -1 less the index of a row of `votes`.
    """

    tests: list[Test]  # each different one
    conditions: list[Condition]  # that each of those stands for
    steps: Array  # a row for each: its test, and its links for a value that passes and one that does not
    roots: list[int]  # a link for each tree
    votes: Array  # each different leaf's values

    @property
    def n_outputs(self) -> int:
        """How many numbers a vote has: one for each class, or else one."""
        return self.votes.shape[1]


def flattened(model: Model, votes_of: Callable[[Tree], Array] = lambda tree: tree.values) -> FlatModel:
    """The model as one table of steps. `votes_of` gives a tree's numbers by node, of which each leaf keeps its row."""
    test_ids: dict[Condition, int] = {}
    vote_ids: dict[bytes, int] = {}
    steps = []
    roots = []
    n_steps = 0
    for tree in voting_trees(model):
        links = _links_to_nodes(tree, votes_of(tree), n_steps, vote_ids)
        roots.append(links[0])
        steps.append(_steps(tree, links, test_ids))
        n_steps += len(steps[-1])
    places = input_places(model).tolist()
    tests = [_test(each, places[each.feature], model.features[each.feature].word) for each in test_ids]
    votes = np.frombuffer(b"".join(vote_ids)).reshape(len(vote_ids), -1)
    return FlatModel(tests, list(test_ids), np.concatenate(steps), roots, votes)


def voting_trees(model: Model) -> Iterator[Tree]:
    """Each tree, with its leaves' values as the votes that `predict` averages."""
    for packed in model.voting_packs:
        yield from trees_of(packed, model.outcome.width)


def _links_to_nodes(tree: Tree, votes: Array, first_step: int, vote_ids: dict[bytes, int]) -> list[int]:
    """The link to each of a tree's nodes. Leaves' votes that are new are added to `vote_ids`."""
    step_counts = np.maximum(tree.branches - 1, 0)  # a split of n branches is n - 1 steps in a row
    links = first_step + np.cumsum(step_counts, dtype=np.int64) - step_counts
    leaf_values = np.ascontiguousarray(votes[tree.is_leaf])
    as_bytes = leaf_values.view(f"V{8 * votes.shape[1]}")[:, 0].tolist()  # a leaf's float64s as one key
    links[tree.is_leaf] = [-1 - vote_ids.setdefault(key, len(vote_ids)) for key in as_bytes]
    return links.tolist()


def _steps(tree: Tree, links: list[int], test_ids: dict[Condition, int]) -> Array:
    """A tree's rows of `FlatModel.steps`. Conditions that are new are added to `test_ids`."""
    steps: list[int] = []
    splits = np.flatnonzero(~tree.is_leaf)
    for node, first_child in zip(splits.tolist(), tree.first_children[splits].tolist(), strict=True):
        branches = list(enumerate(tree.conditions(node), first_child))
        if len(branches) > 2 or tree.is_multiway[node]:  # the branch for all other values goes last
            branches.sort(key=lambda branch: branch[1].blank)
        last_child, _ = branches.pop()
        for n_tested, (child, condition) in enumerate(branches, 1):
            otherwise = links[node] + n_tested if n_tested < len(branches) else links[last_child]
            steps += (test_ids.setdefault(condition, len(test_ids)), links[child], otherwise)
    return np.array(steps, np.int64).reshape(-1, 3)


def _test(condition: Condition, place: int, word: str | None) -> Test:
    if word is not None:  # the first branch is for texts that have it
        return Test(place, None, (), False, word)
    if isinstance(condition, Threshold):
        return Test(place, condition.value, (), condition.blank)
    members = () if isinstance(condition, Blank) else condition.codes
    return Test(place, None, members, condition.blank)
