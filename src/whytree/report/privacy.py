"""Keep a page from naming a value that could point to one person."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import Any, Literal

import numpy as np

from whytree.arrays import Array
from whytree.model.model import Model
from whytree.table.schema import Column, Label, spelled
from whytree.table.table import Table
from whytree.table.target import Outcome

MIN_TO_NAME = 6  # rows; a value that fewer have could point to one person
_MAX_LOOKED_AT = 200  # values of a column, which bounds the time that the patterns take
_LONGEST_LOOKED_AT = 100  # characters of each, likewise
_SURELY_MANY = 12  # values: more than so many could be people, however many rows most of them have
_SURELY_FEW = 7  # and up to so many are kinds of thing, unless they look like people
_ROUNDINGS = {"nearest": ROUND_HALF_EVEN, "down": ROUND_FLOOR, "up": ROUND_CEILING}
_MONTH = re.compile(r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|[toem]+ber)?")
# An e-mail address, a long number such as a telephone's or an account's, or two capitalised words.
_LIKE_A_PERSON = re.compile(r".*(?:\w@\w|(?:\d[ ()-]*){6}|[^\W\d_a-z][\w.'’-]*,? [^\W\d_a-z]\w)")
_PEOPLE = (
    "name mail phone address login person user customer client guest patient employee member student owner agent "
    "author doctor driver manager nurse player teacher tenant nom nombre 姓名 氏名 имя"
).split()
_ABOUT_PEOPLE = re.compile(rf"(?i)(?:{'|'.join(_PEOPLE)})s?(?:[\W_]*(?:id|no|number|first|last))?$")


def with_rare_values_withheld(model: Model, table: Table) -> tuple[Model, Table]:
    """The model and the table, with the rare values of each column that could hold people marked as not to be named."""
    columns = list(table.schema.columns)
    unseen = dict(table.unseen)
    for place, column in enumerate(columns):
        labels = column.categories if column.texts is None else column.texts.values
        if not labels:
            continue
        codes = table.column(place)
        counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(labels))
        if column.texts is None:
            is_personal = _could_be_people(column.name, labels, counts * (model.training.rows / table.rows))
        else:  # nearly every text is rare, so their number says nothing
            is_personal = _look_like_people(column.name, labels)
        if not is_personal:
            continue
        rare = np.flatnonzero(counts < MIN_TO_NAME)
        columns[place] = replace(column, withheld=frozenset(rare.tolist()))
        if place in unseen:
            unseen[place] = replace(unseen[place], labels=["a new value"] * len(unseen[place].labels))
    table = replace(table, schema=replace(table.schema, columns=tuple(columns)), unseen=unseen)
    return _with_columns(model, columns), table


def _with_columns(model: Model, columns: list[Column]) -> Model:
    """The model with these columns in its schema, except where it has forgotten a column's categories."""
    merged = (old if old.forgotten else new for old, new in zip(model.schema.columns, columns, strict=True))
    return replace(model, schema=replace(model.schema, columns=tuple(merged)))


def with_rare_classes_unnamed(outcome: Outcome, answers: Array) -> Outcome:
    """The outcome with its rare classes numbered, if they could be people. `answers` has each row's class."""
    if outcome.classes is None:
        return outcome
    counts = np.bincount(answers, minlength=outcome.width)
    if counts.min() >= MIN_TO_NAME or not _could_be_people(outcome.name or "", outcome.classes.tolist(), counts):
        return outcome
    names = np.array(outcome.class_names, object)
    rare = np.flatnonzero(counts < MIN_TO_NAME)
    names[rare] = [f"rare class {number}" for number in range(1, len(rare) + 1)]
    return replace(outcome, classes=names)


def _look_like_people(heading: str, labels: Sequence[Label]) -> bool:
    """Whether a column's heading, or the way that most of its labels are written, suggests people."""
    texts = _looked_at(labels)
    n_like_people = sum(bool(_LIKE_A_PERSON.match(text)) for text in texts)
    return bool(_ABOUT_PEOPLE.search(heading)) or n_like_people > len(texts) / 2


def _looked_at(labels: Sequence[Label]) -> list[str]:
    return [spelled(label)[:_LONGEST_LOOKED_AT] for label in labels[:_MAX_LOOKED_AT]]


def _could_be_people(heading: str, labels: Sequence[Label], counts: Array) -> bool:
    """Whether a column's heading or labels suggest people. `counts` is about how many training rows had each label."""
    if _look_like_people(heading, labels):
        return True
    numbered_thing = re.compile(rf"(?i){re.escape(heading)} \d{{1,2}}")  # such as "shop 12"
    if all(_MONTH.fullmatch(text) or numbered_thing.fullmatch(text) for text in _looked_at(labels)):
        return False
    if len(labels) > _SURELY_MANY:
        return True
    return len(labels) > _SURELY_FEW and bool(np.median(counts) < MIN_TO_NAME)


def roughly(value: float, extent: Any, way: Literal["nearest", "down", "up"] = "nearest") -> float:
    """A value rounded to about a hundredth of its column's range, but to at least two digits."""
    half_range = float(extent["high"]) / 2 - float(extent["low"]) / 2
    scale = min(half_range or math.inf, 5 * abs(value))  # a column with no range may have just one row's value
    if not 0 < scale < math.inf:
        return value
    step = Decimal(1).scaleb(math.floor(math.log10(scale)) - 1)
    steps = (Decimal(repr(float(value))) / step).to_integral_value(_ROUNDINGS[way])
    return float(steps * step)
