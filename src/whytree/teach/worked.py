"""A tree's sums, node by node, as plain values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Branch:
    """The rows that one side of a split would take."""

    condition: str
    counts: tuple[int, ...]  # by class
    impurity: float


@dataclass(frozen=True)
class Candidate:
    """A way to split a node."""

    column: str
    branches: tuple[Branch, ...]
    after: float  # the weighted average of the branches' impurities
    gain: float
    charge: float  # the penalty taken off the gain of a column with many categories
    split_information: float  # the entropy of the branches' sizes
    gain_ratio: float  # of the gain less that penalty


@dataclass(frozen=True)
class Step:
    """The sums at one node."""

    path: tuple[str, ...]  # the conditions that lead here
    counts: tuple[int, ...]
    impurity: float
    candidates: tuple[Candidate, ...]  # the best of each column that can split the node
    thresholds: tuple[Candidate, ...]  # every cut of the columns for which that was asked
    winner: str | None  # a column
    answer: str  # the commonest class
    stopped: str | None  # why it is a leaf. With no winner and no reason, it is below the levels that were worked.


@dataclass(frozen=True)
class Worked:
    """The sums of a tree's nodes, each before its children."""

    criterion: str
    classes: tuple[str, ...]
    nodes: tuple[Step, ...]
