"""The reasons for one prediction, as plain data and in plain English."""

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Reason:
    column: str
    value: Any  # the row's own, as JSON can hold it; None for a blank
    text: str
    push: float | None = None  # in a forest, its SHAP value for the prediction


@dataclass(frozen=True, slots=True)
class Caution:
    kind: Literal["few rows", "blank", "unseen", "out of range"]
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True, repr=False, slots=True)
class Explanation:
    prediction: Any
    probabilities: dict[str, float] | None
    headline: str
    reasons: tuple[Reason, ...]
    evidence: str
    out_of: int  # the training rows in a tree's leaf, or the trees in a forest
    agreeing: int | None  # how many of those are of the predicted class, or vote for it
    cautions: tuple[Caution, ...]

    def to_dict(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        data = asdict(self)
        cautions = [caution | {"columns": list(caution["columns"])} for caution in data["cautions"]]
        return data | {"reasons": list(data["reasons"]), "cautions": cautions, "text": str(self)}

    def __repr__(self) -> str:
        lines, side = [self.headline], None
        for reason in self.reasons:
            if reason.push is not None and side != (reason.push > 0):
                side, ways = reason.push > 0, ("Against", "For") if self.probabilities else ("Lowered by", "Raised by")
                lines.append(f"{ways[side]}:")
            lines.append(f"  - {reason.text}")
        return "\n".join([*lines, self.evidence, *(f"Note: {caution.text}" for caution in self.cautions)])

    def in_a_line(self) -> str:
        reasons = "; ".join(reason.text for reason in self.reasons)
        return " ".join([*[f"{reasons}."] * bool(reasons), self.evidence, *(caution.text for caution in self.cautions)])
