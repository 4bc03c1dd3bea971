"""What the four estimators share: fitting, predicting, and holding a model."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted
from whytree.estimators.outputs import describe_outputs
from whytree.learn.fitting import Fit
from whytree.model.decision import LIKELIEST, DecisionRule, carried_over
from whytree.model.joint import model_for_target, target_place
from whytree.model.model import Model
from whytree.model.monotonic import with_columns_renamed
from whytree.model.scores import score_of, widened
from whytree.model.settings import Settings
from whytree.table.frames import as_rows, frame_of, is_dask
from whytree.table.joint import read_targets
from whytree.table.table import Table
from whytree.table.target import Outcome, Target, read_target
from whytree.threads import thread_count, watched, watcher
from whytree.workflow.fitting import TrainingData, fit_model, with_file_conventions
from whytree.workflow.novelty import is_ordinary, warn_of_novelty

if TYPE_CHECKING:
    import polars as pl

_FROM_THE_FIT = {"oob_score_", "oob_decision_function_", "oob_prediction_", "agreement_", "_draws"}
_CACHES = ("_laid_out", "_members")  # each is made from the model when it is first asked for
_FLOAT = np.dtype(np.float64)
SEEDS = 2**31 - 1  # as many as scikit-learn draws its seeds from

Constraints: TypeAlias = Sequence[int] | Array | Mapping[Any, int] | None


class SparseTargetError(WhytreeError, TypeError):
    """y is a sparse matrix. scikit-learn's trees raise a TypeError for that, and its forests a ValueError."""


class Estimator(BaseEstimator):
    """A model behind scikit-learn's conventions. The work is done in `workflow`, as it is for the command."""

    _forest: ClassVar[bool]
    _classify: ClassVar[bool]
    n_jobs: int | None
    random_state: Any
    categorical_features: Any
    model_: Model
    _rule: tuple[DecisionRule, Outcome] | None = None  # any threshold or costs, which outlast a clone and a new fit
    # Under scikit-learn's metadata routing, groups that are meant for a splitter are not an error here.
    __metadata_request__fit: ClassVar = {"groups": False}

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's parameters unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a table of examples, and return this estimator.

        X: the table, with a row for each example. It may be a pandas, Polars, Arrow or Dask table, a dict of columns, a
            list of rows, a NumPy array or a sparse matrix. Text, dates and blanks need no preparing.
        y: the answer for each row: a class for a classifier, or a number for a regressor. To predict several targets
            with the same splits, give a column for each.
        sample_weight: how much each row counts. By default they all count the same.
        groups: a label for each row, such as a customer's ID. Rows with the same label stay together whenever rows are
            held out or drawn, so that the model is not judged on customers that it has already seen.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, None, 28, 30, 50, 52, 55, 58, 60], "home": ["rent", "own"] * 5}
            >>> model = whytree.DecisionTreeClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> model.predict({"age": [58], "home": ["own"]}).tolist()
            ['yes']
        """
        if is_dask(X):
            return self._fit_on_cluster(X, y, sample_weight, groups)
        if issparse(y):
            raise SparseTargetError("y is a sparse matrix, which only X may be; give y.toarray()")
        settings = self._settings()
        frame = frame_of(X).with_categories(self.categorical_features)
        target = read_targets(y, self._classify, frame.rows, sample_weight, groups)
        if len(getattr(y, "shape", ())) == 2 and not target.outcome.parts:
            message = "A column-vector y was passed when a 1d array was expected; its one column was used"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        with watched(_print_progress if getattr(self, "verbose", 0) else watcher.get()):
            self._learn(TrainingData(frame, target), settings)
        return self

    def _learn(self, data: TrainingData, settings: Settings) -> None:
        self._adopt_fit(fit_model(data, settings, self._threads()), data.target)

    def predict(self, X: Any) -> Array:
        """Predict a class or a number for each row, as a NumPy array.

        X: the rows, in any form that `fit` takes. Columns are matched by name, so their order and any extra ones do not
            matter. Columns that have no names are matched by position.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.predict({"age": [20, 60]}).tolist()
            ['no', 'yes']
        """
        model = self._model()
        if (
            type(X) is np.ndarray
            and X.shape == (1, self.n_features_in_)
            and X.dtype == _FLOAT
            and model.schema.all_numbers
            and not model.may_meet_rereadings
        ):
            row = X.copy()  # a caller who asks row by row should not wait for a Table to be made
            row.setflags(write=False)  # or the kernels would be compiled again
            if is_ordinary(model, row):
                return model.answer_for(row)
        return self._predicted(X, Model.answers)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions for these rows: by accuracy for a classifier, or by R² for a regressor.

        With several targets, it is the share of rows in which every class is right, or the mean of the targets' R².
        The score is too good on rows that the model learned from. `evaluate` judges those fairly, and says much more.

        X: a table with the columns that the model learned from.
        y: the true answer for each row.
        sample_weight: how much each row counts. By default they all count the same.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> model.score({"age": [20, 30, 50, 60]}, ["no", "yes", "yes", "yes"])
            0.75
        """
        values = self._predicted(X, values_as_they_are)
        if any(map(is_dask, (values, y, sample_weight))):
            from whytree.cluster.aligning import computed_together

            values, y, sample_weight = computed_together(values, y, sample_weight)
        target = self.model_.target_for(read_targets(y, self._classify, len(values), sample_weight))
        if target.outcome.parts:
            values = widened(values, self.model_.outcome, target.outcome)
        return score_of(values, target, "given", self.model_.labels(values)).value

    def read_table(self, path: str | os.PathLike[str], **options: Any) -> "pl.DataFrame":
        r"""Read a file of new rows for this model, and return the model's columns as a Polars DataFrame.

        Unlike `whytree.read_table`, it gives each column the type that it had in training. If the file leaves its
        decimal mark or its order of day and month in doubt, those of the training file are used.

        path: the file to read, in any format that `whytree.read_table` takes.
        options: any of that function's options, such as `separator=";"`.

        Example:
            >>> import whytree
            >>> X = {"age": [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]}
            >>> y = ["no"] * 5 + ["yes"] * 5
            >>> model = whytree.DecisionTreeClassifier().fit(X, y)
            >>> with open("new.csv", "w") as file:
            ...     print("name,age", "Ann,20", "Bob,60", sep="\n", file=file)
            >>> model.predict(model.read_table("new.csv")).tolist()
            ['no', 'yes']
        """
        from whytree.table.sheet import ReadOptions
        from whytree.workflow.new_rows import sheet_for, typed_for

        reading = ReadOptions(**options)
        return typed_for(self._model(), sheet_for(self._model(), Path(path), reading), reading)

    def with_names(self, names: Iterable[Any]) -> Self:
        """Return a copy of the model whose columns have these names.

        Use it after fitting to an array, so that explanations say "age" and not "x0".

        names: a name for each column, in order, such as an encoder's `get_feature_names_out()`.

        Example:
            >>> import whytree
            >>> X = [[age] for age in [20, 22, 25, 28, 30, 50, 52, 55, 58, 60]]
            >>> model = whytree.DecisionTreeClassifier().fit(X, ["no"] * 5 + ["yes"] * 5)
            >>> model.with_names(["age"]).explain({"age": 60})[0].reasons[0].text
            'age is over 40 (it is 60)'
        """
        model = self._model()
        schema = model.schema.renamed([str(name) for name in names])
        settings = with_columns_renamed(model.settings, model.schema, schema)
        return self._copy_with(replace(model, schema=schema, settings=settings))

    def for_target(self, target: str | int) -> Self:
        """From a model that predicts several targets, return a model of just one of them.

        It has the same splits, and gives the same answers for that target. Most of the methods that explain, evaluate
        or export a model need one target, so call this first.

        target: the target's name, or its position counting from 0.

        Example:
            >>> import whytree
            >>> y = [[10, 1], [10, 1], [30, 5], [30, 5]]
            >>> model = whytree.DecisionTreeRegressor().fit({"age": [22, 25, 47, 52]}, y)
            >>> model.for_target(1).predict({"age": [25, 50]}).tolist()
            [1.0, 5.0]
        """
        model = self._model()
        return copy(self)._holding(model_for_target(model, target_place(model, target)))

    def _copy_with(self, model: Model) -> Self:
        """A copy of this estimator that holds a changed model, and keeps what only the fit could tell it."""
        changed = copy(self)
        changed._adopt(model)
        for name in _FROM_THE_FIT & vars(self).keys():
            setattr(changed, name, getattr(self, name))
        return changed

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity, as in scikit-learn. The shares add up to 1.

        It flatters columns that have many different values, such as IDs. `importance` does not.
        """
        return self._model().impurity_importances

    def _fit_on_cluster(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        from whytree.cluster.aligning import aligned
        from whytree.workflow.on_cluster import fit_partitions

        for given, what in (
            (groups is not None, "groups"),
            (getattr(y, "shape", ())[1:] > (1,), "a y with several targets"),
            (getattr(self, "warm_start", False), "warm_start"),
            (callable(getattr(self, "oob_score", None)), "a function for oob_score"),
            (np.ndim(self.categorical_features) > 0, "a list of categorical_features"),
        ):
            if given:
                raise WhytreeError(f"{what} is not supported on a cluster")
        fitted = fit_partitions(aligned(X, y, sample_weight), self._classify, self._settings())
        self._adopt(self._with_rule(with_file_conventions(fitted).model))
        return self

    def _with_rule(self, model: Model) -> Model:
        """A model that was just learned, with this estimator's threshold or costs."""
        return model if self._rule is None else replace(model, decision=carried_over(*self._rule, model.outcome))

    def _settings(self) -> Settings:
        """The parameters, as the learner takes them."""
        given = {name: _plain(value) for name, value in vars(self).items()}
        if callable(given.get("oob_score")):
            given["oob_score"] = True
        given |= {"forest": self._forest, "random_state": _seed(self.random_state)}
        return Settings(**{field.name: given[field.name] for field in fields(Settings) if field.name in given})

    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _holding(self, model: Model) -> Self:
        """This estimator, changed to be as if it had learned the model."""
        self.set_params(**{name: value for name, value in vars(model.settings).items() if name in vars(self)})
        self._adopt(model)
        return self

    def _adopt(self, model: Model) -> None:
        """Set the fitted attributes from a model, in place of any from an earlier fit."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        for name in _CACHES:
            self.__dict__.pop(name, None)
        self.model_ = model
        self._rule = None if model.decision is LIKELIEST else (model.decision, model.outcome)
        self.n_features_in_ = len(model.schema)
        self.time_ = model.time_column if model.training.is_in_time else None
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        describe_outputs(self, model.outcome)
        for name, value in model.chosen.items():
            setattr(self, f"{name}_", value)

    def _adopt_fit(self, fitted: Fit, target: Target) -> None:
        """Set the fitted attributes from a fit to this target."""
        self._adopt(self._with_rule(fitted.model))

    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _table(self, X: Any, threads: int = 0, every_column: bool = False) -> Table:
        return self._model().table_for(X, threads or self._threads(), type(self).__name__, every_column=every_column)

    def _one_row(self, row: Any) -> Table:
        table = self._table(as_rows(row), every_column=True)
        if table.rows != 1:
            raise WhytreeError(f"give one row, not {counted(table.rows, 'row')}")
        return table

    def _table_with_answers(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> tuple[Table, Target]:
        table = self._table(X, every_column=True)
        return table, self.model_.target_for(read_target(y, self._classify, table.rows, sample_weight, groups))

    def _predicted(self, X: Any, result: Callable[[Model, Array], Array]) -> Array:
        """The `result` of the model's values for these rows. It is lazy for a Dask table."""
        model = self._model()
        threads = self._threads()
        if is_dask(X):
            from whytree.cluster.fitting import predict_lazily

            return predict_lazily(model, X, result)
        table = self._table(X, threads)
        warn_of_novelty(model, table)
        return result(model, model.values(table, threads))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _CACHES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state and not self.model_.packs[0].nodes.dtype.isnative:
            self.model_ = _in_native_order(self.model_)

    def __sklearn_clone__(self) -> Self:
        unfitted: Self = super().__sklearn_clone__()
        if self._rule is not None:
            unfitted._rule = self._rule
        return unfitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags


def _in_native_order(model: Model) -> Model:
    """A model that was pickled on a machine whose bytes are in the other order, as the kernels can read it."""

    def native(array: Array) -> Array:
        return array.astype(array.dtype.newbyteorder("="))

    return replace(model, packs=tuple(type(packed)(*map(native, packed)) for packed in model.packs))


def _print_progress(doing: str, done: int, jobs: int) -> None:
    print(f"{doing}: {done / max(jobs, 1):.0%}", file=sys.stderr)


def values_as_they_are(model: Model, values: Array) -> Array:
    """For `_predicted`: the probabilities or numbers themselves, and not the answers that follow from them."""
    return values


def _plain(value: Any) -> Any:
    """NumPy's scalars, which a grid of parameters often holds, as Python's."""
    if value is None or type(value) in (int, float, str, bool):
        return value
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _seed(random_state: Any) -> int:
    """A whole number from any `random_state` that scikit-learn takes."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(SEEDS))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(SEEDS))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise WhytreeError(f"random_state={random_state!r} is not supported; use a whole number from 0, or None")
    return int(random_state)
