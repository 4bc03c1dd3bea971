"""A tree as an SVG picture. `layout` says where the boxes go, and `captions` what they say."""

import re
import textwrap
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from whytree.errors import WhytreeError, counted, printable
from whytree.export.captions import Caption, captions, shortened
from whytree.export.colours import BLUE, GREY, LIGHT_GREY, tree_colours
from whytree.export.layout import positions, shown_children
from whytree.export.text import centre_word, footnotes, label_at, rounded
from whytree.export.tree_summary import branch_words, summary_sentence
from whytree.model.model import Model
from whytree.model.tree import Tree
from whytree.model.tree_summary import TreeSummary, summary_if_large, top_of

# All lengths are in pixels.
_MARGIN = 16
_MIN_WIDTH = 340  # of the picture, so that a footnote fits under a tree of one box
_LINE_HEIGHT = 15
_LETTER_WIDTH = 7.2  # of a usual bold letter
_SMALL_FONT = 11
_SMALL_LETTER_WIDTH = 5.6
_BOLD = 600
_REGULAR = 400

_BOX_WIDTH = 148
_BOX_PITCH = _BOX_WIDTH + 12  # from one box to the next, with the gap between them
_LEVEL_GAP = 50
# Down a box come the heading's lines, the bar and the notes' lines.
_HEADING_BASELINE = 19  # of its first line, from the top
_BAR_TOP = 12  # from the top, not counting the heading's lines
_BAR_HEIGHT = 7
_BAR_WIDTH = _BOX_WIDTH - 16
_NOTES_BASELINE = 21  # of their first line, from the top of the bar
_BOX_PADDING = 25  # all of its height that is not lines of text

_FULL_EDGE_WIDTH = 22  # of an edge that all the rows take
_EDGE_OVERLAP = 4  # an edge runs under its boxes, so that a thick one leaves no gap
_EDGE_BEND = 18  # an edge heads straight down, for a point this far above the next level
_LABEL_GAP = 5  # between an edge and its label
_TEXT_GAP = 6  # from a box to the baseline of a label above it, and from the margin to that of a footnote

_LEGEND_LINE_HEIGHT = 18
_LEGEND_BASELINE = 10  # from the top of its line
_LEGEND_GAP = 14  # between entries
_LEGEND_LETTERS = 40  # so that one entry fits the narrowest picture
_SWATCH_SIZE = 11
_SWATCH_PITCH = 16  # with the gap before its text

_WHITE = "#FFFFFF"
_INK = "#1B2530"
_FAINT_INK = "#56616D"
_EMPTY_BAR = "#E4E8EC"
_DASHES = "4 3"  # of the frame of a box that stands for several leaves
_SUMMARY_NOTE = (
    "The model uses every leaf. A dashed box stands for several; max_depth (--max-depth) draws whole levels."
)
_NOT_XML = re.compile("[\ufffe\uffff]")


class _Box(NamedTuple):
    """A node as it is drawn."""

    node: int
    caption: Caption
    x: float  # of its middle
    y: float  # of its top
    height: int
    has_children: bool  # in the picture
    is_highlighted: bool
    is_summarised: bool  # whether it is cut off, and stands for several leaves


def tree_svg(model: Model, number: int = 0, max_depth: int | None = None, leaf: int | None = None) -> str:
    """A picture of one of a model's trees, with the path to `leaf` highlighted.

    With no `max_depth`, a large tree is drawn as its summary.
    """
    if max_depth is not None and (not isinstance(max_depth, int | np.integer) or max_depth < 0):
        raise WhytreeError(f"max_depth={max_depth!r} is not supported; use a whole number from 0, or None")
    tree = model.tree(number)
    if max_depth is not None:
        return _picture(top_of(model, number, (tree.depths < max_depth) & ~tree.is_leaf), leaf, has_heading=False)
    summary = summary_if_large(model, number) or top_of(model, number, ~tree.is_leaf)
    return summary_svg(summary, leaf)


def summary_svg(summary: TreeSummary, leaf: int | None = None, has_heading: bool = True) -> str:
    """A picture of a summary. The path to `leaf` is highlighted, and drawn on past the summary's end."""
    return _picture(summary, leaf, has_heading and not summary.is_whole)


def summary_width(summary: TreeSummary) -> float:
    """The width of a summary's picture."""
    children = shown_children(summary.tree, summary.splits, [], set(summary.pooled.tolist()))
    return _width_for(max(positions(children).values()) * _BOX_PITCH)


def _width_for(span: float) -> float:
    return max(span + _BOX_WIDTH + 2 * _MARGIN, _MIN_WIDTH)


def _picture(summary: TreeSummary, leaf: int | None, has_heading: bool) -> str:
    """A picture of the top of a tree. A heading says that it is a summary, and how much it keeps."""
    model = summary.model
    number = summary.number
    tree = summary.tree
    path = [] if leaf is None else [0, *tree.path_to(leaf)]
    children = shown_children(tree, summary.splits, path, set(summary.pooled.tolist()))
    ends = [node for node in children if not children[node] and not tree.is_leaf[node]]
    summarised = {node: branch_words(summary, node) for node in ends}
    node_captions = captions(model, tree, children, summarised)
    across = positions(children)
    span = max(across.values()) * _BOX_PITCH  # between the middles of the outermost boxes
    width = _width_for(span)

    root = _blank_picture(f"A decision tree with {counted(tree.leaf_count, 'leaf', 'leaves')}")
    heading_height = _draw_summary_heading(root, summary, width, bool(path)) if has_heading else 0.0
    legend_height = _draw_legend(root, _legend_entries(model, number), width, heading_height)
    heights = {node: _box_height(caption) for node, caption in node_captions.items()}
    tops = _level_tops(tree, heights, legend_height)
    boxes = {}
    for node, caption in node_captions.items():
        x = (width - span) / 2 + across[node] * _BOX_PITCH
        y = tops[tree.depths[node]]
        boxes[node] = _Box(node, caption, x, y, heights[node], bool(children[node]), node in path, node in summarised)

    for node in children:
        for child in sorted(children[node], key=lambda child: child in path):  # the highlighted edge goes on top
            _draw_edge(root, boxes[node], boxes[child], float(tree.sizes[child] / tree.sizes[0]))
    for box in boxes.values():
        label = summarised[box.node].label if box.is_summarised else label_at(model, tree, box.node)
        _draw_box(root, tree, box, label)

    height = tops[-1] - _LEVEL_GAP + _MARGIN
    for footnote in footnotes(model, number, [tree.features[node] for node in children if children[node]]):
        height += _draw_note(root, footnote, width, height + _TEXT_GAP)
    root.attrib |= {"width": f"{width:g}", "height": f"{height:g}", "viewBox": f"0 0 {width:g} {height:g}"}
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))


def _blank_picture(title: str) -> Element:
    root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "font-size": "12"})
    root.set("font-family", "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif")
    _add(root, "title", title)
    _add(root, "rect", width="100%", height="100%", fill=_WHITE)
    return root


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    """Add and return a child element. Underscores in its attributes' names become hyphens."""
    element = SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), f"{round(value, 1):g}" if isinstance(value, float) else str(value))
    return element


def _box_height(caption: Caption) -> int:
    return _BOX_PADDING + _LINE_HEIGHT * (len(caption.heading) + len(caption.notes))


def _level_tops(tree: Tree, heights: dict[int, int], first_top: float) -> list[float]:
    """Where each level starts, given its boxes' heights, and then where one more would."""
    depths = tree.depths[list(heights)]
    tallest = np.zeros(depths.max() + 1)
    np.maximum.at(tallest, depths, list(heights.values()))
    return (first_top + np.append(0, np.cumsum(tallest + _LEVEL_GAP))).tolist()


def _legend_entries(model: Model, number: int) -> list[tuple[str | None, str]]:
    """The colour and the text of each entry. A heading has no colour."""
    tree = model.tree(number)
    entries: list[tuple[str | None, str]] = []
    if model.settings.forest:
        entries.append((None, f"Tree {number} of the forest"))
    if model.outcome.name is not None:
        entries.append((None, f"{model.outcome.name}:"))
    if tree.is_regression:
        low = rounded(tree.centres.min(), model.spread)
        high = rounded(tree.centres.max(), model.spread)
        entries.append((BLUE, f"{centre_word(model)}, from {low} to {high}"))
    else:
        class_by_colour = dict(zip(tree_colours(tree), model.outcome.class_names, strict=True))
        entries += [(colour, "other classes" if colour == GREY else name) for colour, name in class_by_colour.items()]
    return entries


def _draw_note(root: Element, note: str, width: float, baseline: float) -> float:
    """Draw a note in small letters across the picture, and return the height that it takes."""
    lines = textwrap.wrap(note, int((width - 2 * _MARGIN) / _SMALL_LETTER_WIDTH))
    for index, line in enumerate(lines):
        _add(root, "text", line, x=_MARGIN, y=baseline + _LINE_HEIGHT * index, fill=_FAINT_INK, font_size=_SMALL_FONT)
    return _LINE_HEIGHT * len(lines)


def _draw_summary_heading(root: Element, summary: TreeSummary, width: float, has_path: bool) -> float:
    """Say at the top that the picture is a summary, and return the height that this takes."""
    top = _MARGIN + _LEGEND_BASELINE
    y = float(top)
    for line in textwrap.wrap(summary_sentence(summary), int((width - 2 * _MARGIN) / _LETTER_WIDTH)):
        _add(root, "text", line, x=_MARGIN, y=y, fill=_INK, font_weight=_BOLD)
        y += _LINE_HEIGHT
    note = f"The row's path is drawn to its end. {_SUMMARY_NOTE}" if has_path else _SUMMARY_NOTE
    y += _draw_note(root, note, width, y)
    return y - top + _TEXT_GAP


def _draw_legend(root: Element, entries: list[tuple[str | None, str]], width: float, top: float) -> float:
    """Draw the entries across the picture from `top`, in as many lines as they need, and return where they end."""
    x = float(_MARGIN)
    y = top + _MARGIN + _LEGEND_BASELINE
    for colour, text in entries:
        text = shortened(printable(text), _LEGEND_LETTERS)
        indent = _SWATCH_PITCH if colour else 0
        entry_width = indent + _LETTER_WIDTH * len(text) + _LEGEND_GAP
        if x + entry_width > width and x > _MARGIN:
            x = float(_MARGIN)
            y += _LEGEND_LINE_HEIGHT
        if colour:
            _add(root, "rect", x=x, y=y - _LEGEND_BASELINE, width=_SWATCH_SIZE, height=_SWATCH_SIZE, rx=2, fill=colour)
        _add(root, "text", text, x=x + indent, y=y, fill=_INK, font_weight=_REGULAR if colour else _BOLD)
        x += entry_width
    return y + _LEGEND_LINE_HEIGHT


def _draw_edge(root: Element, parent: _Box, child: _Box, share: float) -> None:
    """Draw a labelled curve between two boxes, as thick as the `share` of all rows that take it."""
    start = f"{parent.x:g} {parent.y + parent.height - _EDGE_OVERLAP:g}"
    controls = f"{parent.x:g} {child.y - _EDGE_BEND:g} {child.x:g} {child.y - _LEVEL_GAP + 2:g}"
    end = f"{child.x:g} {child.y + _EDGE_OVERLAP:g}"
    thickness = _FULL_EDGE_WIDTH * share
    colour = _INK if child.is_highlighted else LIGHT_GREY
    _add(root, "path", d=f"M{start}C{controls} {end}", fill="none", stroke=colour, stroke_width=max(1.0, thickness))

    clearance = _LABEL_GAP + thickness / 2
    if not child.caption.label_is_beside_edge or child.x == parent.x:
        anchor = "middle"
        x = child.x
    elif child.x > parent.x:
        anchor = "start"
        x = child.x + clearance
    else:
        anchor = "end"
        x = child.x - clearance
    ink = _INK if child.is_highlighted else _FAINT_INK
    # A white outline keeps the label readable on the edge.
    halo = {"stroke": _WHITE, "stroke_width": 4, "paint_order": "stroke", "stroke_linejoin": "round"}
    _add(root, "text", child.caption.edge_label, x=x, y=child.y - _TEXT_GAP, text_anchor=anchor, fill=ink, **halo)


def _draw_box(root: Element, tree: Tree, box: _Box, label: int) -> None:
    """Draw a node's frame, heading, bar and notes. One with no children is tinted with the colour of its `label`."""
    group = _add(root, "g", transform=f"translate({box.x:g} {box.y:g})", data_node=box.node)
    _add(group, "title", box.caption.tooltip)
    frame = {"x": -_BOX_WIDTH / 2, "width": _BOX_WIDTH, "height": box.height, "rx": 6}
    border = _INK if box.is_highlighted else LIGHT_GREY
    thickness = 2.5 if box.is_highlighted else 1
    outline = _add(group, "rect", None, fill=_WHITE, stroke=border, stroke_width=thickness, **frame)
    if box.is_summarised:
        outline.attrib |= {"stroke": _FAINT_INK, "stroke-dasharray": _DASHES}
    colours = tree_colours(tree)
    if not box.has_children:
        _add(group, "rect", None, fill=colours[label], fill_opacity="0.13", **frame)

    for index, line in enumerate(box.caption.heading):
        y = _HEADING_BASELINE + _LINE_HEIGHT * index
        _add(group, "text", line, y=y, text_anchor="middle", fill=_INK, font_weight=_BOLD)

    bar_top = _BAR_TOP + _LINE_HEIGHT * len(box.caption.heading)
    x = -_BAR_WIDTH / 2
    for colour, share in _bar_shares(tree, box.node, colours).items():
        if share > 0:
            width = float(share) * _BAR_WIDTH
            _add(group, "rect", x=x, y=bar_top, width=width, height=_BAR_HEIGHT, fill=colour)
            x += width

    for index, note in enumerate(box.caption.notes):
        y = bar_top + _NOTES_BASELINE + _LINE_HEIGHT * index
        _add(group, "text", note, y=y, text_anchor="middle", fill=_FAINT_INK, font_size=_SMALL_FONT)


def _bar_shares(tree: Tree, node: int, colours: list[str]) -> dict[str, float]:
    """The share of a node's bar that each colour fills: its classes' shares, or where its mean lies among all."""
    if tree.is_regression:
        return {BLUE: tree.relative_means[node], _EMPTY_BAR: 1 - tree.relative_means[node]}
    counts = tree.counts[node]
    size = int(tree.sizes[node])
    return {colour: counts[np.array(colours) == colour].sum() / size for colour in dict.fromkeys(colours)}
