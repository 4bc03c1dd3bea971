"""What the pictures share."""

from pathlib import Path

from matplotlib.figure import Figure

from whytree.errors import WhytreeError, printable
from whytree.writing import whole_file

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def new_figure(width: float, height: float) -> Figure:
    """Apart from pyplot, so that it needs no screen and leaves the user's own plots alone."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def literal(text: str) -> str:
    """A user's text, which Matplotlib must not take for a formula."""
    return printable(text).replace("$", r"\$")


def save_picture(figure: Figure, path: Path) -> None:
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise WhytreeError(f"a picture cannot be written to {printable(path)}; end the name with .png, .svg or .pdf")
    with whole_file(path) as stream:
        figure.savefig(stream, format=kind)
