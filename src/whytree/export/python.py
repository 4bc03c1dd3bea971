"""A model as one Python file that needs only the standard library."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from whytree.export import clocks
from whytree.export.decisions import exported_rule
from whytree.export.flat import flattened, voting_trees
from whytree.export.inputs import Input, capitals_for, first_minute_above, input_places, inputs_of, separator_class
from whytree.export.outline import choices
from whytree.export.summary import introduction
from whytree.export.text import answer_text, counts_text, printable_classes
from whytree.features import dates
from whytree.features.feature import Feature
from whytree.model.conditions import Blank, Categories, Condition, plain_value, value_text
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.table.booleans import BOOLEAN_WORDS, CATEGORY_PAIRS, SIDE_OF_STORED
from whytree.table.schema import EXACT_UP_TO, TEXT_BLANKS, Column, DatePart, Kind, Label
from whytree.table.zones import UTC

MAX_NODES_AS_CODE = 40_000  # Python would take long to compile more
_INDENT = "    "


def to_python(model: Model) -> str:
    """The source of a module with `predict`. Its trees are functions or, if they are large, a table of steps."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    trees = list(voting_trees(model))
    inputs = inputs_of(model)
    used = [given.column for given in inputs if not given.feature.is_derived]
    kinds = {"category" if column.has_categories else column.kind for column in used}
    kinds |= {given.column.kind for given in inputs if given.feature.is_derived}
    has_clocks = any(given.feature.is_clock for given in inputs)
    if has_clocks:
        kinds.add(Kind.NUMBER)  # whose reader that for times of day calls
    input_names = [inputs[place].name if place >= 0 else "" for place in input_places(model).tolist()]
    as_code = sum(map(len, trees)) <= MAX_NODES_AS_CODE
    environment = Environment(
        loader=PackageLoader("whytree.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = _literal
    return environment.get_template("python.jinja").render(
        headline=introduction(model),
        names=model.schema.names,
        columns=used,
        offsets={given.column.name: given.offsets for given in inputs if given.offsets is not None},
        boolean_words=BOOLEAN_WORDS,
        kinds=kinds,
        has_clocks=has_clocks,
        classes=None if model.outcome.classes is None else model.outcome.classes.tolist(),
        calibration=model.calibration,
        rule=asdict(exported_rule(model)),
        trees=["\n".join(_function_body(model, tree, input_names)) for tree in trees] if as_code else None,
        category_pairs=CATEGORY_PAIRS,
        side_of_stored=SIDE_OF_STORED,
        flat=None if as_code else flattened(model),
        **_derived(inputs),
    )


def _derived(inputs: Sequence[Input]) -> dict[str, Any]:
    """What the template needs for the parts of dates and the words of texts."""
    parts = [given for given in inputs if given.feature.part is not None]
    texts = [given for given in inputs if given.words]
    zones = {given.column.name: clocks.clocks_of(given.column) for given in parts}
    capitals = capitals_for(word for given in texts for word in given.words)
    return {
        "parts": parts,
        "dates": dates,
        "clocks": clocks,
        "zones": {name: zone for name, zone in zones.items() if zone is not None},
        "texts": texts,
        "text_blanks": TEXT_BLANKS,
        "separator": separator_class("\\U{:08x}"),
        "capitals": "".join(capitals),
        "letters": "".join(capitals.values()),
    }


def _literal(value: Any) -> str:
    """A value as Python source."""
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(str(value) if isinstance(value, str) else value)


def _function_body(model: Model, tree: Tree, input_names: Sequence[str]) -> Iterator[str]:
    """The lines of a function that gives a tree's votes for the row `x`. `input_names` are by feature."""
    names = printable_classes(model)
    for node, level, test, is_leaf in choices(tree, model.features):
        indent = _INDENT * (level + 1)
        if test is not None:
            value = f"x[{input_names[test.feature]!r}]"
            yield f"{indent}if {_condition(value, test, model.features[test.feature])}:"
            indent += _INDENT
        if is_leaf:
            line = f"{indent}return {_literal(tree.values[node].tolist())}"
            if not model.settings.forest:
                line += f"  # {answer_text(model, tree, node, names)}, from {counts_text(model, tree, node, names)}"
            yield line


def _condition(value: str, condition: Condition, feature: Feature) -> str:
    """A condition as an expression over an input's value, which is None for a blank."""
    if isinstance(condition, Blank):
        return f"{value} is None" if condition.blank else f"{value} is not None"
    if isinstance(condition, Categories):
        labels: list[Label | None] = [feature.labels[code] for code in condition.codes]
        if condition.blank != condition.negated:  # a blank goes with the listed categories
            labels.append(None)
        operator = "not in" if condition.negated else "in"
        return f"{value} {operator} {{{', '.join(map(_literal, labels))}}}"
    if feature.word is not None:
        return f"{feature.word!r} {'not in' if condition.above else 'in'} {value}"
    guard = f"{value} is None or" if condition.blank else f"{value} is not None and"
    if feature.part == DatePart.TIME:
        operator = ">=" if condition.above else "<"
        return f"{guard} {value} {operator} time_of_day({first_minute_above(condition.value)!r})"
    operator = ">" if condition.above else "<="
    return f"{guard} {value} {operator} {_threshold(condition.value, feature)}"


def _threshold(value: float, column: Column) -> str:
    if column.zone not in (None, UTC):
        return f"moment({str(plain_value(value, column))!r})"
    if column.kind != Kind.NUMBER:
        return f"moment({value_text(value, column)!r})"
    is_whole = value.is_integer() and abs(value) < EXACT_UP_TO
    return _literal(int(value) if is_whole else float(value))
