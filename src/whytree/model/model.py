"""A fitted tree or forest, with all that is needed to use it on new data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted
from whytree.features.coding import encode
from whytree.features.feature import Features
from whytree.features.fields import Fields
from whytree.features.one_hot import OneHotGroup
from whytree.kernels.layout import PackedTrees
from whytree.model.bands import NO_BANDS, commonest_categories
from whytree.model.calibration import Calibration, Calibrations, jointly_calibrated
from whytree.model.conditions import ListLimit
from whytree.model.decision import LIKELIEST, DecisionRule
from whytree.model.deferred import Deferred, settled
from whytree.model.intervals import NO_INTERVALS, Intervals, SpreadWalker
from whytree.model.mixture import Mixture, by_tree
from whytree.model.objective import OBJECTIVES, Loss
from whytree.model.patterns import NO_GROUPS, NO_RELATIONS
from whytree.model.prediction import Walker
from whytree.model.relations import Relation
from whytree.model.scores import Score
from whytree.model.settings import Settings
from whytree.model.splits import distinct_thresholds, features_split_on
from whytree.model.tree import Tree, pack_trees, trees_of
from whytree.table.frames import Frame, frame_of
from whytree.table.joint import matched_targets
from whytree.table.matching import has_numbers_reordered, matched_table, matched_target
from whytree.table.repeats import includes
from whytree.table.rereadings import any_rereadings, as_first_learned, target_as_first_learned
from whytree.table.schema import FileConventions, Schema
from whytree.table.table import Table
from whytree.table.target import Outcome, Target

_CLEARLY_MORE = 0.1  # values outside their ranges, for each row: chance puts far fewer there

# An imported model knows its training rows only by whether they fill its leaves.
_TREES_TO_FILL = 3  # a few trees have leaves enough to tell, and walking more would only cost time
_SMALL_LEAF = 10  # rows, on average: any table that is large enough would fill larger leaves

# What a column held in training: its extremes, its number of blanks, and whether every value was whole, or a float32.
RANGE = np.dtype([("low", "f8"), ("high", "f8"), ("blanks", "i8"), ("whole", "?"), ("single", "?")])

NO_ROW_HASHES: Deferred[Array] = settled(np.empty(0, np.int64))


@dataclass(frozen=True, eq=False)
class Training:
    """What a model remembers of its training table."""

    rows: int
    ranges: Array  # RANGE, by column
    fingerprint: str  # a hash of its columns' values; empty for an imported model
    row_hashes: Deferred[Array]  # short hashes of a few of its rows
    roles: dict[str, str]  # the names of its "weight" and "group" columns, if it had them; "" for no name
    conventions: FileConventions = field(default_factory=FileConventions)
    one_hot: Deferred[tuple[OneHotGroup, ...]] = NO_GROUPS
    relations: Deferred[tuple[Relation, ...]] = NO_RELATIONS
    saved_by_0_1_0: bool = False  # whether release 0.1.0 saved the model, and so read its files by that release's rules
    time: int | None = None  # the column by which some of its rows were judged as later than others
    is_in_time: bool = False  # whether all of its validation was on such rows
    is_mimic: bool = False  # whether its answers were a forest's, and not the true ones
    bands: Deferred[Array] = NO_BANDS  # BAND: how its columns were spread

    def outside(self, values: Array, columns: int | slice = slice(None)) -> Array:
        """Whether each value, of one column or by row and column, is beyond its column's range."""
        return (values < self.ranges["low"][columns]) | (values > self.ranges["high"][columns])


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted tree or forest: its trees, the columns that they read, and how they were learned."""

    schema: Schema
    outcome: Outcome
    packs: tuple[PackedTrees, ...]
    settings: Settings  # as asked for
    chosen: dict[str, int | float | str]  # what was settled on where the settings left a choice
    training: Training
    score: Score | None = None  # from rows that it did not learn from
    calibration: Calibration | None = None
    fixed: tuple[int, ...] = ()  # the columns to which no change is ever suggested
    other_score: Score | None = None  # if it was scored both on later rows and on rows from any time: the second way
    decision: DecisionRule = LIKELIEST  # which class it gives. Its scores are those of the likeliest class.
    intervals: Deferred[Intervals | None] = NO_INTERVALS  # for a number: how its errors were spread
    calibrations: Calibrations = ()  # for several targets, in place of `calibration`
    mixture: Mixture = ()  # of a forest that was grown here, and saved in format version 2 or later

    def __repr__(self) -> str:
        return f"<Model of {counted(len(self.trees), 'tree')} over {counted(len(self.schema), 'column')}>"

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # not the caches

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        return tuple(tree for packed in self.packs for tree in trees_of(packed, self.outcome.width))

    def tree(self, number: int) -> Tree:
        """The tree with a number that a user gave, which is checked."""
        if not isinstance(number, int | np.integer) or not 0 <= number < len(self.trees):
            has = counted(len(self.trees), "tree")
            raise WhytreeError(f"there is no tree {number}; the model has {has}, counted from 0")
        return self.trees[number]

    def corrects(self, number: int) -> bool:
        """Whether this tree learned numbers that were moved by other trees' errors, so that its means are of those."""
        return bool(self.mixture) and by_tree(self.mixture)[number].corrects

    @property
    def grown_settings(self) -> Settings:
        """A forest's settings, with what it chose in place of what was left open."""
        return replace(self.settings, **self.chosen)  # type: ignore[arg-type]

    def single_trees(self) -> list["Model"]:
        """Each of a forest's trees, as a model of its own."""
        settings = replace(self.grown_settings, forest=False, prune=False, voting="soft")
        if isinstance(settings.class_weight, str):
            settings = replace(settings, class_weight="balanced")
        packs = [pack_trees([tree]) for tree in self.trees]
        models = [
            Model(self.schema, self.outcome, (packed,), settings, {}, self.training, decision=self.decision)
            for packed in packs
        ]
        for number, component in enumerate(by_tree(self.mixture)):
            own_settings = replace(settings, **component.recipe._asdict())
            models[number] = replace(models[number], settings=own_settings, mixture=(component._replace(n_trees=1),))
        return models

    @cached_property
    def spread(self) -> float:
        """The standard deviation of a numeric target in training."""
        return float(self.trees[0].deviations[0])

    @cached_property
    def class_sizes(self) -> Array:
        """About how many training rows each class had."""
        drawn = np.zeros(self.outcome.width)
        for packed in self.packs:
            drawn += np.bincount(packed.leaf_stats["label"], packed.leaf_stats["rows"], self.outcome.width)
        return np.asarray(drawn * (self.training.rows / np.sum(drawn)))

    @property
    def is_imported(self) -> bool:
        """Whether another library grew it. Then nothing is known of its training table but what its trees show."""
        return not self.training.fingerprint

    @property
    def is_weighted(self) -> bool:
        return self.weighs_classes or "weight" in self.training.roles

    @property
    def weighs_classes(self) -> bool:
        """Whether it has class weights. Then its probabilities are not real chances."""
        return self.settings.class_weight is not None

    @property
    def knows_moments(self) -> bool:
        """Whether its leaves hold their rows' true mean and deviation, which scikit-learn does not always record."""
        return not self.is_imported or not (self.settings.keeps_optima or self.settings.monotonic_cst is not None)

    @property
    def has_shared_out_counts(self) -> bool:
        """Whether its counts by class come from its leaves' probabilities, as an imported model's may."""
        return self.is_imported and (self.is_weighted or not self.knows_moments)

    @property
    def loss(self) -> Loss | None:
        """The loss that it minimises, if it predicts numbers and that is not squared error."""
        return OBJECTIVES[self.settings.criterion].loss

    @property
    def knows_class_counts(self) -> bool:
        """Whether its leaves hold the true number of rows of each class."""
        return not self.training.is_mimic and not self.has_shared_out_counts

    @property
    def time_column(self) -> str | None:
        """The name of the column by which it was scored on later rows, if it was."""
        return None if self.training.time is None else self.schema.names[self.training.time]

    @cached_property
    def features(self) -> Features:
        """What its splits may ask about: its columns, the parts of its dates and the words of its texts."""
        return Features(self.schema)

    @cached_property
    def fields(self) -> Fields:
        """Its columns, with each one-hot group as one."""
        return Fields(self.schema, self.training.one_hot.get())

    def with_fixed(self, names: Iterable[Any]) -> "Model":
        """The model with just these columns, or one-hot groups, fixed."""
        return replace(
            self, fixed=tuple(sorted({place for name in names for place in self.fields.columns_named(name)}))
        )

    @cached_property
    def used_features(self) -> Array:
        """By feature, whether the model splits on it."""
        return features_split_on(self.packs, np.ones(len(self.features), bool))

    @cached_property
    def used_columns(self) -> Array:
        """By column, whether the model splits on it, or on any of its parts or words."""
        return self.features.by_column(self.used_features) > 0

    @cached_property
    def had_blanks(self) -> Array:
        """By feature, whether it was ever blank in training. A word never is: a blank text just lacks it."""
        had_blanks = self.training.ranges["blanks"][self.features.sources] > 0
        had_blanks[self.features.n_dense :] = False
        return had_blanks

    def list_limit(self, most: int | None, whole_up_to: int = 0) -> ListLimit:
        """The limit under which a condition names only so many categories, the commonest that are known first."""
        commonest = {} if most is None or self.schema.all_numbers else self._commonest_categories
        return ListLimit(most, commonest, whole_up_to)

    @cached_property
    def _commonest_categories(self) -> dict[int, tuple[int, ...]]:
        return commonest_categories(self.training.bands.get(), self.schema)

    def thresholds_on(self, feature: int) -> Array:
        """Every threshold at which it splits a feature, in ascending order."""
        return distinct_thresholds(self.packs, feature)

    @cached_property
    def walker(self) -> Walker:
        # Numbers without blanks give only threshold splits. An imported model's blanks are not known.
        only_thresholds = (
            self.schema.all_numbers and not self.is_imported and not np.count_nonzero(self.training.ranges["blanks"])
        )
        return Walker(self.packs, self.outcome.width, self.features, known_only_thresholds=only_thresholds)

    @cached_property
    def voting_packs(self) -> tuple[PackedTrees, ...]:
        """The packs, with each leaf's vote as its values: under hard voting, 1 for its top class."""
        if self.settings.voting != "hard":
            return self.packs
        one_hot = np.eye(self.outcome.width)
        voting_trees = [tree.predicting(one_hot[tree.values.argmax(axis=1)]) for tree in self.trees]
        return (pack_trees(voting_trees),)

    def table_for(
        self, X: Any, threads: int, owner: str = "the model", quiet: bool = False, every_column: bool = False
    ) -> Table:
        """A user's new rows, matched to the schema. The options are those of `matched_table`."""
        frame = frame_of(X).with_times_as_ticks() if self.is_imported else frame_of(X)
        if self.training.conventions != frame.conventions:
            frame = replace(frame, conventions=self.training.conventions)
        if has_numbers_reordered(frame, self.schema) and not self._labels_are_meant(frame):
            raise WhytreeError(
                "the columns are labelled with the same numbers as in training but in another order, and their values "
                "do not show that the labels count; put them in the training order, or make the labels text"
            )
        table = matched_table(frame, self.schema, threads, owner, quiet, every_column)
        if self.may_meet_rereadings:
            by_name = self.schema.named and frame.names is not None
            return as_first_learned(table, self.training.ranges, self.used_columns, by_name)
        return table

    def target_for(self, given: Target) -> Target:
        """The true answers for new rows, in the model's terms."""
        if self.outcome.parts or given.outcome.parts:
            return matched_targets(given, self.outcome)
        if self.outcome.classes is not None or not self.may_meet_rereadings:
            return matched_target(given, self.outcome)
        extent = np.zeros((), RANGE)
        extent["low"] = min(tree.values.min() for tree in self.trees)
        extent["high"] = max(tree.values.max() for tree in self.trees)
        return target_as_first_learned(given, self.outcome.name, extent)

    def _labels_are_meant(self, frame: Frame) -> bool:
        """Whether the values clearly fit the model's columns better by the frame's labels than by their positions."""

        def misfits(table: Table) -> int:
            used = np.flatnonzero(self.used_columns).tolist()
            n_outside = sum(self.training.outside(table.column(column), column).sum() for column in used)
            n_unseen = sum((cells.values >= 0).sum() for cells in table.unseen.values())
            return int(n_outside + n_unseen)

        by_label = matched_table(frame, self.schema, 1, quiet=True, every_column=True)
        try:
            by_position = matched_table(replace(frame, names=None), self.schema, 1, quiet=True)
        except WhytreeError:
            return True
        fits_better = misfits(by_position) > 2 * misfits(by_label) + _CLEARLY_MORE * frame.rows
        return fits_better or self.overlaps(by_label)

    @property
    def may_meet_rereadings(self) -> bool:
        """Whether a file may have been read by other rules than those by which the training file was."""
        return self.training.saved_by_0_1_0 and any_rereadings()

    def values(self, table: Table, threads: int) -> Array:
        """By row, each class's probability, or the one predicted number."""
        return self.calibrated(self.mean_votes(table, threads))

    def calibrated(self, votes: Array) -> Array:
        """The model's values for these mean votes."""
        if self.calibrations:
            return jointly_calibrated(votes, self.calibrations, self.outcome.spans)
        return votes if self.calibration is None else self.calibration.apply(votes)

    def mean_votes(self, table: Table, threads: int) -> Array:
        """By row and class, the mean of the trees' predictions, before any calibration."""
        hard = self.settings.voting == "hard"
        if table.rows == 1:
            mean, _ = self.walker.mean_for_row(self.features.by_row(table, range(1)), hard)
            return mean
        sums = self.walker.sums(table, threads, hard)
        return np.divide(sums, len(self.walker.trees), out=sums)

    def ranges(self, table: Table, coverage: float, threads: int) -> Array:
        """By row, the low and the high end of a range that holds the true number with this chance."""
        if self.outcome.classes is not None:
            raise WhytreeError("the model predicts a class, so it has probabilities and not ranges")
        intervals = self.intervals.get()
        if intervals is None:
            raise WhytreeError(
                "the model has no ranges, since it was imported, saved by release 0.1.0, taken from a forest or from "
                "several targets, or learned from too few rows; fit a new one"
            )
        estimates = self._spread_walker.estimates(table, threads)
        return intervals.around(estimates.means, estimates.spreads, coverage)

    @cached_property
    def _spread_walker(self) -> SpreadWalker:
        return SpreadWalker(self.packs, self.features, self.settings.forest)

    def answer_for(self, row: Array) -> Array:
        """The answer for one row, as `Table.by_row` would give it, without the cost of a Table."""
        mean, top = self.walker.mean_for_row(row, self.settings.voting == "hard")
        if (
            self.calibration is not None
            or self.outcome.classes is None
            or self.outcome.parts
            or self.decision != LIKELIEST
        ):
            return self.answers(self.calibrated(mean))
        return self.outcome.classes[top : top + 1].copy()

    def answers(self, values: Array) -> Array:
        """The class or number that each row of `values` stands for. Several targets have a column each."""
        if self.outcome.parts:
            return self.outcome.joint_answers(values)
        return values[:, 0] if self.outcome.classes is None else self.outcome.classes[self.decision.labels(values)]

    def labels(self, values: Array) -> Array | None:
        """The place of the class that each row of `values` is given; None for a number, or for several targets."""
        if self.outcome.classes is None or self.outcome.parts:
            return None
        return self.decision.labels(values[:, : self.outcome.width])

    def learned_from(self, table: Table, threads: int) -> bool:
        """Whether these are the training rows, in any order. The table must have every column, as for `overlaps`."""
        if table.rows != self.training.rows:
            return False
        if self.is_imported:
            return self._fills_leaves(table)
        return encode(table, threads).fingerprint == self.training.fingerprint

    def overlaps(self, table: Table) -> bool:
        """Whether these rows include training rows, beyond those that are alike by chance."""
        if self.is_imported:
            return self.training.rows < _SMALL_LEAF * self.trees[0].leaf_count and self._fills_leaves(table)
        return includes(table, self.training.row_hashes.get(), self.schema.forgotten_columns)

    def _fills_leaves(self, table: Table) -> bool:
        """Whether each leaf gets at least as many of these rows as it was grown from."""
        trees = self.trees[:_TREES_TO_FILL]
        leaves = Walker([pack_trees(trees)], self.outcome.width, self.features).leaves(table, 1)
        for tree, reached in zip(trees, leaves.T, strict=True):
            is_short = np.bincount(reached, minlength=len(tree)) < tree.sizes
            if is_short[tree.is_leaf].any():
                return False
        return True

    @cached_property
    def impurity_importances(self) -> Array:
        """Each column's share of the fall in impurity, averaged over the trees."""
        total = np.zeros(len(self.features))
        for packed in self.packs:
            for tree in trees_of(packed, self.outcome.width):  # not self.trees, which would keep every node's sums
                costs = tree.total_weights * tree.impurities(self.settings.criterion, relative=True)
                splits = ~tree.is_leaf
                gains = np.maximum(tree.cost_decreases(costs), 0)[splits]
                total += np.bincount(tree.features[splits], gains, len(total)) / (gains.sum() or 1)
        return self.features.by_column(total / (total.sum() or 1))
