"""Find which cells of a workbook show as percentages, and which formulas have no stored result.

Calamine, which reads the values, tells neither.
"""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from xml.etree import ElementTree

from whytree.errors import WhytreeError
from whytree.files.source import Source

Cell = tuple[int, int]  # a row and a column, each from 0

_BUILT_IN_PERCENTAGES = {"9": "0%", "10": "0.00%"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format, where % does not multiply
_NO_RESULT = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^<>]*/>)(?!\s*<(?:\w+:)?v>[^<])")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_UNSUPPORTED_IN_OPENDOCUMENT = re.compile(rb'value-type="percentage"|number-rows-spanned="(?!1")')
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,9})")


@dataclass(frozen=True)
class CellFormats:
    """What a sheet records about its cells beyond their values."""

    percentages: dict[Cell, str] = field(default_factory=dict)  # each one's number format
    uncomputed: list[Cell] = field(default_factory=list)  # formulas with no stored result


def column_number(letters: str) -> int:
    """The number of the column with these letters: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def cell_formats(source: Source, sheet: str) -> CellFormats:
    """The formats in the sheet of this name."""
    if source.first_bytes(2) != b"PK":
        return _xls_formats(source, sheet)
    with zipfile.ZipFile(source.stream) as archive:
        parts = archive.namelist()
        if "content.xml" in parts and _UNSUPPORTED_IN_OPENDOCUMENT.search(archive.read("content.xml")):
            raise WhytreeError(
                f"{source.name} is an OpenDocument file with percentages or merged rows; save it as .xlsx or CSV"
            )
        return _xlsx_formats(archive, sheet) if "xl/workbook.xml" in parts else CellFormats()


def _is_percentage(number_format: str) -> bool:
    return "%" in _LITERALS.sub("", number_format).partition(";")[0]


def _xls_formats(source: Source, sheet: str) -> CellFormats:
    """The percentages in a .xls file, which always has its formulas' results."""
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=source.first_bytes(),
            formatting_info=True,
            on_demand=True,
            logfile=io.StringIO(),
            ignore_workbook_corruption=True,
        )
        formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
        styles = {style for style, number_format in enumerate(formats) if _is_percentage(number_format)}
        if not styles:
            return CellFormats()
        worksheet = book.sheet_by_name(sheet)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, LookupError, AssertionError):
        raise WhytreeError(f"the formats of the cells in {source.name} cannot be read; save it as .xlsx") from None
    cells = ((row, column) for row in range(worksheet.nrows) for column in range(worksheet.row_len(row)))
    return CellFormats({cell: formats[style] for cell in cells if (style := worksheet.cell_xf_index(*cell)) in styles})


def _xlsx_formats(archive: zipfile.ZipFile, sheet: str) -> CellFormats:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    content = archive.read(_part_of(archive, workbook, sheet))
    styles = _percentage_styles(archive)
    # A program that writes formulas but cannot compute them may store 0 for each, and ask Excel to compute them all.
    settings = workbook.find("{*}calcPr")
    zeros_may_stand_in = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
    # Parsing the sheet is slow, so a search of its bytes first shows whether there can be anything to find.
    if styles or (_FORMULA.search(content) and (zeros_may_stand_in or _NO_RESULT.search(content))):
        return _formats_in(content, styles, zeros_may_stand_in)
    return CellFormats()


def _formats_in(content: bytes, percentage_styles: dict[str, str], zeros_may_stand_in: bool) -> CellFormats:
    """The formats in a sheet's XML. If `zeros_may_stand_in`, a column of formulas that all give 0 has no results."""
    formats = CellFormats()
    results: dict[int, dict[int, str | None]] = defaultdict(dict)  # of formulas, by column and row
    array_ends: dict[Cell, Cell] = {}  # for a formula that fills a range, the row and the column past it
    height = 0
    width = 0
    for (row, column), cell in _cells(content):
        height = max(height, row + 1)
        width = max(width, column + 1)
        if (style := cell.get("s", "0")) in percentage_styles:
            formats.percentages[row, column] = percentage_styles[style]
        formula = cell.find("{*}f")
        if formula is None:
            continue
        result = cell.findtext("{*}v")
        results[column][row] = result if result or cell.get("t") == "str" else None  # only text may be empty
        if formula.get("t") == "array" and (last := _REFERENCE.fullmatch(formula.get("ref", "").split(":")[-1])):
            array_ends[row, column] = (int(last[2]), column_number(last[1]))
    for column, by_row in results.items():
        all_zero = zeros_may_stand_in and set(by_row.values()) <= {"0", None}
        formats.uncomputed.extend((row, column) for row, result in by_row.items() if result is None or all_zero)
    for top, left in array_ends.keys() & formats.uncomputed:
        bottom, right = array_ends[top, left]
        rows = range(top, max(top + 1, min(bottom, height)))
        columns = range(left, max(left + 1, min(right, width)))
        formats.uncomputed.extend(cell for cell in product(rows, columns) if cell != (top, left))
    return formats


def _part_of(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    """The name in the archive of the part that holds a sheet."""
    entry = next(entry for entry in workbook.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(relation.attrib["Target"] for relation in links if relation.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _percentage_styles(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the number of each style that shows percentages, its number format."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    custom = {
        entry.get("numFmtId", ""): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    formats = _BUILT_IN_PERCENTAGES | custom
    by_style = (formats.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): number_format for style, number_format in enumerate(by_style) if _is_percentage(number_format)}


def _cells(content: bytes) -> Iterator[tuple[Cell, ElementTree.Element]]:
    """Each cell in a sheet's XML, with its position. A row or a cell that gives none follows the one before it."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}row"):
            row = int(element.get("r", row + 2)) - 1
            column = -1
            for cell in element:
                reference = _REFERENCE.fullmatch(cell.get("r", ""))
                column = column_number(reference[1]) - 1 if reference else column + 1
                yield (row, column), cell
            element.clear()
