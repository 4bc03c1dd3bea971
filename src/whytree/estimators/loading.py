"""Open a saved model as the estimator that it came from."""

import os
from typing import Any

from whytree.estimators.forests import RandomForestClassifier, RandomForestRegressor
from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.model.file import load_model
from whytree.model.model import Model


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator that `save` or `whytree fit` wrote. Opening a file runs no code from it."""
    return estimator_of(load_model(path))


def estimator_of(model: Model) -> Any:
    """The fitted estimator of the kind that learns such a model."""
    if model.settings.forest:
        estimator: Any = RandomForestRegressor() if model.outcome.classes is None else RandomForestClassifier()
    else:
        estimator = DecisionTreeRegressor() if model.outcome.classes is None else DecisionTreeClassifier()
    return estimator._holding(model)
