"""The reasons for one prediction, as plain data and in plain English."""

from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, Literal

from whytree.display import Shown


@dataclass(frozen=True, slots=True)
class Reason:
    """The part that one column played in a prediction.

    column: the column's name.
    value: the row's value in that column, in a form that JSON can hold. It is None for a blank.
    text: the reason in words.
    push: for a forest, how far the column moved the prediction, which is its SHAP value. It is None for a tree.
    """

    column: str
    value: Any
    text: str
    push: float | None = None


@dataclass(frozen=True, slots=True)
class Caution:
    """Something that makes a prediction less sure.

    kind: what it rests on: "few rows", a "blank", an "unseen" category, or a value "out of range" of the training rows.
    columns: the names of the columns that it is about.
    text: the caution in words.
    """

    kind: Literal["few rows", "blank", "unseen", "out of range"]
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True, repr=False, slots=True)
class Explanation(Shown):
    """One row's prediction and the reasons for it, from a model's `explain`. It prints as plain English.

    prediction: the class or the number that the model gives.
    probabilities: a dict from the name of each class to its probability. It is None for a number.
    headline: the prediction, in words.
    reasons: a `Reason` for each condition on a tree's path, or for each column that pushed a forest the most.
    evidence: a sentence on the training rows or the trees that support the prediction.
    out_of: the number of training rows in a tree's leaf, or the number of trees in a forest.
    agreeing: how many of those are of the predicted class, or vote for it. It is None for a number.
    cautions: a `Caution` for each thing that makes the prediction less sure.
    interval: for a number, the low and the high end of a range that holds the true one nine times in ten, or None.
    interval_text: that range in words, or "".
    """

    prediction: Any
    probabilities: dict[str, float] | None
    headline: str
    reasons: tuple[Reason, ...]
    evidence: str
    out_of: int
    agreeing: int | None
    cautions: tuple[Caution, ...]
    interval: tuple[float, float] | None = None
    interval_text: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return its fields and its whole text as a dict, which JSON can hold."""
        data = asdict(self)
        del data["interval_text"]  # which is part of the text
        cautions = [caution | {"columns": list(caution["columns"])} for caution in data["cautions"]]
        interval = self.interval and list(self.interval)
        return data | {"reasons": list(data["reasons"]), "cautions": cautions, "interval": interval, "text": str(self)}

    def __str__(self) -> str:
        lines = [self.headline]
        subheading = None
        for reason in self.reasons:
            if reason.push is not None and subheading != self._subheading(reason.push):
                subheading = self._subheading(reason.push)
                lines.append(subheading)
            lines.append(f"  - {reason.text}")
        lines.append(self.evidence)
        if self.interval_text:
            lines.append(self.interval_text)
        lines.extend(f"Note: {caution.text}" for caution in self.cautions)
        return "\n".join(lines)

    def _subheading(self, push: float) -> str:
        """The line above a forest's reasons that push the same way as this one."""
        if self.probabilities:
            return "For:" if push > 0 else "Against:"
        return "Raised by:" if push > 0 else "Lowered by:"

    def in_a_line(self) -> str:
        """Return its reasons, evidence and cautions as one line of text, without the headline."""
        by_way = groupby(self.reasons, lambda reason: "" if reason.push is None else self._subheading(reason.push))
        reasons = ". ".join(f"{way} {'; '.join(reason.text for reason in alike)}".lstrip() for way, alike in by_way)
        rest = " ".join([self.evidence, *(caution.text for caution in self.cautions)])
        return f"{reasons}. {rest}" if reasons else rest
