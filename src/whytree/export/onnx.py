"""A model as an ONNX graph of standard operators."""

from typing import TYPE_CHECKING, Any

import numpy as np

from whytree import __version__
from whytree.arrays import Array
from whytree.errors import WhytreeError, optional
from whytree.export.flat import Flat, Test, flattened
from whytree.export.summary import headline
from whytree.model.model import Model
from whytree.table.schema import DAY, Column, Kind, spelled, unused_name

if TYPE_CHECKING:
    from onnx import ModelProto

_ML = "ai.onnx.ml"
_MODES = (b"BRANCH_LEQ", b"BRANCH_EQ", b"BRANCH_LT", b"LEAF")
_MOST_NODES = 1 << 24  # a leaf's number passes through float32, and a file holds at most 2 GB
_PATTERN_LETTERS = 4000  # RE2 refuses a very long pattern


class _Graph:
    def __init__(self, taken: set[str]) -> None:
        self.onnx, self.taken = optional("onnx", "onnx"), taken
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def named(self, wanted: str | None = None) -> str:
        name = unused_name(wanted or f"_{len(self.taken)}", self.taken)
        self.taken.add(name)
        return name

    def __call__(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """An input that is not the name of a value is a constant."""
        names = [given if isinstance(given, str) else self.named() for given in inputs]
        for own, given in zip(names, inputs, strict=True):
            if not isinstance(given, str):
                self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(given), own))
        self.nodes.append(self.onnx.helper.make_node(operator, names, [output := self.named(name)], **attributes))
        return output


def takes_text(column: Column) -> bool:
    return column.has_categories and not column.has_numbered_categories


def to_onnx(model: Model) -> "ModelProto":
    """One input for each column, and the outputs `prediction` and, for classes, `probabilities`."""
    graph, flat, classes = _Graph(set()), flattened(model), model.outcome.classes
    helper, types = graph.onnx.helper, graph.onnx.TensorProto
    names = [graph.named(column.name) for column in model.schema.columns]
    inputs = [
        helper.make_tensor_value_info(name, types.STRING if takes_text(column) else types.DOUBLE, ["rows"])
        for name, column in zip(names, model.schema.columns, strict=True)
    ]
    columns = [graph("Unsqueeze", _codes(graph, names[c], model.schema[c]), [1]) for c in flat.columns or [0]]
    values = _mean_votes(graph, flat, graph("Concat", *columns, axis=1))
    if own := model.calibration:
        logs = graph("Log", graph("Add", values, own.floor))
        odds = graph("Mul", graph("Exp", graph("Mul", logs, own.power)), own.scales)
        values = graph("Div", odds, graph("ReduceSum", odds, [1]))
    if classes is None:
        outputs: list[tuple[str, int, list[str | int]]] = [
            (graph("Squeeze", values, [1], name="prediction"), types.DOUBLE, ["rows"])
        ]
    else:
        labels = np.array(model.outcome.class_names, object) if classes.dtype.kind in "OU" else classes
        prediction = graph("Gather", labels, graph("ArgMax", values, axis=1, keepdims=0), name="prediction")
        outputs = [
            (prediction, helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
            (graph("Identity", values, name="probabilities"), types.DOUBLE, ["rows", len(labels)]),
        ]
    described = [helper.make_tensor_value_info(*output) for output in outputs]
    return helper.make_model(
        helper.make_graph(graph.nodes, "whytree", inputs, described, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_ML, 4)],
        ir_version=9,
        producer_name="whytree",
        producer_version=__version__,
        doc_string=headline(model),
    )


def _codes(graph: _Graph, name: str, column: Column) -> str:
    """As the trees compare them: a category's place, and NaN for a blank."""
    if column.kind == Kind.DATE:
        days = graph("Floor", graph("Div", name, DAY))
        return graph("Mul", days, DAY)
    if not column.has_categories:
        return name
    if column.forgotten:  # a model that never splits still needs a column, to tell the number of rows
        return graph("Cast", graph("Equal", name, name), to=graph.onnx.TensorProto.DOUBLE)
    if takes_text(column):
        keys: dict[str, Any] = {"keys_strings": [spelled(label) for label in column.categories] or [""]}
    else:
        keys = {"keys_tensor": graph.onnx.numpy_helper.from_array(np.array(column.categories, float))}
    places = list(range(1, len(column.categories) + 1)) or [0]  # from 1, so that 0 is none
    found = graph("LabelEncoder", name, domain=_ML, values_int64s=places, default_int64=0, **keys)
    if takes_text(column):
        found = graph("Where", graph("Equal", found, 0), _loosely(graph, name, column), found)
    return graph("Gather", np.append(np.nan, np.arange(len(column.categories))), found)


def _loosely(graph: _Graph, name: str, column: Column) -> str | int:
    """No operator trims text, so it is matched by patterns: one for each bit of a place among a few hundred."""
    groups, size = [dict[str, int]()], 0
    for key, place in column.finder.folded.items():
        if place >= 0:
            if size >= _PATTERN_LETTERS:
                groups.append({})
                size = 0
            size += len(key)
            letters = (f"[{c}{c.upper()}]" if "a" <= c <= "z" else f"\\x{{{ord(c):X}}}" for c in key)
            groups[-1]["".join(letters)] = place + 1
    total: str | int = 0
    for group in groups:
        for bit in (1 << shift for shift in range(len(column.categories).bit_length())):
            if patterns := [pattern for pattern, place in group.items() if place & bit]:
                matches = graph("RegexFullMatch", name, pattern=rf"[ \t\r\n]*(?:{'|'.join(patterns)})[ \t\r\n]*")
                total = graph("Add", total, graph("Where", matches, bit, 0))
    return total


def _mean_votes(graph: _Graph, flat: Flat, matrix: str) -> str:
    """The ensemble finds each tree's leaf. Votes are added in float64 and in order, so that ties fall alike."""
    leaves = graph("TreeEnsembleRegressor", matrix, domain=_ML, n_targets=len(flat.roots), **_ensemble(graph, flat))
    leaves = graph("Cast", graph("Transpose", leaves), to=graph.onnx.TensorProto.INT64)
    votes = graph("Identity", flat.votes)  # so that the graph holds them once
    total = graph("Gather", votes, graph("Gather", leaves, 0))
    for tree in range(1, len(flat.roots)):
        total = graph("Add", total, graph("Gather", votes, graph("Gather", leaves, tree)))
    return graph("Div", total, float(len(flat.roots)))


def _mode(test: Test) -> int:
    if test.threshold is not None:
        return _MODES.index(b"BRANCH_LEQ")
    return _MODES.index(b"BRANCH_EQ" if test.members else b"BRANCH_LT")


def _ensemble(graph: _Graph, flat: Flat) -> dict[str, Any]:
    """A set of categories is a run of tests for equality that share their true branch.

    A test that only a blank passes asks for a value under minus infinity.
    """
    limits = [[t.threshold] if t.threshold is not None else list(t.members) or [-np.inf] for t in flat.tests]
    sizes = np.array([len(own) for own in limits], np.int64)
    columns, modes, blank = np.array([(t.column, _mode(t), t.blank) for t in flat.tests], np.int64).reshape(-1, 3).T
    if (count := sizes[flat.steps[:, 0]].sum() + len(flat.steps) + len(flat.roots)) > _MOST_NODES:
        raise WhytreeError(
            f"ONNX would need {count:,} nodes, and holds {_MOST_NODES:,}; use fewer trees or larger leaves"
        )
    values, firsts = np.array([value for own in limits for value in own], float), np.cumsum(sizes) - sizes
    bounds, parts, targets = [*(root for root in flat.roots if root >= 0), len(flat.steps)], [], []
    for tree, root in enumerate(flat.roots):
        steps = flat.steps[root : bounds[bounds.index(root) + 1]] if root >= 0 else flat.steps[:0]
        tests, links = steps[:, 0], steps[:, 1:].T
        ends, own = np.cumsum(sizes[tests]), np.repeat(tests, sizes[tests])
        starts, leaves = ends - sizes[tests], links[links < 0] if root >= 0 else np.array([root])
        at_leaves = len(own) + np.cumsum(links < 0).reshape(links.shape) - 1
        places = np.where(links < 0, at_leaves, starts[np.maximum(links - root, 0)])
        true, false = np.repeat(places[0], sizes[tests]), np.arange(1, len(own) + 1)
        false[ends - 1] = places[1]
        limit = values[firsts[own] + np.arange(len(own)) - np.repeat(starts, sizes[tests])]
        splits = np.column_stack([modes[own], columns[own], true, false, blank[own], limit])
        nodes = np.concatenate([splits, np.tile([_MODES.index(b"LEAF"), 0, 0, 0, 0, 0], (len(leaves), 1))])
        parts.append(np.column_stack([np.full(len(nodes), tree), np.arange(len(nodes)), nodes]))
        targets.append(np.column_stack([np.full(len(leaves), tree), len(own) + np.arange(len(leaves)), -1 - leaves]))
    return _attributes(graph, np.concatenate(parts), np.concatenate(targets))


def _attributes(graph: _Graph, nodes: Array, targets: Array) -> dict[str, Any]:
    names = ("treeids", "nodeids", "modes", "featureids", "truenodeids", "falsenodeids", "missing_value_tracks_true")
    found = {f"nodes_{name}": own.astype(np.int64).tolist() for name, own in zip(names, nodes.T, strict=False)}
    trees, places, rows = targets.T
    return found | {
        "nodes_modes": [_MODES[mode] for mode in found["nodes_modes"]],
        "nodes_values_as_tensor": graph.onnx.numpy_helper.from_array(nodes[:, -1]),
        "target_treeids": trees.tolist(),
        "target_ids": trees.tolist(),
        "target_nodeids": places.tolist(),
        "target_weights_as_tensor": graph.onnx.numpy_helper.from_array(rows.astype(float)),
    }
