"""A file's bytes, wherever they come from and however they are packed."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from whytree.errors import WhytreeError, printable

# A small file that unpacks to a huge one could fill the disk. Up to FREELY_UNPACKED bytes, any ratio is harmless.
FREELY_UNPACKED = 1 << 28
MAX_UNPACKING_RATIO = 500  # half of the most that deflate can reach, which it does on one repeated byte
_BLOCK_BYTES = 1 << 20  # unpacked between checks of the ratio
_GZIP_SIGNATURE = b"\x1f\x8b\x08"


@dataclass(frozen=True)
class Utf8Reader:
    """Reads a stream of text as UTF-8. Sizes count characters."""

    text: IO[str]

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self.text.readline(size).encode()


@dataclass(frozen=True, eq=False)
class Source:
    """An open file that can be read more than once."""

    name: str  # for messages
    suffix: str  # in lower case, and without any .gz
    stream: IO[bytes]  # unpacked, and seekable
    size: int
    open_files: ExitStack  # closed when the reading is over

    def first_bytes(self, count: int = -1) -> bytes:
        """The first `count` bytes, or all of them."""
        self.stream.seek(0)
        return self.stream.read(count)

    def text(self, encoding: str, newline: str | None = "") -> IO[str]:
        """The file as a stream of text, from its start and without any byte-order mark. `newline` is as for `open`."""
        start = self._rewind()
        # The wrapper would close the stream on being collected, so it is kept for as long as the stream is.
        text = self.open_files.enter_context(io.TextIOWrapper(self.stream, encoding, newline=newline))
        if text.read(1) != "\ufeff":
            text.seek(start)
        return text

    def utf8(self, encoding: str, translates_returns: bool) -> IO[bytes] | Utf8Reader:
        """The file's text as UTF-8, from its start. If it `translates_returns`, each line end becomes a line feed."""
        if encoding == "utf-8" and not translates_returns:  # decoding and encoding would take as long as parsing
            self._rewind()
            return self.stream
        return Utf8Reader(self.text(encoding, newline=None if translates_returns else "\n"))

    def _rewind(self) -> int:
        """Go to the start, past any UTF-8 byte-order mark. Returns that position."""
        return self.stream.seek(len(codecs.BOM_UTF8) if self.first_bytes(3) == codecs.BOM_UTF8 else 0)


def source_name(path: str) -> str:
    """What messages call the file."""
    return "standard input" if path == "-" else printable(path)


@contextmanager
def opened(path: str) -> Iterator[Source]:
    """Open a file, or standard input for "-". A pipe or a gzip file is first copied to a nameless temporary file."""
    with ExitStack() as open_files:
        stream: IO[bytes]
        if path != "-":
            stream = open_files.enter_context(Path(path).expanduser().open("rb"))
        elif sys.stdin is None or sys.stdin.isatty():
            raise WhytreeError('"-" reads a table from standard input, but nothing is piped in')
        else:
            stream = sys.stdin.buffer
        if path == "-" or not stream.seekable():
            copy = open_files.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        suffix = Path(path.lower().removesuffix(".gz")).suffix
        source = Source(source_name(path), suffix, stream, stream.seek(0, io.SEEK_END), open_files)
        if source.first_bytes(3) == _GZIP_SIGNATURE:
            unpacked = open_files.enter_context(tempfile.TemporaryFile())
            _unpack(source, unpacked)
            source = replace(source, stream=unpacked, size=unpacked.tell())
        yield source


def _unpack(source: Source, into: IO[bytes]) -> None:
    source.stream.seek(0)
    try:
        with gzip.open(source.stream) as packed:
            while block := packed.read(_BLOCK_BYTES):
                into.write(block)
                check_unpacked_size(source.name, into.tell(), source.stream.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise WhytreeError(f"{source.name} is a gzip file that is damaged or cut short") from None


def check_unpacked_size(name: str, unpacked_bytes: int, packed_bytes: int) -> None:
    """Refuse a file that unpacks to far more than its size."""
    if unpacked_bytes > max(FREELY_UNPACKED, MAX_UNPACKING_RATIO * packed_bytes):
        raise WhytreeError(
            f"{name} unpacks to over {MAX_UNPACKING_RATIO} times its size, which is the limit; unpack it yourself"
        )
