"""Keep a page from naming a value that could point to one person."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whytree.arrays import Array
from whytree.model.model import Model
from whytree.table.schema import Label, spelled
from whytree.table.table import Table
from whytree.table.target import Outcome

FEWEST_TO_NAME = 6  # rows
_MOST_LOOKED_AT = 200  # values
_SURELY_MANY = 12  # values: more than so many could be people, however many rows most of them have
_SURELY_FEW = 7  # and up to so many are kinds of thing, unless they look like people
_MONTH = re.compile(r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|[toem]+ber)?")
# An e-mail address, a long number such as a telephone's or an account's, or two capitalised words.
_LIKE_A_PERSON = re.compile(r".*(?:\w@\w|(?:\d[ ()-]*){6}|[^\W\d_a-z][\w.'’-]*,? [^\W\d_a-z]\w)")
_PEOPLE = (
    "name mail phone address login person user customer client guest patient employee member student owner agent "
    "author doctor driver manager nurse player teacher tenant nom nombre 姓名 氏名 имя"
).split()
_ABOUT_PEOPLE = re.compile(rf"(?i)(?:{'|'.join(_PEOPLE)})s?(?:[\W_]*(?:id|no|number|first|last))?$")


def withholding(model: Model, table: Table) -> tuple[Model, Table]:
    """The model and the table, with the rare values of each column that could hold people marked as not to be named."""
    columns = list(table.schema.columns)
    unseen = {}
    for place, column in enumerate(columns):
        if not column.categories:
            continue
        codes = table.column(place)
        counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(column.categories))
        if _could_be_people(column.name, column.categories, counts * (model.training.rows / table.rows)):
            columns[place] = replace(column, withheld=frozenset(np.flatnonzero(counts < FEWEST_TO_NAME).tolist()))
            if place in table.unseen:
                cells = table.unseen[place]
                unseen[place] = replace(cells, labels=["a new value"] * len(cells.labels))
    shown = replace(table, schema=replace(table.schema, columns=tuple(columns)), unseen={**table.unseen, **unseen})
    kept = (ours if ours.forgotten else theirs for ours, theirs in zip(model.schema.columns, columns, strict=True))
    return replace(model, schema=replace(model.schema, columns=tuple(kept))), shown


def with_rare_classes_unnamed(outcome: Outcome, answers: Array) -> Outcome:
    """Classes may be people too. `answers` has each row's class."""
    if outcome.classes is None:
        return outcome
    counts = np.bincount(answers, minlength=outcome.width)
    if counts.min() >= FEWEST_TO_NAME or not _could_be_people(outcome.name or "", outcome.classes.tolist(), counts):
        return outcome
    names = np.array(outcome.class_names, object)
    rare = np.flatnonzero(counts < FEWEST_TO_NAME)
    names[rare] = [f"rare class {number}" for number in range(1, len(rare) + 1)]
    return replace(outcome, classes=names)


def _could_be_people(heading: str, labels: Sequence[Label], counts: Array) -> bool:
    """`counts` is about how many training rows had each."""
    if _ABOUT_PEOPLE.search(heading):
        return True
    texts = [spelled(label)[:100] for label in labels[:_MOST_LOOKED_AT]]
    if 2 * sum(bool(_LIKE_A_PERSON.match(text)) for text in texts) > len(texts):
        return True
    numbered_thing = re.compile(rf"(?i){re.escape(heading)} \d{{1,2}}")  # such as "shop 12"
    if all(_MONTH.fullmatch(text) or numbered_thing.fullmatch(text) for text in texts):
        return False
    return len(labels) > _SURELY_MANY or (len(labels) > _SURELY_FEW and bool(np.median(counts) < FEWEST_TO_NAME))
