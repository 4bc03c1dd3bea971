"""A model's answers, as values and in words."""

import re
from typing import Any

import numpy as np

from whytree.errors import printable
from whytree.export.text import outcome_text, probability_text, rounded
from whytree.model.model import Model

NOTICEABLE = 0.02  # a probability this far from the share that it came from needs a word of explanation
MAX_CATEGORIES = 6  # named in one condition, so that it fits on a line; the rest are counted

# "were written off" reads well, but "were 1" and "were yes" do not.
_NOT_A_DESCRIPTION = re.compile(r"(?i).*\d.*|yes|no|true|false|.")


class PredictionFormatter:
    """Turns a row of `Model.values`, which is each class's probability or one number, into what the user sees."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._names = model.outcome.class_names
        self._classes = [] if model.outcome.classes is None else model.outcome.classes.tolist()
        self._names_describe = not any(map(_NOT_A_DESCRIPTION.fullmatch, self._names))

    def label(self, values: list[float]) -> int:
        """The place of the class that the model gives for these probabilities."""
        return int(self._model.decision.labels(np.array(values)))

    def prediction(self, values: list[float]) -> tuple[Any, dict[str, float] | None]:
        """The predicted class and each class's probability, or else the predicted number and None."""
        if not self._classes:
            return values[0], None
        return self._classes[self.label(values)], dict(zip(self._names, values, strict=True))

    def answer(self, values: list[float]) -> str:
        """The prediction in words, such as "written off (87%)"."""
        if not self._classes:
            return outcome_text(self._model.outcome, rounded(values[0], self._model.spread))
        label = self.label(values)
        return f"{self._class_text(label)} ({probability_text(self._model, values[label])})"

    def were(self, label: int, singular: bool) -> str:
        """The words that say that some rows were of a class, such as "were written off" or "were class 1"."""
        verb = "was" if singular else "were"
        name = printable(self._names[label])
        if self._names_describe:
            return f"{verb} {name}"
        if self._model.outcome.name is None:
            return f"{verb} class {name}"
        return f"had {self._class_text(label)}"

    def _class_text(self, label: int) -> str:
        return outcome_text(self._model.outcome, printable(self._names[label]))
