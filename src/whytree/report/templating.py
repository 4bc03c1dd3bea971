"""The Jinja environment in which the report and the notebook view are rendered."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from whytree.errors import counted, listed, printable
from whytree.export.text import percent, rounded

_LONGEST_TEXT = 300  # characters of any one name, so that a huge one cannot fill the page


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("whytree.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_fit_to_show,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, counted=counted, listed=listed, rounded=rounded, grouped="{:,}".format)
    return environment


def _fit_to_show(value: Any) -> Any:
    """A value that a template is about to print, cut short and made printable if it is plain text."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    ellipsis = "…" if len(value) > _LONGEST_TEXT else ""
    return printable(value[:_LONGEST_TEXT]) + ellipsis
