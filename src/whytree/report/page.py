"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
import os
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import compress
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from whytree import __version__
from whytree.arrays import Array
from whytree.errors import WhytreeError, counted, printable
from whytree.explain.importance import Importance, importance
from whytree.explain.rules import rules_of
from whytree.export.colours import BLUE, GREY, class_colours
from whytree.export.summary import headline, score_sentence
from whytree.export.svg import tree_svg
from whytree.export.text import percent, rounded
from whytree.learn.held_out import HeldOutEvaluator, evaluator_for
from whytree.learn.mimic import MIMIC_LEAVES, mimic_of
from whytree.model.conditions import clock_time, value_text
from whytree.model.model import Model
from whytree.report.charts import Bar
from whytree.report.effects import effects
from whytree.report.explorer import explorers, roughly
from whytree.report.privacy import with_rare_classes_unnamed, withholding
from whytree.report.quality import quality_facts
from whytree.table.cells import moment_text
from whytree.table.schema import DAY, Column, Kind
from whytree.table.table import Table
from whytree.table.target import Target
from whytree.writing import whole_file

MOST_BYTES, MOST_ROWS = 1_950_000, 100
_MOST_BARS, _MOST_EFFECTS, _MOST_RULES, _MOST_COLUMNS, _MOST_CONDITIONS = 12, 6, 20, 200, 20
_LONGEST = 300  # characters of any one name


@cache
def templates() -> Environment:
    def shown(value: Any) -> Any:
        if not isinstance(value, str) or isinstance(value, Markup):
            return value
        return printable(value[:_LONGEST]) + "…" * (len(value) > _LONGEST)

    environment = Environment(
        loader=PackageLoader("whytree.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=counted, rounded=rounded, grouped="{:,}".format)
    return environment


def write_report(
    path: str | os.PathLike[str],
    model: Model,
    table: Table,
    target: Target,
    source: str | None,
    rows: int,
    threads: int,
) -> None:
    """`source` names the table, and `rows` is how many of its rows to include."""
    if not isinstance(rows, int | np.integer) or not 0 <= rows <= MOST_ROWS:
        raise WhytreeError(f"a report can include from 0 to {MOST_ROWS} rows, not {rows!r}")
    model, table = withholding(model, table)
    evaluator = evaluator_for(model, table, target, threads)
    outcome = with_rare_classes_unnamed(target.outcome, target.values)
    if outcome.classes is not None and outcome is not target.outcome:
        model = _with_class_names(model, outcome.classes)
        evaluator = replace(
            evaluator,
            model=_with_class_names(evaluator.model, outcome.classes),
            target=replace(evaluator.target, outcome=outcome),
        )
    facts = _model_facts(model, table, target, evaluator, rows, threads)
    trained = evaluator.rows_are == "training"
    shown = mimic_of(model, evaluator.table, MIMIC_LEAVES, threads, trained) if model.settings.forest else model
    facts |= _tree_facts(shown) | {"source": source, "version": __version__}
    for explorer in explorers(shown, table):
        data = htmlsafe_json_dumps(explorer, separators=(",", ":"), allow_nan=False)
        page = templates().get_template("report.html").render(facts, explorer=data).encode()
        if len(page) <= MOST_BYTES or len(explorer["nodes"]) == 1:
            break
    with whole_file(path) as stream:
        stream.write(page)


def _with_class_names(model: Model, names: Array) -> Model:
    """The names may go on to classes that the model never saw."""
    return replace(model, outcome=replace(model.outcome, classes=names[: model.outcome.width]))


def _model_facts(
    model: Model, table: Table, target: Target, evaluator: HeldOutEvaluator, rows: int, threads: int
) -> dict[str, Any]:
    """How good it is, what matters to it, and what it learned from."""
    found, colours, names = importance(evaluator, threads), _colours(model), model.outcome.class_names
    top = [model.schema.names.index(name) for name in list(found)[:_MOST_EFFECTS] if found[name] > 0]
    return quality_facts(model, target, evaluator, list(colours), rows, top, threads) | {
        "model": model,
        "headline": headline(model),
        "own_score": model.score and score_sentence(model.score, model.outcome.classes is not None),
        "importance": _importance_bars(found, model),
        "effects": effects(model, table, top, colours, threads),
        "legend": [(names[label], colour) for label, colour in colours.items() if names],
        "columns": [_column_row(model, place) for place in range(min(len(model.schema), _MOST_COLUMNS))],
    }


def _tree_facts(shown: Model) -> dict[str, Any]:
    """The tree's picture and rules, and the script that walks it."""
    rules = rules_of(shown, most_categories=6)
    script = (files("whytree.report") / "templates" / "explorer.js").read_text("utf-8")
    return {
        "shown": shown,
        "picture": Markup(tree_svg(shown)),
        "rules": [(rule, _cut(rule.brief_conditions)) for rule in rules[:_MOST_RULES]],
        "rule_count": len(rules),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }


def _colours(model: Model) -> dict[int, str]:
    """Of the classes whose probabilities are drawn: the rarer of two, or all that have a colour."""
    if model.outcome.classes is None:
        return {0: BLUE}
    colours = dict(enumerate(class_colours(model.class_sizes.tolist())))
    if len(colours) == 2:
        colours.pop(int(model.class_sizes.argmax()))
    return {label: colour for label, colour in colours.items() if colour != GREY}


def _cut(lines: list[str]) -> list[str]:
    return lines[:_MOST_CONDITIONS] + [f"{len(lines) - _MOST_CONDITIONS:,} more"] * (len(lines) > _MOST_CONDITIONS)


def _importance_bars(found: Importance, model: Model) -> list[Bar]:
    """Of the columns that the model uses, if it uses any."""
    used = set(compress(model.schema.names, model.used_columns))
    shown = [(name, found[name], found.spread[name]) for name in found if name in used or not used][:_MOST_BARS]
    most = max(max(value + spread for _, value, spread in shown), 1e-3)
    return [
        Bar(
            name,
            [(BLUE, max(value, 0) / most)],
            f"{round(value, 3) + 0:.3f}",
            (max(value - spread, 0) / most, max(value + spread, 0) / most),
        )
        for name, value, spread in shown
    ]


def _rough_text(value: float, extent: Any, column: Column) -> str:
    if column.kind == Kind.NUMBER:
        return value_text(value // 60 * 60 if column.is_clock else roughly(value, extent), column)
    return moment_text(clock_time(value, column) // DAY * DAY)


def _column_row(model: Model, place: int) -> tuple[str, str, str]:
    """Its name, what it held, and its blanks."""
    column, extent = model.schema[place], model.training.ranges[place]
    if extent["blanks"] == model.training.rows:
        held = "nothing"
    elif model.is_imported:
        held = "numbers"
    elif column.has_categories:
        held = counted(column.category_count, "category", "categories")
    elif column.kind == Kind.BOOLEAN:
        held = "true or false"
    else:
        low, high = (_rough_text(extent[end].item(), extent, column) for end in ("low", "high"))
        held = f"{'times of day' if column.is_clock else f'{column.kind}s'}, from about {low} to {high}"
    return column.name, held, "not known" if model.is_imported else f"{extent['blanks']:,}"
