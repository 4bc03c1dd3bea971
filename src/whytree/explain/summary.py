"""What an estimator's `summary` gives."""

from dataclasses import dataclass

from whytree.display import Picture, Shown
from whytree.errors import WhytreeError
from whytree.export.svg import summary_svg
from whytree.export.tree_summary import summary_text
from whytree.model.tree_summary import TreeSummary


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """The few leaves at the top of a tree that keep the most of its skill, from a model's `summary`.

    It prints as an outline, in which "…" marks a branch that stands for several leaves.
    """

    _summary: TreeSummary

    @property
    def leaves(self) -> int:
        """The number of leaves that the summary shows."""
        return self._summary.leaf_count

    @property
    def nodes(self) -> list[int]:
        """The nodes of the whole tree that are the summary's leaves, numbered as by `apply` and `decision_path`.

        If a split has so many branches that some share a line, those are left out.
        """
        return self._summary.ends.tolist()

    @property
    def skill_kept(self) -> float:
        """How much of the whole tree's skill it keeps, from 0 to 1. Skill is the fall in loss on the training rows."""
        return self._summary.skill_kept

    def to_svg(self) -> str:
        """Draw the summary, and return the picture as SVG text. A notebook shows it."""
        if self._summary.model.outcome.parts:
            raise WhytreeError("a picture shows one target, so choose one with for_target before asking for a summary")
        return Picture(summary_svg(self._summary))

    def __str__(self) -> str:
        return summary_text(self._summary, "The model's to_text() has them all.")
