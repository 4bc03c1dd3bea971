"""What the pictures share."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from whytree.errors import printable
from whytree.writing import whole_file


class NotebookFigure(Figure):
    """A figure that a notebook shows. A plain one is shown only after pyplot has drawn something there."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """A figure of so many inches, made without pyplot so that it needs no screen and leaves other plots alone."""
    return NotebookFigure(figsize=(width, height), dpi=110, layout="constrained")


def literal(text: str) -> str:
    """A user's text, escaped so that Matplotlib does not take it for a formula."""
    return printable(text).replace("$", r"\$")


def save_picture(figure: Figure, path: Path) -> None:
    """Write a figure in the format that the path's suffix names."""
    with whole_file(path) as stream:
        figure.savefig(stream, format=path.suffix.lower().lstrip("."))
