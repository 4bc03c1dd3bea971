"""The values that an export works out for each row, and what it must know in order to read them as the model does."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from whytree.arrays import Array
from whytree.features.dates import HALF_A_MINUTE
from whytree.features.feature import Feature
from whytree.features.wording import clock_text
from whytree.features.words import SEPARATORS, lower_cases
from whytree.model.model import Model
from whytree.table.schema import Column, names_beside
from whytree.table.zones import UTC, OffsetSteps, offset_steps

# A text that has only these characters is blank. The last is the ideographic space.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3000 + 1))))

_MINUTES_IN_A_DAY = 1440


class Input(NamedTuple):
    """A value that a model's tests look at: a column, a part of a date, or all the words of a text."""

    name: str  # which no other input has
    column: Column  # the user's, that it is read from
    feature: Feature  # which describes its values. For words, it is that of the first.
    words: tuple[str, ...] = ()  # those that the model asks about
    is_single: bool = False  # whether training had its numbers as float32
    # For a time that comes with no zone, its zone's offsets by clock time. They are right near every threshold, which
    # is all that the answers need, so an export needs no database of zones. None for UTC.
    offsets: OffsetSteps | None = None


def inputs_of(model: Model) -> list[Input]:
    """An Input for each column and part that the model splits on, and then one for the words of each text."""
    inputs = []
    words: dict[int, list[Feature]] = {}
    for number in np.flatnonzero(model.used_features).tolist():
        feature = model.features[number]
        if feature.word is not None:
            words.setdefault(feature.source, []).append(feature)
        elif feature.part is not None:
            inputs.append(Input(feature.name, model.schema[feature.source], feature))
        else:
            inputs.append(_column_input(model, number))
    for source, features in words.items():
        column = model.schema[source]
        inputs.append(Input(f"words of {column.name}", column, features[0], tuple(str(each.word) for each in features)))

    derived = [given for given in inputs if given.feature.is_derived]
    names = names_beside([given.name for given in derived], model.schema.names)
    renamed = [given._replace(name=name) for given, name in zip(derived, names, strict=True)]
    return inputs[: len(inputs) - len(derived)] + renamed


def input_places(model: Model) -> Array:
    """By feature that the model uses, the place of its input among `inputs_of`."""
    features = model.features
    used = np.flatnonzero(model.used_features)
    keys = np.where(
        used < features.n_dense, used, features.n_dense + features.sources[used]
    )  # a text's words share one
    places = np.full(len(features), -1)
    places[used] = np.unique(keys, return_inverse=True)[1]
    return places


def _column_input(model: Model, place: int) -> Input:
    column = model.schema[place]
    is_single = bool(model.training.ranges["single"][place])
    if column.has_numbered_categories:
        with np.errstate(over="ignore"):
            is_single = all(float(np.float32(label)) == label for label in column.categories)
    offsets = None
    if column.zone is not None and column.zone != UTC:
        offsets = offset_steps(column.zone, model.thresholds_on(place), on_clock=True)
    return Input(column.name, column, model.features[place], is_single=is_single, offsets=offsets)


def first_minute_above(threshold: float) -> str:
    """The first time of day, such as 07:30, that is above a threshold on a date's time."""
    minutes = min(max((threshold - HALF_A_MINUTE) / 60 + 1, 0), _MINUTES_IN_A_DAY)
    return clock_text(60 * math.floor(minutes))


def capitals_for(words: Iterable[str]) -> dict[str, str]:
    """By character that counts as another letter in any of these words, that letter."""
    letters = set("".join(words))
    return {capital: letter for capital, letter in lower_cases().items() if letter in letters}


def separator_class(escape: str) -> str:
    """A regular expression for one separator. `escape` is the format that writes a code point in it."""
    runs = ("-".join(map(escape.format, sorted(set(run)))) for run in SEPARATORS)
    return f"[{''.join(runs)}]"
