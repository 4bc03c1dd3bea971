"""Build an ONNX graph one operator at a time."""

from typing import Any

import numpy as np

from whytree.errors import import_optional
from whytree.table.schema import unused_name

ML_DOMAIN = "ai.onnx.ml"


class GraphBuilder:
    """The nodes and constants of a graph so far. Each value in it is known by a name."""

    def __init__(self) -> None:
        self.onnx = import_optional("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: set[str] = set()

    def new_name(self, wanted: str | None = None) -> str:
        """A name that no other value has, as close to the wanted one as can be."""
        name = unused_name(wanted or f"_{len(self._names)}", self._names)
        self._names.add(name)
        return name

    def tensor(self, values: Any, name: str | None = None) -> Any:
        return self.onnx.numpy_helper.from_array(np.asarray(values), name)

    def add(self, operator: str, *inputs: Any, name: str | None = None, n_outputs: int = 1, **attributes: Any) -> str:
        """Add a node, and return the name of its first output. An input that is not a value's name is a constant."""
        input_names = [given if isinstance(given, str) else self._add_constant(given) for given in inputs]
        outputs = [self.new_name(name) for _ in range(n_outputs)]
        self.nodes.append(self.onnx.helper.make_node(operator, input_names, outputs, **attributes))
        return outputs[0]

    def _add_constant(self, values: Any) -> str:
        name = self.new_name()
        self.constants.append(self.tensor(values, name))
        return name
