"""What the four estimators share: fitting, predicting and saving."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.explain.dependence import dependence_at
from whytree.learn.fitting import Fit
from whytree.model.decision import LIKELIEST, DecisionRule, carried_over, cost_rule, threshold_rule
from whytree.model.file import save_model
from whytree.model.intervals import DEFAULT_COVERAGE
from whytree.model.model import Model
from whytree.model.scores import score_of, widened
from whytree.model.joint import model_for_target, target_place
from whytree.model.monotonic import with_columns_renamed
from whytree.table.joint import read_targets
from whytree.estimators.outputs import by_target, describe_outputs, one_target
from whytree.model.settings import Settings
from whytree.model.tree import Tree
from whytree.table.frames import Frame, frame_of, is_dask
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
        """Learn from a table: NumPy, lists, pandas, Polars or Arrow, with its text, dates and blanks as they are.

        Rows with the same value in `groups`, such as one customer's, are held out or drawn together.
        `y` may have a column for each of several targets, which then share the same splits.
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
        """Each row's class or number. Columns are matched by name, and categories by value."""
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
        """Accuracy for classes, or R² for numbers.

        For several targets it is the share of rows in which every class is right, or the mean of each number's R².
        """
        values = self._predicted(X, _as_they_are)
        if any(map(is_dask, (values, y, sample_weight))):
            from whytree.cluster.aligning import computed_together

            values, y, sample_weight = computed_together(values, y, sample_weight)
        target = self.model_.target_for(read_targets(y, self._classify, len(values), sample_weight))
        if target.outcome.parts:
            values = widened(values, self.model_.outcome, target.outcome)
        return score_of(values, target, "given", self.model_.labels(values)).value

    def read_table(self, path: str | os.PathLike[str], **options: Any) -> "pl.DataFrame":
        """The model's columns from a file of new rows, read as `whytree predict` reads them.

        Where the file leaves its decimal mark or its order of day and month in doubt, the training file's is used. The
        options are those of `whytree.read_table`.
        """
        from whytree.table.sheet import ReadOptions
        from whytree.workflow.new_rows import sheet_for, typed_for

        reading = ReadOptions(**options)
        return typed_for(self._model(), sheet_for(self._model(), Path(path), reading), reading)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `whytree.load` and the command both open."""
        save_model(self._model(), path)

    def with_names(self, names: Iterable[Any]) -> Self:
        """A copy whose columns have these names, such as an encoder's `get_feature_names_out()`."""
        model = self._model()
        schema = model.schema.renamed([str(name) for name in names])
        settings = with_columns_renamed(model.settings, model.schema, schema)
        return self._copy_with(replace(model, schema=schema, settings=settings))

    def for_target(self, target: str | int) -> Self:
        """For one of several targets, by its name or place: a model with the same splits and the same answers for it.

        It can be explained, evaluated and exported like any other.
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

    def _paths(self, X: Any) -> list[Any]:
        """For each tree, a sparse matrix of the nodes that each row passes."""
        model = self._model()
        leaves = model.walker.leaves(self._table(X), self._threads())
        return [_paths_to(reached, tree) for tree, reached in zip(model.trees, leaves.T, strict=True)]

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity."""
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


class Classifier(ClassifierMixin, Estimator):
    _classify = True
    score = Estimator.score

    def predict_proba(self, X: Any) -> Any:
        """By row, the probability of each of `classes_`. For several targets it is a list, with an array for each."""
        return by_target(self._predicted(X, _as_they_are), self.model_.outcome)

    def predict_log_proba(self, X: Any) -> Any:
        with np.errstate(divide="ignore"):
            return by_target(np.log(self._predicted(X, _as_they_are)), self.model_.outcome)

    @one_target
    def with_threshold(self, label: Any, threshold: float) -> Self:
        """A copy that gives this class wherever its probability is at least the threshold.

        Elsewhere it gives the likeliest of the other classes. Its probabilities are the same. With class weights, the
        threshold is on the weighted probability that `predict_proba` gives. A clone or a new fit keeps the rule.
        """
        model = self._model()
        return self._copy_with(replace(model, decision=threshold_rule(model.outcome, label, threshold)))

    @one_target
    def with_costs(self, costs: Mapping[Any, float]) -> Self:
        """A copy that gives the class whose probability times its cost is the largest.

        A cost is that of missing the class, and is 1 unless it is given. The probabilities are the same. A clone
        or a new fit keeps the rule, and `with_costs({})` takes any rule away.
        """
        model = self._model()
        return self._copy_with(replace(model, decision=cost_rule(model.outcome, costs)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, Estimator):
    _classify = False
    score = Estimator.score

    @one_target
    def predict_interval(self, X: Any, coverage: float = DEFAULT_COVERAGE) -> Array:
        """By row, the low and the high end of a range that holds the true number with the chance `coverage`.

        It is wider where the model is less sure. It was measured on held-out rows, and on later ones if there is time.
        """
        model = self._model()
        if is_dask(X):
            raise WhytreeError("predict_interval does not take a Dask table; give it a part, or use map_partitions")
        table = self._table(X)
        warn_of_novelty(model, table)
        return model.ranges(table, coverage, self._threads())

    def _compute_partial_dependence_recursion(self, grid: Array, target_features: Array) -> Array:
        """By point of the grid, the dependence on these columns. scikit-learn's `partial_dependence` calls this."""
        model = self._model()
        given = dict(zip(np.asarray(target_features).tolist(), np.transpose(grid), strict=True))
        blanks = np.full(len(grid), np.nan)
        points = Frame(len(grid), len(model.schema), None, lambda place: given.get(place, blanks))
        by_point = dependence_at(model, self._table(points), np.asarray(target_features))
        return by_point.T if model.outcome.parts else by_point[:, 0]


def _in_native_order(model: Model) -> Model:
    """A model that was pickled on a machine whose bytes are in the other order, as the kernels can read it."""

    def native(array: Array) -> Array:
        return array.astype(array.dtype.newbyteorder("="))

    return replace(model, packs=tuple(type(packed)(*map(native, packed)) for packed in model.packs))


def _paths_to(leaves: Array, tree: Tree) -> Any:
    """A sparse matrix, by row and node, of the nodes on the way to each row's leaf."""
    ends = np.cumsum(tree.depths[leaves] + 1)
    passed = np.zeros(ends[-1] if len(ends) else 0, np.int64)
    nodes = leaves
    places = ends - 1
    while len(nodes):  # up a level at a time, filling each row's path from its end
        passed[places] = nodes
        has_parent = nodes > 0
        nodes = tree.parents[nodes[has_parent]]
        places = places[has_parent] - 1
    return csr_matrix((np.ones(len(passed), np.int64), passed, np.append(0, ends)), (len(ends), len(tree)))


def _print_progress(doing: str, done: int, jobs: int) -> None:
    print(f"{doing}: {done / max(jobs, 1):.0%}", file=sys.stderr)


def _as_they_are(model: Model, values: Array) -> Array:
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
