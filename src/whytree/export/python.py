"""A model as one Python file that needs only the standard library."""

import math
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from whytree.export.flat import flattened, voting_trees
from whytree.export.inputs import inputs_of
from whytree.export.outline import choices
from whytree.export.summary import headline
from whytree.export.text import answer_text, counts_text, printable_classes
from whytree.model.conditions import Blank, Categories, Condition, plain_value, value_text
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.booleans import BOOLEAN_WORDS, CATEGORY_PAIRS, SIDE_OF_STORED
from whytree.table.schema import EXACT_UP_TO, Column, Kind, Label
from whytree.table.zones import UTC

MAX_NODES_AS_CODE = 40_000  # Python would take long to compile more
_INDENT = "    "


def to_python(model: Model) -> str:
    """The source of a module with `predict`. Its trees are functions or, if they are large, a table of steps."""
    from jinja2 import Environment, StrictUndefined

    trees = list(voting_trees(model))
    inputs = inputs_of(model)
    used = [given.column for given in inputs]
    as_code = sum(map(len, trees)) <= MAX_NODES_AS_CODE
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters["literal"] = _literal
    template = (files("whytree.export") / "templates" / "python.jinja").read_text("utf-8")
    return environment.from_string(template).render(
        headline=headline(model),
        names=model.schema.names,
        columns=used,
        offsets={given.column.name: given.offsets for given in inputs if given.offsets is not None},
        boolean_words=BOOLEAN_WORDS,
        kinds={"category" if column.has_categories else column.kind for column in used},
        has_clocks=any(column.is_clock for column in used),
        classes=None if model.outcome.classes is None else model.outcome.classes.tolist(),
        calibration=model.calibration,
        trees=["\n".join(_function_body(model, tree)) for tree in trees] if as_code else None,
        category_pairs=CATEGORY_PAIRS,
        side_of_stored=SIDE_OF_STORED,
        flat=None if as_code else flattened(model),
    )


def _literal(value: Any) -> str:
    """A value as Python source."""
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(str(value) if isinstance(value, str) else value)


def _function_body(model: Model, tree: Tree) -> Iterator[str]:
    """The lines of a function that gives a tree's votes for the row `x`."""
    names = printable_classes(model)
    for node, level, test, is_leaf in choices(tree, model.schema):
        indent = _INDENT * (level + 1)
        if test is not None:
            yield f"{indent}if {_condition(test, model.features[test.feature])}:"
            indent += _INDENT
        if is_leaf:
            line = f"{indent}return {_literal(tree.values[node].tolist())}"
            if not model.settings.forest:
                line += f"  # {answer_text(tree, node, names)}, from {counts_text(tree, node, names)}"
            yield line


def _condition(condition: Condition, column: Column) -> str:
    """A condition as an expression over the row `x`, in which a blank is None."""
    value = f"x[{column.name!r}]"
    if isinstance(condition, Blank):
        return f"{value} is None" if condition.blank else f"{value} is not None"
    if isinstance(condition, Categories):
        labels: list[Label | None] = [column.labels[code] for code in condition.codes]
        if condition.blank != condition.negated:  # a blank goes with the listed categories
            labels.append(None)
        operator = "not in" if condition.negated else "in"
        return f"{value} {operator} {{{', '.join(map(_literal, labels))}}}"
    guard = f"{value} is None or" if condition.blank else f"{value} is not None and"
    operator = ">" if condition.above else "<="
    return f"{guard} {value} {operator} {_threshold(condition.value, column)}"


def _threshold(value: float, column: Column) -> str:
    if column.zone not in (None, UTC):
        return f"moment({str(plain_value(value, column))!r})"
    if column.kind != Kind.NUMBER:
        return f"moment({value_text(value, column)!r})"
    is_whole = value.is_integer() and abs(value) < EXACT_UP_TO
    return _literal(int(value) if is_whole else float(value))
