"""All that a tree or a forest learns from, and the machines that may hold it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import Coded
from whytree.kernels.grow.grower import Task
from whytree.kernels.layout import PackedTrees
from whytree.learn.timeline import Timeline
from whytree.learn.validation import Validation
from whytree.model.monotonic import directions_of
from whytree.model.objective import OBJECTIVES, Objective
from whytree.model.prediction import Walker
from whytree.model.settings import Settings
from whytree.table.target import Target

TEXTBOOK_ROWS = 40  # a smaller table is learned exactly as a textbook would: no pruning, and no penalty for categories
FREE_LEVELS = 10  # a column with no more categories has too few subsets to fit much noise, and pays no penalty
_MIN_TREES_TO_CALIBRATE = 20  # with fewer, a row's out-of-bag votes are too unlike the whole forest's


@dataclass(frozen=True, eq=False)
class TrainingContext:
    """All that a tree or a forest learns from."""

    coded: Coded
    target: Target
    weights: Array | None  # each row's weight times its class's; all positive
    settings: Settings
    threads: int
    cancelled: Array  # the flag from `cancellation`
    uses_binned_search: bool
    timeline: Timeline | None = None
    later: Validation | None = None  # if the rows are in time
    remote: "RemoteBackend | None" = None
    has_finalists: bool = False  # as in `GrowerParams`

    @property
    def rows(self) -> int:
        return self.coded.table.rows

    @cached_property
    def directions(self) -> Array | None:
        """As `directions_of` gives them."""
        return directions_of(self.settings, self.coded.table.schema, self.target.outcome)

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.settings.criterion]

    @property
    def is_plain(self) -> bool:
        """Whether there is one target, and its objective has a plain form."""
        return self.objective.has_plain_form and not self.target.outcome.parts

    @property
    def calibrates(self) -> bool:
        """Whether a forest's votes are to be calibrated on its out-of-bag rows."""
        settings = self.settings
        outcome = self.target.outcome
        has_enough_votes = settings.bootstrap and settings.n_estimators >= _MIN_TREES_TO_CALIBRATE
        return (
            has_enough_votes
            and settings.voting == "calibrated"
            and outcome.classes is not None
            and outcome.width > outcome.n_targets
        )

    @property
    def n_dense_features(self) -> int:
        """How many dense features a split may ask about."""
        return max(1, int(np.count_nonzero(~self.coded.unasked)))

    @property
    def has_only_words(self) -> bool:
        """Whether there are words, and no dense feature that varies."""
        return self.coded.features.n_sparse > 0 and not self.coded.varies.any()

    @property
    def has_ordered_values(self) -> bool:
        """Whether some dense feature has more than one threshold, so that a random cut may differ from the best."""
        codings = self.coded.codes.columns
        return bool(((codings["unordered"] == 0) & (codings["levels"] > 2)).any())

    @property
    def has_many_categories(self) -> Array:
        """By dense feature, whether it has so many categories that it pays a penalty."""
        codings = self.coded.codes.columns
        flags = np.zeros(self.coded.features.n_dense, bool)
        flags[self.coded.coded_densely] = (codings["unordered"] != 0) & (codings["levels"] > FREE_LEVELS)
        return flags

    def learning(self, numbers: Array) -> "TrainingContext":
        """A copy whose rows have these numbers as their target."""
        target = replace(self.target, values=numbers)
        return replace(self, target=target, remote=self.remote and self.remote.learning(target))

    def without(self, unasked: Array) -> "TrainingContext":
        """A copy in which no split may ask about the dense features that are flagged."""
        return replace(self, coded=self.coded.without(unasked))

    def for_fewer_rows(self) -> "TrainingContext":
        """A copy whose trees, given only some of the rows, draw the same share of them as they would of all."""
        if isinstance(self.settings.max_samples, int):
            return self.using(max_samples=self.settings.max_samples / self.rows)
        return self

    def for_fold(self, n_learned: int) -> "TrainingContext":
        """A copy for a tree of only so many rows, whose limits on a node's rows are the same share of them."""
        changes = {}
        for name, least in (("min_samples_leaf", 1), ("min_samples_split", 2)):
            limit = getattr(self.settings, name)
            if isinstance(limit, int) and limit > least:
                changes[name] = max(least, round(limit * n_learned / self.rows))
        return self.using(**changes)

    def using(self, **changes: object) -> "TrainingContext":
        """A copy in which these settings are changed."""
        return replace(self, settings=replace(self.settings, **changes))  # type: ignore[arg-type]


class Grown(NamedTuple):
    """Trees whose thresholds are not yet placed."""

    packed: PackedTrees
    gains: Array  # by node, if asked for: per unit of weight, and in units of target_unit squared for a number
    drawn: Array  # by tree, if asked for: a bit for each row that it drew


class RemoteBackend(Protocol):
    """Other machines that hold the table, and so must do whatever needs all of its rows."""

    def grow(self, task: Task, seeds: Array, gains: bool, drawn: bool) -> Grown:
        """As `Grower.grow`."""

    def out_of_bag(self, walker: Walker, drawn: Array, hard: bool) -> tuple[Array, Array]:
        """Each row's summed votes from the trees that did not draw it, and how many those are."""

    def learning(self, target: Target) -> "RemoteBackend":
        """The same machines and table, with another target."""


@contextmanager
def cancellation() -> Iterator[Array]:
    """A flag that is raised when the block ends, so that no thread grows on after Ctrl-C."""
    flag = np.zeros(1, np.uint8)
    try:
        yield flag
    finally:
        flag[0] = 1
