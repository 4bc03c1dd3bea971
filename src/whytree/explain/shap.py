"""Exact path-dependent SHAP values."""

import math
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.errors import counted
from whytree.kernels.explain.shapley import MAX_CLASSES, Path, Quadrature, RowBlocks, WeightedTree, add_shap_values
from whytree.memory import need_memory
from whytree.model.model import Model
from whytree.model.tree import trees_of
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_BLOCK_ROWS = 128  # the most that go through a tree together: enough to fill the vectors and share each node's work
_JOB_WORK = 1 << 26  # nodes times rows in a job, so that progress is shown and Ctrl-C is noticed between jobs
_JOB_CELLS = 1 << 21  # SHAP values, or features' values, that a job holds at once, which bounds its memory
_PATH_CELLS = 1 << 24  # numbers in a job's Path, which bounds its memory for very deep trees
_BYTES_A_VALUE = 8
_EXACT_EXPONENT = 44  # an error of e to the minus this is a thousandth of a float64's rounding


class _Plan:
    """What the kernel needs of a model, whatever the rows."""

    def __init__(self, model: Model) -> None:
        width = model.outcome.width
        sources = model.features.sources
        self.trees: list[WeightedTree] = []
        self.degrees: list[int] = []  # by tree: a bound on the distinct columns of a path, each of which is a factor
        self.depth = 0
        total = np.zeros(width)
        for packed in model.voting_packs:
            for tree in trees_of(packed, width):
                weights = tree.total_weights
                self.trees.append(
                    WeightedTree(tree.nodes, tree.leaf_stats, tree.members, tree.branches, weights, sources)
                )
                depth = int(tree.depths.max())
                splits_by_column = np.bincount(sources[tree.features[~tree.is_leaf]])
                self.degrees.append(min(depth, int(np.count_nonzero(splits_by_column))))
                self.depth = max(self.depth, depth)
                shares = weights[tree.leaf_of_stat] / weights[0]
                total += np.bincount(tree.leaf_stats["label"], tree.leaf_stats["value"] * shares, width)
        self.n_nodes = sum(len(tree.nodes) for tree in self.trees)
        self.expected = total / len(self.trees)


class _PathShape(NamedTuple):
    """The sizes of a Path that is large enough for any of a model's trees."""

    levels: int
    columns: int
    features: int
    classes: int
    points: int


_plans: WeakKeyDictionary[Model, _Plan] = WeakKeyDictionary()


def _plan_for(model: Model) -> _Plan:
    if model not in _plans:
        _plans[model] = _Plan(model)
    return _plans[model]


def expected_values(model: Model) -> Array:
    """By class, the mean vote over the training rows; or the mean prediction."""
    return _plan_for(model).expected.copy()


def quadrature_for(model: Model) -> Quadrature:
    """The rule of integration that is exact for all of a model's trees."""
    return _quadrature(max(_plan_for(model).degrees))


@cache
def _quadrature(degree: int) -> Quadrature:
    """A Gauss-Legendre rule that integrates a product of fewer factors than this from 0 to 1, exactly but for rounding.

    Half as many points as the degree d suffice for any polynomial. Here each factor is at most cosh(s) on the Bernstein
    ellipse of size eˢ, so n points leave an error of about exp(-2n² / d), and a very deep tree needs far fewer.
    """
    n_points = min((degree + 1) // 2, math.ceil(math.sqrt(_EXACT_EXPONENT * degree / 2)))
    points, weights = np.polynomial.legendre.leggauss(max(1, n_points))
    return Quadrature((points + 1) / 2, weights / 2)


def shap_values(model: Model, table: Table, threads: int) -> Array:
    """The SHAP values by row, column and class. With `expected_values`, they add up to the mean votes."""
    width = model.outcome.width
    what = f"the SHAP values of {counted(table.rows, 'row')} and {counted(len(model.schema), 'column')}"
    need_memory(table.rows * len(model.schema) * width * _BYTES_A_VALUE, what, "ask for fewer rows at a time")
    plan = _plan_for(model)
    first_class = 1 if width == 2 else 0  # of two classes, one's values are the other's negated
    class_groups = [
        range(first_class, width)[part.start : part.stop] for part in spans(width - first_class, MAX_CLASSES)
    ]
    shape = _PathShape(
        levels=plan.depth + 1,
        columns=len(model.schema),
        features=len(model.features),
        classes=max(map(len, class_groups)),
        points=len(quadrature_for(model).points),
    )
    block_size, job_size = _block_and_job_sizes(shape, plan.n_nodes, table.rows, threads)
    result = np.empty((table.rows, shape.columns, width))

    def explain(rows: range) -> None:
        blocks = _in_blocks(model.features.by_row(table, rows), block_size)
        path = _new_path(shape, block_size)
        for classes in class_groups:
            values = _mean_of_trees(plan, blocks, classes, path)
            result[rows.start : rows.stop, :, classes.start : classes.stop] = values

    jobs = [range(start, min(start + job_size, table.rows)) for start in range(0, table.rows, job_size)]
    in_threads(explain, jobs, threads, "Explaining" if plan.n_nodes * table.rows > _JOB_WORK else None)
    if first_class:
        result[:, :, 0] = 0.0 - result[:, :, 1]  # a plain minus would turn 0 into -0
    return result


def _block_and_job_sizes(shape: _PathShape, n_nodes: int, n_rows: int, threads: int) -> tuple[int, int]:
    """The number of rows that go through a tree together, and the number in a job, which is a multiple of that."""
    path_cells_per_row = shape.levels * (shape.classes + 1) * shape.points  # its sums and its products
    most_in_memory = _JOB_CELLS // max(shape.columns * shape.classes, shape.features)
    block_size = max(1, min(_BLOCK_ROWS, _PATH_CELLS // path_cells_per_row, most_in_memory, -(-n_rows // threads)))
    most_in_job = min(_JOB_WORK // n_nodes, most_in_memory, n_rows // threads)
    return block_size, max(1, most_in_job // block_size) * block_size


def _in_blocks(rows: Array, block_size: int) -> RowBlocks:
    n_blocks = -(-len(rows) // block_size)
    padded = np.zeros((n_blocks * block_size, rows.shape[1]))
    padded[: len(rows)] = rows
    by_block = padded.reshape(n_blocks, block_size, -1)
    return RowBlocks(np.ascontiguousarray(by_block.swapaxes(1, 2)), len(rows))


def _mean_of_trees(plan: _Plan, blocks: RowBlocks, classes: range, path: Path) -> Array:
    """The mean of the trees' SHAP values for these classes, by row, column and class."""
    n_blocks, _, block_size = blocks.values.shape
    n_columns = len(path.latest)
    sums = np.zeros((n_blocks, n_columns, len(classes), block_size))
    for tree, degree in zip(plan.trees, plan.degrees, strict=True):
        quadrature = _quadrature(degree)
        tree_path = path._replace(credits=path.credits[: len(quadrature.points)])
        add_shap_values(tree, blocks, classes.start, quadrature, tree_path, sums)
    by_row = np.moveaxis(sums, 3, 1).reshape(-1, n_columns, len(classes))
    return by_row[: blocks.n_rows] / len(plan.trees)


def _new_path(shape: _PathShape, block_size: int) -> Path:
    """Scratch for `add_shap_values`, with the root's entries as it needs them."""
    return Path(
        nodes=np.zeros(shape.levels, np.int64),
        n_visited=np.zeros(shape.levels, np.int64),
        earlier=np.zeros(shape.levels, np.int64),
        classes=np.zeros(shape.levels, np.int64),
        passing=np.ones(shape.levels),
        taken=np.zeros((shape.levels, block_size), np.int64),
        states=np.zeros((shape.levels, block_size), np.int64),
        products=np.ones((shape.levels, shape.points, block_size)),
        sums=np.empty((shape.levels, shape.classes, shape.points, block_size)),
        latest=np.zeros(shape.columns, np.int64),
        credits=np.empty((shape.points, 2)),
    )
