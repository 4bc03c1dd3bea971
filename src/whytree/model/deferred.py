"""A value that is worked out when it is first needed, so that a fit does not pay for what may never be asked."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """A value, or the work that gives it. The work may hold rows, so a pickle or a copy has only the value."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self._work = work

    def __reduce__(self) -> tuple[Any, ...]:
        return settled, (self.get(),)

    def get(self) -> Value:
        """The value. Once it is known, all that the work held is let go."""
        value = self._work()
        self._work = lambda: value
        return value


def settled(value: Value) -> Deferred[Value]:
    """A value that is already known."""
    return Deferred(lambda: value)
