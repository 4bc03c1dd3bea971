"""A model from the JSON document of the model file. Nothing in a document is trusted until it is checked."""

import math
from dataclasses import replace
from typing import Any, SupportsIndex

import numpy as np

from whytree.arrays import Array
from whytree.errors import ModelFileError, WhytreeError
from whytree.features.feature import Features
from whytree.features.words import is_word
from whytree.model.bands import BAND, NO_BANDS
from whytree.model.calibration import Calibration
from whytree.model.decision import LIKELIEST, ByCosts, DecisionRule, FromThreshold
from whytree.model.deferred import settled
from whytree.model.describing import (
    ROW_HASHES_NAME,
    Json,
)
from whytree.model.intervals import CHANCES, Intervals
from whytree.model.mixture import Component, Mixture, Recipe
from whytree.model.model import RANGE, Model, Training
from whytree.model.monotonic import directions_of
from whytree.model.objective import LOSSES
from whytree.model.patterns import read_columns, read_groups, read_relations
from whytree.model.plain import MAX_MICROSECONDS, Read, from_plain, require
from whytree.model.scores import ChosenLoss, RareClass, Score
from whytree.model.settings import Settings
from whytree.table.joint import joint_outcome
from whytree.table.repeats import MAX_ROW_HASHES
from whytree.table.schema import Column, DatePart, FileConventions, Forgotten, Kind, Schema
from whytree.table.target import Outcome
from whytree.table.zones import UTC, zone_named

_CHOSEN = (*Recipe._fields, "max_samples", "ccp_alpha", "shrinkage")
_SCORE_TYPES = {"source": (str,), "time": (str, type(None))}  # its other fields are numbers
_SHORT_FRACTIONS = 256  # a number such as 2.75 is a float32 whether or not its column was
_MAX_ROWS = 1 << 62  # so that the count fits an int64, with room to spare
_MAX_CLASS_BYTES = 16  # for one label: the widest type of number. A type such as U999999999 would exhaust memory.

# Within these bounds, `Calibration.apply` neither overflows nor rounds every class's odds to 0.
_MAX_POWER = 16
_MIN_FACTOR = 1e-9
_MAX_FACTOR = 1e9


def model_from(document: Json, read: Read) -> Model:
    """The model that a document and its arrays describe. If they are damaged, nearly any built-in error is raised."""
    if document["version"] == 1:
        document, read = _from_version_1(document, read)
    schema = Schema(tuple(map(_read_column, document["columns"])), _typed(document["named"], bool))
    require(0 < len(schema) == len(set(schema.names)), "its columns are not distinct")
    parts = _typed(document.get("targets", []), list)
    outcome = _read_joint_outcome(parts) if parts else _read_outcome(document)
    settings = _read_settings(document["settings"], schema, outcome)
    training = _read_training(document["training"], read, schema)
    n_trees = _typed(document["trees"], int)
    require(n_trees == 1 or (n_trees > 1 and settings.forest), "it has the wrong number of trees")
    chosen = _read_chosen(document["chosen"], settings, outcome)
    score = _read_score(document["score"], outcome)
    other_score = _read_score(document["other_score"], outcome)
    packed = from_plain(read, n_trees, Features(schema).as_schema(), outcome, settings.keeps_optima)
    calibration = _read_calibration(document["calibration"], outcome)
    calibrations = tuple(map(_read_calibration, (part["calibration"] for part in parts), outcome.parts))
    decision = _read_decision(document.get("decision", {}), outcome)
    is_plain = calibration is None and decision is LIKELIEST and settings.voting != "hard"
    require(is_plain or not parts, "a model of several targets has a rule for one")
    return Model(
        schema=schema,
        outcome=outcome,
        packs=(packed,),
        settings=settings,
        chosen=chosen,
        fixed=read_columns(document.get("fixed", []), schema),
        training=training,
        score=score,
        calibration=calibration,
        other_score=other_score,
        decision=decision,
        mixture=_read_mixture(document.get("mixture", []), n_trees, settings, outcome),
        calibrations=calibrations if any(calibrations) else (),
        intervals=settled(_read_intervals(document.get("intervals"), outcome)),
    )


def _from_version_1(document: Json, read: Read) -> tuple[Json, Read]:
    """The document and the arrays that version 2 would have for the same model."""
    # Version 1 took every time to be in UTC.
    columns = [column | {"zone": UTC} if column["kind"] == Kind.DATETIME else column for column in document["columns"]]
    training = document["training"] | {"units": {}, "headerless_width": None, "first_reader": True}
    training |= {"time": None, "in_time": False}
    settings = document["settings"] | {"time": None}  # it judged on rows from any time

    def read_or_infer(name: str, length: SupportsIndex) -> Array:
        if name != "column_single":
            return read(name, length)
        # Version 1 does not say which columns were float32, so that is judged by the ends of their ranges.
        ends = np.array([read("column_low", length), read("column_high", length)])
        with np.errstate(over="ignore", invalid="ignore"):
            is_short = ends * _SHORT_FRACTIONS % 1 == 0
            is_single = ends == ends.astype(np.float32)
        return is_single.all(axis=0) & ~is_short.all(axis=0)

    return document | {
        "columns": columns,
        "training": training,
        "settings": settings,
        "other_score": None,
    }, read_or_infer


def _typed(value: Any, *kinds: type) -> Any:
    """The value, once it is known to be of exactly one of these types, and finite if it is a float."""
    is_finite = not isinstance(value, float) or math.isfinite(value)
    require(type(value) in kinds and is_finite, "a value has the wrong type")
    return value


def _read_labels(labels: list[Any]) -> tuple[Any, ...]:
    return tuple(_typed(label, str, int, float, bool) for label in _typed(labels, list))


def _read_column(described: Json) -> Column:
    column = Column(_typed(described["name"], str), Kind(described["kind"]), _read_labels(described["categories"]))
    if "zone" in described:
        require(column.kind == Kind.DATETIME, "a column that is not of times has a zone")
        try:
            zone_named(_typed(described["zone"], str))
        except WhytreeError as error:  # the file may be sound, and the zone unknown on this machine
            raise ModelFileError(str(error)) from None
        column = replace(column, zone=described["zone"])
    if described.get("clock"):
        require(column.kind == Kind.NUMBER, "a column that is not of numbers holds times of day")
        column = replace(column, is_clock=True)
    if "forgotten" in described:
        require(column.has_categories and not column.categories, "a column's categories are not valid")
        count = _typed(described["forgotten"]["count"], int)
        numbered = _typed(described["forgotten"]["numbered"], bool)
        column = replace(column, forgotten=Forgotten(count, numbered))
    if described.keys() & {"parts", "words", "unasked"}:
        column = _with_features(column, described)
    return column


def _with_features(column: Column, described: Json) -> Column:
    parts = tuple(map(DatePart, _typed(described.get("parts", []), list)))
    require(column.is_date or not parts, "a column that is not of dates has parts")
    require(len(set(parts)) == len(parts), "a date's parts are not distinct")
    words = tuple(_typed(word, str) for word in _typed(described.get("words", []), list))
    require(column.kind == Kind.TEXT or not words, "a column that is not of text has words")
    require(len(set(words)) == len(words) and all(map(is_word, words)), "a text's words are not valid")
    return replace(column, parts=parts, words=words, unasked=_typed(described.get("unasked", False), bool))


def _read_outcome(described: Json) -> Outcome:
    return Outcome(_typed(described["target"], str, type(None)), _read_classes(described["classes"]))


def _read_joint_outcome(described: list[Json]) -> Outcome:
    parts = [_read_outcome(part) for part in described]
    is_one_kind = len({part.classes is None for part in parts}) == 1
    require(len(parts) > 1 and is_one_kind, "its targets are not valid")
    return joint_outcome(parts)


def _read_classes(described: Json | None) -> Array | None:
    if described is None:
        return None
    labels = _read_labels(described["labels"])
    dtype = np.dtype(_typed(described["type"], str))
    is_plain_type = dtype.kind in "biufUO" and dtype.itemsize <= _MAX_CLASS_BYTES
    require(0 < len(labels) == len(set(labels)) and is_plain_type, "its classes are not valid")
    return np.array(labels, dtype)


def _read_settings(described: Json, schema: Schema, outcome: Outcome) -> Settings:
    if isinstance(described["class_weight"], list):
        described = described | {"class_weight": dict(described["class_weight"])}
    elif isinstance(described["class_weight"], dict):
        described = described | {"class_weight": list(map(dict, described["class_weight"]["by_target"]))}
        require(len(described["class_weight"]) == len(outcome.parts) > 0, "its class weights are not valid")
    settings = Settings(**described)
    settings.check(classify=outcome.classes is not None)
    directions_of(settings, schema, outcome)  # which checks them
    return settings


def _read_mixture(described: list[Json], n_trees: int, settings: Settings, outcome: Outcome) -> Mixture:
    mixture = tuple(map(Component.from_dict, _typed(described, list)))
    for component in mixture:
        replace(settings, **component.recipe._asdict()).check(classify=outcome.classes is not None)
        _typed(component.corrects, bool)
        require(_typed(component.n_trees, int) > 0, "its mixture is not valid")
    require(not mixture or sum(component.n_trees for component in mixture) == n_trees, "its mixture is not valid")
    return mixture


def _read_chosen(described: Json, settings: Settings, outcome: Outcome) -> dict[str, int | float | str]:
    chosen = {name: _typed(described[name], int, float, str, bool) for name in _CHOSEN if name in described}
    chosen_settings = {name: value for name, value in chosen.items() if name != "shrinkage"}  # which is not a setting
    replace(settings, **chosen_settings).check(classify=outcome.classes is not None)
    return chosen


def _read_training(described: Json, read: Read, schema: Schema) -> Training:
    ranges = _read_ranges(read, schema)
    require(0 < described["rows"] < _MAX_ROWS, "its number of rows is not valid")
    require(described["decimal"] in (None, ".", ","), "its decimal mark is not valid")
    units = {name: _typed(unit, str) for name, unit in described["units"].items()}
    day_first = _typed(described["day_first"], bool, type(None))
    headerless_width = _typed(described["headerless_width"], int, type(None))
    conventions = FileConventions(described["decimal"], day_first, units, headerless_width)
    n_row_hashes = _typed(described[ROW_HASHES_NAME], int)
    require(0 <= n_row_hashes <= MAX_ROW_HASHES, "it has too many row hashes")
    time = _typed(described["time"], int, type(None))
    is_in_time = _typed(described["in_time"], bool)
    require(not is_in_time if time is None else 0 <= time < len(schema), "its time is not one of its columns")
    roles = described["roles"]
    return Training(
        rows=_typed(described["rows"], int),
        ranges=ranges,
        fingerprint=_typed(described["fingerprint"], str),
        row_hashes=settled(read(ROW_HASHES_NAME, n_row_hashes)),
        roles={role: _typed(roles[role], str) for role in ("weight", "group") if role in roles},
        conventions=conventions,
        one_hot=read_groups(described.get("one_hot", []), schema),
        relations=read_relations(described.get("relations", {}), schema),
        saved_by_0_1_0=_typed(described["first_reader"], bool),
        time=time,
        is_in_time=is_in_time,
        is_mimic=_typed(described.get("mimic", False), bool),
        bands=settled(_read_bands(read, _typed(described.get("bands", 0), int), schema)),
    )


def _read_bands(read: Read, count: int, schema: Schema) -> Array:
    if not count:
        return NO_BANDS.get()
    fields = {name: read(f"band_{name}", count) for name in BAND.names or ()}
    bands = np.empty(count, BAND)
    for name, values in fields.items():
        bands[name] = values
    columns = bands["column"]
    require(
        columns[0] >= 0 and (np.diff(columns) >= 0).all() and columns[-1] < len(schema), "its bands are not in order"
    )
    for place, high, _, inside, rows in bands.tolist():
        is_valid = math.isfinite(high) and _is_valid_range(schema[place], high, high) and 0 <= inside <= rows
        require(is_valid and rows > 0, "a band is not valid")
    return bands


def _read_ranges(read: Read, schema: Schema) -> Array:
    ranges = np.empty(len(schema), RANGE)
    for name in RANGE.names or ():
        ranges[name] = read(f"column_{name}", len(schema))
    for column, (low, high, *_) in zip(schema.columns, ranges.tolist(), strict=True):
        require(_is_valid_range(column, low, high), "a column's range is not valid")
    return ranges


def _is_valid_range(column: Column, low: float, high: float) -> bool:
    if math.isnan(low) and math.isnan(high):  # the column was all blank
        return True
    if column.kind == Kind.NUMBER:
        return low <= high
    if column.has_categories:
        return 0 <= low <= high <= column.category_count - 1
    return -MAX_MICROSECONDS <= low <= high <= MAX_MICROSECONDS


def _read_score(described: Json | None, outcome: Outcome) -> Score | None:
    if not described:
        return None
    figures = {name: value for name, value in described.items() if name not in ("rare", "chosen_loss", "parts")}
    for name, value in figures.items():
        _typed(value, *_SCORE_TYPES.get(name, (int, float)))
    by_target = zip(described.get("parts", []), outcome.parts, strict=True)
    parts = tuple(score for part, of_part in by_target if (score := _read_score(part, of_part)))
    require(len(parts) == len(outcome.parts), "a target has no score")
    rare = _read_rare_class(described.get("rare"), outcome)
    return Score(**figures, rare=rare, chosen_loss=_read_chosen_loss(described.get("chosen_loss")), parts=parts)


def _read_chosen_loss(described: Json | None) -> ChosenLoss | None:
    if described is None:
        return None
    return ChosenLoss(
        LOSSES[described["key"]].key, _typed(described["value"], float), _typed(described["baseline"], float)
    )


def _read_rare_class(described: Json | None, outcome: Outcome) -> RareClass | None:
    if described is None:
        return None
    rare = RareClass(**{name: _typed(value, int if name == "label" else float) for name, value in described.items()})
    require(0 <= rare.label < len(outcome.class_names) and rare.rate > 0, "its rare class is not valid")
    return rare


def _read_intervals(described: Json | None, outcome: Outcome) -> Intervals | None:
    if described is None:
        return None
    ratios = tuple(_typed(ratio, float) for ratio in described["ratios"])
    intervals = Intervals(ratios, _typed(described["floor"], float), _typed(described["lowest"], float, type(None)))
    is_valid = len(ratios) == len(CHANCES) and list(ratios) == sorted(ratios) and intervals.floor >= 0
    require(is_valid and outcome.classes is None, "its intervals are not valid")
    return intervals


def _read_decision(described: Json, outcome: Outcome) -> DecisionRule:
    if not _typed(described, dict):
        return LIKELIEST
    require(outcome.classes is not None, "a model of numbers has a rule for classes")
    if "costs" in described:
        costs = tuple(_typed(cost, float) for cost in described["costs"])
        require(len(costs) == outcome.width and min(costs) > 0, "its costs are not valid")
        return ByCosts(costs)
    rule = FromThreshold(_typed(described["label"], int), _typed(described["threshold"], float))
    require(0 <= rule.label < outcome.width > 1 and 0 <= rule.threshold <= 1, "its threshold is not valid")
    return rule


def _read_calibration(described: Json | None, outcome: Outcome) -> Calibration | None:
    if described is None:
        return None
    power = _typed(described["power"], float)
    floor = _typed(described["floor"], float)
    scales = tuple(_typed(scale, float) for scale in described["scales"])
    in_range = (
        0 < power <= _MAX_POWER
        and _MIN_FACTOR <= floor <= 1
        and all(_MIN_FACTOR <= scale <= _MAX_FACTOR for scale in scales)
    )
    require(in_range and len(scales) == outcome.width > 1, "its calibration is not valid")
    return Calibration(power, floor, scales)
