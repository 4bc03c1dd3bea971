"""A model as a document and arrays, ready to be saved. docs/model-file.md describes them."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from whytree.arrays import Array
from whytree.model.bands import BAND
from whytree.model.model import RANGE, Model
from whytree.model.monotonic import plain_constraints
from whytree.model.patterns import describe_relations
from whytree.model.plain import to_plain
from whytree.model.settings import Settings
from whytree.table.schema import Column, Schema

FORMAT_VERSION = 2
Json: TypeAlias = dict[str, Any]
ROW_HASHES_NAME = "witnesses"  # the file's name for them, in the document and among the arrays


def arrays_of(model: Model) -> dict[str, Array]:
    """The arrays that are saved beside the document, by name."""
    arrays = to_plain(model.trees)
    for name in RANGE.names or ():
        arrays[f"column_{name}"] = model.training.ranges[name]
    arrays[ROW_HASHES_NAME] = model.training.row_hashes.get()
    for name in BAND.names or ():
        arrays[f"band_{name}"] = model.training.bands.get()[name]
    return arrays


def document_of(model: Model) -> Json:
    """All of a model but its arrays, as values that JSON can hold."""
    return {
        "format": "whytree",
        "version": FORMAT_VERSION,
        "columns": [_describe_column(column) for column in model.schema.columns],
        "named": model.schema.named,
        "target": model.outcome.name,
        "classes": None if model.outcome.parts else _describe_classes(model.outcome.classes),
        "targets": [_describe_part(model, place) for place in range(len(model.outcome.parts))],
        "trees": len(model.trees),
        "settings": _describe_settings(model.settings, model.schema),
        "chosen": model.chosen,
        "mixture": [component.to_dict() for component in model.mixture],
        "fixed": model.fixed,
        "training": {
            "rows": model.training.rows,
            "fingerprint": model.training.fingerprint,
            "roles": model.training.roles,
            "one_hot": [group._asdict() for group in model.training.one_hot.get()],
            "relations": describe_relations(model.training.relations.get()),
            ROW_HASHES_NAME: len(model.training.row_hashes.get()),
            **asdict(model.training.conventions),
            "first_reader": model.training.saved_by_0_1_0,
            "time": model.training.time,
            "in_time": model.training.is_in_time,
            "mimic": model.training.is_mimic,
            "bands": len(model.training.bands.get()),
        },
        "score": model.score and asdict(model.score),
        "intervals": (intervals := model.intervals.get()) and asdict(intervals),
        "decision": asdict(model.decision),
        "other_score": model.other_score and asdict(model.other_score),
        "calibration": model.calibration and asdict(model.calibration),
    }


def _describe_column(column: Column) -> Json:
    described: Json = {"name": column.name, "kind": column.kind, "categories": column.categories}
    if column.zone is not None:
        described["zone"] = column.zone
    if column.is_clock:
        described["clock"] = True
    if column.forgotten is not None:
        described["forgotten"] = asdict(column.forgotten)
    if column.parts:
        described["parts"] = column.parts
    if column.words:
        described["words"] = column.words
    if column.unasked:
        described["unasked"] = True
    return described


def _describe_part(model: Model, place: int) -> Json:
    """One of several targets."""
    part = model.outcome.parts[place]
    calibration = model.calibrations[place] if model.calibrations else None
    return {
        "target": part.name,
        "classes": _describe_classes(part.classes),
        "calibration": calibration and asdict(calibration),
    }


def _describe_classes(classes: Array | None) -> Json | None:
    if classes is None:
        return None
    return {"labels": classes.tolist(), "type": "str" if classes.dtype.kind == "U" else classes.dtype.name}


def _describe_settings(settings: Settings, schema: Schema) -> Json:
    described = asdict(replace(settings, class_weight=None, monotonic_cst=plain_constraints(settings, schema)))
    weights = settings.class_weight
    # As pairs, since the keys of a JSON object can only be text.
    described["class_weight"] = list(weights.items()) if isinstance(weights, Mapping) else weights
    if isinstance(weights, list | tuple):
        described["class_weight"] = {"by_target": [list(each.items()) for each in weights]}
    return described
