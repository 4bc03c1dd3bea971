"""Notice a monotonic constraint that the rows plainly go against, as when it was meant for the other class."""

import numpy as np

from whytree.arrays import Array
from whytree.errors import listed, quoted, warn
from whytree.learn.context import TrainingContext
from whytree.model.golden import golden_places

_MAX_ROWS = 2000  # enough to show a correlation that matters
_MAX_COLUMNS = 50  # that are looked at: more than anyone constrains by hand
# A column's own trend can differ from its effect with all else the same, so only a strong and sure one is told of.
_LEAST_CORRELATION = 0.15
_STANDARD_ERRORS = 4


def warn_of_contrary_constraints(context: TrainingContext) -> None:
    """Warn of the constrained columns whose rank correlation with the target has clearly the other sign."""
    if context.directions is None:
        return
    coded = context.coded
    rows = golden_places(np.arange(_MAX_ROWS), context.rows) if context.rows > _MAX_ROWS else np.arange(context.rows)
    answers = context.target.values[rows]
    places = np.arange(len(coded.surveys))[coded.coded_densely]  # a sparse matrix's emptier columns have no bins
    names = []
    for number in np.flatnonzero(np.isin(places, np.flatnonzero(context.directions)))[:_MAX_COLUMNS].tolist():
        coding = coded.codes.columns[number]
        bins = coded.codes.planes[coding["plane"], rows]  # a cluster has these at hand, and not the values
        is_filled = bins < coding["bins"]
        if _falls_clearly(context.directions[places[number]] * bins[is_filled].astype(int), answers[is_filled]):
            names.append(quoted(coded.table.schema.names[places[number]]))
    if not names:
        return
    outcome = context.target.outcome
    advice = "check its direction" if len(names) == 1 else "check their directions"
    if outcome.classes is not None:
        constrained = quoted(outcome.class_names[context.settings.monotonic_class])
        advice = f"constraints are on the chance of {constrained}, so {advice}"
        advice += " (for the other class, reverse the sign; the command has --of)"
    warn(f"the rows plainly go against the constraint on {listed(names)}; {advice}")


def _falls_clearly(values: Array, answers: Array) -> bool:
    """Whether the answers fall as the values rise."""
    values = _centred_ranks(values)
    answers = _centred_ranks(answers)
    scale = np.sqrt((values @ values) * (answers @ answers))
    if not scale:
        return False
    return bool(values @ answers / scale < -max(_LEAST_CORRELATION, _STANDARD_ERRORS / np.sqrt(len(values))))


def _centred_ranks(values: Array) -> Array:
    """Twice each value's rank, less the middle one's. Values that tie share theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((2.0 * np.cumsum(counts) - counts - len(values))[places])
