"""Pictures of a tree that are narrow enough to be read without being shrunk."""

from typing import NamedTuple

from markupsafe import Markup

from whytree.export.svg import summary_svg, summary_width
from whytree.model.model import Model
from whytree.model.tree_summary import MOST_SHOWN_WHOLE, SUMMARY_LEAVES, summary_of

# In pixels: the room in a section on a wide screen, and on paper or a tablet. See templates/report.css.
_WIDTHS = {"for-wide": 990, "for-narrow": 700}


class Picture(NamedTuple):
    """The top of a tree, for one width of page."""

    style: str
    svg: Markup
    is_whole: bool


def pictures_of(model: Model) -> list[Picture]:
    """For each width of page, the largest summary of the tree that fits it."""
    n_leaves = model.trees[0].leaf_count
    n_leaves = max(2, n_leaves) if n_leaves <= MOST_SHOWN_WHOLE else SUMMARY_LEAVES
    summary = summary_of(model, 0, n_leaves)
    pictures = []
    for style, width in _WIDTHS.items():
        while summary_width(summary) > width:  # two leaves always fit
            n_leaves -= 1
            summary = summary_of(model, 0, n_leaves)
        pictures.append(Picture(style, Markup(summary_svg(summary, has_heading=False)), summary.is_whole))
    return pictures
