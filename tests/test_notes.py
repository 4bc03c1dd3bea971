"""Collecting the warnings of work that runs beside other work."""

import threading

import pytest

from whytree.errors import WhytreeWarning, noted, warn
from whytree.threads import in_threads, prefetched


def test_each_thread_collects_only_its_own_notes():
    all_collecting = threading.Barrier(3)

    def work(name):
        all_collecting.wait()
        warn(name)
        all_collecting.wait()
        return name.upper()

    results = in_threads(lambda name: noted(work, name), ["a", "b", "c"], 3)
    assert results == [("A", ["a"]), ("B", ["b"]), ("C", ["c"])]
    with pytest.warns(WhytreeWarning, match="^in x, a$"):
        assert results[0].told("in x, ") == "A"


def test_notes_are_collected_from_the_threads_that_help():
    assert sorted(noted(in_threads, warn, ["a", "b"], 2, "Warning").notes) == ["a", "b"]
    assert sorted(noted(list, prefetched(warn, ["a", "b"], 1)).notes) == ["a", "b"]
    with pytest.warns(WhytreeWarning, match="afterwards"):
        in_threads(warn, ["afterwards"], 2, "Warning")
