"""The reasons for one prediction, as plain data and in plain English."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Reason:
    """The part that one column played in a prediction."""

    column: str
    value: Any  # the row's value, as JSON can hold it; None for a blank
    text: str
    push: float | None = None  # in a forest, its SHAP value for the prediction


@dataclass(frozen=True, slots=True)
class Caution:
    """Something that makes a prediction less sure."""

    kind: Literal["few rows", "blank", "unseen", "out of range"]
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True, repr=False, slots=True)
class Explanation:
    """One row's prediction, with its reasons, its evidence and any cautions. It prints as plain English."""

    prediction: Any
    probabilities: dict[str, float] | None
    headline: str
    reasons: tuple[Reason, ...]
    evidence: str
    out_of: int  # the training rows in a tree's leaf, or the trees in a forest
    agreeing: int | None  # how many of those are of the predicted class, or vote for it
    cautions: tuple[Caution, ...]
    interval: tuple[float, float] | None = None  # for a number, the range that holds the true one nine times in ten
    interval_text: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Its fields and its text, as values that JSON can hold."""
        data = asdict(self)
        del data["interval_text"]  # which is part of the text
        cautions = [caution | {"columns": list(caution["columns"])} for caution in data["cautions"]]
        interval = self.interval and list(self.interval)
        return data | {"reasons": list(data["reasons"]), "cautions": cautions, "interval": interval, "text": str(self)}

    def __repr__(self) -> str:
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
        """Its reasons, evidence and cautions on one line, without the headline."""
        reasons = "; ".join(reason.text for reason in self.reasons)
        rest = " ".join([self.evidence, *(caution.text for caution in self.cautions)])
        return f"{reasons}. {rest}" if reasons else rest
