"""`whytree.steps`, and how its result shows itself."""

import html
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whytree.export.columns import aligned
from whytree.model.settings import Settings
from whytree.table.frames import frame_of
from whytree.table.target import read_target
from whytree.teach.layout import Block, Level, blocks_of, node_blocks
from whytree.teach.worked import Worked
from whytree.teach.working import work_through
from whytree.threads import thread_count


@dataclass(frozen=True, repr=False)
class Steps(Worked):
    """A tree's worked sums, which print as text and show as tables in a notebook. `nodes` has the figures."""

    def to_dict(self) -> dict[str, Any]:
        return json.loads(self.to_json())

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def node_text(self, number: int) -> str:
        """The text for the node at this place in `nodes`."""
        return "\n".join(map(_as_text, node_blocks(self.nodes[number], self))).strip()

    def __repr__(self) -> str:
        return "\n".join(map(_as_text, blocks_of(self))).strip()

    def _repr_html_(self) -> str:
        return f"<div>{''.join(map(_as_html, blocks_of(self)))}</div>"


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
    """Every sum by which DecisionTreeClassifier(prune=False) chooses its splits, node by node.

    As in a textbook, a date is only a date and a text only a category: it does not ask about their parts or words.

    levels: how many levels to work. By default, all of a small tree and the top of a large one.
    thresholds: a column, or several, for which to list every threshold tried.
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


def _as_text(block: Block) -> str:
    lines = aligned(block.rows).split("\n") if block.rows else [block.text]
    indent = "  " * block.level
    text = "\n".join(indent + line for line in lines)
    starts_paragraph = block.level == Level.HEADING or block.strong
    return f"\n{text}" if starts_paragraph else text


def _as_html(block: Block) -> str:
    if block.level == Level.HEADING:
        return f"<h4>{_escaped(block.text)}</h4>"
    space_above = ".7em" if block.strong else ".15em"
    style = f'style="margin:{space_above} 0 .15em {1.5 * block.level}em"'
    if block.rows:
        header = _html_row(block.rows[0], "th")
        body = "".join(_html_row(cells, "td") for cells in block.rows[1:])
        return f"<table {style}><thead>{header}</thead><tbody>{body}</tbody></table>"
    text = _escaped(block.text)
    if block.strong:
        text = f"<b>{text}</b>"
    return f"<p {style}>{text}</p>"


def _html_row(cells: Sequence[str], tag: str) -> str:
    """A row of a table. Its first cell is words, and the rest are numbers."""
    parts = []
    for place, cell in enumerate(cells):
        side = "left" if place == 0 else "right"
        parts.append(f'<{tag} style="text-align:{side};padding:0 .6em">{_escaped(cell)}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"


def _escaped(text: str) -> str:
    return html.escape(text).replace("$", "<span>$</span>")  # a notebook would take $...$ for a formula
