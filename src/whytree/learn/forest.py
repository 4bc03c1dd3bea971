"""Grow a forest, and predict each training row from the trees that did not draw it."""

import threading
from dataclasses import dataclass

import numpy as np

from whytree.kernels.layout import Array, Grove
from whytree.learn.growing import Grown, Lesson, bench_for, features_tried, grow, seeds_for, task_for
from whytree.learn.pruning import pruned_at
from whytree.model.prediction import Walker
from whytree.table.table import Table
from whytree.threads import in_threads, spans

# Small trees are grown several to a call, up to this many rows in all; and a thread takes several calls, if it has
# this many rows to grow, so that none is left waiting for another.
_MOST_ROWS, _SHARED_FROM = 1 << 20, 1 << 16


@dataclass(frozen=True, eq=False)
class Forest:
    groves: tuple[Grove, ...]
    drawn: Array  # by tree, a bit for each row that it drew, if out-of-bag predictions were asked for
    chosen: dict[str, int | float | str]


def learn_forest(lesson: Lesson) -> Forest:
    chosen = _choices(lesson)
    lesson = lesson.using(**chosen)
    settings, task, local = lesson.settings, task_for(lesson, until_pure=False), threading.local()
    seeds = seeds_for(settings, settings.n_estimators)

    def grow_batch(trees: range) -> Grown:
        if not hasattr(local, "bench"):
            local.bench = bench_for(task)
        grown = grow(task, seeds[trees.start : trees.stop], local.bench, settings.ccp_alpha > 0, settings.oob_score)
        return grown._replace(grove=pruned_at(settings.ccp_alpha, grown, lesson, task))

    rounds = min(5, 1 + lesson.rows * len(seeds) // (lesson.threads * _SHARED_FROM))
    batch = min(_MOST_ROWS // lesson.rows, -(-len(seeds) // (rounds * lesson.threads)))
    grown = in_threads(grow_batch, spans(len(seeds), batch), lesson.threads, "Growing trees")
    local.__dict__.clear()
    groves = tuple(part.grove for part in grown)
    lesson.coded.place_thresholds(groves, lesson.threads)
    return Forest(groves, np.concatenate([part.drawn for part in grown]), chosen)


def _choices(lesson: Lesson) -> dict[str, int | float | str]:
    """Breiman's values for whatever was left to "auto"."""
    settings, classify = lesson.settings, lesson.target.outcome.classes is not None
    features = ("sqrt" if classify else 1 / 3) if settings.max_features == "auto" else settings.max_features
    return {
        "max_features": features_tried(features, len(lesson.coded.table.schema)),
        "min_samples_leaf": 1 if settings.min_samples_leaf == "auto" else settings.min_samples_leaf,
        "splitter": "best" if settings.splitter == "auto" else settings.splitter,
    }


def out_of_bag(walker: Walker, table: Table, drawn: Array, hard: bool, threads: int) -> Array:
    """Each row's mean prediction from the trees that left it out, or NaN if none did."""
    voters = np.full(table.rows, float(len(drawn)))
    for bits in drawn:
        voters -= np.unpackbits(bits, count=table.rows, bitorder="little")
    voters[voters == 0] = np.nan
    return np.asarray(walker.sums(table, threads, hard, drawn) / voters[:, None])
