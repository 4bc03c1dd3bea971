"""The part of an ONNX graph that finds which words each text has.

No operator splits at a class of characters, and none changes case without a locale. So texts are cut into pieces at
the commonest separators, and each piece is looked up among the usual spellings of the words. Only the few other pieces
that hold a word, such as `sTaLe` or `stale…`, are matched with a pattern for each word.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from whytree.export.inputs import capitals_for, separator_class
from whytree.export.onnx.graph import ML_DOMAIN, GraphBuilder
from whytree.features.wording import as_written
from whytree.features.words import words_in
from whytree.kernels.layout import PRESENT
from whytree.threads import spans

_COMMON_SEPARATORS = "\n.,!?:;()/\"'\N{RIGHT SINGLE QUOTATION MARK}- "
_SEPARATOR = separator_class("{:c}")  # no run of them starts or ends with a character that is special in a class
_WORDS_IN_A_PATTERN = 200  # RE2 refuses a very long pattern, and a piece that matches is tried with each of its words
# A cut pads every piece to as many parts as the longest has, so pieces are cut in groups, parted at these sizes.
_MANY_PARTS = (12, 100)
_NOT_FOUND = -1


class _Pieces(NamedTuple):
    """The names of two lists: pieces of texts, and the row that each is from."""

    texts: str
    rows: str

    def where(self, graph: GraphBuilder, flags: str) -> "_Pieces":
        return _Pieces(graph.add("Compress", self.texts, flags), graph.add("Compress", self.rows, flags))


def add_words(graph: GraphBuilder, texts: str, words: Sequence[str]) -> str:
    """Add a matrix, by row and word, of PRESENT where the text has the word and 0 elsewhere."""
    shape = graph.add("Shape", texts)
    pieces = _Pieces(texts, graph.add("Range", 0, graph.add("Squeeze", shape), 1))
    for separator in _COMMON_SEPARATORS:
        pieces = _add_cut(graph, pieces, separator)

    places = _add_lookup(graph, pieces.texts, words)
    is_found = graph.add("Greater", places, _NOT_FOUND)
    rows = [graph.add("Compress", pieces.rows, is_found)]
    columns = [graph.add("Compress", places, is_found)]
    others = pieces.where(graph, graph.add("Not", is_found))
    patterns = list(_in_any_case(words))
    for span in spans(len(words), _WORDS_IN_A_PATTERN):
        holders, matched = _add_matches(graph, others, patterns[span.start : span.stop])
        rows.append(holders)
        columns.append(graph.add("Add", matched, span.start))

    starts = graph.add("Mul", graph.add("Concat", *rows, axis=0), len(words))
    cells = graph.add("Unique", graph.add("Add", starts, graph.add("Concat", *columns, axis=0)))
    zeros = graph.add("Expand", 0.0, graph.add("Mul", shape, len(words)))
    filled = graph.add("ScatterElements", zeros, cells, graph.add("Expand", PRESENT, graph.add("Shape", cells)))
    return graph.add("Reshape", filled, [-1, len(words)])


def _add_cut(graph: GraphBuilder, pieces: _Pieces, separator: str) -> _Pieces:
    """Add the parts of the pieces that lie between this separator, but for the empty ones."""
    groups = []
    for n_parts in _MANY_PARTS:
        pattern = f"(?s)(?:[^{separator}]*[{separator}]){{{n_parts}}}.*"
        has_more = graph.add("RegexFullMatch", pieces.texts, pattern=pattern)
        groups.append(pieces.where(graph, graph.add("Not", has_more)))
        pieces = pieces.where(graph, has_more)
    texts, rows = zip(*(_add_parts(graph, group, separator) for group in (*groups, pieces)), strict=True)
    return _Pieces(graph.add("Concat", *texts, axis=0), graph.add("Concat", *rows, axis=0))


def _add_parts(graph: GraphBuilder, pieces: _Pieces, separator: str) -> _Pieces:
    parts = graph.add("StringSplit", pieces.texts, delimiter=separator, n_outputs=2)
    rows = graph.add("Expand", graph.add("Unsqueeze", pieces.rows, [1]), graph.add("Shape", parts))
    is_filled = graph.add("Not", graph.add("Equal", parts, np.array("", object)))
    return _Pieces(parts, rows).where(graph, graph.add("Reshape", is_filled, [-1]))


def _add_lookup(graph: GraphBuilder, pieces: str, words: Sequence[str]) -> str:
    """Add the place of the word that each piece is a usual spelling of."""
    places = {
        spelling: place
        for place, word in enumerate(words)
        for spelling in (word, as_written(word), as_written(word).capitalize(), word.upper())
        if words_in(spelling) == [word]  # which SS is not for ß
    }
    table: dict[str, Any] = {"keys_strings": list(places), "values_int64s": list(places.values())}
    return graph.add("LabelEncoder", pieces, domain=ML_DOMAIN, default_int64=_NOT_FOUND, **table)


def _in_any_case(words: Sequence[str]) -> Iterator[str]:
    """A pattern for each word. All that is special in a pattern is a separator, so no word has any of it."""
    capitals: dict[str, str] = defaultdict(str)
    for capital, letter in capitals_for(words).items():
        capitals[letter] += capital
    for word in words:
        yield "".join(f"[{letter}{capitals[letter]}]" if capitals[letter] else letter for letter in word)


def _add_matches(graph: GraphBuilder, pieces: _Pieces, patterns: Sequence[str]) -> tuple[str, str]:
    """Add two lists with an entry for each of these words in each piece: its row, and the place of its pattern."""

    def add_holds(texts: str, pattern: str) -> str:
        return graph.add("RegexFullMatch", texts, pattern=f"(?s)(?:.*{_SEPARATOR})?(?:{pattern})(?:{_SEPARATOR}.*)?")

    holders = pieces.where(graph, add_holds(pieces.texts, "|".join(patterns)))
    flags = graph.add("Concat", *(add_holds(holders.texts, pattern) for pattern in patterns), axis=0)
    found = graph.add("NonZero", graph.add("Reshape", flags, [len(patterns), -1]))
    return graph.add("Gather", holders.rows, graph.add("Gather", found, 1)), graph.add("Gather", found, 0)
