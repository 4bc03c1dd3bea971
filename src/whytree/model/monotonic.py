"""Monotonic constraints: the columns with which a model's answer may only rise, or only fall."""

import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, did_you_mean, quoted
from whytree.features.feature import Features
from whytree.model.settings import Settings
from whytree.table.schema import Kind, LabelIndex, Schema
from whytree.table.target import Outcome

_MEANINGS = "1 to rise, -1 to fall or 0 for no constraint"


class Constraints(NamedTuple):
    """What must be known of a table's features to constrain a tree on them."""

    directions: Array  # by feature
    n_categories: Array  # by feature; 0 unless its categories have no order
    n_dense: int


def constraints_on(features: Features, directions: Array) -> Constraints:
    """The constraints for these directions, which are by column."""
    by_feature = np.zeros(len(features), np.int8)
    by_feature[: len(directions)] = directions
    n_categories = np.zeros(len(features), np.int64)
    for number in () if features.schema.all_numbers else range(features.n_dense):
        if features[number].kind == Kind.CATEGORY:
            n_categories[number] = features[number].category_count
    return Constraints(by_feature, n_categories, features.n_dense)


def directions_of(settings: Settings, schema: Schema, outcome: Outcome) -> Array | None:
    """By column: 1 if the number or the second class's chance may only rise with it, -1 if only fall, or else 0.

    It is None if no column is constrained. Constraints that make no sense for this table raise a WhytreeError.
    """
    if settings.monotonic_cst is None:
        return None
    directions = _as_given(settings.monotonic_cst, schema)
    if not directions.any():
        return None
    _check_outcome(outcome)
    if not schema.all_numbers:
        for place in np.flatnonzero(directions).tolist():
            _check_column(schema, place)
    has_one_class = outcome.classes is not None and outcome.width == 1  # whose chance is always 1
    return None if has_one_class else directions


def plain_constraints(settings: Settings, schema: Schema) -> dict[str, int] | list[int] | None:
    """The constraints as JSON can hold them: by name if they were given so, and otherwise by place."""
    if settings.monotonic_cst is None:
        return None
    directions = _as_given(settings.monotonic_cst, schema)
    if not _is_by_name(settings.monotonic_cst):
        return list(directions.tolist())
    return {schema.names[place]: int(directions[place]) for place in np.flatnonzero(directions).tolist()}


def with_columns_renamed(settings: Settings, old: Schema, new: Schema) -> Settings:
    """The settings, with any constraints that name their columns naming them as the new schema does."""
    constraints = plain_constraints(settings, old)
    if not isinstance(constraints, dict):
        return settings
    new_names = dict(zip(old.names, new.names, strict=True))
    return replace(settings, monotonic_cst={new_names[name]: way for name, way in constraints.items()})


def _is_by_name(given: Any) -> bool:
    """Whether constraints are a dict, or a pandas Series that is labelled with names."""
    if isinstance(given, Mapping):
        return True
    return hasattr(given, "items") and all(isinstance(name, str) for name, _ in given.items())


def _as_given(given: Any, schema: Schema) -> Array:
    """By column, the direction that the user gave."""
    if _is_by_name(given):
        return _by_name(given, schema)
    if isinstance(given, str | bytes | set | frozenset) or not hasattr(given, "__len__"):
        raise WhytreeError(
            f"monotonic_cst={given!r} is not supported; use a dict by column name or a list with an entry for each "
            f"column, of {_MEANINGS}"
        )
    if len(given) != len(schema):
        entries = counted(len(given), "entry", "entries")
        raise WhytreeError(
            f"monotonic_cst has {entries}, but the table has {counted(len(schema), 'column')}; give one for each, or a "
            "dict by column name"
        )
    return np.array([_direction(way, name) for way, name in zip(given, schema.names, strict=True)], np.int8)


def _by_name(given: Mapping[Any, Any], schema: Schema) -> Array:
    directions = np.zeros(len(schema), np.int8)
    names = LabelIndex(schema.names)
    for name, way in given.items():
        place = names.find(name if schema.named or isinstance(name, str) else f"x{name}")
        if place < 0:
            hint = did_you_mean(str(name), schema.names) if schema.named else "; its columns are numbered from 0"
            raise WhytreeError(f"monotonic_cst names {quoted(name)}, but the table has no such column{hint}")
        direction = _direction(way, schema.names[place])
        if directions[place] * direction < 0:
            raise WhytreeError(f"monotonic_cst gives both directions for column {quoted(schema.names[place])}")
        directions[place] = direction or directions[place]
    return directions


def _direction(way: Any, name: str) -> int:
    if not isinstance(way, numbers.Real) or isinstance(way, bool) or way not in (-1, 0, 1):
        shown = way.item() if isinstance(way, np.generic) else way
        raise WhytreeError(f"monotonic_cst has {shown!r} for column {quoted(name)}; use {_MEANINGS}")
    return int(float(way))


def _check_outcome(outcome: Outcome) -> None:
    if outcome.n_targets > 1:
        raise WhytreeError(
            f"monotonic constraints are for one target, but there are {outcome.n_targets:,}; fit a model for each"
        )
    if outcome.width > 2:
        raise WhytreeError(
            f"monotonic constraints are for a number or for two classes, but {outcome.subject} has {outcome.width:,} "
            "classes; predict one of them against the rest"
        )


def _check_column(schema: Schema, place: int) -> None:
    name = quoted(schema.names[place])
    if schema[place].kind == Kind.TEXT:
        raise WhytreeError(f"column {name} is text, which has no order, so it cannot have a monotonic constraint")
    if schema[place].kind == Kind.CATEGORY:
        as_booleans = ", or make it true and false" if schema[place].category_count == 2 else ""
        raise WhytreeError(
            f"the categories of column {name} have no order, so it cannot have a monotonic constraint; give them one "
            f"with --order (in Python, an ordered Categorical of pandas or an Enum of Polars){as_booleans}"
        )
