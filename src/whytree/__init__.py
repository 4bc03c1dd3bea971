"""Decision trees and random forests that take a table as it is, and say why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whytree import forks as _forks  # noqa: F401 - it must see which process first imports whytree
from whytree.errors import ModelFileError, WhytreeError, WhytreeWarning

if TYPE_CHECKING:
    from whytree.estimators.forests import RandomForestClassifier, RandomForestRegressor
    from whytree.estimators.importing import from_sklearn
    from whytree.estimators.loading import load
    from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
    from whytree.files.reading import read_table
    from whytree.impurity import combinatorial_entropy, entropy, gain_ratio, gini, gini_after, information_gain
    from whytree.teach.steps import steps
    from whytree.workflow.compiling import compile_kernels

__version__ = "0.2.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ModelFileError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "WhytreeError",
    "WhytreeWarning",
    "combinatorial_entropy",
    "compile_kernels",
    "entropy",
    "from_sklearn",
    "gain_ratio",
    "gini",
    "gini_after",
    "information_gain",
    "load",
    "read_table",
    "steps",
]

# Names are imported on first use, so that the command does not wait for libraries that it never calls.
_MODULE_OF = {
    "DecisionTreeClassifier": "estimators.trees",
    "DecisionTreeRegressor": "estimators.trees",
    "RandomForestClassifier": "estimators.forests",
    "RandomForestRegressor": "estimators.forests",
    "from_sklearn": "estimators.importing",
    "load": "estimators.loading",
    "read_table": "files.reading",
    "compile_kernels": "workflow.compiling",
    "steps": "teach.steps",
    "combinatorial_entropy": "impurity",
    "entropy": "impurity",
    "gain_ratio": "impurity",
    "gini": "impurity",
    "gini_after": "impurity",
    "information_gain": "impurity",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'whytree' has no attribute {name!r}")
    value = getattr(import_module(f"whytree.{_MODULE_OF[name]}"), name)
    globals()[name] = value  # so that later uses do not come here
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
