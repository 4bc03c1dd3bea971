"""The methods by which an estimator is put to work elsewhere."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whytree.estimators.base import Estimator
from whytree.estimators.outputs import one_target
from whytree.export.dot import tree_dot
from whytree.export.onnx import to_onnx
from whytree.export.python import to_python
from whytree.export.sql import to_sql

if TYPE_CHECKING:
    from onnx import ModelProto


class Exporting(Estimator):
    """The estimators' methods that write a model as a query, a program or a graph."""

    @one_target
    def to_sql(self, table: str | Sequence[str] = "t", dialect: str = "sqlite") -> str:
        """A SELECT that gives the table's columns, then `prediction` and `probability_<class>`.

        table: such as "customers" or "sales.customers". A sequence gives the parts of the name exactly.
        dialect: "sqlite", "duckdb" or "postgresql".
        """
        return to_sql(self._model(), table, dialect)

    @one_target
    def to_onnx(self) -> "ModelProto":
        """An ONNX model with an input for each column. It needs the extra `onnx`."""
        return to_onnx(self._model())

    @one_target
    def to_python(self) -> str:
        """The source of a module with `predict(row)`, which needs only the standard library."""
        return to_python(self._model())

    @one_target
    def to_dot(self, max_depth: int | None = None, *, tree: int = 0) -> str:
        """The tree, or one of a forest's, for Graphviz."""
        return tree_dot(self._model(), tree, max_depth)
