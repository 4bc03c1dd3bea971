"""Open a saved model as the estimator that it came from."""

import os
from typing import Any

from whytree.estimators.forests import RandomForestClassifier, RandomForestRegressor
from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.model.file import load_model
from whytree.model.model import Model


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file, and return the fitted estimator that it holds.

    Unlike a pickle, the file can run no code. One that is damaged, or is not a model, raises a `ModelFileError`.

    path: a file that an estimator's `save` or `whytree fit -o` wrote.

    Example:
        >>> import whytree
        >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
        >>> model = whytree.DecisionTreeClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
        >>> model.save("model.whytree")
        >>> whytree.load("model.whytree").predict({"age": [60]}).tolist()
        ['yes']
    """
    return estimator_of(load_model(path))


def estimator_of(model: Model) -> Any:
    """The fitted estimator of the kind that learns such a model."""
    if model.settings.forest:
        estimator: Any = RandomForestRegressor() if model.outcome.classes is None else RandomForestClassifier()
    else:
        estimator = DecisionTreeRegressor() if model.outcome.classes is None else DecisionTreeClassifier()
    return estimator._holding(model)
