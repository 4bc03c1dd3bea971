"""Find a CSV file's separator, quote and escape from its first lines."""

import re
from collections import Counter
from importlib import import_module
from typing import Any, NamedTuple

from whytree.files.header import LINE_BREAK, NUMBER, check_width
from whytree.files.source import Source

_SEPARATORS = [",", ";", "\t", "|"]
_MAX_DETECTED_CHARACTERS = 1 << 20  # CleverCSV is slow on more


class Dialect(NamedTuple):
    """How a CSV file marks its cells. The fields are the csv module's arguments."""

    delimiter: str
    quotechar: str
    escapechar: str | None
    skipinitialspace: bool = False

    def _has_spaced_quotes(self, text: bytes) -> bool:
        """Whether a space comes between a separator and an opening quote, anywhere outside the quoted cells."""
        quote = self.quotechar
        spaced_quote = f"{self.delimiter} {quote}".encode()
        quoted_cell = f"(?m)(?:^|(?<={re.escape(self.delimiter)})){quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"
        return spaced_quote in text and spaced_quote in re.sub(quoted_cell.encode(), b"", text)

    def fitted_to(self, text: bytes) -> "Dialect":
        """This dialect, made to skip the spaces after a separator if the text needs that."""
        return self._replace(skipinitialspace=True) if self.delimiter == " " or self._has_spaced_quotes(text) else self


def dialect_of(head: str, separator: str | None, source: Source) -> Dialect:
    """The dialect of a file that starts with `head`. The `separator` is detected too, unless it is given."""
    lines = [line for line in LINE_BREAK.split(head.replace("\0", "")) if line.strip()]
    sample = "\n".join(lines)
    candidates = [separator] if separator else _candidate_separators(lines, source.suffix)
    fewest_per_line = [min((line.count(candidate) for line in lines), default=0) for candidate in candidates]
    check_width(1 + max(fewest_per_line), source.name)

    detected: Any = None
    separator = candidates[0]
    if len(sample) > _MAX_DETECTED_CHARACTERS:
        separator = max(candidates, key=sample[:_MAX_DETECTED_CHARACTERS].count)
    elif len(candidates) > 1 or "'" in sample or "\\" in sample:  # with nothing in doubt, the import is saved
        detected = import_module("clevercsv").Detector().detect(sample, delimiters=candidates)
    dialect = Dialect(separator, '"', None)
    if detected is not None:
        dialect = Dialect(
            delimiter=detected.delimiter or separator,
            quotechar="'" if detected.quotechar == "'" else '"',
            escapechar="\\" if detected.escapechar == "\\" else None,
        )
    return dialect.fitted_to(sample.encode())


def _candidate_separators(lines: list[str], suffix: str) -> list[str]:
    """The separators that a file with these first lines may have."""
    if lines:
        usual_tabs, n_lines_with_usual = Counter(line.count("\t") for line in lines).most_common(1)[0]
        # Tabs are rare within text, so the same number on each of three lines or more settles it.
        if usual_tabs and (suffix in (".tsv", ".tab") or n_lines_with_usual == len(lines) > 2):
            return ["\t"]
    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    if present:
        return present
    return [" "] if lines and _is_separated_by_spaces(lines) else [","]


def _is_separated_by_spaces(lines: list[str]) -> bool:
    """Whether spaces part all the lines alike and most rows have a number, as one column of phrases would not."""
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if len(rows) > 3 and len(rows[0]) + 1 == len(rows[1]):  # R gives its row names no heading
        rows[0].append("")
    n_with_numbers = sum(any(map(NUMBER.fullmatch, row)) for row in rows)
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and 2 * n_with_numbers >= len(rows)
