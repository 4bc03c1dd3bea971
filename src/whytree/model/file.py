"""The model file: a zip archive of one JSON document and plain arrays. docs/model-file.md describes it."""

import io
import json
import os
import stat
import zipfile
import zlib
from collections.abc import Mapping
from typing import BinaryIO, SupportsIndex

import numpy as np

from whytree.arrays import Array
from whytree.errors import ModelFileError, printable
from whytree.model.describing import FORMAT_VERSION, arrays_of, document_of
from whytree.model.document import model_from
from whytree.model.model import Model
from whytree.model.plain import INTEGER_ARRAYS, require
from whytree.writing import whole_file

_DOCUMENT = "model.json"
_CHECKSUMS = "checksums.json"
_NARROW_TYPES = ("<u1", "<u2", "<u4")  # from the narrowest
_INTEGER_TYPES = (*_NARROW_TYPES, "<i8")
_FLOAT_TYPE = "<f8"

# A small file must not be able to ask for a great deal of memory. It may unpack to so many bytes, plus so many times
# its size.
_FREELY_UNPACKED = 1 << 23
_MAX_RATIO = 40

# What a damaged file can raise: while its values are checked, and while it is unzipped.
_VALUE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model file. Equal models give equal bytes."""
    arrays = {name: _narrowed(array) for name, array in arrays_of(model).items()}
    document = document_of(model)
    document["arrays"] = {name: f"<{array.dtype.str[1:]}" for name, array in arrays.items()}
    parts = {_DOCUMENT: json.dumps(document, allow_nan=False).encode()}
    parts |= {name: array.tobytes() for name, array in arrays.items()}
    parts[_CHECKSUMS] = _checksums({name: zlib.crc32(content) for name, content in parts.items()})
    zipped = _zipped(parts, zipfile.ZIP_DEFLATED)
    if not _may_unpack(sum(map(len, parts.values())), len(zipped)):  # it shrank so much that it would be refused
        zipped = _zipped(parts, zipfile.ZIP_STORED)
    with whole_file(path) as stream:
        stream.write(zipped)


def _narrowed(array: Array) -> Array:
    """The array in the narrowest of the file's types that loses nothing."""
    is_float = array.dtype.kind == "f"
    if not is_float or (array == np.floor(array)).all():
        low = array.min(initial=0).item()
        high = array.max(initial=0).item()
        for dtype in _NARROW_TYPES:
            if low >= 0 and high <= np.iinfo(dtype).max:
                return array.astype(dtype)
    return array.astype(_FLOAT_TYPE if is_float else "<i8")


def _zipped(parts: Mapping[str, bytes], method: int) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in parts.items():  # a bare ZipInfo has a fixed date, so equal models give equal bytes
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return stream.getvalue()


def _may_unpack(unpacked_bytes: int, file_bytes: int) -> bool:
    return unpacked_bytes <= _FREELY_UNPACKED + _MAX_RATIO * file_bytes


def _checksums(by_part: Mapping[str, int]) -> bytes:
    """The part that lists the others' checksums. A zip tool that edits a part corrects the archive's, but not these."""
    return json.dumps({name: by_part[name] for name in sorted(by_part) if name != _CHECKSUMS}).encode()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file, or raise ModelFileError if it is damaged, foreign or too new."""
    name = printable(os.fspath(path))
    with open(path, "rb") as stream:
        try:
            return _read_model(stream, name)
        except ModelFileError:
            raise
        except (*_VALUE_ERRORS, *_ARCHIVE_ERRORS) as error:
            raise ModelFileError(f"{name} is damaged or is not a whytree model; fit and save it again") from error


def _read_model(stream: BinaryIO, name: str) -> Model:
    status = os.fstat(stream.fileno())
    require(stat.S_ISREG(status.st_mode), "it is not a plain file")
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
        require(_may_unpack(sum(part.file_size for part in parts), status.st_size), "it is too large")
        document = json.loads(_read_part(archive, _DOCUMENT))
        require(document["format"] == "whytree" and document["version"] >= 1, "it is of another format")
        if document["version"] > FORMAT_VERSION:
            raise ModelFileError(f"{name} was saved by a newer whytree; upgrade whytree to open it")
        checksums = _checksums({part.filename: part.CRC for part in parts})
        require(_read_part(archive, _CHECKSUMS) == checksums, "it was altered")
        return model_from(document, _ArrayReader(archive, document["arrays"]))


def _read_part(archive: zipfile.ZipFile, name: str) -> bytes:
    """The bytes of one part. No more is unpacked than the archive says there is."""
    entry = archive.getinfo(name)
    require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is packed oddly")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)  # reaching the end is what makes zipfile test the checksum


class _ArrayReader:
    """Reads an array only once its length is known from others, so that a false length cannot exhaust memory."""

    def __init__(self, archive: zipfile.ZipFile, types: Mapping[str, str]) -> None:
        self._archive = archive
        self._types = types

    def __call__(self, name: str, length: SupportsIndex) -> Array:
        stored_type = self._types[name]
        stored_bytes = self._archive.getinfo(name).file_size
        is_integer = name in INTEGER_ARRAYS
        allowed_types = _INTEGER_TYPES if is_integer else (*_INTEGER_TYPES, _FLOAT_TYPE)
        require(stored_type in allowed_types, f"{name} has the wrong type")
        require(stored_bytes == int(length) * np.dtype(stored_type).itemsize, f"{name} has the wrong length")
        stored = np.frombuffer(_read_part(self._archive, name), stored_type, length)
        return stored.astype(np.int64 if is_integer else np.float64)
