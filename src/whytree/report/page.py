"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files
from itertools import compress
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from whytree import __version__
from whytree.arrays import Array
from whytree.errors import WhytreeError, counted
from whytree.explain.importance import Importance, importance
from whytree.explain.rules import rules_of
from whytree.explain.words import MAX_CATEGORIES
from whytree.export.colours import BLUE, GREY, class_colours
from whytree.export.summary import introduction, later_contrast, score_sentence
from whytree.export.svg import tree_svg
from whytree.learn.held_out import HeldOutEvaluator, evaluator_for
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of
from whytree.model.conditions import clock_time, value_text
from whytree.model.model import Model
from whytree.model.tree_summary import is_large
from whytree.report.charts import Bar
from whytree.report.explorer import ever_smaller_explorers
from whytree.report.partial_dependence import dependence_plots
from whytree.report.privacy import roughly, with_rare_classes_unnamed, with_rare_values_withheld
from whytree.report.quality import held_out_predictions, quality_facts, worst_mistakes
from whytree.report.ranges import typical_ranges
from whytree.report.templating import templates
from whytree.table.cells import moment_text
from whytree.table.schema import DAY, Column, Kind
from whytree.table.table import Table
from whytree.table.target import Target

_MAX_BYTES = 1_950_000  # the page stays under 2 MB, however large the tree
_MAX_ROWS = 100  # of the user's table; a report is a summary, and not a copy of the data

# Each list is cut short at a length that can still be read.
_MAX_IMPORTANCE_BARS = 12
_MAX_DEPENDENCE_PLOTS = 6
_MAX_RULES = 20
_MAX_CONDITIONS = 20  # of one rule
_MAX_COLUMNS = 200

_MIN_FULL_BAR = 1e-3  # importance is printed to three decimals, so less than this must not fill the width
_MINUTE = 60  # seconds


def report_html(model: Model, table: Table, target: Target, source: str | None, rows: int, threads: int) -> bytes:
    """The report on a model. `source` names the table, and `rows` is how many of its worst rows to list."""
    if not isinstance(rows, int | np.integer) or not 0 <= rows <= _MAX_ROWS:
        raise WhytreeError(f"a report can include from 0 to {_MAX_ROWS} rows, not {rows!r}")
    model, table = with_rare_values_withheld(model, table)
    evaluator = evaluator_for(model, table, target, threads)
    model, evaluator = _hide_rare_classes(model, evaluator, target)
    facts = _model_facts(model, table, target, evaluator, rows, threads)
    tree_model = model
    if model.settings.forest:
        on_training_rows = evaluator.rows_are == "training"
        tree_model = mimic_of(model, evaluator.table, MIMIC_LEAVES, threads, on_training_rows)
    facts |= _tree_facts(tree_model)
    facts |= {"source": source, "version": __version__}
    return _render_within_limit(facts, tree_model, table)


def _render_within_limit(facts: dict[str, Any], tree_model: Model, table: Table) -> bytes:
    """The page, with as much of the tree in its explorer as keeps it within the limit on size."""
    template = templates().get_template("report.html")
    for explorer in ever_smaller_explorers(tree_model, table):
        data = htmlsafe_json_dumps(explorer, separators=(",", ":"), allow_nan=False)
        page = template.render(facts, explorer=data).encode()
        if len(page) <= _MAX_BYTES or len(explorer["nodes"]) == 1:
            break
    return page


def _hide_rare_classes(model: Model, evaluator: HeldOutEvaluator, target: Target) -> tuple[Model, HeldOutEvaluator]:
    """The model and its evaluator, with any classes that could be people renamed."""
    outcome = with_rare_classes_unnamed(target.outcome, target.values)
    if outcome.classes is None or outcome is target.outcome:
        return model, evaluator
    evaluator = replace(
        evaluator,
        model=_with_class_names(evaluator.model, outcome.classes),
        target=replace(evaluator.target, outcome=outcome),
    )
    return _with_class_names(model, outcome.classes), evaluator


def _with_class_names(model: Model, names: Array) -> Model:
    """The model with its classes renamed. The names may go on to classes that it never saw."""
    return replace(model, outcome=replace(model.outcome, classes=names[: model.outcome.width]))


def _model_facts(
    model: Model, table: Table, target: Target, evaluator: HeldOutEvaluator, rows: int, threads: int
) -> dict[str, Any]:
    """The template's variables for how good the model is, what matters to it, and what it learned from."""
    importances = importance(evaluator, threads)
    top_names = list(importances)[:_MAX_DEPENDENCE_PLOTS]
    top_columns = [model.schema.names.index(name) for name in top_names if importances[name] > 0]
    colours = _drawn_classes(model)
    names = model.outcome.class_names
    held_out = held_out_predictions(model, evaluator, threads)
    return quality_facts(model, evaluator, held_out, list(colours)) | {
        "mistakes": worst_mistakes(model, target, evaluator, held_out, rows, top_columns),
        "model": model,
        "headline": introduction(model),
        "score_when_fitted": model.score and score_sentence(model.score, model.outcome.classes is not None),
        "typical_ranges": typical_ranges(model, table, threads),
        "later_contrast": later_contrast(model),
        "importance": _importance_bars(importances, model),
        "stand_ins": importances.stand_ins[:_MAX_IMPORTANCE_BARS],
        "dependence_plots": dependence_plots(model, table, top_columns, colours, threads),
        "legend": [(names[label], colour) for label, colour in colours.items()] if names else [],
        "columns": [_column_row(model, place) for place in range(min(len(model.schema), _MAX_COLUMNS))],
    }


def _tree_facts(tree_model: Model) -> dict[str, Any]:
    """The template's variables for the tree that is shown: its picture, its rules, and the script that walks it."""
    rules = rules_of(tree_model, most_categories=MAX_CATEGORIES)
    script = (files("whytree.report") / "templates" / "explorer.js").read_text("utf-8")
    script_digest = hashlib.sha256(script.encode()).digest()  # the page's security policy lets no other script run
    return {
        "tree_model": tree_model,
        "picture": Markup(tree_svg(tree_model)),
        "is_summarised": is_large(tree_model.trees[0]),
        "rules": [(rule, _cut_short(rule.brief_conditions)) for rule in rules[:_MAX_RULES]],
        "rule_count": len(rules),
        "script": Markup(script),
        "script_hash": base64.b64encode(script_digest).decode(),
    }


def _drawn_classes(model: Model) -> dict[int, str]:
    """The colour of each class whose probability is drawn: the rarer of two, or else all that have a colour."""
    if model.outcome.classes is None:
        return {0: BLUE}
    colours = dict(enumerate(class_colours(model.class_sizes.tolist())))
    if len(colours) == 2:
        colours.pop(int(model.class_sizes.argmax()))
    return {label: colour for label, colour in colours.items() if colour != GREY}


def _cut_short(conditions: list[str]) -> list[str]:
    left_out = len(conditions) - _MAX_CONDITIONS
    if left_out <= 0:
        return conditions
    return [*conditions[:_MAX_CONDITIONS], f"{left_out:,} more"]


def _importance_bars(importances: Importance, model: Model) -> list[Bar]:
    """A bar for each of the most important columns that the model uses, or of all if it uses none."""
    used = set(compress(model.schema.names, model.used_columns))
    names = [name for name in importances if name in used or not used][:_MAX_IMPORTANCE_BARS]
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


def _column_row(model: Model, place: int) -> tuple[str, str, str]:
    """A column's row in the table of what was learned from: its name, what it held, and its blanks."""
    blanks = "not known" if model.is_imported else f"{model.training.ranges[place]['blanks']:,}"
    return model.schema[place].name, _contents_text(model, place), blanks


def _contents_text(model: Model, place: int) -> str:
    """What a column held in training, such as "numbers, from about 18 to 90"."""
    column = model.schema[place]
    extent = model.training.ranges[place]
    if extent["blanks"] == model.training.rows:
        return "nothing"
    if model.is_imported:
        return "numbers"
    if column.kind == Kind.TEXT:
        return "text"
    if column.has_categories:
        return counted(column.category_count, "category", "categories")
    if column.kind == Kind.BOOLEAN:
        return "true or false"
    kind = "times of day" if column.is_clock else f"{column.kind}s"
    low = _rough_text(extent["low"].item(), extent, column)
    high = _rough_text(extent["high"].item(), extent, column)
    return f"{kind}, from about {low} to {high}"


def _rough_text(value: float, extent: Any, column: Column) -> str:
    """An end of a column's range, rounded since it is one row's value."""
    if column.kind != Kind.NUMBER:
        return moment_text(clock_time(value, column) // DAY * DAY)
    if column.is_clock:
        return value_text(value // _MINUTE * _MINUTE, column)
    return value_text(roughly(value, extent), column)
