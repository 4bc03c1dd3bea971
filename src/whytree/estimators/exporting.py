"""The methods by which an estimator is put to work elsewhere."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from whytree.display import Text
from whytree.estimators.base import Estimator
from whytree.estimators.outputs import one_target
from whytree.export.dot import tree_dot
from whytree.export.onnx import to_onnx
from whytree.export.python import to_python
from whytree.export.sql import to_sql
from whytree.model.file import save_model

if TYPE_CHECKING:
    from onnx import ModelProto

_HOW_TO_SEE_ALL = "The string holds all of it: print() it, or write it to a file."


class Exporting(Estimator):
    """The estimators' methods that write a model as a file, a query, a program or a graph."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `whytree.load` and the `whytree` command can both open.

        path: the file to write. By custom its name ends in ".whytree". A file that is already there is replaced.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.save("model.whytree")
            >>> whytree.load("model.whytree").predict({"age": [60]}).tolist()
            ['yes']
        """
        save_model(self._model(), path)

    @one_target
    def to_sql(self, table: str | Sequence[str] = "t", dialect: str = "sqlite") -> str:
        """Return the model as one SQL query, so that a database can predict without Python.

        The query selects all of the table's columns, then `prediction` and, for classes, `probability_<class>`.

        table: the table that the query reads, such as "customers" or "sales.customers". If a name has a dot in it, give
            the parts as a list, such as ["sales", "customers.2024"].
        dialect: the database: "sqlite", "duckdb" or "postgresql".

        Example:
            >>> import sqlite3
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> database = sqlite3.connect(":memory:")
            >>> _ = database.execute("CREATE TABLE people AS SELECT 60 AS age")
            >>> database.execute(model.to_sql("people")).fetchall()
            [(60, 'yes', 0.0, 1.0)]
            >>> database.close()
        """
        return Text(to_sql(self._model(), table, dialect), _HOW_TO_SEE_ALL)

    @one_target
    def to_onnx(self) -> "ModelProto":
        """Return the model as an `onnx.ModelProto`, which ONNX Runtime can run. Write it to a file with `onnx.save`.

        It has an input for each column, and the outputs `prediction` and, for classes, `probabilities`. It needs the
        package onnx, which whytree's extra [onnx] installs.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> graph = model.to_onnx().graph
            >>> [each.name for each in graph.input], [each.name for each in graph.output]
            (['age'], ['prediction', 'probabilities'])
        """
        return to_onnx(self._model())

    @one_target
    def to_python(self) -> str:
        """Return the model as the source of a Python module, which needs only the standard library.

        The module has a function `predict(row)`, where a row is a dict from column name to value. Write the source to a
        .py file, and import that.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> module = {}
            >>> exec(model.to_python(), module)
            >>> module["predict"]({"age": 60})
            'yes'
        """
        return Text(to_python(self._model()), _HOW_TO_SEE_ALL)

    @one_target
    def to_dot(self, max_depth: int | None = None, *, tree: int = 0) -> str:
        """Return a tree in the DOT language, for Graphviz to draw. `to_svg` draws one without Graphviz.

        max_depth: how many levels of splits to include. By default, all of them.
        tree: for a forest, which of its trees, counting from 0.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.to_dot().splitlines()[0]
            'digraph tree {'
        """
        return Text(tree_dot(self._model(), tree, max_depth), _HOW_TO_SEE_ALL)
