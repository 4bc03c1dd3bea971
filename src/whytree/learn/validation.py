"""Validation: pairs of rows to learn from and rows to judge on.

Pruning, tuning, calibration, importance and the score all use one. No pair has a group on both sides, and a row and
its copies are one group. If the rows are in time, those judged are later than those learned from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from whytree.arrays import Array
from whytree.kernels.layout import PackedTrees
from whytree.learn.timeline import Timeline
from whytree.table.target import Target, numbered

Source: TypeAlias = Literal["cross-validation", "out-of-bag", "later rows"]

FOLDS = 5  # each costs a tree, and more would only bring the folds' trees a little nearer to the real one

# A forest is judged on the latest fifth of the rows: judging more would leave too few seasons to learn from. One tree
# is less steady, so it is judged on each of the last three tenths, by a tree of all the rows before that tenth.
LATEST_FIFTH = (0.8,)
LAST_THREE_TENTHS = (0.7, 0.8, 0.9)
_MIN_LEARNED = 0.3  # of the rows: a model of fewer would be too unlike the real one
_MIN_JUDGED = 0.05
# Groups that have both earlier and later rows are left out of learning. If that would take more than this share of the
# earlier rows, only some of the groups are judged.
_MAX_GIVEN_UP = 1 / 3


class Pair(NamedTuple):
    """Rows to learn from, and rows on which to judge what was learned. Both are in ascending order."""

    learned: Array
    judged: Array


@dataclass(frozen=True, eq=False)
class Validation:
    """Some pairs, no two of which judge the same row."""

    source: Source
    pairs: list[Pair]

    @property
    def judged(self) -> Array:
        """All the rows that it judges, in ascending order."""
        return np.sort(np.concatenate([pair.judged for pair in self.pairs]))


class HeldOut(NamedTuple):
    """Predictions for rows that were not learned from."""

    source: Source
    predictions: Array  # by row and class; NaN for a row that was not judged


class Judges(NamedTuple):
    """Trees, and the rows on which each may not vote, since it learned from them or from later ones."""

    packs: tuple[PackedTrees, ...]
    barred: Array  # by tree, a bit for each row


def out_of_bag(n_rows: int) -> Validation:
    """A forest's own validation: each tree judges the rows, or the groups, that it did not draw."""
    rows = np.arange(n_rows)
    return Validation("out-of-bag", [Pair(rows, rows)])


def shuffled_folds(target: Target, seed: int) -> Validation | None:
    """Folds to which each class is dealt evenly, in whole groups. None if there are too few rows for two."""
    if target.groups is None:
        first_rows = np.arange(len(target.values))
        group_of_row = first_rows
    else:
        _, first_rows, group_of_row = np.unique(numbered(target.groups), return_index=True, return_inverse=True)
    n_groups = len(first_rows)
    n_folds = min(FOLDS, n_groups)
    if n_folds < 2:
        return None

    order = np.random.default_rng(seed).permutation(n_groups)
    if target.outcome.classes is not None:
        order = order[np.argsort(target.first.values[first_rows[order]], kind="stable")]
    fold_of_group = np.empty(n_groups, np.uint8)
    fold_of_group[order] = np.arange(n_groups) % n_folds
    fold_of_row = fold_of_group[group_of_row]
    pairs = [Pair(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)) for fold in range(n_folds)]
    return Validation("cross-validation", pairs)


def later_rows(timeline: Timeline, target: Target, seed: int, cuts: Sequence[float]) -> Validation | None:
    """The rows after each cut, up to the next, with all those before it to learn from. None if there are no such rows.

    A cut is the share of the rows that come before it.
    """
    times = timeline.times
    starts = _times_at(times, cuts)
    pairs = []
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        is_judged = times >= start if stop is None else (times >= start) & (times < stop)
        pair = Pair(np.flatnonzero(times < start), np.flatnonzero(is_judged))
        pairs += [pair] if target.groups is None else _with_groups_apart(pair, target.groups, seed)
    pairs = [pair for pair in pairs if len(pair.learned) and len(pair.judged)]
    return Validation("later rows", pairs) if pairs else None


def is_well_cut(later: Validation, n_rows: int) -> bool:
    """Whether it has enough rows on both sides. It may not, if most of a table's rows have one date."""
    n_learned = max(len(pair.learned) for pair in later.pairs)
    n_judged = sum(len(pair.judged) for pair in later.pairs)
    return n_learned >= _MIN_LEARNED * n_rows and n_judged >= _MIN_JUDGED * n_rows


def is_learnable(pair: Pair, target: Target) -> Array:
    """By judged row, whether any row that is learned from has its class. If none has, it says nothing of a setting."""
    if target.outcome.classes is None:
        return np.ones(len(pair.judged), bool)
    is_learned = np.bincount(target.values[pair.learned].ravel(), minlength=target.outcome.width) > 0
    by_target = is_learned[target.values[pair.judged]].reshape(len(pair.judged), -1)
    return np.asarray(by_target.all(axis=1))


def _times_at(times: Array, cuts: Sequence[float]) -> list[float]:
    """The first time after each cut. Rows of one time are never parted, so a cut moves to the nearest change."""
    ordered = np.sort(times)
    changes = 1 + np.flatnonzero(ordered[1:] > ordered[:-1])
    nearest = {int(changes[np.abs(changes - cut * len(times)).argmin()]) for cut in cuts}
    return ordered[sorted(nearest)].tolist()


def _with_groups_apart(pair: Pair, groups: Array, seed: int) -> list[Pair]:
    """The pair, with no group on both sides. If most groups run all through time, each fold of them has a pair."""

    def apart(judged: Array) -> Pair:
        return Pair(pair.learned[~np.isin(groups[pair.learned], groups[judged])], judged)

    whole = apart(pair.judged)
    if len(whole.learned) >= (1 - _MAX_GIVEN_UP) * len(pair.learned):
        return [whole]
    judged_groups = numbered(groups[pair.judged])
    folds = np.random.default_rng(seed).permutation(judged_groups.max() + 1)[judged_groups] % FOLDS
    return [apart(pair.judged[folds == fold]) for fold in range(FOLDS)]
