"""`whytree.steps`, and how its result shows itself."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whytree.display import Text, escaped, shortened, without_formulas
from whytree.export.columns import aligned
from whytree.model.settings import Settings
from whytree.table.frames import frame_of
from whytree.table.target import read_target
from whytree.teach.layout import Block, Level, blocks_of, node_blocks
from whytree.teach.worked import Worked
from whytree.teach.working import work_through
from whytree.threads import thread_count

_MAX_LINES = 250  # at a prompt or in a notebook, which is room for all of a textbook's example
_HOW_TO_SEE_ALL = "print() shows all of it, and node_text(number) one node."


@dataclass(frozen=True, repr=False)
class Steps(Worked):
    """The sums by which a tree chose its splits, from `whytree.steps`. They print as text, or as tables in a notebook.

    criterion: how the splits were scored.
    classes: the names of the classes, in the order of every `counts`.
    nodes: a `Step` for each node, with a parent before its children.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return all of the figures as dicts and lists, which JSON can hold."""
        return json.loads(self.to_json())

    def to_json(self) -> str:
        """Return all of the figures as JSON text, as `whytree steps --json` prints them."""
        return Text(json.dumps(asdict(self), indent=2))

    def node_text(self, number: int) -> str:
        """Return the sums of one node as text.

        number: the node's position in `nodes`, counting from 0.
        """
        return Text("\n".join(map(_as_text, node_blocks(self.nodes[number], self))).strip())

    def __str__(self) -> str:
        return "\n".join(map(_as_text, blocks_of(self))).strip()

    def __repr__(self) -> str:
        return shortened(str(self), _HOW_TO_SEE_ALL, _MAX_LINES)

    def _repr_html_(self) -> str:
        blocks = _first_lines(blocks_of(self))
        return without_formulas("".join(map(_as_html, blocks)))


def steps(
    X: Any,
    y: Any,
    criterion: str = "entropy",
    multiway: bool = False,
    *,
    levels: int | None = None,
    thresholds: str | int | Sequence[str | int] = (),
    max_depth: int | None = None,
    min_samples_leaf: int | float = 1,
    min_impurity: float = 0.0,
    min_impurity_decrease: float = 0.0,
    n_jobs: int | None = None,
) -> Steps:
    """Work out by hand, as a textbook would, how a tree chooses each of its splits.

    The result is a `Steps`, which prints every sum, node by node. The tree is that of
    `DecisionTreeClassifier(prune=False)`, except that it does not ask about the parts of a date or the words of a text.

    X: the table to learn from, in any form that an estimator's `fit` takes.
    y: the class of each row.
    criterion: how a split is scored: "entropy", "gini" or "gain_ratio".
    multiway: if True, a split on categories has one branch for each category, as in ID3. Otherwise it has two branches.
    levels: how many levels of the tree to work out. By default, all of a small tree and the top of a large one.
    thresholds: a column, or several, for which to list every threshold that was tried, and not only the best.
    max_depth: the most splits between the top of the tree and any leaf. None sets no limit.
    min_samples_leaf: the fewest rows that a leaf may have, as a whole number or a fraction of all the rows.
    min_impurity: a node is not split if its impurity is this or less.
    min_impurity_decrease: a node is split only if the fall in impurity, times its share of the rows, is at least this.
    n_jobs: the number of threads. By default it uses every processor.

    Example:
        >>> import whytree
        >>> X = {"sky": ["sun", "sun", "rain", "rain"], "wind": ["low", "high", "low", "high"]}
        >>> top = whytree.steps(X, ["play", "play", "stay", "stay"]).nodes[0]
        >>> [(each.column, each.gain) for each in top.candidates], top.winner
        ([('sky', 1.0), ('wind', 0.0)], 'sky')
    """
    options = {
        "criterion": criterion,
        "multiway": multiway,
        "max_depth": max_depth,
        "min_samples_leaf": min_samples_leaf,
        "min_impurity": min_impurity,
        "min_impurity_decrease": min_impurity_decrease,
    }
    frame = frame_of(X)
    target = read_target(y, True, frame.rows)
    settings = Settings(prune=False, **{name: _python_scalar(value) for name, value in options.items()})
    listed = [thresholds] if isinstance(thresholds, str | int | np.integer) else thresholds
    worked = work_through(frame, target, settings, levels, listed, thread_count(n_jobs))
    return Steps(worked.criterion, worked.classes, worked.nodes)


def _python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _first_lines(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, cut short with a note if they have more lines than a notebook should show."""
    room = _MAX_LINES
    for block in blocks:
        n_lines = len(block.rows) or 1
        if n_lines > room:
            if room > 1:  # for a table's header, and at least one row
                yield block._replace(rows=block.rows[:room])
            yield Block(Level.HEADING, f"Shortened: {_HOW_TO_SEE_ALL}")
            return
        yield block
        room -= n_lines


def _as_text(block: Block) -> str:
    lines = aligned(block.rows).split("\n") if block.rows else [block.text]
    indent = "  " * block.level
    text = "\n".join(indent + line for line in lines)
    starts_paragraph = block.level == Level.HEADING or block.strong
    return f"\n{text}" if starts_paragraph else text


def _as_html(block: Block) -> str:
    if block.level == Level.HEADING:
        return f"<h4>{escaped(block.text)}</h4>"
    space_above = ".7em" if block.strong else ".15em"
    style = f'style="margin:{space_above} 0 .15em {1.5 * block.level}em"'
    if block.rows:
        header = _html_row(block.rows[0], "th")
        body = "".join(_html_row(cells, "td") for cells in block.rows[1:])
        return f"<table {style}><thead>{header}</thead><tbody>{body}</tbody></table>"
    text = escaped(block.text)
    if block.strong:
        text = f"<b>{text}</b>"
    return f"<p {style}>{text}</p>"


def _html_row(cells: Sequence[str], tag: str) -> str:
    """A row of a table. Its first cell is words, and the rest are numbers."""
    parts = []
    for place, cell in enumerate(cells):
        side = "left" if place == 0 else "right"
        parts.append(f'<{tag} style="text-align:{side};padding:0 .6em">{escaped(cell)}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"
