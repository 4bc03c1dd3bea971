"""The cache of compiled kernels, on a copy of the compiler with a small kernel of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from whytree.kernels.compiler import cache, jit

PART = "from compiler.jit import inlined\n@inlined\ndef part(x):\n    return x + {}\n"
WHOLE = "from compiler.jit import kernel\nfrom part import part\n@kernel\ndef whole(x):\n    return part(x)\n"
PROGRAM = "from whole import whole; print(whole(1), sum(whole.stats.cache_misses.values()))"


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's result and how many times it was compiled; or else the error."""
    (tmp_path / "compiler").mkdir()
    for module in (cache, jit):
        source = Path(module.__file__)
        (tmp_path / "compiler" / source.name).write_text(source.read_text().replace("whytree.kernels.", ""))
    (tmp_path / "part.py").write_text(PART.format(1))
    (tmp_path / "whole.py").write_text(WHOLE)

    def run(before="", **changes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | changes
        command = [sys.executable, "-B", "-c", before + PROGRAM]
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        return ran.stdout.strip() or ran.stderr

    return run


def test_a_kernel_is_compiled_again_when_a_part_of_it_is_edited(run, tmp_path):
    assert [run(), run()] == ["2 1", "2 0"]
    (tmp_path / "part.py").write_text(PART.format(5))
    assert run() == "6 1"


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_compiled_again_and_mended(run, tmp_path, share):
    run()
    (path,) = Path(tmp_path, "cache").rglob("*.kernel")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert [run(), run()] == ["2 1", "2 0"]


def test_each_signature_has_its_own_file_whatever_the_sources_dates(run, tmp_path):
    assert run("from whole import whole; whole(0.5); ") == "2 2"
    assert len(list(Path(tmp_path, "cache").rglob("*.kernel"))) == 2
    os.utime(tmp_path / "whole.py", (0, 0))  # as building a container's image may
    assert run() == "2 0"


def test_a_kernel_is_kept_for_the_user_if_the_package_cannot_be_written(run, tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can be made")
    in_home = {"NUMBA_CACHE_DIR": "", "HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(**in_home), run(**in_home)] == ["2 1", "2 0"]
    assert list(Path(tmp_path, "home").rglob("*.kernel"))


def test_a_numba_that_lacks_a_hook_is_an_error(run):
    assert "which has no _rebuild" in run("from numba.core import compiler; del compiler.CompileResult._rebuild; ")
