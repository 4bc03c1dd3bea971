"""The report's bars for how much the model relies on each column."""

from itertools import compress

from whytree.explain.importance import Importance
from whytree.export.colours import BLUE
from whytree.model.model import Model
from whytree.report.charts import Bar

MAX_BARS = 12  # a longer list would not be read
_MIN_FULL_BAR = 1e-3  # importance is printed to three decimals, so less than this must not fill the width
_STANDARD_ERRORS = 2  # a column that matters by less may not matter at all
_MAX_LEADERS = 3  # named in a sentence


def leading_names(importances: Importance) -> list[str]:
    """The few columns that matter most, and by more than chance."""
    sure = [name for name, fall in importances.items() if fall > _STANDARD_ERRORS * importances.spread[name]]
    return sure[:_MAX_LEADERS]


def importance_bars(importances: Importance, model: Model) -> list[Bar]:
    """A bar for each of the most important columns that the model uses, or of all if it uses none."""
    used = set(compress(model.schema.names, model.used_columns))
    names = [name for name in importances if name in used or not used][:MAX_BARS]
    full_width = max(max(importances[name] + importances.spread[name] for name in names), _MIN_FULL_BAR)

    def share(value: float) -> float:
        return max(value, 0) / full_width

    bars = []
    for name in names:
        value = importances[name]
        spread = importances.spread[name]
        figure = f"{round(value, 3) + 0:.3f}"  # adding 0 turns -0.0 into 0.0
        bars.append(Bar(name, [(BLUE, share(value))], figure, (share(value - spread), share(value + spread))))
    return bars
