"""Grow one large tree in stages: its top, and then each subtree as a task of its own.

Threads share the columns at the top, and then the subtrees. A subtree whose rows lie far apart gets a copy of them that
fits in the cache. The stages depend only on the number of rows, so the tree is the same on any number of threads.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.kernels.grow.grower import Task
from whytree.learn.growing import Grower, Grown, growers_for
from whytree.model.builder import Graft, grafted
from whytree.model.tree import pack_trees, trees_of
from whytree.threads import in_threads

STAGED_FROM = 20_000  # rows
_TOP_SHARE, _MOST_AT_TOP = 0.3, 8  # nodes with this share of the rows are split one by one, up to so many
_SHRINK = 6  # each later stage splits nodes this much smaller than the last did
_SMALL, _FEWEST_STAGES = 16_000, 2
_FEWEST_COLUMNS, _CLOSE = 2, 1e-3  # for a thread to search; and gains so close that the grower must choose
_SPARSE = 4  # rows are copied if they are under one in so many


class _Bud(NamedTuple):
    """A leaf that a later stage will grow from."""

    node: int
    depth: int
    samples: Array


def grow_in_stages(task: Task, seed: Array, threads: int) -> Grown:
    """With its gains. Under a limit on leaves, nodes compete across the whole tree, so that is grown at once."""
    if task.bag.size < STAGED_FROM or task.params.max_leaves:
        return Grower(task).grow(task, seed, gains=True)
    weight = int(task.bag.weights.sum()) if len(task.bag.weights) else task.bag.size
    task, least = task._replace(params=task.params._replace(tree_weight=weight)), int(_TOP_SHARE * task.bag.size)
    grower = growers_for(task)
    top, buds = _stage(_narrowed(task, grower, seed, threads), grower(), seed, 0, task.bag.size)
    parts, places = [top], list[Graft]()  # by later part: the part and node above it
    waiting, stages = [(0, bud) for bud in buds], 1

    def add(above: int, bud: _Bud, grown: Grown, buds: list[_Bud]) -> None:
        waiting.extend((len(parts), own) for own in buds)
        parts.append(grown)
        places.append(Graft(above, bud.node))

    while len(parts) < _MOST_AT_TOP and (large := [i for i, own in enumerate(waiting) if len(own[1].samples) >= least]):
        (above, bud), own_seed = waiting.pop(large[0]), seed + len(parts)
        own = _narrowed(_task_at(task, bud), grower, own_seed, threads)
        add(above, bud, *_stage(own, grower(), own_seed, bud.depth, len(bud.samples), bud.samples))
    while waiting:
        least = least // _SHRINK if least > _SMALL or stages < _FEWEST_STAGES else 0
        now = sorted((own for own in waiting if len(own[1].samples) >= least), key=lambda own: -len(own[1].samples))
        waiting, stages = [own for own in waiting if len(own[1].samples) < least], stages + 1

        def work(number: int, now: list[tuple[int, _Bud]] = now, least: int = least) -> tuple[Grown, list[_Bud]]:
            bud = now[number][1]
            return _stage(_task_at(task, bud), grower(), seed + len(parts) + number, bud.depth, least, bud.samples)

        for (above, bud), (grown, buds) in zip(now, in_threads(work, range(len(now)), threads), strict=True):
            add(above, bud, grown, buds)
    return _joined(parts, places, max(1, task.params.classes))


def _narrowed(task: Task, grower: Callable[[], Grower], seed: Array, threads: int) -> Task:
    """Offering only the columns that could win its root. Each thread finds the best of its own share of them."""
    params, shares = task.params, min(threads, len(task.offered) // _FEWEST_COLUMNS)
    if shares < 2 or params.by_ratio or params.tries < len(task.offered):
        return task

    def best_of(share: int) -> tuple[float, int]:
        own = task._replace(
            params=params._replace(max_depth=1, min_gain=0.0), offered=task.offered[share::shares].copy()
        )
        stump = grower().grow(own, seed, gains=True)
        column = trees_of(stump.packed, max(1, params.classes))[0].columns[0]
        return stump.gains[0] if column >= 0 else -np.inf, column

    gains, columns = np.array(in_threads(best_of, range(shares), threads)).T
    close = gains >= gains.max() - _CLOSE * abs(gains.max())
    return task._replace(offered=np.sort(columns[close]).astype(np.int64)) if gains.max() > _CLOSE**2 else task


def _stage(
    task: Task, grower: Grower, seed: Array, depth: int, least: int, samples: Array | None = None
) -> tuple[Grown, list[_Bud]]:
    """Split the nodes of at least so many rows. A bud's samples are numbered as in the whole table, as `samples` are."""
    params = task.params
    limits = params._replace(max_depth=params.max_depth - depth, min_split_rows=max(params.min_split_rows, least))
    grown = grower.grow(task._replace(params=limits), seed, gains=True)
    if least <= params.min_split_rows:
        return grown, []
    tree, own = trees_of(grown.packed, max(1, params.classes))[0], grower.samples[: task.bag.size]
    own = own.copy() if samples is None or len(task.bag.rows) else samples[own & ((1 << params.row_bits) - 1)]
    leaves = tree.leaves_as_grown
    buds = map(
        _Bud, leaves.tolist(), (depth + tree.depths[leaves]).tolist(), np.split(own, np.cumsum(tree.sizes[leaves]))
    )
    return grown, [bud for bud in buds if 1 < len(bud.samples) < least and bud.depth < params.max_depth]


def _task_at(task: Task, bud: _Bud) -> Task:
    rows, (planes, columns, _) = bud.samples & ((1 << task.params.row_bits) - 1), task.codes
    bag = task.bag._replace(rows=rows, weights=bud.samples >> task.params.shift, size=len(rows), units=len(rows))
    if _SPARSE * len(rows) > planes.shape[1] or len(rows) < 256:
        return task._replace(bag=bag)
    copy = np.empty((len(planes), len(rows)), np.uint8)
    for digit in range(int(columns["digits"].max()) + 1):
        for plane in (columns["plane"] + digit * columns["stride"])[columns["digits"] >= digit].tolist():
            planes[plane].take(rows, out=copy[plane], mode="clip")
    labels, numbers = (own[rows] if len(own) else own for own in task.targets[:2])
    targets = task.targets._replace(labels=labels, numbers=numbers)
    return task._replace(codes=task.codes._replace(planes=copy), targets=targets, bag=bag._replace(rows=rows[:0]))


def _joined(parts: list[Grown], grafts: list[Graft], width: int) -> Grown:
    """One tree, in which each later part's root takes the place of a leaf above it."""
    tree, origins = grafted([trees_of(part.packed, width)[0] for part in parts], grafts)
    gains = np.concatenate([part.gains for part in parts])[origins]
    return Grown(pack_trees([tree]), gains, parts[0].drawn)
