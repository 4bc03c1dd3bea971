"""whytree export"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from whytree.cli import options
from whytree.cli.terminal import progress, say
from whytree.errors import WhytreeError, counted, for_terminal, listed, printable
from whytree.writing import whole_file

if TYPE_CHECKING:
    from whytree.model.model import Model
    from whytree.table.sheet import ReadOptions

_MAX_PLACES = 5  # named where an export differs: enough to start looking
_FORMATS = {".sql": "sql", ".onnx": "onnx", ".py": "python", ".dot": "dot", ".gv": "dot", ".svg": "svg"}


@options.reads_a_table
def export(
    reading: "ReadOptions",
    model: options.SavedModel,
    to: Annotated[
        Literal["sql", "onnx", "python", "dot", "svg"] | None, Option(help="The format.  [default: from OUT]")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="OUT", help="The file to write.")] = None,
    check: Annotated[
        Path | None, Option(metavar="DATA", help="Run it on these rows, and compare with predict.")
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgresql"], Option(help="The database that the SQL is for.")
    ] = "sqlite",
    table: Annotated[str, Option(metavar="NAME", help="The table that the SQL reads.")] = "t",
    server: Annotated[str | None, Option(metavar="URL", help="A PostgreSQL server to --check on.")] = None,
    tree: options.TreeNumber = None,
    max_depth: options.TopLevels = None,
) -> None:
    """Write a model as SQL, ONNX, Python, DOT or SVG.

    \b
    Example:
      whytree export loans.whytree --to sql --table applicants --check applicants.csv
      whytree export loans.whytree -o loans.onnx
    """

    options.check_output(output, model, *filter(None, [check]))
    kind = to or _FORMATS.get(output.suffix.lower() if output else "")
    if kind is None:
        raise WhytreeError("say what to write with --to sql, onnx, python, dot or svg")
    if check is not None and kind in ("dot", "svg"):
        raise WhytreeError("a picture cannot be run, so --check is for sql, onnx and python")
    if kind not in ("dot", "svg") and (tree is not None or max_depth is not None):
        raise WhytreeError(f"--tree and --max-depth are for pictures; {kind} holds the whole model")
    if kind == "onnx" and output is None and check is None and sys.stdout.isatty():
        raise WhytreeError("ONNX is not text; name a file for it with -o")
    with progress("Exporting"):
        fitted = options.model_of_one_target(model)
        if kind in ("dot", "svg"):
            content = _picture(fitted, kind, tree or 0, max_depth)
        else:
            content = _program(fitted, kind, table, dialect)
        verdict = check and _checked(fitted, check, reading, dialect if kind == "sql" else kind, server)
        if output is not None:
            with whole_file(output) as stream:
                stream.write(content)
            which_sql = f", for --dialect {dialect}" if kind == "sql" else ""
            say(f"Wrote {printable(output)}{which_sql}.")
    printed = output is None and not (kind == "onnx" and verdict)
    if printed:
        sys.stdout.buffer.write(for_terminal(content.decode()).encode() if sys.stdout.isatty() else content)
    if verdict:
        agrees, sentence = verdict
        (say if printed else print)(sentence)  # never in among the export itself
        raise Exit(0 if agrees else 1)


def _picture(model: "Model", kind: str, tree: int, max_depth: int | None) -> bytes:
    from whytree.export import dot, svg

    draw = dot.tree_dot if kind == "dot" else svg.tree_svg
    return draw(model, tree, max_depth).encode()


def _program(model: "Model", kind: str, table: str, dialect: str) -> bytes:
    from whytree.export import onnx, python, sql

    if kind == "onnx":
        return onnx.to_onnx(model).SerializeToString()
    if kind == "python":
        return python.to_python(model).encode()
    return f"{sql.to_sql(model, table, dialect)}\n".encode()


def _checked(model: "Model", data: Path, reading: "ReadOptions", target: str, server: str | None) -> tuple[bool, str]:
    """Whether the export agrees with `predict` on every row of a file, and a sentence that says so."""
    from whytree.verify.comparing import agreeing
    from whytree.workflow.new_rows import sheet_for, typed_for

    sheet = sheet_for(model, data, reading)
    rows = typed_for(model, sheet, reading)
    model.table_for(rows, 1)  # which warns, as predict would, of values that both will treat as blank
    agree = agreeing(model, rows, target, server)
    sentence = f"Run in {target}, {agree.sum():,} of {counted(len(agree), 'row')} agree with predict."
    differing = (~agree).nonzero()[0]
    places = [sheet.place(row) for row in differing[:_MAX_PLACES].tolist()]
    if len(differing) > _MAX_PLACES:
        places.append("others")
    if places:
        sentence += f" It differs at {listed(places)}."
    return not places, sentence
