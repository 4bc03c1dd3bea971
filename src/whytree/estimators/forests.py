"""The two estimators of a forest."""

from typing import Any

import sklearn.base
import sklearn.ensemble

from whytree.estimators.base import Constraints
from whytree.estimators.ensemble import Ensemble, Metric
from whytree.estimators.outputs import by_target
from whytree.estimators.parameters import with_parameters_described
from whytree.estimators.tasks import Classifier, Regressor
from whytree.model.settings import FOREST_DEFAULTS as DEFAULTS
from whytree.model.settings import ClassWeight


@with_parameters_described
class RandomForestClassifier(Ensemble, Classifier):
    """A random forest that predicts a class, from the votes of many trees.

    It is usually more accurate than one tree, and harder to read. It takes a table as it is, with text, dates and
    blanks, and by default chooses its own settings.

    Example:
        >>> import whytree
        >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
        >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
        >>> forest.predict({"age": [20, 60]}).tolist()
        ['no', 'yes']
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.n_estimators,
        *,
        criterion: str = DEFAULTS.criterion,
        voting: str = DEFAULTS.voting,
        max_features: int | float | str | None = DEFAULTS.max_features,
        min_samples_leaf: int | float | str = DEFAULTS.min_samples_leaf,
        splitter: str = DEFAULTS.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = DEFAULTS.min_samples_split,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = DEFAULTS.bootstrap,
        max_samples: int | float | str | None = DEFAULTS.max_samples,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: Constraints = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def uncalibrated_proba(self, X: Any) -> Any:
        """Return the trees' mean vote for each class, before calibration corrects it. `shap_values` explain this.

        The array has the same shape as that of `predict_proba`.

        X: a table with the columns that the model learned from.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> forest = whytree.RandomForestClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> forest.uncalibrated_proba({"age": [20, 60]}).round(1).tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        return by_target(self._model().mean_votes(self._table(X), self._threads()), self.model_.outcome)


@with_parameters_described
class RandomForestRegressor(Ensemble, Regressor):
    """A random forest that predicts a number, as the mean of many trees' answers.

    It is usually more accurate than one tree, and harder to read. It takes a table as it is, with text, dates and
    blanks, and by default chooses its own settings.

    Example:
        >>> import whytree
        >>> X = {"area": list(range(20, 80))}
        >>> forest = whytree.RandomForestRegressor().fit(X, [500] * 30 + [900] * 30)
        >>> forest.predict({"area": [25, 75]}).round().tolist()
        [500.0, 900.0]
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.n_estimators,
        *,
        criterion: str = "squared_error",
        max_features: int | float | str | None = DEFAULTS.max_features,
        min_samples_leaf: int | float | str = DEFAULTS.min_samples_leaf,
        splitter: str = DEFAULTS.splitter,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: int | float = DEFAULTS.min_samples_split,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = DEFAULTS.bootstrap,
        max_samples: int | float | str | None = DEFAULTS.max_samples,
        oob_score: bool | Metric = DEFAULTS.oob_score,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = DEFAULTS.random_state,
        categorical_features: Any = None,
        time: str | int | None = DEFAULTS.time,
        monotonic_cst: Constraints = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


# shap.TreeExplainer asks for scikit-learn's classes, and then reads only what these have too.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
