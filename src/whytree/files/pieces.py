"""Cut a CSV file's bytes into pieces that hold whole records."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

_FARTHEST_END = 1 << 18  # bytes
_LONE_RETURN = re.compile(rb'((?<![^,;|\t\r\n])"[^"]{0,1000}"(?![^,;|\t\r\n]))|\r(?!\n)')  # but not in a quoted cell


def plain_ends(piece: bytes) -> bytes:
    letters = np.frombuffer(piece, np.uint8)
    lone = b"\r" in piece and (piece.endswith(b"\r") or ((letters[:-1] == 13) & (letters[1:] != 10)).any())
    if lone and b"\n" not in piece:
        return piece.replace(b"\r", b"\n")
    return _LONE_RETURN.sub(lambda found: found[1] or b"\n", piece) if lone else piece


def from_line(pieces: Iterator[bytes], line: int) -> Iterator[bytes]:
    for piece in pieces:
        *skipped, rest = piece.split(b"\n", line - 1) if line > 1 else [piece]
        line -= len(skipped)
        yield from [rest] * bool(rest)


def whole_records(pieces: Iterator[bytes], quote: bytes) -> Iterator[tuple[bytes, bool]]:
    """The same bytes, parted where they are outside quotes; and whether that could be done."""
    held = b""
    for piece in pieces:
        lines = held + piece
        end, inside = len(lines), count_of(lines, quote) % 2
        for _ in range(10_000 if inside else 0):
            start = lines.rfind(b"\n", 0, lines.rfind(quote, 0, end)) + 1
            end, inside = start, inside ^ lines.count(quote, start, end) % 2
            if not inside:
                break
        parted = bool(end and not inside)
        held = lines[end:] if parted else b""
        yield lines[:end] if parted else lines, parted
    yield from [(held, False)] * bool(held)


def count_of(piece: bytes, letter: bytes) -> int:
    """Several times as fast as the method of bytes."""
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == letter[0])) if letter in piece else 0


def to_line_end(stream: IO[bytes], offset: int) -> int:
    """How far a line goes on from there. A block that ends with a line needs no copying to part it."""
    if not stream.seekable():
        return 0
    here = stream.tell()
    stream.seek(here + offset)
    rest = len(stream.readline(_FARTHEST_END))
    stream.seek(here)
    return rest
