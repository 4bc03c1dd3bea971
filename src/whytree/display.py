"""How results show themselves at a prompt or in a notebook: readably, and shortened if they are long.

Only `repr` and a notebook's view are ever shortened. `str` and `print` give everything.
"""

import base64
import html
import re
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from whytree.errors import counted, for_terminal

Item = TypeVar("Item")

PRINT_IT = "print() shows all of it."

_MAX_LINES = 60  # about a screen. Half as many are kept from the start of a longer text.
_LAST_LINES = 5  # kept from the end, where the notes on how to read it are
_LONGEST_LINE = 300  # characters: more than any sentence has, but far fewer than a line of a forest's query
_FIRST_ITEMS = 5  # of a long list, which are enough to show what the rest are like

_LARGEST_PICTURE = 200_000  # characters of SVG. That is some 200 boxes, which nobody reads in a notebook.
_CELL_WIDTH = 1000  # pixels, in a usual notebook
_SMALLEST_SCALE = 0.7  # at which a picture's words can still be read
_SVG_WIDTH = re.compile(r'<svg[^>]* width="([\d.]+)"')


def shortened(text: str, advice: str = PRINT_IT, most_lines: int = _MAX_LINES) -> str:
    """The text or, if it is long, its start and its end, followed by `advice` on how to see the rest."""
    lines = text.rstrip("\n").split("\n")
    kept = lines
    if len(lines) > most_lines:
        n_first = most_lines // 2
        gap = f"… {len(lines) - n_first - _LAST_LINES:,} more lines …"
        kept = [*lines[:n_first], gap, *lines[-_LAST_LINES:]]
    kept = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} …" for line in kept]
    if kept != lines:
        kept.append(f"(Shortened from {len(text):,} characters. {advice})")
    return for_terminal("\n".join(kept))


class Shown:
    """A result that shows as its `str`, shortened if that is long. A subclass must define `__str__`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return shortened(str(self))


class Text(str):
    """A str that shows as its lines, without quotes or escapes, and shortened if it is long. `print` shows it all."""

    _advice: str

    def __new__(cls, text: str = "", advice: str = PRINT_IT) -> Self:
        shown = super().__new__(cls, text)
        shown._advice = advice
        return shown

    def __repr__(self) -> str:
        return shortened(self, self._advice)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as a plain str, so that an exported model can be unpickled where there is no whytree."""
        return str, (str(self),)


class Picture(Text):
    """A str of SVG, which a notebook shows as a picture. Write it to a .svg file to open it in a browser."""

    def __repr__(self) -> str:
        size = ", too large to show here" if len(self) > _LARGEST_PICTURE else ""
        return f"<An SVG picture of {len(self):,} characters{size}. Write it to a .svg file, and open it in a browser.>"

    def _repr_svg_(self) -> str | None:
        return None if len(self) > _LARGEST_PICTURE else str(self)

    def _repr_html_(self) -> str | None:
        """A notebook prefers this to the plain SVG, which it would shrink to fit however wide that is."""
        if len(self) > _LARGEST_PICTURE or _width_of(self) <= _CELL_WIDTH:
            return None
        return picture_html(self, "The tree")


class ShortList(list[Item]):
    """A list that shows its items by number, and only the first few if they are many. `print` shows them all."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return ShortList(found) if isinstance(index, slice) else found

    def __str__(self) -> str:
        return f"[{_in_full(self)}]"

    def __repr__(self) -> str:
        return _numbered(self) or "[]"


class ShortTuple(tuple[Item, ...]):
    """A tuple that shows its items by number, and only the first few if they are many. `print` shows them all."""

    def __str__(self) -> str:
        return f"({_in_full(self)}{',' if len(self) == 1 else ''})"

    def __repr__(self) -> str:
        return _numbered(self) or "()"


def _in_full(items: Sequence[Any]) -> str:
    """The items as a plain list prints them, with none of them shortened."""
    return ", ".join(str(item) if isinstance(item, Shown) else repr(item) for item in items)


def _numbered(items: Sequence[Any]) -> str:
    """Each item after its number: all of them if they fit on a screen, or else the first few."""
    paragraphs: list[str] = []
    for number, item in enumerate(items):
        label = f"[{number}] "
        text = repr(item) if isinstance(item, Shown) else shortened(repr(item))
        paragraphs.append(label + text.replace("\n", "\n" + " " * len(label)))
        if number and _count_lines(paragraphs) > _MAX_LINES:
            break
    else:
        return "\n".join(paragraphs)
    first = paragraphs[:_FIRST_ITEMS]
    while len(first) > 1 and _count_lines(first) > _MAX_LINES // 2:
        first.pop()
    rest = f"… and {len(items) - len(first):,} more, of {counted(len(items), 'item')}."
    return "\n".join([*first, f"{rest} [{len(first)}] gives the next, and print() shows them all."])


def _count_lines(paragraphs: list[str]) -> int:
    return sum(paragraph.count("\n") + 1 for paragraph in paragraphs)


def escaped(text: str) -> str:
    """A user's text as HTML. Each dollar is set apart, since a notebook would take $...$ for a formula."""
    return html.escape(text).replace("$", "<span>$</span>")


def without_formulas(markup: str) -> str:
    """Some HTML, in a box whose classes tell a notebook not to look for formulas in it."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def picture_html(svg: str, description: str) -> str:
    """A picture that shrinks to fit a notebook's cell while it can still be read, and beyond that scrolls sideways.

    It is an image, since a notebook that is not trusted drops inline SVG.
    """
    source = base64.b64encode(svg.encode()).decode()
    style = f"max-width:100%;min-width:{_SMALLEST_SCALE * _width_of(svg):.0f}px"
    image = f'<img alt="{html.escape(description)}" style="{style}" src="data:image/svg+xml;base64,{source}">'
    return f'<div style="overflow-x:auto">{image}</div>'


def _width_of(svg: str) -> float:
    """A picture's width in pixels."""
    found = _SVG_WIDTH.match(svg)
    return float(found[1]) if found else 0.0
