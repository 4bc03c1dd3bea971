"""What is to be predicted, and how much each row counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, quoted, warn
from whytree.table.cells import Cells, cells_of, is_from
from whytree.table.frames import as_array, distinct_labels
from whytree.table.schema import Kind, LabelIndex, spelled

MAX_CLASSES = 4096  # `Tree.values` has a column for each class, at every node
_SUSPICIOUS_CLASSES = 1000  # so many are allowed, but are more often IDs or amounts
_LARGEST_WEIGHT = 1e100  # past this, or under its inverse, weights are rescaled so that their sums stay in range


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model predicts: the target's name and its classes."""

    name: str | None
    classes: Array | None  # sorted; None for a number. For several targets, those of each in turn.
    parts: tuple["Outcome", ...] = ()  # if there are several targets, each of them

    @property
    def n_targets(self) -> int:
        return len(self.parts) or 1

    @cached_property
    def spans(self) -> list[slice]:
        """For each target, which of a prediction's numbers are its own."""
        stops = list(accumulate(part.width for part in self.parts or (self,)))
        return list(map(slice, [0, *stops], stops))

    def joint_answers(self, values: Array) -> Array:
        """By row and target, the number or the likeliest class that these predictions for several targets give."""
        by_target = zip(self.parts, self.spans, strict=True)
        answers = [part.classes[values[:, span].argmax(axis=1)] for part, span in by_target if part.classes is not None]
        return side_by_side(answers) if answers else values

    @property
    def subject(self) -> str:
        """The target, as a message calls it."""
        return "the target" if self.name is None else f"the target {quoted(self.name)}"

    @property
    def width(self) -> int:
        """How many numbers a prediction has."""
        return self.n_targets if self.classes is None else len(self.classes)

    @property
    def class_names(self) -> list[str]:
        return [] if self.classes is None else [spelled(label) for label in self.classes.tolist()]

    @property
    def added_names(self) -> list[str]:
        """The names of the columns that hold a prediction, in a file or a query."""
        return ["prediction", *(f"probability_{name}" for name in self.class_names)]


@dataclass(frozen=True, eq=False)
class Target:
    """Each row's true answer, with its weight and its group."""

    outcome: Outcome
    values: Array  # each row's place among the classes, or its number; with a column for each of several targets
    weights: Array | None = None
    groups: Array | None = None  # rows with the same number stay together in all validation, as copies do
    rows_per_case: float = 1.0  # on average; more than 1 if rows have copies
    names: Mapping[str, str] = field(default_factory=dict)  # of the "weight" and "group" columns; "" if they had none
    places: Array | None = None  # each row's line or row in its file, if it came from one
    unit: str = "row"  # what the places count

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.unit} {row + 1 if self.places is None else self.places[row]:,}"

    @cached_property
    def ranks(self) -> Array:
        """Beside each number, its place in its target's order."""
        ranks = np.empty(self.values.shape, np.int32)
        places = np.indices(self.values.shape)[0]
        np.put_along_axis(ranks, np.argsort(self.values, axis=0), places, axis=0)
        return ranks

    @property
    def answers(self) -> Array:
        """Each row's class or number, as it was given."""
        if self.outcome.classes is None:
            return self.values
        if self.outcome.parts:
            return side_by_side([part.answers for part in self.parts()])
        return self.outcome.classes[self.values]

    @property
    def first(self) -> "Target":
        """The first target by itself. Samples and folds are evened out by it."""
        return self._part(0) if self.outcome.parts else self

    def _part(self, place: int) -> "Target":
        values = self.values[:, place]
        if self.outcome.classes is not None:
            values = values - self.outcome.spans[place].start
        return replace(self, outcome=self.outcome.parts[place], values=values)

    def parts(self) -> list["Target"]:
        """Each target by itself."""
        return [self._part(place) for place in range(len(self.outcome.parts))] or [self]

    def take(self, rows: Array) -> "Target":
        by_row = {name: getattr(self, name) for name in ("values", "weights", "groups", "places")}
        return replace(self, **{name: values[rows] for name, values in by_row.items() if values is not None})


def side_by_side(columns: Sequence[Array]) -> Array:
    """Columns of classes as one array, in which none is turned into another kind of value."""
    is_one_kind = len({column.dtype.kind for column in columns}) == 1
    return np.stack(columns, axis=1, dtype=None if is_one_kind else object)


def read_target(y: Any, classify: bool, rows: int, weights: Any = None, groups: Any = None) -> Target:
    """Check the user's y, sample_weight and groups against a table of so many rows, and convert them."""
    name, cells = _target_cells(y, rows)
    subject = Outcome(name, None).subject
    if cells.kind in (Kind.DATE, Kind.DATETIME):
        raise WhytreeError(f"{subject} holds dates; predict a number of days, or give them as text")
    if classify:
        classes, values = _classes(cells, subject)
        blanks = int(np.count_nonzero(values < 0))
    else:
        classes = None
        values = _numbers(cells, subject)
        blanks = int(np.count_nonzero(np.isnan(values)))
    if blanks:
        raise WhytreeError(f"{subject} is blank (NaN) in {counted(blanks, 'row')}; leave those rows out")
    if classes is not None and isinstance(y, np.ndarray) and y.dtype.kind in "US":
        classes = classes.astype(y.dtype)
    given = {"weight": weights, "group": groups}
    names = {role: str(getattr(column, "name", None) or "") for role, column in given.items() if column is not None}
    return Target(Outcome(name, classes), values, read_weights(weights, rows), _read_groups(groups, rows), names=names)


def _is_series(values: Any) -> bool:
    return is_from("polars", "Series", values) or is_from("pandas", "Series", values)


def _read_groups(given: Any, rows: int) -> Array | None:
    """A number for each row's group. A row whose group is blank is a group by itself."""
    if given is None:
        return None
    if not _is_series(given):
        given = as_array(given)
    if given.shape != (rows,):
        raise WhytreeError(f"groups has shape {given.shape}, but X has {counted(rows, 'row')}")
    cells = cells_of(given, "groups").as_categories()
    blank = np.array([label is None for label in (*cells.labels, None)])[cells.values]
    groups = np.where(blank, len(cells.labels) + np.arange(rows), cells.values)
    if rows > 1 and groups.min() == groups.max():
        raise WhytreeError("every row is in the same group, so none can be held out")
    return groups


def numbered(groups: Array) -> Array:
    """The groups numbered from 0, in the order in which they first appear."""
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[places]


def _target_cells(y: Any, rows: int) -> tuple[str | None, Cells]:
    """The name and the cells of y, which may be any library's column or table of one column."""
    if y is None:
        raise WhytreeError("fitting requires y to be passed, but the target y is None")
    if is_from("pyarrow", "ChunkedArray", y) or is_from("pyarrow", "Array", y) or is_from("pyarrow", "Table", y):
        import polars

        y = polars.from_arrow(y)
    if is_from("polars", "DataFrame", y) and y.width == 1:
        y = y.to_series()
    elif is_from("pandas", "DataFrame", y) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    elif is_from("pandas", "Categorical", y):
        y = np.asarray(y)
    if not _is_series(y):
        y = as_array(y)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        if y.ndim != 1:
            raise WhytreeError(f"y must be one column, but has shape {y.shape}")
    if len(y) != rows:
        raise WhytreeError(f"X has {counted(rows, 'row')} but y has {len(y):,}")
    if not rows:
        raise WhytreeError("the table has no rows")
    name = getattr(y, "name", None)
    return None if name in (None, "") else str(name), cells_of(y, "y")


def _classes(cells: Cells, subject: str) -> tuple[Array, Array]:
    """The sorted classes, and each row's index among them, which is -1 for a blank."""
    dtype = cells.values.dtype if cells.kind == Kind.NUMBER and cells.exact is None else None
    if dtype is not None and dtype.kind == "f":
        if np.isinf(cells.values).any():
            raise WhytreeError(f"{subject} holds infinity")
        if (cells.values % 1 > 0).any():
            raise WhytreeError(f"Unknown label type: {subject} is continuous; classes must be text or whole numbers")
    cells = replace(cells.as_categories(), kind=Kind.CATEGORY)
    labels = distinct_labels(cells)
    if len(labels) > MAX_CLASSES:
        raise WhytreeError(
            f"{subject} has {len(labels):,} classes, over the limit of {MAX_CLASSES:,}; "
            "so many usually mean that the wrong column was named"
        )
    if len(labels) >= _SUSPICIOUS_CLASSES:
        warn(f"{subject} has {len(labels):,} classes; so many usually mean that the wrong column was named")
    finder = LabelIndex(labels)
    codes = [-1 if label is None else finder.find(label) for label in cells.labels]
    lookup = np.array([*codes, -1], np.int16)  # a blank's -1 picks the last entry
    has_text = any(isinstance(label, str) for label in labels)
    return np.array(labels, object if has_text else dtype), lookup.take(cells.values)


def _numbers(cells: Cells, subject: str) -> Array:
    values = cells.values
    if cells.kind in (Kind.CATEGORY, Kind.ORDERED):
        try:
            values = np.array([np.nan if label is None else float(label) for label in (*cells.labels, None)])[values]
        except ValueError as error:
            raise WhytreeError(f"{subject} must be numbers for regression, but {error}") from None
    if np.isinf(values).any():
        raise WhytreeError(f"{subject} holds infinity")
    return np.asarray(values, np.float64)


def read_weights(given: Any, rows: int) -> Array | None:
    if given is None:
        return None
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise WhytreeError("sample_weight must be numbers") from None
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise WhytreeError(f"sample_weight has shape {weights.shape}, but X has {counted(rows, 'row')}")
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        name = quoted(given.name) if getattr(given, "name", None) else "sample_weight"
        raise WhytreeError(
            f"{name} must not be negative, infinite or blank, but is {weights[bad[0]]:g} in row {bad[0] + 1:,}"
        )
    if not weights.any():
        raise WhytreeError("every sample_weight is zero")
    largest = weights.max()
    return weights if 1 / _LARGEST_WEIGHT < largest < _LARGEST_WEIGHT else weights / largest
