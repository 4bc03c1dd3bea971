"""The part of an ONNX graph that turns each input into the numbers that the trees compare."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree.export.inputs import SPACES, Input
from whytree.export.onnx.dates import add_clock, add_part
from whytree.export.onnx.graph import ML_DOMAIN, GraphBuilder
from whytree.export.onnx.words import add_words
from whytree.table.schema import DAY, TEXT_BLANKS, Column, Kind, spelled

_MAX_PATTERN_LETTERS = 4000  # RE2 refuses a very long pattern
_UNKNOWN = 0  # a category's id is its code plus one, so that this is free for a value that matches none


def takes_text(column: Column) -> bool:
    """Whether a column's input is of strings, and not of float64."""
    return column.is_read_as_text and not column.has_numbered_categories


def add_matrix(graph: GraphBuilder, inputs: Sequence[Input], names: dict[str, str]) -> str:
    """Add the matrix that the trees read, with a column for each input, or for each of its words.

    `names` has the graph's name for each of the user's columns.
    """
    clocks: dict[str, str] = {}
    blocks = []
    for given in inputs:
        name = names[given.column.name]
        if given.words:
            texts = graph.add("Where", _add_is_blank(graph, name), np.array("", object), name)
            blocks.append(add_words(graph, texts, given.words))
            continue
        if given.feature.part is None:
            values = _add_codes(graph, name, given.column)
        else:
            if name not in clocks:
                clocks[name] = add_clock(graph, _add_codes(graph, name, given.column), given.column)
            values = add_part(graph, clocks[name], given.feature.part)
        blocks.append(graph.add("Unsqueeze", values, [1]))
    return graph.add("Concat", *blocks, axis=1)


def _add_is_blank(graph: GraphBuilder, texts: str) -> str:
    patterns = ["".join(map(_in_either_case, blank)) for blank in TEXT_BLANKS]
    return _add_is_one_of(graph, texts, [*patterns, f"[{SPACES}]*"])


def _add_is_one_of(graph: GraphBuilder, texts: str, patterns: Sequence[str]) -> str:
    """Add whether each text, once it is trimmed, matches any of the patterns."""
    return graph.add("RegexFullMatch", texts, pattern=rf"[ \t\r\n]*(?:{'|'.join(patterns)})[ \t\r\n]*")


def _add_codes(graph: GraphBuilder, name: str, column: Column) -> str:
    """Add a column's values as the trees compare them: a category's code, and NaN for a blank."""
    if column.kind == Kind.DATE:
        days = graph.add("Floor", graph.add("Div", name, DAY))
        return graph.add("Mul", days, DAY)
    if column.kind == Kind.TEXT:
        return graph.add("Where", _add_is_blank(graph, name), np.nan, 0.0)
    if not column.has_categories:
        return name
    if column.forgotten:  # no tree asks about it, so any number for each row will do
        return graph.add("Cast", graph.add("Equal", name, name), to=graph.onnx.TensorProto.DOUBLE)

    # LabelEncoder needs at least one key, even for a column that had only blanks.
    if takes_text(column):
        keys: dict[str, Any] = {"keys_strings": [spelled(label) for label in column.categories] or [""]}
    else:
        keys = {"keys_tensor": graph.tensor(np.array(column.categories, float))}
    ids = list(range(1, len(column.categories) + 1)) or [_UNKNOWN]
    found = graph.add("LabelEncoder", name, domain=ML_DOMAIN, values_int64s=ids, default_int64=_UNKNOWN, **keys)
    if takes_text(column):
        found = graph.add("Where", graph.add("Equal", found, _UNKNOWN), _add_loose_match(graph, name, column), found)
    code_by_id = np.append(np.nan, np.arange(len(column.categories)))
    return graph.add("Gather", code_by_id, found)


def _add_loose_match(graph: GraphBuilder, name: str, column: Column) -> str | int:
    """Add the id of the category that each value matches once it is trimmed and its case is folded.

    No operator trims text, so it is matched by patterns. Each pattern holds the categories whose ids have one bit set,
    and the bits that match add up to the id.
    """
    bits = [1 << shift for shift in range(len(column.categories).bit_length())]
    total: str | int = _UNKNOWN
    for group in _pattern_groups(column):
        for bit in bits:
            if patterns := [pattern for pattern, category_id in group.items() if category_id & bit]:
                matches = _add_is_one_of(graph, name, patterns)
                total = graph.add("Add", total, graph.add("Where", matches, bit, 0))
    return total


def _pattern_groups(column: Column) -> list[dict[str, int]]:
    """A category's id by the pattern for each of its spellings, in groups that are short enough to be joined."""
    groups: list[dict[str, int]] = [{}]
    n_letters = 0
    for spelling, code in column.finder.folded.items():
        if code < 0:  # several categories share it
            continue
        if n_letters >= _MAX_PATTERN_LETTERS:
            groups.append({})
            n_letters = 0
        n_letters += len(spelling)
        groups[-1]["".join(map(_in_either_case, spelling))] = code + 1
    return groups


def _in_either_case(letter: str) -> str:
    """A pattern for an ASCII letter in either case, or for any other character exactly."""
    return f"[{letter}{letter.upper()}]" if "a" <= letter <= "z" else f"\\x{{{ord(letter):X}}}"
