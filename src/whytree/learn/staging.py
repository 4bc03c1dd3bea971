"""Grow one large tree in stages: its top, and then each subtree as a task of its own.

Threads share the columns at the top, and then the subtrees. A subtree whose rows lie far apart gets a copy of them that
fits in the cache. The stages depend only on the number of rows, so the tree is the same on any number of threads.
"""

from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.coding import planes_of
from whytree.kernels.grow.grower import Task
from whytree.kernels.grow.state import Targets
from whytree.learn.context import Grown
from whytree.learn.growing import Grower, growers_for, padded_rows
from whytree.model.builder import Graft, grafted
from whytree.model.tree import Tree, pack_trees, trees_of
from whytree.threads import in_threads

STAGED_FROM = 20_000  # rows: a smaller tree is grown too soon for stages to repay their cost

_OBJECTIVE_COST = 4  # about how many plain rows a row is worth under any other objective

# A node with this share of the rows would keep one thread busy while the rest wait, so threads share its columns. The
# number of such nodes is capped, since a lopsided tree has a long chain of them.
_TOP_SHARE = 0.3
_MAX_TOP_NODES = 8

# Each later stage stops at nodes this many times smaller than the last did. More stages share the work more evenly
# and keep rows closer together, but each must copy its rows and read its leaves in Python.
_SHRINK = 6
_LAST_STAGE_ROWS = 16_000  # rows: once a stage has stopped at nodes no larger, the next grows them to the end
_MIN_STAGES = 2  # before that last one, so that it has enough subtrees to share out

_MIN_COLUMNS_PER_THREAD = 2  # the winner is searched again, so with one column each nothing would be saved
_CLOSE_GAINS = 1e-3  # relative: gains so close may tie, and only the grower can choose between them
_NEGLIGIBLE_GAIN = _CLOSE_GAINS**2  # gains so small may tie however far apart they are in ratio

_SPARSE = 4  # rows are copied if they are at most one in so many, when most of each cache line would be wasted
_MIN_COPIED_ROWS = 256  # fewer stay in the cache wherever they lie


class _OpenLeaf(NamedTuple):
    """A leaf that a later stage will grow from."""

    part: int  # the number of the part that it is in
    node: int  # its number there
    depth: int  # in the whole tree
    samples: Array  # with rows numbered as in the whole table


class _Part(NamedTuple):
    """The piece of the tree that one call of the grower makes."""

    grown: Grown
    open_leaves: list[_OpenLeaf]


def grow_in_stages(task: Task, seed: Array, threads: int) -> Grown:
    """One tree and its gains. Under a limit on leaves, nodes compete across the whole tree, so it is grown at once.

    So is a tree with sparse features, whose search at each node builds on that at its parent, and one whose search is
    binned, which reads whole rows and so gains nothing from a copy of them.
    """
    work = task.sampler.size * (1 if task.objective is None else _OBJECTIVE_COST)
    if work < STAGED_FROM or task.params.max_leaves or task.sparse is not None or task.params.uses_binned_search:
        return Grower(task).grow(task, seed, gains=True)
    tree = _StagedTree(task, seed, threads)
    min_rows = int(_TOP_SHARE * task.sampler.size)
    tree.grow_top(min_rows)
    n_stages = 1
    while tree.open_leaves:
        is_last_stage = min_rows <= _LAST_STAGE_ROWS and n_stages >= _MIN_STAGES
        min_rows = 0 if is_last_stage else min_rows // _SHRINK
        tree.grow_subtrees(min_rows)
        n_stages += 1
    return tree.joined()


class _StagedTree:
    """A tree that is being grown in parts. Each part but the first hangs from a leaf of an earlier one."""

    def __init__(self, task: Task, seed: Array, threads: int) -> None:
        weight = int(task.sampler.weights.sum()) if len(task.sampler.weights) else task.sampler.size
        self._task = task._replace(params=task.params._replace(tree_weight=weight))
        self._seed = seed
        self._threads = threads
        self._grower = growers_for(self._task)
        self._parts: list[Grown] = []
        self._grafts: list[Graft] = []
        self.open_leaves: list[_OpenLeaf] = []

    def grow_top(self, min_rows: int) -> None:
        """Split the root and then, one at a time, the leaves that have at least so many rows."""
        root_task = self._with_best_columns(self._task)
        self._add(self._grow_part(root_task, parent=None, number=0, min_rows=root_task.sampler.size), parent=None)
        while len(self._parts) < _MAX_TOP_NODES:
            large = [place for place, leaf in enumerate(self.open_leaves) if len(leaf.samples) >= min_rows]
            if not large:
                return
            leaf = self.open_leaves.pop(large[0])
            task = self._with_best_columns(_task_at(self._task, leaf))
            self._add(self._grow_part(task, leaf, len(self._parts), min_rows=len(leaf.samples)), leaf)

    def grow_subtrees(self, min_rows: int) -> None:
        """Grow every open leaf of at least so many rows, each on one thread, until its nodes are smaller than that."""
        leaves = [leaf for leaf in self.open_leaves if len(leaf.samples) >= min_rows]
        leaves.sort(key=lambda leaf: len(leaf.samples), reverse=True)  # so that the threads finish together
        self.open_leaves = [leaf for leaf in self.open_leaves if len(leaf.samples) < min_rows]
        first_number = len(self._parts)

        def grow_from(place: int) -> _Part:
            leaf = leaves[place]
            return self._grow_part(_task_at(self._task, leaf), leaf, first_number + place, min_rows)

        for leaf, part in zip(leaves, in_threads(grow_from, range(len(leaves)), self._threads), strict=True):
            self._add(part, leaf)

    def joined(self) -> Grown:
        """The whole tree, in which each later part's root takes the place of the leaf that it grew from."""
        tree, origins = grafted([self._tree_of(part) for part in self._parts], self._grafts)
        gains = np.concatenate([part.gains for part in self._parts])[origins]
        return Grown(pack_trees([tree]), gains, self._parts[0].drawn)

    def _add(self, part: _Part, parent: _OpenLeaf | None) -> None:
        self._parts.append(part.grown)
        self.open_leaves.extend(part.open_leaves)
        if parent is not None:
            self._grafts.append(Graft(parent.part, parent.node))

    def _tree_of(self, grown: Grown) -> Tree:
        objective = self._task.objective
        return trees_of(grown.packed, max(self._task.params.n_classes, 1 if objective is None else objective.width))[0]

    def _grow_part(self, task: Task, parent: _OpenLeaf | None, number: int, min_rows: int) -> _Part:
        """The part of this number, in which only nodes of at least `min_rows` are split."""
        params = task.params
        depth = 0 if parent is None else parent.depth
        limits = params._replace(
            max_depth=params.max_depth - depth, min_split_rows=max(params.min_split_rows, min_rows)
        )
        grower = self._grower()
        grown = grower.grow(task._replace(params=limits), self._seed + number, gains=True)
        if min_rows <= params.min_split_rows:
            return _Part(grown, [])

        samples = grower.samples[: task.sampler.size]
        if parent is not None and not len(task.sampler.rows):
            # The task had a copy of the parent's rows, numbered from 0.
            samples = parent.samples[_rows_of(samples, task)]
        else:
            samples = samples.copy()  # the grower's next task writes over them
        tree = self._tree_of(grown)
        nodes = tree.leaves_as_grown
        depths = depth + tree.depths[nodes]
        samples_by_leaf = np.split(samples, np.cumsum(tree.sizes[nodes])[:-1])
        open_leaves = [
            _OpenLeaf(number, node, leaf_depth, leaf_samples)
            for node, leaf_depth, leaf_samples in zip(nodes.tolist(), depths.tolist(), samples_by_leaf, strict=True)
            if 1 < len(leaf_samples) < min_rows and leaf_depth < params.max_depth
        ]
        return _Part(grown, open_leaves)

    def _with_best_columns(self, task: Task) -> Task:
        """The task, offering only the columns that could win its root. Each thread searches a share of them."""
        params = task.params
        n_shares = min(self._threads, len(task.offered) // _MIN_COLUMNS_PER_THREAD)
        if n_shares < 2 or params.by_ratio or params.max_features < len(task.offered):
            return task
        stump_task = task._replace(params=params._replace(max_depth=1, min_gain=0.0))
        seed = self._seed + len(self._parts)  # that of the part which will make the split

        def best_of(share: int) -> tuple[float, int]:
            offered = task.offered[share::n_shares].copy()
            stump = self._grower().grow(stump_task._replace(offered=offered), seed, gains=True)
            column = self._tree_of(stump).features[0]
            gain = stump.gains[0] if column >= 0 else -np.inf
            return gain, column

        gains, columns = np.array(in_threads(best_of, range(n_shares), self._threads)).T
        best_gain = gains.max()
        if best_gain <= _NEGLIGIBLE_GAIN:
            return task
        contenders = columns[gains >= best_gain - _CLOSE_GAINS * best_gain]
        return task._replace(offered=np.sort(contenders).astype(np.int64))


def _rows_of(samples: Array, task: Task) -> Array:
    return samples & ((1 << task.params.row_bits) - 1)


def _task_at(task: Task, leaf: _OpenLeaf) -> Task:
    """The task of growing from a leaf: on its rows where they lie or, if they are far apart, on a copy of them."""
    rows = _rows_of(leaf.samples, task)
    weights = leaf.samples >> task.params.weight_shift
    sampler = task.sampler._replace(rows=rows, weights=weights, size=len(rows), units=len(rows))
    planes, codings, _ = task.codes
    if _SPARSE * len(rows) > planes.shape[1] or len(rows) < _MIN_COPIED_ROWS:
        return task._replace(sampler=sampler)

    copied = np.empty((len(planes), len(rows)), np.uint8)
    for plane in planes_of(codings).tolist():
        planes[plane].take(rows, out=copied[plane], mode="clip")  # the default mode would copy them twice
    copy = task._replace(codes=task.codes._replace(planes=copied), sampler=sampler._replace(rows=rows[:0]))
    return _with_targets_of(rows, copy)


def _with_targets_of(rows: Array, task: Task) -> Task:
    """The task, with a copy of just these rows' targets."""
    labels, numbers, n_log_n = task.targets
    objective = task.objective
    if task.params.n_classes:
        return task._replace(targets=Targets(labels[rows], numbers, n_log_n))
    if objective is None:
        return task._replace(targets=Targets(labels, numbers[rows], n_log_n))

    cells = rows[:, None] * objective.n_targets + np.arange(objective.n_targets)
    if len(objective.ranks):
        objective = objective._replace(ranks=objective.ranks[cells.ravel()])
    return task._replace(targets=Targets(labels, padded_rows(numbers[cells]), n_log_n), objective=objective)
