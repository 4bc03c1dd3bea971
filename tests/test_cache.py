"""The cache of compiled kernels, on a copy of the compiler with a small kernel of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from whytree.kernels.compiler import jit

PART = "from compiler.jit import inlined\n@inlined\ndef part(x):\n    return x + {}\n"
WHOLE = "from compiler.jit import kernel\nfrom part import part\n@kernel\ndef whole(x):\n    return part(x)\n"
PROGRAM = "from whole import whole; print(whole(1), sum(whole.stats.cache_misses.values()))"


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's result and how many times it was compiled; or else the error."""
    (tmp_path / "compiler").mkdir()
    shutil.copy(jit.__file__, tmp_path / "compiler")
    (tmp_path / "part.py").write_text(PART.format(1))
    (tmp_path / "whole.py").write_text(WHOLE)

    def run(before=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", before + PROGRAM]
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        return ran.stdout.strip() or ran.stderr

    return run


def test_a_kernel_is_compiled_again_when_a_part_of_it_is_edited(run, tmp_path):
    assert [run(), run()] == ["2 1", "2 0"]
    (tmp_path / "part.py").write_text(PART.format(5))
    assert run() == "6 1"


@pytest.mark.parametrize(("pattern", "share"), [("*.nbi", 0), ("*.nbi", 0.5), ("*.nbc", 0), ("*.nbc", 0.5)])
def test_a_damaged_file_is_compiled_again_and_mended(run, tmp_path, pattern, share):
    run()
    (path,) = Path(tmp_path, "cache").rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert [run(), run()] == ["2 1", "2 0"]


def test_a_numba_that_lacks_a_hook_is_an_error(run):
    assert "which has no _index_key" in run("from numba.core import caching; del caching.Cache._index_key; ")
