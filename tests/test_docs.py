"""The examples in the README and the docs give the output that they show."""

import doctest
import re
import shutil
from pathlib import Path

import pytest

import whytree as library

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(console|pycon)", page.read_text("utf-8"))
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, whytree):
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for kind, block in re.findall(r"```(console|pycon)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if kind == "pycon":
            report, test = [], doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            failed = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False).failed
            assert not failed, "".join(report)
            names = test.globs
        for line, shown in re.findall(r"^\$ whytree (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            status, out, err = whytree(line)
            assert status == 0, err
            assert not shown or doctest.OutputChecker().check_output(shown, out, FLAGS), out


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_reference_has_every_public_name():
    text, kinds = (
        (ROOT / "docs" / "reference.md").read_text("utf-8"),
        [getattr(library, name) for name in library.__all__],
    )
    ours = [
        base for kind in kinds if hasattr(kind, "fit") for base in kind.__mro__ if base.__module__.startswith("whytree")
    ]
    names = {
        *library.__all__,
        *(name for base in ours for name in vars(base) if not re.match("_|set_.*_request|tree_", name)),
    }
    assert [name for name in sorted(names) if not re.search(f"`{name}[`(]", text)] == []
