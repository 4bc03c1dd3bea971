"""What only a process of its own can show."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

COMMAND = [sys.executable, "-m", "whytree"]


def imported(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True, check=True
    )
    return {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}


@pytest.fixture
def table(tmp_path):
    X = np.random.default_rng(0).random((50_000, 4))
    pl.DataFrame(X, ["a", "b", "c", "y"]).write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def test_heavy_libraries_are_imported_only_when_needed(table):
    assert not imported("--help") & {"numpy", "numba", "polars", "sklearn", "matplotlib"}
    assert imported("fit", table, "--target", "y", "--max-depth", "1") & {"numba", "sklearn", "matplotlib"} == {"numba"}


ENDLESS_FIT = "--target y --forest --trees 100000 --min-samples-leaf 500".split()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")
def test_a_long_fit_shows_a_bar_on_a_terminal_and_ctrl_c_ends_it_cleanly(table):
    screen, terminal = os.openpty()
    command = [*COMMAND, "fit", table, *ENDLESS_FIT, "-o", table.with_name("m")]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        while b"Growing trees" not in shown:
            shown += os.read(screen, 10_000)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # which is how a terminal says that the other side has gone
            while more := os.read(screen, 10_000):
                shown += more
    os.close(screen)
    assert process.returncode == 130 and b"Traceback" not in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is shown again
    assert [path.name for path in table.parent.iterdir()] == ["t.csv"]


def test_a_log_gets_no_progress(whytree, table, monkeypatch):
    monkeypatch.setattr("whytree.cli.terminal._PATIENCE", 0)
    lines = whytree("fit t.csv --target y --forest --trees 30").err.splitlines()
    assert [line.split()[0] for line in lines if not line.startswith("Compiling")] == ["Read", "Task:"]


def test_a_closed_pipe_is_quiet(table, whytree):
    whytree("fit t.csv --target y --max-depth 2 -o m")
    with subprocess.Popen(
        [*COMMAND, "predict", "m", table], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "a,b,c,y,prediction\n"
        process.stdout.close()
        assert "Error" not in process.stderr.read()


def test_compiling_is_announced_once():
    program = """
from whytree.cli.terminal import progress
from whytree.kernels.compiler.jit import kernel
with progress("Working"):
    print(kernel(lambda x: x + 1)(1), kernel(lambda x: x + 2)(1))
"""  # code with no file has nowhere to be cached, like an install that cannot be written to
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr.count("Compiling")) == ("2 3\n", 1)
