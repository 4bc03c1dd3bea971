"""The examples in the README and the docs give the output that they show."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

import pytest

import whytree as library

ROOT = Path(__file__).parent.parent
ALL_PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in ALL_PAGES if re.search("```(console|pycon)", page.read_text("utf-8"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def check_python(block, names, page):
    """Runs a block of Python, and returns the names that it leaves for the next one."""
    block = re.sub(r"\n\n(?=.)(?!>>>)", "\n<BLANKLINE>\n", block)  # so that pages can show blank lines as they are
    test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
    report = []
    failed = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False).failed
    assert not failed, "".join(report)
    return test.globs


def check_commands(block, whytree):
    """Runs a block of `whytree` and `head` commands. A page may show a command's notes before its result, or not."""
    block = block.replace("\\\n", " ")  # a backslash continues a command on the next line
    for program, line, shown in re.findall(r"^\$ (\S+) (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        if program == "head":
            count, path = line.removeprefix("-").split()
            out = "".join(Path(path).read_text("utf-8").splitlines(keepends=True)[: int(count)])
            err = ""
        else:
            assert program == "whytree"
            status, out, err = whytree(line)
            assert status == 0, err
        matches = any(doctest.OutputChecker().check_output(shown, output, FLAGS) for output in (out, err + out))
        assert matches or not shown, f"$ {program} {line}\n{err}{out}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, whytree):
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for kind, block in re.findall(r"```(console|pycon)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if kind == "pycon":
            names = check_python(block, names, page)
        else:
            check_commands(block, whytree)


def test_the_script_writes_the_made_up_tables(tmp_path):
    runpy.run_path(shutil.copy(ROOT / "examples" / "make_tables.py", tmp_path), run_name="__main__")
    tables = list(tmp_path.glob("*.csv"))
    assert tables
    for table in tables:  # only their shapes, since another release of NumPy may draw other numbers
        written, kept = (path.read_text("utf-8").splitlines() for path in (table, ROOT / "examples" / table.name))
        assert (written[0], len(written)) == (kept[0], len(kept)), table.name


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in ALL_PAGES:
        for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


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
