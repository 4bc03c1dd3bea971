"""Compiling ahead must prepare the very kernels that real work asks for."""

import subprocess
import sys
from pathlib import Path

import pytest

import whytree
from whytree.workflow import compiling

PROGRAM = Path(__file__).parents[1] / "rehearsed.py"


@pytest.mark.parametrize("check", ["everything", "beside_a_first_fit"])
def test_real_work_needs_no_kernel_that_was_not_rehearsed(check):
    ran = subprocess.run([sys.executable, PROGRAM, check], capture_output=True, text=True, check=False)
    assert not ran.returncode, ran.stderr[-2000:]


def test_a_rehearsal_that_fails_is_named(monkeypatch):
    monkeypatch.setattr(compiling, "_REHEARSALS", ("missing job",))
    with pytest.raises(whytree.WhytreeError, match="compiling for a missing job failed: KeyError"):
        whytree.compile_kernels()


def test_compiling_is_refused_where_nothing_could_be_kept(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(whytree.WhytreeError, match="NUMBA_CACHE_DIR"):
        whytree.compile_kernels()
