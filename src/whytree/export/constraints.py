"""A model's monotonic constraints, in words and as data."""

from typing import Any

import numpy as np

from whytree.errors import listed, quoted
from whytree.model.model import Model
from whytree.model.monotonic import directions_of

_MAX_NAMED = 12  # columns for each direction, so that the sentence can be read


def constraints_as_data(model: Model) -> dict[str, Any] | None:
    """The class whose chance is constrained, if any, and the columns with which that or the number rises and falls."""
    directions = directions_of(model.settings, model.schema, model.outcome)
    if directions is None:
        return None
    label = None
    if model.outcome.classes is not None:
        label = model.outcome.class_names[model.settings.monotonic_class]
        directions = directions if model.settings.monotonic_class else -directions
    return {
        "class": label,
        "increasing": [model.schema.names[place] for place in np.flatnonzero(directions > 0).tolist()],
        "decreasing": [model.schema.names[place] for place in np.flatnonzero(directions < 0).tolist()],
    }


def constraint_sentence(model: Model, chance: str) -> str | None:
    """A sentence on what may only rise or fall with what, if anything. `chance` is the word for a probability."""
    constraints = constraints_as_data(model)
    if constraints is None:
        return None
    if constraints["class"] is not None:
        subject = f"the {chance} of {quoted(constraints['class'])}"
    else:
        subject = "the prediction" if model.outcome.name is None else f"the predicted {quoted(model.outcome.name)}"
    clauses = []
    for way, verb in (("increasing", "rise"), ("decreasing", "fall")):
        if constraints[way]:
            names = listed([quoted(name) for name in constraints[way]], "or", _MAX_NAMED)
            clauses.append(f"can only {verb} as {names} rises")
    return f"With all else the same, {subject} {', and '.join(clauses)}."


def is_constrained(model: Model) -> bool:
    return directions_of(model.settings, model.schema, model.outcome) is not None
