"""What whytree raises and warns of, and the phrases that its messages share."""

import difflib
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Generic, NamedTuple, TypeVar

Result = TypeVar("Result")

# Control characters, line separators, marks that reverse the direction of text, and lone surrogates.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORTEST_FRAGMENT = 3  # characters; a shorter word is part of too many others to suggest any of them

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class WhytreeError(ValueError):
    """The error for a mistake in the data or the settings. It is a ValueError, and its message says what to do.

    Example:
        >>> import whytree
        >>> try:
        ...     whytree.entropy([9, -5])
        ... except whytree.WhytreeError as error:
        ...     print(error)
        a count must not be negative, infinite or blank
    """


class ModelFileError(WhytreeError):
    """The WhytreeError for a model file that is damaged, is not a model at all, or needs a newer release of whytree.

    Example:
        >>> import whytree
        >>> with open("notes.txt", "w") as file:
        ...     print("Not a model.", file=file)
        >>> try:
        ...     whytree.load("notes.txt")
        ... except whytree.ModelFileError as error:
        ...     print(error)
        notes.txt is damaged or is not a whytree model; fit and save it again
    """


class WhytreeWarning(UserWarning):
    """The warning that whytree guessed, changed or left out something, or saw a trap in the data.

    To silence them all, call `warnings.simplefilter("ignore", whytree.WhytreeWarning)`.

    Example:
        >>> import warnings
        >>> import whytree
        >>> model = whytree.DecisionTreeRegressor().fit({"home": ["flat", "flat", "house"]}, [500, 600, 900])
        >>> with warnings.catch_warnings(record=True, action="always") as notes:
        ...     answers = model.predict({"home": ["boat"]})
        >>> notes[0].category is whytree.WhytreeWarning
        True
        >>> print(notes[0].message)
        column "home" has values that training never saw, treated as blank in 1 row: "boat"
    """


def warn(text: str) -> None:
    """Give a WhytreeWarning, as from the line outside whytree that led to it, unless notes are being collected."""
    if (notes := _collected.get()) is not None:
        notes.append(text)
        return
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("whytree", "contextlib"):
        frame = frame.f_back
        level += 1
    warnings.warn(text, WhytreeWarning, stacklevel=level)


@contextmanager
def _notes_going_to(notes: list[str] | None) -> Iterator[None]:
    token = _collected.set(notes)
    try:
        yield
    finally:
        _collected.reset(token)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """A list that takes the texts of this thread's warnings. Other threads, unlike under catch_warnings, warn on."""
    notes: list[str] = []
    with _notes_going_to(notes):
        yield notes


def noting_as_here(work: Callable[..., Result]) -> Callable[..., Result]:
    """`work`, for another thread to do, with its warnings going wherever this thread's go."""
    notes = _collected.get()
    return work if notes is None else _notes_going_to(notes)(work)


class Noted(NamedTuple, Generic[Result]):
    """A result, and the texts of the warnings that were given on the way to it."""

    result: Result
    notes: list[str]

    def told(self, prefix: str = "") -> Result:
        """The result, once its warnings have been given here."""
        for note in self.notes:
            warn(prefix + note)
        return self.result


def noted(work: Callable[..., Result], *arguments: Any) -> Noted[Result]:
    """Do some work whose warnings would not otherwise reach the user, as on another machine."""
    with collecting_notes() as notes:
        return Noted(work(*arguments), notes)


def printable(text: object) -> str:
    """A user's text with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def for_terminal(text: str) -> str:
    """`printable`, but keeping the text's line breaks and tabs."""
    return re.sub(r"[^\n\t]+", lambda line: printable(line[0]), text)


def import_optional(library: str, extra_name: str) -> Any:
    """Import a library that only one of whytree's extras installs, or say how to install it."""
    try:
        return import_module(library)
    except ImportError:
        raise WhytreeError(
            f"this needs {library}: pip install {library}, or install whytree with its extra [{extra_name}]"
        ) from None


def quoted(text: object, most: int = 60) -> str:
    """A user's text in double quotes, made printable, and cut short after `most` characters."""
    shown = printable(text)
    return f'"{shown}"' if len(shown) <= most else f'"{shown[:most]}..."'


def listed(items: Sequence[str], joiner: str = "and", most: int | None = 5) -> str:
    """The items as 'a, b and c', cut short after `most` of them."""
    if most is not None and len(items) > most + 1:  # "1 more" would be no shorter than the item
        items = [*items[:most], f"{len(items) - most:,} more"]
    return "".join(items) if len(items) < 2 else f"{', '.join(items[:-1])} {joiner} {items[-1]}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as '1 row' or '2,000 rows'."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def did_you_mean(wanted: str, choices: Iterable[str]) -> str:
    """The end of a message that suggests the closest choice, or "" if none is close."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(wanted.casefold(), folded, n=1)
    if not close and len(wanted) >= _SHORTEST_FRAGMENT:
        close = [choice for choice in folded if wanted.casefold() in choice]
    return f"; did you mean {quoted(folded[close[0]])}?" if close else ""
