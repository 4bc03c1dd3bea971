"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from whytree import __version__
from whytree.arrays import Array
from whytree.errors import WhytreeError
from whytree.explain.importance import Importance, importance
from whytree.export.colours import BLUE, GREY, class_colours
from whytree.export.summary import introduction, later_contrast, score_sentence
from whytree.learn.held_out import HeldOutEvaluator, evaluator_for
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of, mimic_of_chances
from whytree.model.model import Model
from whytree.model.scores import Judged
from whytree.model.thresholds import class_to_catch
from whytree.report.by_group import group_table, leading_breakdown
from whytree.report.catching import catching_facts
from whytree.report.columns import column_rows, with_rough_ranges
from whytree.report.explorer import ever_smaller_trees
from whytree.report.forest import forest_data
from whytree.report.form import form_data
from whytree.report.importance import MAX_BARS, importance_bars, leading_names
from whytree.report.over_time import over_time
from whytree.report.partial_dependence import dependence_plots
from whytree.report.picture import pictures_of
from whytree.report.privacy import with_rare_classes_unnamed, with_rare_values_withheld
from whytree.report.quality import held_out_predictions, quality_facts, worst_mistakes
from whytree.report.ranges import typical_ranges
from whytree.report.segments import MAX_GROUPS, segments_in
from whytree.report.templating import templates
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.workflow.breakdown import Breakdown
from whytree.workflow.evaluating import own_flags, share_in_range

_MAX_BYTES = 6_000_000  # of the page, however large the model, so that it can be sent by e-mail
_MAX_FOREST_BYTES = 5_500_000  # which leaves room for the rest of the page
_MAX_ROWS = 100  # of the user's table; a report is a summary, and not a copy of the data
_MAX_DEPENDENCE_PLOTS = 6
_SCRIPTS = ("common", "form", "tree", "forest", "thresholds", "page")  # each may use those before it


def report_html(
    model: Model,
    table: Table,
    target: Target,
    source: str | None,
    rows: int,
    threads: int,
    by: Breakdown | None = None,
) -> bytes:
    """The report on a model.

    source: the name of the table.
    rows: how many of its worst rows to list.
    by: the groups to score, in place of those of the column that matters most.
    """
    if not isinstance(rows, int | np.integer) or not 0 <= rows <= _MAX_ROWS:
        raise WhytreeError(f"a report can include from 0 to {_MAX_ROWS} rows, not {rows!r}")
    model, table = with_rare_values_withheld(model, table)
    target = replace(target, places=np.arange(1, table.rows + 1))  # rows of no weight are dropped on the way
    evaluator = evaluator_for(model, table, target, threads)
    model, target, evaluator = _hide_rare_classes(model, target, evaluator)
    as_judged = _with_values_of(evaluator.target, target)
    importances = importance(evaluator, threads)
    top_names = list(importances)[:_MAX_DEPENDENCE_PLOTS]
    top_columns = [model.schema.names.index(name) for name in top_names if importances[name] > 0]
    held_out = held_out_predictions(model, evaluator, threads)
    by = by or leading_breakdown(table, top_columns)

    facts: dict[str, Any] = {"model": model, "headline": introduction(model), "source": source, "version": __version__}
    facts |= quality_facts(model, evaluator, held_out, class_to_catch(model))
    facts |= _score_facts(model, table, as_judged, held_out.judged, threads)
    facts["by_group"] = None
    if by is not None:
        flags = own_flags(model, table, evaluator.rows_are, threads)
        facts["by_group"] = group_table(model, held_out.judged, by, flags)
    facts |= _column_facts(model, table, importances, top_columns, threads)
    facts |= _tree_facts(model, table, as_judged, evaluator, threads)
    facts["mistakes"] = worst_mistakes(model, (table, target), evaluator, held_out, rows, top_columns, threads)
    facts["n_capped"] = int(np.count_nonzero(as_judged.values != target.values))
    facts["share_in_range"] = share_in_range(model, table, target, threads) if evaluator.rows_are == "new" else None
    return _render_within_limit(facts, table, list(importances))


def _with_values_of(judged: Target, given: Target) -> Target:
    """The given target, with any far-out numbers capped as they are among the rows that are judged."""
    if given.outcome.classes is not None or judged.places is None:
        return given
    values = given.values.copy()
    values[judged.places - 1] = judged.values
    return replace(given, values=values)


def _hide_rare_classes(
    model: Model, target: Target, evaluator: HeldOutEvaluator
) -> tuple[Model, Target, HeldOutEvaluator]:
    """The model, the true answers and the evaluator, with any classes that could be people renamed."""
    outcome = with_rare_classes_unnamed(target.outcome, target.values)
    if outcome.classes is None or outcome is target.outcome:
        return model, target, evaluator
    evaluator = replace(
        evaluator,
        model=_with_class_names(evaluator.model, outcome.classes),
        target=replace(evaluator.target, outcome=outcome),
    )
    return _with_class_names(model, outcome.classes), replace(target, outcome=outcome), evaluator


def _with_class_names(model: Model, names: Array) -> Model:
    """The model with its classes renamed. The names may go on to classes that it never saw."""
    return replace(model, outcome=replace(model.outcome, classes=names[: model.outcome.width]))


def _score_facts(model: Model, table: Table, target: Target, judged: Judged, threads: int) -> dict[str, Any]:
    """The template's variables for how good the model is at each threshold, and over time."""
    classify = model.outcome.classes is not None
    label = class_to_catch(model)
    charted_label = int(model.class_sizes.argmax()) if classify and label is None else label
    return {
        "score_when_fitted": model.score and score_sentence(model.score, classify),
        "later_contrast": later_contrast(model),
        "typical_ranges": typical_ranges(model, table, threads),
        "catching": catching_facts(model, judged, label) if classify else None,
        "over_time": over_time(model, table, target, judged, charted_label),
        "charted_class": None if charted_label is None else model.outcome.class_names[charted_label],
    }


def _column_facts(
    model: Model, table: Table, importances: Importance, top_columns: list[int], threads: int
) -> dict[str, Any]:
    """The template's variables for which columns matter, and how."""
    colours = _drawn_classes(model)
    names = model.outcome.class_names
    return {
        "leading_columns": leading_names(importances),
        "has_fall_over_one": max(importances.values()) > 1,
        "importance": importance_bars(importances, model),
        "stand_ins": importances.stand_ins[:MAX_BARS],
        "dependence_plots": dependence_plots(model, table, top_columns, colours, threads),
        "legend": [(names[label], colour) for label, colour in colours.items()] if names else [],
        "columns": column_rows(with_rough_ranges(model)),
    }


def _drawn_classes(model: Model) -> dict[int, str]:
    """The colour of each class whose probability is drawn: of two, the one to catch; or else all that have a colour."""
    if model.outcome.classes is None:
        return {0: BLUE}
    colours = dict(enumerate(class_colours(model.class_sizes.tolist())))
    if len(colours) == 2:
        return {label: colour for label, colour in colours.items() if label == class_to_catch(model)}
    return {label: colour for label, colour in colours.items() if colour != GREY}


def _tree_facts(
    model: Model, table: Table, target: Target, evaluator: HeldOutEvaluator, threads: int
) -> dict[str, Any]:
    """The template's variables for the tree that is shown, and for the segments. A forest's come from mimics."""
    label = class_to_catch(model)
    tree_model = model
    segment_model = model
    if model.settings.forest:
        on_training_rows = evaluator.rows_are == "training"
        tree_model = mimic_of(model, evaluator.table, MIMIC_LEAVES, threads, on_training_rows)
        segment_model = tree_model if label is None else mimic_of_chances(model, table, label, threads, MAX_GROUPS)
    return {
        "tree_model": tree_model,
        "pictures": pictures_of(tree_model),
        "segments": segments_in(segment_model, table, target, label, threads),
    }


def _render_within_limit(facts: dict[str, Any], table: Table, by_importance: list[str]) -> bytes:
    """The page, with a whole forest if there is room for it, and with as much of the tree as there is room for."""
    model = facts["model"]
    tree_model = facts["tree_model"]
    forest = forest_data(model, _MAX_FOREST_BYTES) if model.settings.forest else None
    form = form_data(with_rough_ranges(model if forest else tree_model), table, by_importance)
    thresholds = facts["catching"] and facts["catching"]["data"]
    scripts = files("whytree.report") / "scripts"
    script = "\n".join((scripts / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    script_digest = hashlib.sha256(script.encode()).digest()  # the page's security policy lets no other script run
    facts = facts | {
        "holds_forest": forest is not None,
        "script": Markup(script),
        "script_hash": base64.b64encode(script_digest).decode(),
    }
    template = templates().get_template("report.html")
    for tree in ever_smaller_trees(tree_model):
        data = {"form": form, "tree": tree, "forest": forest, "thresholds": thresholds}
        page = template.render(facts, data=htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False)).encode()
        if len(page) <= _MAX_BYTES:
            break
    return page
