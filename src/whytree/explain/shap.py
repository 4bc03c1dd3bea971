"""Exact path-dependent SHAP values."""

from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from whytree.arrays import Array
from whytree.kernels.explain.shapley import MOST_CLASSES, Path, Shape, add_shap_values
from whytree.model.model import Model
from whytree.model.tree import trees_of
from whytree.table.table import Table
from whytree.threads import in_threads, spans

_LANES = 128  # rows that go through a tree together
_JOB_WORK, _JOB_CELLS, _PATH_CELLS = 1 << 26, 1 << 21, 1 << 24


class _Plan:
    """What the kernel needs of a model, whatever the rows."""

    def __init__(self, model: Model) -> None:
        self.shapes, self.degrees, self.depth = [], [], 0
        total = np.zeros(model.outcome.width)
        for tree in (tree for packed in model.voting_packs for tree in trees_of(packed, model.outcome.width)):
            weights, depth = tree.total_weights, int(tree.depths.max())
            self.shapes.append(Shape(tree.nodes, tree.leaf_stats, tree.members, tree.branches, weights))
            self.degrees.append(min(depth, int(np.count_nonzero(np.bincount(tree.columns + 1)[1:]))))
            self.depth = max(self.depth, depth)
            total += np.bincount(
                tree.leaf_stats["label"], tree.leaf_stats["value"] * (weights[tree.owners] / weights[0]), len(total)
            )
        self.expected = total / len(self.shapes)


_plans: WeakKeyDictionary[Model, _Plan] = WeakKeyDictionary()


def _plan_for(model: Model) -> _Plan:
    if model not in _plans:
        _plans[model] = _Plan(model)
    return _plans[model]


def expected_values(model: Model) -> Array:
    """By class, the mean vote over the training rows; or the mean prediction."""
    return _plan_for(model).expected.copy()


@cache
def _quadrature(degree: int) -> tuple[Array, Array]:
    """Points in 0..1 and their masses, which integrate any polynomial below this degree exactly."""
    points, masses = np.polynomial.legendre.leggauss(max(1, (degree + 1) // 2))
    return (points + 1) / 2, masses / 2


def shap_values(model: Model, table: Table, threads: int) -> Array:
    """By row, column and class. With `expected_values`, they add up to the mean votes."""
    plan, width, columns = _plan_for(model), model.outcome.width, len(model.schema)
    first = int(width == 2)  # of two classes, one's values are the other's negated
    groups = [range(first + part.start, first + part.stop) for part in spans(width - first, MOST_CLASSES)]
    classes, points = max(map(len, groups)), len(_quadrature(max(plan.degrees))[0])
    most = min(_PATH_CELLS // ((plan.depth + 1) * (classes + 1) * points), _JOB_CELLS // (columns * classes))
    lanes = max(1, min(_LANES, most, -(-table.rows // threads)))
    nodes = sum(len(shape.nodes) for shape in plan.shapes)
    blocks = max(1, min(_JOB_WORK // nodes, _JOB_CELLS // (columns * classes), table.rows // threads) // lanes)
    result = np.empty((table.rows, columns, width))

    def work(rows: range) -> None:
        values = np.zeros((-(-len(rows) // lanes) * lanes, columns))
        values[: len(rows)] = table.by_row(rows)
        values = np.ascontiguousarray(values.reshape(-1, lanes, columns).swapaxes(1, 2))
        path = _path(plan.depth + 1, columns, classes, points, lanes)
        for group in groups:
            out = np.zeros((len(values), columns, len(group), lanes))
            for shape, degree in zip(plan.shapes, plan.degrees, strict=True):
                own, masses = _quadrature(degree)
                sized = path._replace(credits=path.credits[: len(own)])
                add_shap_values(shape, values, len(rows), group.start, own, masses, sized, out)
            by_row = np.moveaxis(out, 3, 1).reshape(-1, columns, len(group))[: len(rows)]
            result[rows.start : rows.stop, :, group.start : group.stop] = by_row / len(plan.shapes)

    jobs = [range(start, min(start + blocks * lanes, table.rows)) for start in range(0, table.rows, blocks * lanes)]
    in_threads(work, jobs, threads, "Explaining" if nodes * table.rows > _JOB_WORK else None)
    if first:
        result[:, :, 0] = 0.0 - result[:, :, 1]
    return result


def _path(levels: int, columns: int, classes: int, points: int, lanes: int) -> Path:
    nodes, done, earlier, present = np.zeros((4, levels), np.int64)
    taken, states = np.zeros((2, levels, lanes), np.int64)
    products, sums = np.ones((levels, points, lanes)), np.empty((levels, classes, points, lanes))
    latest, credits = np.zeros(columns, np.int64), np.empty((points, 2))
    return Path(nodes, done, earlier, present, np.ones(levels), taken, states, products, sums, latest, credits)
