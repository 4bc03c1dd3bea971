"""What an estimator's `report` returns: where the page is, and a view of it for a notebook."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whytree.display import escaped, without_formulas
from whytree.errors import printable

_LARGEST_SHOWN = 1_000_000  # bytes. A page that is shown is saved in the notebook, which a larger one would slow down.
_FRAME_STYLE = "width:100%;height:640px;border:1px solid #dde2e8;box-sizing:border-box"


@dataclass(frozen=True, repr=False)
class ReportFile(os.PathLike[str]):
    """The HTML page that `report` wrote. A notebook shows the page itself, unless it is over 1 MB.

    It acts as the file's path: give it to `open`, `Path` or `str`, or use a Path's methods, such as `read_text`.

    path: the file's absolute path, as a `pathlib.Path`.
    """

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Path, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.path, name)

    def __repr__(self) -> str:
        return f"Wrote the report to {printable(self.path)}. Open it in a browser."

    def _repr_html_(self) -> str | None:
        if not self.path.is_file():  # it has been moved, or was a pipe
            return None
        where = f"Wrote the report to <code>{escaped(printable(self.path))}</code>."
        size = self.path.stat().st_size
        if size > _LARGEST_SHOWN:
            advice = f"At {size / 1e6:.1f} MB it is too large to show here, so open it in a browser."
            return without_formulas(f"<p>{where} {advice}</p>")
        page = self.path.read_text("utf-8", errors="replace")
        return without_formulas(f"<p>{where}</p>{_framed(page)}")


def _framed(page: str) -> str:
    """The page in a frame, where its script can run but cannot reach the notebook, and its styles stay its own."""
    # Without this base, a link to one of the page's sections would load the notebook's own address in the frame.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    source = html.escape(page)
    return f'<iframe title="The report" sandbox="allow-scripts" style="{_FRAME_STYLE}" srcdoc="{source}"></iframe>'
