"""A file's bytes, wherever they come from and however they are packed or encoded."""

import codecs
import gzip
import io
import math
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from whytree.errors import WhytreeError, printable, quoted, warn

FREELY_UNPACKED, MOST_RATIO = 1 << 28, 500  # past so many bytes, a file may unpack to so many times its size
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK, _MOST_EVIDENCE = 1 << 20, 1 << 21


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # for messages
    suffix: str  # in lower case, and without any .gz
    stream: IO[bytes]  # unpacked, and seekable
    size: int

    def start(self, count: int = -1) -> bytes:
        self.stream.seek(0)
        return self.stream.read(count)

    def as_utf8(self, encoding: str) -> IO[bytes]:
        """From the start, without any byte-order mark."""
        self.stream.seek(len(codecs.BOM_UTF8) if self.start(3) == codecs.BOM_UTF8 else 0)
        if encoding == "utf-8":
            return self.stream
        blocks = iter(lambda: self.stream.read(_BLOCK), b"")
        return io.BufferedReader(_Recoded(codecs.iterdecode(blocks, encoding)))


class _Recoded(io.RawIOBase):
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._ready = pieces, io.BytesIO(next(pieces, "").removeprefix("\ufeff").encode())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._ready.readinto(buffer)):
            self._ready = io.BytesIO(next(self._pieces, "").encode())
        return count or self._ready.readinto(buffer)


def source_name(path: str) -> str:
    return "standard input" if path == "-" else printable(path)


@contextmanager
def opened(path: str) -> Iterator[Source]:
    """What cannot be read twice is kept in a temporary file, which has no name."""
    name, file = source_name(path), Path(path.lower().removesuffix(".gz"))
    with ExitStack() as stack:
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise WhytreeError('"-" reads a table from standard input, but nothing is piped in')
        stream: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).expanduser().open("rb"))
        if path == "-" or not stream.seekable():
            piped, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(piped, stream)
        source = Source(name, file.suffix, stream, stream.seek(0, io.SEEK_END))
        if source.start(3) == b"\x1f\x8b\x08":
            unpacked = stack.enter_context(tempfile.TemporaryFile())
            _unpack(source, unpacked)
            source = Source(name, file.suffix, unpacked, unpacked.tell())
        yield source


def _unpack(source: Source, into: IO[bytes]) -> None:
    source.stream.seek(0)
    try:
        with gzip.open(source.stream) as packed:
            while block := packed.read(_BLOCK):
                into.write(block)
                check_unpacked(source.name, into.tell(), source.stream.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise WhytreeError(f"{source.name} is a gzip file that is damaged or cut short") from None


def check_unpacked(name: str, size: int, packed: int) -> None:
    if size > max(FREELY_UNPACKED, MOST_RATIO * packed):
        raise WhytreeError(
            f"{name} unpacks to over {MOST_RATIO} times its size, which is the limit; unpack it yourself"
        )


def encoding_of(source: Source, given: str | None) -> tuple[str, bool]:
    """Python's name for it, and whether the program that wrote it would need a byte-order mark to read UTF-8."""
    if given is not None:
        try:
            "".encode(given)
        except LookupError:
            raise WhytreeError(f"there is no text encoding {quoted(given)}") from None
        return codecs.lookup(given).name.removesuffix("-sig"), False
    evidence = source.start(_BLOCK)
    if b"\0" not in evidence:  # plain ASCII says nothing, so look on for lines that are not
        evidence += source.stream.readline(_BLOCK)
        while len(evidence) < _MOST_EVIDENCE and (block := source.stream.read(_BLOCK) + source.stream.readline(_BLOCK)):
            evidence += b"" if block.isascii() else block
        if len(evidence) > _BLOCK:
            evidence = evidence.rstrip(bytes(range(128, 256)))  # a very long line may be cut in mid-letter
    zeros = [evidence[start:1000:2].count(0) > min(len(evidence), 1000) // 4 for start in (0, 1)]  # half of each letter
    marked = evidence.startswith((codecs.BOM_LE, codecs.BOM_BE))
    encodings = _ENCODINGS if marked or zeros[0] == zeros[1] else ["utf_16_be" if zeros[0] else "utf_16_le"]
    # Of the encodings that fit, the first listed is the likeliest: by the look of the text, a few symbols can mislead.
    matches = charset_normalizer.from_bytes(
        evidence, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if match is None or str(match).count("\0", 0, 1000) > min(len(evidence), 1000) // 4:
        raise WhytreeError(
            f"{source.name} is not text in UTF-8, UTF-16 or Windows-1252; if it is text, name its --encoding"
        )
    if match.encoding == "cp1252":
        warn(f"read {source.name} as Windows-1252 text (if letters look wrong, name its --encoding)")
    return codecs.lookup(match.encoding).name, match.bom or match.encoding != "utf_8"
