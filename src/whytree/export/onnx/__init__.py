"""A model as an ONNX graph of standard operators."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from whytree import __version__
from whytree.export.decisions import exported_rule
from whytree.export.flat import FlatModel, Test, flattened
from whytree.export.inputs import Input, inputs_of
from whytree.export.onnx.ensemble import ensemble_attributes
from whytree.export.onnx.graph import ML_DOMAIN, GraphBuilder
from whytree.export.onnx.inputs import add_matrix, takes_text
from whytree.export.summary import introduction
from whytree.kernels.layout import PRESENT
from whytree.model.decision import ByCosts, FromThreshold
from whytree.model.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto

# The oldest versions that have all that is used, so that the most runtimes can load the graph.
_OPSET = 20  # for RegexFullMatch and StringSplit
_ML_OPSET = 4  # for a LabelEncoder whose keys are float64
_IR_VERSION = 9


def to_onnx(model: Model) -> "ModelProto":
    """A graph with one input for each column, and the outputs `prediction` and, for classes, `probabilities`."""
    graph = GraphBuilder()
    helper = graph.onnx.helper
    types = graph.onnx.TensorProto
    names = [graph.new_name(column.name) for column in model.schema.columns]
    inputs = [
        helper.make_tensor_value_info(name, types.STRING if takes_text(column) else types.DOUBLE, ["rows"])
        for name, column in zip(names, model.schema.columns, strict=True)
    ]

    # A model that never splits still needs a column, to tell the number of rows.
    used = inputs_of(model) or [Input(names[0], model.schema[0], model.features[0])]
    matrix = add_matrix(graph, used, dict(zip(model.schema.names, names, strict=True)))
    values = _add_mean_votes(graph, _with_word_columns(flattened(model), used), matrix)
    if calibration := model.calibration:
        logs = graph.add("Log", graph.add("Add", values, calibration.floor))
        powers = graph.add("Exp", graph.add("Mul", logs, calibration.power))
        odds = graph.add("Mul", powers, calibration.scales)
        values = graph.add("Div", odds, graph.add("ReduceSum", odds, [1]))
    outputs = _add_outputs(graph, model, values)

    return helper.make_model(
        helper.make_graph(graph.nodes, "whytree", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(ML_DOMAIN, _ML_OPSET)],
        ir_version=_IR_VERSION,
        producer_name="whytree",
        producer_version=__version__,
        doc_string=introduction(model),
    )


def _with_word_columns(flat: FlatModel, inputs: list[Input]) -> FlatModel:
    """The same model, with each test of a word as a threshold on that word's own column of the matrix."""
    asked = [(place, word) for place, given in enumerate(inputs) for word in given.words or [None]]
    columns = {question: column for column, question in enumerate(asked)}
    tests = [
        test if test.word is None else Test(columns[test.place, test.word], PRESENT, (), False) for test in flat.tests
    ]
    return replace(flat, tests=tests)


def _add_mean_votes(graph: GraphBuilder, flat: FlatModel, matrix: str) -> str:
    """Add the mean of the trees' votes for each row of a matrix of codes.

    The ensemble only finds each tree's leaf. The votes are then added in float64 and in order, so that ties fall as
    they do in `predict`.
    """
    n_trees = len(flat.roots)
    attributes = ensemble_attributes(graph, flat)
    leaves = graph.add("TreeEnsembleRegressor", matrix, domain=ML_DOMAIN, n_targets=n_trees, **attributes)
    leaves = graph.add("Cast", graph.add("Transpose", leaves), to=graph.onnx.TensorProto.INT64)
    votes = graph.add("Identity", flat.votes)  # so that the graph holds them once

    def votes_of(tree: int) -> str:
        return graph.add("Gather", votes, graph.add("Gather", leaves, tree))

    total = votes_of(0)
    for tree in range(1, n_trees):
        total = graph.add("Add", total, votes_of(tree))
    return graph.add("Div", total, float(n_trees))


def _add_label(graph: GraphBuilder, model: Model, probabilities: str) -> str:
    """Add the place of the class that the decision rule gives each row."""
    rule = exported_rule(model)
    if isinstance(rule, FromThreshold):
        reaches = graph.add("GreaterOrEqual", graph.add("Gather", probabilities, rule.label, axis=1), rule.threshold)
        others = np.delete(np.arange(model.outcome.width), rule.label)
        likeliest = graph.add("ArgMax", graph.add("Gather", probabilities, others, axis=1), axis=1, keepdims=0)
        return graph.add("Where", reaches, rule.label, graph.add("Gather", others, likeliest))
    scores = graph.add("Mul", probabilities, rule.costs) if isinstance(rule, ByCosts) else probabilities
    return graph.add("ArgMax", scores, axis=1, keepdims=0)


def _add_outputs(graph: GraphBuilder, model: Model, values: str) -> list[Any]:
    """Add the graph's outputs, and return their descriptions."""
    outcome = model.outcome
    helper = graph.onnx.helper
    double = graph.onnx.TensorProto.DOUBLE
    if outcome.classes is None:
        prediction = graph.add("Squeeze", values, [1], name="prediction")
        return [helper.make_tensor_value_info(prediction, double, ["rows"])]
    labels = np.array(outcome.class_names, object) if outcome.classes.dtype.kind in "OU" else outcome.classes
    prediction = graph.add("Gather", labels, _add_label(graph, model, values), name="prediction")
    probabilities = graph.add("Identity", values, name="probabilities")
    return [
        helper.make_tensor_value_info(prediction, helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
        helper.make_tensor_value_info(probabilities, double, ["rows", len(labels)]),
    ]
