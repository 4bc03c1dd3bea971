"""A model as one Python file that needs only the standard library."""

import math
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from whytree.errors import printable
from whytree.export.flat import flattened
from whytree.export.inputs import inputs_of
from whytree.export.outline import choices
from whytree.export.summary import headline
from whytree.export.text import answer_text, counts_text
from whytree.model.conditions import Blank, Categories, Condition, plain_value, value_text
from whytree.model.model import Model
from whytree.model.tree import Tree, trees_of
from whytree.table.schema import BOOLEAN_WORDS, EXACT_UP_TO, TRUTHS, YES_AND_NO, Column, Kind
from whytree.table.zones import UTC

MOST_NODES_AS_CODE = 40_000  # Python would take long to compile more


def to_python(model: Model) -> str:
    from jinja2 import Environment, StrictUndefined

    trees = [tree for packed in model.voting_packs for tree in trees_of(packed, model.outcome.width)]
    inputs = inputs_of(model)
    used = [given.column for given in inputs]
    as_code = sum(map(len, trees)) <= MOST_NODES_AS_CODE
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["literal"] = _literal
    return environment.from_string((files("whytree.export") / "templates" / "python.jinja").read_text("utf-8")).render(
        headline=headline(model),
        names=model.schema.names,
        columns=used,
        offsets={given.column.name: given.offsets for given in inputs if given.offsets is not None},
        boolean_words=BOOLEAN_WORDS,
        kinds={"category" if column.has_categories else column.kind for column in used},
        has_clocks=any(column.is_clock for column in used),
        classes=None if model.outcome.classes is None else model.outcome.classes.tolist(),
        calibration=model.calibration,
        trees=["\n".join(_function(model, tree)) for tree in trees] if as_code else None,
        yes_and_no=YES_AND_NO,
        truths=TRUTHS,
        flat=None if as_code else flattened(model),
    )


def _literal(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(str(value) if isinstance(value, str) else value)


def _function(model: Model, tree: Tree) -> Iterator[str]:
    names = [printable(name) for name in model.outcome.class_names]
    for node, level, test, is_leaf in choices(tree, model.schema):
        if test is not None:
            yield f"{'    ' * (level + 1)}if {_condition(test, model.schema[test.column])}:"
        if is_leaf:
            line = f"{'    ' * (level + 1 + (test is not None))}return {_literal(tree.values[node].tolist())}"
            if not model.settings.forest:
                line += f"  # {answer_text(tree, node, names)}, from {counts_text(tree, node, names)}"
            yield line


def _condition(condition: Condition, column: Column) -> str:
    value = f"x[{column.name!r}]"
    if isinstance(condition, Blank):
        return f"{value} is {'not ' * (not condition.blank)}None"
    if isinstance(condition, Categories):  # a blank is listed if it goes with the listed categories
        labels = [column.labels[code] for code in condition.codes] + [None] * (condition.blank != condition.negated)
        return f"{value} {'not ' * condition.negated}in {{{', '.join(map(_literal, labels))}}}"
    if column.zone not in (None, UTC):
        limit = f"moment({str(plain_value(condition.value, column))!r})"
    elif column.kind != Kind.NUMBER:
        limit = f"moment({value_text(condition.value, column)!r})"
    else:
        is_whole = condition.value.is_integer() and abs(condition.value) < EXACT_UP_TO
        limit = _literal(int(condition.value) if is_whole else float(condition.value))
    known = f"{value} is None or" if condition.blank else f"{value} is not None and"
    return f"{known} {value} {'>' if condition.above else '<='} {limit}"
