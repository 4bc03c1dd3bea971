"""Open a saved model as the estimator that it came from."""

import os
from typing import Any

from whytree.estimators.forests import RandomForestClassifier, RandomForestRegressor
from whytree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from whytree.model.file import load_model


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator that `save` or `whytree fit` wrote. Opening a file runs no code from it."""
    model = load_model(path)
    if model.settings.forest:
        estimator: Any = RandomForestRegressor() if model.outcome.classes is None else RandomForestClassifier()
    else:
        estimator = DecisionTreeRegressor() if model.outcome.classes is None else DecisionTreeClassifier()
    estimator.set_params(**{name: value for name, value in vars(model.settings).items() if name in vars(estimator)})
    estimator._adopt(model)
    return estimator
