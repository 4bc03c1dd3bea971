"""The colours of every picture."""

from collections.abc import Sequence

from whytree.model.tree import Tree

# Okabe and Ito's, which people with any common colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
RED = "#D55E00"
SKY_BLUE = "#56B4E9"
YELLOW = "#F0E442"
BLACK = "#000000"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY_BLUE, YELLOW, BLACK)

GREY = "#9AA3AD"
LIGHT_GREY = "#C9D0D8"


def class_colours(sizes: Sequence[float]) -> list[str]:
    """A colour for each class of these sizes. Where there are more classes than colours, the smallest share grey."""
    labels = range(len(sizes))
    largest = sorted(labels, key=lambda label: -sizes[label])[: len(PALETTE)]
    colours = dict(zip(sorted(largest), PALETTE, strict=False))
    return [colours.get(label, GREY) for label in labels]


def tree_colours(tree: Tree) -> list[str]:
    """A colour for each of a node's values."""
    return [BLUE] if tree.is_regression else class_colours(tree.counts[0].tolist())
