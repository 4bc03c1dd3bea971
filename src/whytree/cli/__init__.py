"""The command. Each command imports the heavy libraries only once it runs, so that --help is instant."""

import io
import os
import signal
import sys
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from whytree import __version__
from whytree.cli.terminal import say
from whytree.errors import WhytreeError, WhytreeWarning, did_you_mean, printable

_INTERRUPTED = 128 + signal.SIGINT  # the status by which shells report Ctrl-C

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
for name in (
    "fit",
    "predict",
    "evaluate",
    "show",
    "why",
    "rules",
    "importance",
    "report",
    "export",
    "steps",
    "regions",
    "demo",
    "compile",
):
    app.command()(getattr(import_module(f"whytree.cli.{name}"), name))


@app.callback(invoke_without_command=True)
def whytree(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Decision trees and random forests that take a table as it is, and say why.

    \b
    Example:
      whytree fit loans.csv --target written_off -o loans.whytree
      whytree predict loans.whytree applicants.csv -o predictions.csv
    """
    if version or context.invoked_subcommand is None:
        print(f"whytree {__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """The exit status. A user's mistake is one sentence and status 2."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", WhytreeWarning)
        warnings.showwarning = partial(_show_note, set())
        try:
            return int(typer.main.get_command(app).main(arguments, "whytree", standalone_mode=False) or 0)
        except WhytreeError as error:
            problem = str(error)
        except typer.TyperException as error:
            problem = printable(error.format_message())
        except BrokenPipeError:
            raise
        except OSError as error:
            problem = _file_problem(error)
        except MemoryError:
            problem = "there is not enough memory; use fewer rows or trees, or a limit such as --min-samples-leaf"
    say(f"error: {problem}")
    return 2


def main() -> None:
    """The `whytree` program."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a redirected stream would otherwise take the locale's encoding
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written file is removed
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os._exit(1)
    if status == _INTERRUPTED:
        os._exit(status)  # without waiting for a thread that is compiling
    sys.exit(status)


def _show_note(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Show a warning as a note, unless it has been shown already."""
    if str(message) not in shown:
        shown.add(str(message))
        say(f"note: {message}")


def _file_problem(error: OSError) -> str:
    """What went wrong with a file, in one phrase."""
    if error.filename is None:
        return (error.strerror or str(error)).lower()
    path = Path(error.filename)
    if not isinstance(error, FileNotFoundError):
        return f"cannot use {printable(path)}: {str(error.strerror).lower()}"
    if not path.parent.is_dir():
        return f"there is no folder {printable(path.parent)}"
    return f"there is no file {printable(path)}{did_you_mean(path.name, os.listdir(path.parent))}"
