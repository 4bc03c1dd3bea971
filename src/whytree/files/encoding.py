"""Find the encoding of a text file."""

import codecs
from functools import partial
from typing import NamedTuple

from whytree.errors import WhytreeError, quoted, warn
from whytree.files.source import Source

# Left to choose among all code pages, a detector reads the £ of a short file as Ł.
_CANDIDATES = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BLOCK_BYTES = 1 << 16  # a multiple of four, so that no block starts within a unit of UTF-16 or UTF-32


class Encoding(NamedTuple):
    """How a file's text is stored."""

    name: str  # Python's
    needs_bom: bool  # whether the program that wrote the file would need a byte-order mark to read UTF-8


def encoding_of(source: Source, given: str | None) -> Encoding:
    """The encoding that the user has `given`, or else the one that chardet detects."""
    if given is not None:
        try:
            "".encode(given)
        except LookupError:
            raise WhytreeError(f"there is no text encoding {quoted(given)}") from None
        return Encoding(codecs.lookup(given).name.removesuffix("-sig"), needs_bom=False)
    sample = _sample(source)
    if not sample:
        return Encoding("utf-8", needs_bom=False)
    import chardet  # slow to import, and most files do not need it

    detected = chardet.detect(sample, include_encodings=_CANDIDATES)["encoding"]
    if detected is None:
        raise WhytreeError(
            f"{source.name} is not text in UTF-8, UTF-16 or Windows-1252; if it is text, name its --encoding"
        )
    name = codecs.lookup(detected).name
    if name in ("ascii", "utf-8"):
        return Encoding("utf-8", needs_bom=False)
    if name == "cp1252":
        warn(
            f"read {source.name} as Windows-1252 text; any encoding but that, UTF-8 and UTF-16 needs --encoding, "
            "so name it if letters look wrong"
        )
    return Encoding(name.removesuffix("-sig"), needs_bom=True)


def _sample(source: Source) -> bytes:
    """The first block that is not plain ASCII, however late it comes, with the block on each side of it.

    Plain ASCII cannot tell the candidates apart. A file of nothing else gives an empty sample.
    """
    source.stream.seek(0)
    previous = b""
    for block in iter(partial(source.stream.read, _BLOCK_BYTES), b""):
        if not block.isascii() or b"\0" in block:
            return previous + block + source.stream.read(_BLOCK_BYTES)
        previous = block
    return b""
