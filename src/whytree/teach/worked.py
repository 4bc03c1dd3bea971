"""A tree's sums, node by node, as plain values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Branch:
    """The rows that one side of a split would take.

    condition: what those rows have in common, in words.
    counts: how many of them are of each class.
    impurity: their entropy or Gini impurity.
    """

    condition: str
    counts: tuple[int, ...]
    impurity: float


@dataclass(frozen=True)
class Candidate:
    """One way to split a node, and how it scores.

    column: the column that it asks about.
    branches: a `Branch` for each of its sides.
    after: the average of the branches' impurities, weighted by their sizes.
    gain: the node's impurity, less that average.
    charge: the penalty that is taken off the gain of a column with many categories.
    split_information: the entropy of the branches' sizes.
    gain_ratio: the gain less the charge, divided by the split information.
    """

    column: str
    branches: tuple[Branch, ...]
    after: float
    gain: float
    charge: float
    split_information: float
    gain_ratio: float


@dataclass(frozen=True)
class Step:
    """The sums at one node of a tree.

    path: the conditions that lead to the node, in words.
    counts: how many of its rows are of each class.
    impurity: their entropy or Gini impurity.
    candidates: the best `Candidate` of each column that can split the node.
    thresholds: a `Candidate` for every threshold of the columns that were given as `thresholds`.
    winner: the column that splits the node, or None.
    answer: its commonest class.
    stopped: why it is a leaf, or None. A node with neither this nor a winner is below the levels that were worked out.
    """

    path: tuple[str, ...]
    counts: tuple[int, ...]
    impurity: float
    candidates: tuple[Candidate, ...]
    thresholds: tuple[Candidate, ...]
    winner: str | None
    answer: str
    stopped: str | None


@dataclass(frozen=True)
class Worked:
    """The sums of a tree's nodes, each before its children."""

    criterion: str
    classes: tuple[str, ...]
    nodes: tuple[Step, ...]
