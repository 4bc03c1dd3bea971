"""Rows of text, lined up for a terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    gaps = [[" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines = [[row[0] + gap[0], *map(str.__add__, gap[1:], row[1:])] for row, gap in zip(rows, gaps, strict=True)]
    return "\n".join("  ".join(line).rstrip() for line in lines)
