"""What an estimator's `summary` gives."""

from dataclasses import dataclass

from whytree.errors import WhytreeError
from whytree.export.svg import summary_svg
from whytree.export.tree_summary import summary_text
from whytree.model.tree_summary import TreeSummary


@dataclass(frozen=True, repr=False)
class Summary:
    """The top of a tree that keeps the most of its skill in a few leaves. It prints as an outline."""

    _summary: TreeSummary

    @property
    def leaves(self) -> int:
        return self._summary.leaf_count

    @property
    def nodes(self) -> list[int]:
        """The nodes of the whole tree at which it ends, numbered as by `apply` and `decision_path`.

        Branches that it takes together as one leaf are left out.
        """
        return self._summary.ends.tolist()

    @property
    def skill_kept(self) -> float:
        """Its fall in loss on the training rows, as a share of the whole tree's."""
        return self._summary.skill_kept

    def to_svg(self) -> str:
        """A picture of it."""
        if self._summary.model.outcome.parts:
            raise WhytreeError("a picture shows one target, so choose one with for_target before asking for a summary")
        return summary_svg(self._summary)

    def __repr__(self) -> str:
        return summary_text(self._summary, "The model's to_text() has them all.")
