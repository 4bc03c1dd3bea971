"""A pytest plugin that runs scikit-learn's tests of its trees and forests on whytree's classes.

Run as a script, it runs those tests, and passes any arguments on to pytest. Many of them are of classes that whytree
has no twin for, so only those that make one of whytree's estimators are counted.
"""

import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
import sklearn.ensemble
import sklearn.tree

import whytree

TEST_FILES = ("tree/tests/test_tree.py", "tree/tests/test_monotonic_tree.py", "ensemble/tests/test_forest.py")
TREES = (whytree.DecisionTreeClassifier, whytree.DecisionTreeRegressor)
FORESTS = (whytree.RandomForestClassifier, whytree.RandomForestRegressor)
REASON_LETTERS = 110  # so that a failure fits on a line


class SwapIn:
    """Puts whytree's classes in the place of scikit-learn's before any test imports them, and keeps the count."""

    def __init__(self) -> None:
        self.is_ours = False  # whether the running test has made one of whytree's estimators
        self.passed = 0
        self.failures = Counter()  # by test and reason

    def pytest_configure(self) -> None:
        def noting(kind, *arguments, **options):
            self.is_ours = True
            return object.__new__(kind)

        for module, kinds in ((sklearn.tree, TREES), (sklearn.ensemble, FORESTS)):
            for kind in kinds:
                setattr(module, kind.__name__, kind)
                kind.__new__ = staticmethod(noting)
        for kind in TREES:  # the tests take a tree to grow until its leaves are pure
            kind.__init__.__kwdefaults__["prune"] = False

    def pytest_runtest_setup(self) -> None:
        self.is_ours = False

    def pytest_runtest_logreport(self, report) -> None:
        if report.when != "call" or report.skipped or not self.is_ours:
            return
        if report.passed:
            self.passed += 1
            return
        test = re.sub(r".*::|\[.*", "", report.nodeid)
        reason = report.longrepr.reprcrash.message.partition("\n")[0]
        self.failures[test, re.sub(r"\d[\d.]+", "#", reason)[:REASON_LETTERS]] += 1

    def pytest_unconfigure(self) -> None:
        for (test, reason), count in sorted(self.failures.items()):
            print(f"{count:4} {test}: {reason}")
        print(f"whytree passes {self.passed} of {self.passed + self.failures.total()}")


def main() -> int:
    folder = Path(sklearn.__file__).parent
    # With none of this project's options, since those make errors of warnings, and no cache in the installed package.
    options = ["-c", os.devnull, "--rootdir", str(folder), "-p", "no:cacheprovider", "-q", "--tb=no", "-rN", "-Wignore"]
    status = pytest.main([*options, *(str(folder / name) for name in TEST_FILES), *sys.argv[1:]], plugins=[SwapIn()])
    return 0 if status == pytest.ExitCode.TESTS_FAILED else status  # some always do: see docs/scikit-learn.md


if __name__ == "__main__":
    sys.exit(main())
