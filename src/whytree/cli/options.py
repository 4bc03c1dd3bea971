"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whytree.errors import WhytreeError, printable

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV or Parquet file.")]
SavedModel = Annotated[Path, Argument(metavar="MODEL", help="A file that `whytree fit -o` wrote.")]
TargetName = Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Threads = Annotated[int | None, Option("--n-jobs", min=1, metavar="N", help="Threads to use.  [default: all]")]

Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")]
Separator = Annotated[str | None, Option(metavar="MARK", help='What is between cells, such as ";" or tab.')]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1251.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help='The decimal mark, "." or ",".')]
DayFirst = Annotated[bool | None, Option("--day-first/--month-first", help="How to read a date like 01/03/2024.")]


def check_output(output: Path | None, *inputs: Path) -> None:
    """Before any work is done."""
    if output is None:
        return
    if output.is_dir():
        raise WhytreeError(f"{printable(output)} is a folder; name a file to write")
    if not output.parent.is_dir():
        raise WhytreeError(f"there is no folder {printable(output.parent)}")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise WhytreeError(f"writing to {printable(output)} would overwrite an input; choose another name")
