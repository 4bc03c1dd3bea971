"""The model file: a zip archive of one JSON document and plain arrays. docs/model-file.md describes it."""

import io
import json
import math
import os
import stat
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, SupportsIndex

import numpy as np

from whytree.arrays import Array
from whytree.errors import ModelFileError, WhytreeError, printable
from whytree.model.calibration import Calibration
from whytree.model.model import RANGE, Model, Training
from whytree.model.plain import ARRAYS, Read, from_plain, require, to_plain
from whytree.model.scores import Score
from whytree.model.settings import Settings
from whytree.table.repeats import MOST_ROW_HASHES
from whytree.table.schema import Column, FileConventions, Forgotten, Kind, Schema
from whytree.table.target import Outcome
from whytree.table.zones import UTC, zone_named
from whytree.writing import whole_file

FORMAT_VERSION = 2
_DOCUMENT, _CHECKSUMS = "model.json", "checksums.json"
_TYPES = ("<u1", "<u2", "<u4", "<i8", "<f8")  # from the narrowest
_CHOSEN = ("max_features", "min_samples_leaf", "splitter", "ccp_alpha", "shrinkage")
_SHORT_FRACTIONS = 256  # a number such as 2.75 is a float32 whether or not its column was
_FREELY_UNPACKED, _MOST_RATIO = 1 << 23, 40  # bytes, and beyond those, times the size of the file


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays = to_plain(model.trees) | {f"column_{name}": model.training.ranges[name] for name in RANGE.names or ()}
    arrays["witnesses"] = model.training.row_hashes
    arrays = {name: _narrowed(array) for name, array in arrays.items()}
    document = _document(model) | {"arrays": {name: f"<{array.dtype.str[1:]}" for name, array in arrays.items()}}
    parts = {_DOCUMENT: json.dumps(document, allow_nan=False).encode()} | {n: a.tobytes() for n, a in arrays.items()}
    parts[_CHECKSUMS] = _checksums({name: zlib.crc32(content) for name, content in parts.items()})
    packed = _archive(parts, zipfile.ZIP_DEFLATED)
    with whole_file(path) as stream:
        stream.write(
            packed if _plausible(sum(map(len, parts.values())), len(packed)) else _archive(parts, zipfile.ZIP_STORED)
        )


def _archive(parts: Mapping[str, bytes], method: int) -> bytes:
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in parts.items():  # a bare ZipInfo has a fixed date, so equal models give equal bytes
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return stream.getvalue()


def _plausible(unpacked: int, packed: int) -> bool:
    """A small file must not be able to ask for a great deal of memory."""
    return unpacked <= _FREELY_UNPACKED + _MOST_RATIO * packed


def _checksums(by_part: Mapping[str, int]) -> bytes:
    """A zip tool that changes a part corrects the archive's own checksum for it, but not this copy."""
    return json.dumps({name: by_part[name] for name in sorted(by_part) if name != _CHECKSUMS}).encode()


def load_model(path: str | os.PathLike[str]) -> Model:
    name = printable(os.fspath(path))
    with open(path, "rb") as stream:
        try:
            require(stat.S_ISREG(os.fstat(stream.fileno()).st_mode), "it is not a plain file")
            with zipfile.ZipFile(stream) as archive:
                parts = archive.infolist()
                require(
                    _plausible(sum(part.file_size for part in parts), os.fstat(stream.fileno()).st_size),
                    "it is too large",
                )
                document = json.loads(_part(archive, _DOCUMENT))
                require(document["format"] == "whytree" and document["version"] >= 1, "it is of another format")
                if document["version"] > FORMAT_VERSION:
                    raise ModelFileError(f"{name} was saved by a newer whytree; upgrade whytree to open it")
                require(_part(archive, _CHECKSUMS) == _checksums({p.filename: p.CRC for p in parts}), "it was altered")
                return _model(document, _Arrays(archive, document["arrays"]))
        except ModelFileError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, *_ARCHIVE_ERRORS) as error:
            raise ModelFileError(f"{name} is damaged or is not a whytree model; fit and save it again") from error


_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def _part(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the archive says there is."""
    entry = archive.getinfo(name)
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is packed oddly")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


class _Arrays:
    """Reads an array only once its length is known from others, so that a false length cannot exhaust memory."""

    def __init__(self, archive: zipfile.ZipFile, types: Mapping[str, str]) -> None:
        self._archive, self._types = archive, types

    def __call__(self, name: str, length: SupportsIndex) -> Array:
        stored, wanted, entry = self._types[name], ARRAYS.get(name, np.float64), self._archive.getinfo(name)
        require(stored in _TYPES and (wanted == np.float64 or stored != "<f8"), f"{name} has the wrong type")
        require(entry.file_size == int(length) * np.dtype(stored).itemsize, f"{name} has the wrong length")
        return np.frombuffer(_part(self._archive, name), stored, length).astype(wanted)


def _narrowed(array: Array) -> Array:
    """In the narrowest type that loses nothing."""
    if array.dtype.kind != "f" or (array == np.floor(array)).all():
        low, high = array.min(initial=0).item(), array.max(initial=0).item()
        for stored in _TYPES[:3]:
            if low >= 0 and high <= np.iinfo(stored).max:
                return array.astype(stored)
    return array.astype("<f8" if array.dtype.kind == "f" else "<i8")


def _document(model: Model) -> dict[str, Any]:
    classes, weights = model.outcome.classes, model.settings.class_weight
    settings = asdict(replace(model.settings, class_weight=None))
    settings["class_weight"] = list(weights.items()) if isinstance(weights, Mapping) else weights
    return {
        "format": "whytree",
        "version": FORMAT_VERSION,
        "columns": [_described(column) for column in model.schema.columns],
        "named": model.schema.named,
        "target": model.outcome.name,
        "classes": None
        if classes is None
        else {"labels": classes.tolist(), "type": classes.dtype.name if classes.dtype.kind != "U" else "str"},
        "trees": len(model.trees),
        "settings": settings,
        "chosen": model.chosen,
        "training": {
            "rows": model.training.rows,
            "fingerprint": model.training.fingerprint,
            "roles": model.training.roles,
            "witnesses": len(model.training.row_hashes),
            **asdict(model.training.conventions),
            "first_reader": model.training.first_reader,
        },
        "score": model.score and asdict(model.score),
        "calibration": model.calibration and asdict(model.calibration),
    }


def _described(column: Column) -> dict[str, Any]:
    described: dict[str, Any] = {"name": column.name, "kind": column.kind, "categories": column.categories}
    if column.zone is not None:
        described["zone"] = column.zone
    if column.is_clock:
        described["clock"] = True
    if column.forgotten is not None:
        described["forgotten"] = asdict(column.forgotten)
    return described


def _column(described: dict[str, Any]) -> Column:
    column = Column(_typed(described["name"], str), Kind(described["kind"]), _labels(described["categories"]))
    if "zone" in described:
        require(column.kind == Kind.DATETIME, "a column that is not of times has a zone")
        try:
            zone_named(_typed(described["zone"], str))
        except WhytreeError as error:
            raise ModelFileError(str(error)) from None
        column = replace(column, zone=described["zone"])
    if described.get("clock"):
        require(column.kind == Kind.NUMBER, "a column that is not of numbers holds times of day")
        column = replace(column, is_clock=True)
    if "forgotten" in described:
        require(column.has_categories and not column.categories, "a column's categories are not valid")
        forgotten = described["forgotten"]
        column = replace(
            column, forgotten=Forgotten(_typed(forgotten["count"], int), _typed(forgotten["numbered"], bool))
        )
    return column


def _from_version_1(document: dict[str, Any], read: Read) -> tuple[dict[str, Any], Read]:
    """The document and the arrays that version 2 would have for the same model."""
    # Version 1 took every time to be in UTC.
    columns = [c | {"zone": UTC} if c["kind"] == Kind.DATETIME else c for c in document["columns"]]
    training = document["training"] | {"units": {}, "first_reader": True}

    def read_or_infer(name: str, length: SupportsIndex) -> Array:
        if name != "column_single":
            return read(name, length)
        ends = np.array([read("column_low", length), read("column_high", length)])
        with np.errstate(over="ignore", invalid="ignore"):
            is_short = ends * _SHORT_FRACTIONS % 1 == 0
            return (ends == ends.astype(np.float32)).all(axis=0) & ~is_short.all(axis=0)

    return document | {"columns": columns, "training": training}, read_or_infer


def _model(document: dict[str, Any], read: Read) -> Model:
    if document["version"] == 1:
        document, read = _from_version_1(document, read)
    columns = tuple(map(_column, document["columns"]))
    schema = Schema(columns, _typed(document["named"], bool))
    require(0 < len(schema) == len(set(schema.names)), "its columns are not distinct")
    outcome = Outcome(_typed(document["target"], str, type(None)), _classes(document["classes"]))
    weights = document["settings"]["class_weight"]
    settings = Settings(
        **document["settings"] | {"class_weight": dict(weights) if isinstance(weights, list) else weights}
    )
    settings.check(classify=outcome.classes is not None)
    ranges, seen = _ranges(read, schema), document["training"]
    require(0 < seen["rows"] < 1 << 62, "its number of rows is not valid")
    require(seen["decimal"] in (None, ".", ","), "its decimal mark is not valid")
    units = {name: _typed(unit, str) for name, unit in seen["units"].items()}
    conventions = FileConventions(seen["decimal"], _typed(seen["day_first"], bool, type(None)), units)
    require(0 <= _typed(seen["witnesses"], int) <= MOST_ROW_HASHES, "it has too many row_hashes")
    roles = {role: _typed(seen["roles"][role], str) for role in ("weight", "group") if role in seen["roles"]}
    row_hashes = read("witnesses", seen["witnesses"])
    training = Training(
        _typed(seen["rows"], int), ranges, _typed(seen["fingerprint"], str), row_hashes, roles, conventions
    )
    training = replace(training, first_reader=_typed(seen["first_reader"], bool))
    trees = _typed(document["trees"], int)
    require(trees == 1 or (trees > 1 and settings.forest), "it has the wrong number of trees")
    chosen = {name: _typed(document["chosen"][name], int, float, str) for name in _CHOSEN if name in document["chosen"]}
    replace(settings, **{name: chosen[name] for name in chosen.keys() - {"shrinkage"}}).check(
        outcome.classes is not None
    )
    score = document["score"] and Score(
        **{k: _typed(v, *((str,) if k == "source" else (int, float))) for k, v in document["score"].items()}
    )
    packs, calibration = (from_plain(read, trees, schema, outcome),), _calibration(document["calibration"], outcome)
    return Model(schema, outcome, packs, settings, chosen, training, score or None, calibration)


def _ranges(read: Read, schema: Schema) -> Array:
    ranges = np.empty(len(schema), RANGE)
    for name in RANGE.names or ():
        ranges[name] = read(f"column_{name}", len(schema))
    for column, (low, high, *_) in zip(schema.columns, ranges.tolist(), strict=True):
        least, most = (0, column.category_count - 1) if column.has_categories else (-9e18, 9e18)
        fits = low <= high and (column.kind == Kind.NUMBER or (least <= low and high <= most))
        require(fits or (low != low and high != high), "a column's range is not valid")
    return ranges


def _calibration(described: dict[str, Any] | None, outcome: Outcome) -> Calibration | None:
    if described is None:
        return None
    power, floor, *scales = (_typed(x, float) for x in (described["power"], described["floor"], *described["scales"]))
    in_range = 0 < power <= 16 and 1e-9 <= floor <= 1 and all(1e-9 <= scale <= 1e9 for scale in scales)
    require(in_range and len(scales) == outcome.width > 1, "its calibration is not valid")
    return Calibration(power, floor, tuple(scales))


def _typed(value: Any, *kinds: type) -> Any:
    require(
        type(value) in kinds and (not isinstance(value, float) or math.isfinite(value)), "a value has the wrong type"
    )
    return value


def _labels(labels: list[Any]) -> tuple[Any, ...]:
    return tuple(_typed(label, str, int, float, bool) for label in _typed(labels, list))


def _classes(described: dict[str, Any] | None) -> Array | None:
    if described is None:
        return None
    labels, kind = _labels(described["labels"]), np.dtype(_typed(described["type"], str))
    require(
        0 < len(labels) == len(set(labels)) and kind.kind in "biufUO" and kind.itemsize <= 16,
        "its classes are not valid",
    )
    return np.array(labels, kind)
