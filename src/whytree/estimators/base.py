"""What the four estimators share: fitting, predicting and saving."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import fields, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.learn.fitting import Fit, fit
from whytree.model.file import save_model
from whytree.model.model import Model
from whytree.model.scores import score_of
from whytree.model.settings import Settings
from whytree.table.frames import frame_of, is_dask
from whytree.table.table import Table
from whytree.table.target import Target, read_target
from whytree.threads import thread_count, watched, watcher

# scikit-learn's options that whytree lacks. Each is accepted only at the value that turns it off.
_LACKING = {"monotonic_cst": None, "warm_start": False}
_FLOAT = np.dtype(np.float64)


class Estimator(BaseEstimator):
    _forest: ClassVar[bool]
    _classify: ClassVar[bool]
    n_jobs: int | None
    random_state: Any
    categorical_features: Any
    model_: Model
    # Under scikit-learn's metadata routing, groups that are meant for a splitter are not an error here.
    __metadata_request__fit: ClassVar = {"groups": False}

    def _keep(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a table: NumPy, lists, pandas, Polars or Arrow, with its text, dates and blanks as they are.

        Rows with the same value in `groups`, such as one customer's, are held out or drawn together.
        """
        if is_dask(X):
            return self._fit_on_cluster(X, y, sample_weight, groups)
        settings, frame = self._settings(), frame_of(X).with_categories(self.categorical_features)
        target = read_target(y, self._classify, frame.rows, sample_weight, groups)
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected; its one column was used"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        with watched(_print_progress if getattr(self, "verbose", 0) else watcher.get()):
            fitted = fit(frame, target, settings, self._threads())
        self._adopt(fitted.model)
        self._adopt_held_out(fitted, target)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's class or number. Columns are matched by name, and categories by value."""
        model = self._model()
        if (
            type(X) is np.ndarray
            and X.shape == (1, self.n_features_in_)
            and X.dtype == _FLOAT
            and model.schema.all_numbers
            and not model.may_meet_rereadings
        ):
            return model.answer_for(X)  # a caller who asks row by row should not wait for the rest
        return self._predicted(X, Model.answers)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for classes, or R² for numbers."""
        values = self._predicted(X, _as_they_are)
        if any(map(is_dask, (values, y, sample_weight))):
            from whytree.cluster.aligning import computed_together

            values, y, sample_weight = computed_together(values, y, sample_weight)
        target = self.model_.target_for(read_target(y, self._classify, len(values), sample_weight))
        return score_of(values, target, "given").value

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `whytree.load` and the command both open."""
        save_model(self._model(), path)

    def with_names(self, names: Iterable[Any]) -> Self:
        """A copy whose columns have these names, such as an encoder's `get_feature_names_out()`."""
        model, renamed = self._model(), copy(self)
        renamed._adopt(replace(model, schema=model.schema.renamed([str(name) for name in names])))
        return renamed

    @property
    def tree_(self) -> NoReturn:
        raise AttributeError(
            "whytree has no tree_, since a split may be on categories or blanks; use to_text(), rules(), explain(X) or "
            "to_svg(), and shap_values(X) in place of shap.TreeExplainer"
        )

    def _paths(self, X: Any) -> list[Any]:
        """For each tree, a sparse matrix of the nodes that each row passes."""
        found = []
        for tree, nodes in zip(
            self._model().trees, self.model_.walker.leaves(self._table(X), self._threads()).T, strict=True
        ):
            ends = np.cumsum(tree.depths[nodes] + 1)
            passed, places = np.zeros(ends[-1] if len(ends) else 0, np.int64), ends - 1
            while len(nodes):
                passed[places] = nodes
                nodes, places = tree.parents[nodes[nodes > 0]], places[nodes > 0] - 1
            found.append(
                csr_matrix((np.ones(len(passed), np.int64), passed, np.append(0, ends)), (len(ends), len(tree)))
            )
        return found

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity."""
        return self._model().impurity_importances

    def _fit_on_cluster(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        from whytree.cluster.aligning import aligned
        from whytree.cluster.fitting import fit_on_cluster

        for given, what in (
            (groups is not None, "groups"),
            (callable(getattr(self, "oob_score", None)), "a function for oob_score"),
            (np.ndim(self.categorical_features) > 0, "a list of categorical_features"),
        ):
            if given:
                raise WhytreeError(f"{what} is not supported on a cluster")
        self._adopt(fit_on_cluster(aligned(X, y, sample_weight), self._classify, self._settings()).model)
        return self

    def _settings(self) -> Settings:
        given = {name: _plain(value) for name, value in vars(self).items()}
        for name, off in _LACKING.items():
            value = given.get(name, off)
            if value is not off and (off is None or value != off):
                raise WhytreeError(f"whytree does not have scikit-learn's option {name}; leave it at {off!r}")
        if callable(given.get("oob_score")):
            given["oob_score"] = True
        given |= {"forest": self._forest, "random_state": _seed(self.random_state)}
        return Settings(**{field.name: given[field.name] for field in fields(Settings) if field.name in given})

    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _holding(self, model: Model) -> Self:
        """As if it had learned this model."""
        self.set_params(**{name: value for name, value in vars(model.settings).items() if name in vars(self)})
        self._adopt(model)
        return self

    def _adopt(self, model: Model) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.model_, self.n_features_in_, self.n_outputs_ = model, len(model.schema), 1
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if model.outcome.classes is not None:
            self.classes_, self.n_classes_ = model.outcome.classes, model.outcome.width
        for name, value in model.chosen.items():
            setattr(self, f"{name}_", value)

    def _adopt_held_out(self, fitted: Fit, target: Target) -> None:
        pass

    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _table(self, X: Any, threads: int = 0, every_column: bool = False) -> Table:
        return self._model().table_for(X, threads or self._threads(), type(self).__name__, every_column=every_column)

    def _table_with_answers(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Table, Target]:
        table = self._table(X, every_column=True)
        return table, self.model_.target_for(read_target(y, self._classify, table.rows, sample_weight, groups))

    def _predicted(self, X: Any, result: Callable[[Model, Array], Array]) -> Array:
        """Lazy, for a Dask table."""
        model, threads = self._model(), self._threads()
        if is_dask(X):
            from whytree.cluster.fitting import lazily

            return lazily(model, X, result)
        return result(model, model.values(self._table(X, threads), threads))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    _classify = True
    score = Estimator.score

    def predict_proba(self, X: Any) -> Array:
        """By row, the probability of each of `classes_`."""
        return self._predicted(X, _as_they_are)

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class Regressor(RegressorMixin, Estimator):
    _classify = False
    score = Estimator.score


def _print_progress(doing: str, done: int, jobs: int) -> None:
    print(f"{doing}: {done / max(jobs, 1):.0%}", file=sys.stderr)


def _as_they_are(model: Model, values: Array) -> Array:
    return values


def _plain(value: Any) -> Any:
    """NumPy's scalars, which a grid of parameters often holds, as Python's."""
    if value is None or type(value) in (int, float, str, bool):
        return value
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise WhytreeError(f"random_state={random_state!r} is not supported; use a whole number from 0, or None")
    return int(random_state)
