"""Kills, full disks, caps on memory, places that cannot be written to, threads and forks."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import fitted

import whytree as library

resource = pytest.importorskip("resource")
PENGUINS = Path(__file__).parent.parent / "examples" / "penguins.csv"


def python(*arguments, limits=(), **options):
    def limit():
        for kind, size in limits:
            resource.setrlimit(kind, (size, size))

    command = [sys.executable, "-B", *map(str, arguments)]  # under a limit, Python could leave its bytecode cut short
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, timeout=200, **options)


def test_a_kill_in_mid_write_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "m").write_bytes(b"old")
    program = """
import os, sys, whytree
os.fsync = lambda _: os.kill(os.getpid(), 9)
whytree.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).save(sys.argv[1])
"""
    assert python("-c", program, tmp_path / "m").returncode == -signal.SIGKILL
    assert (tmp_path / "m").read_bytes() == b"old"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.whytree"])
def test_a_full_disk_leaves_the_old_file_whole_and_no_other(whytree, name):
    whytree("fit --target species --forest -o m", PENGUINS)
    Path(name).write_bytes(b"old")
    command = (
        ["fit", PENGUINS, "--target", "species", "--forest"] if name == "out.whytree" else ["predict", "m", PENGUINS]
    )
    ran = python("-m", "whytree", *command, "-o", name, limits=[(resource.RLIMIT_FSIZE, 3000)])
    assert ran.returncode == 2 and "too large" in ran.stderr.splitlines()[-1] and "Traceback" not in ran.stderr
    assert (Path(name).read_bytes(), sorted(os.listdir())) == (b"old", ["m", name])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
@pytest.mark.parametrize(
    ("fit", "message"),
    [
        ("RandomForestClassifier(10**9).fit([[0], [1]], [0, 1])", "1,000,000,000 trees would need"),
        ("RandomForestRegressor(10**5).fit(*[np.arange(1e5)[:, None]] * 2)", "100,000 trees of this size would need"),
        (
            "DecisionTreeClassifier().fit(np.broadcast_to(0.0, (500_000,) * 2), np.arange(500_000) % 2)",
            "columns would need",
        ),
        (
            "DecisionTreeClassifier().fit(sparse.eye(100_000) * np.nan, np.arange(100_000) % 2)",
            "column that has blanks",
        ),
    ],
)
def test_a_fit_that_cannot_fit_in_memory_is_refused(fit, message):
    program = f"import numpy as np, whytree; from scipy import sparse; whytree.{fit}"
    last = python(
        "-c", program, limits=[(resource.RLIMIT_DATA, 4 << 30), (resource.RLIMIT_CPU, 120)]
    ).stderr.splitlines()[-1]
    assert "WhytreeError" in last and message in last and "there is 4.3 GB" in last


@pytest.mark.parametrize("writable", [False, True])
def test_processes_that_compile_at_once_even_with_nowhere_to_write(whytree, tmp_path, writable):
    """Permissions do not stop root, so a file stands where each folder would have to be."""
    whytree("fit --target species -o m", PENGUINS)
    shutil.copytree(Path(library.__file__).parent, "site/whytree", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in () if writable else [folder for folder in Path("site").rglob("*") if folder.is_dir()]:
        (folder / "__pycache__").touch()
    environment = {"PYTHONPATH": str(tmp_path / "site"), "HOME": str(tmp_path / "m" / "home")}

    def predict(_):
        return python("-m", "whytree", "predict", "m", PENGUINS, env=environment)

    with ThreadPoolExecutor() as pool:
        runs = [*pool.map(predict, range(2))]
    runs += [predict(None)] if writable else []
    assert {ran.stdout for ran in runs} == {whytree("predict m", PENGUINS).out}
    assert ("Compiling" in runs[-1].stderr) != writable


def test_threads_may_share_a_model():
    model, X, y = fitted(library.RandomForestClassifier, rows=2000)
    jobs = [
        lambda: model.predict_proba(X),
        lambda: model.shap_values(X[:50]),
        lambda: list(model.importance(X, y).values()),
    ]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda job: job(), jobs * 4))
    assert all(np.array_equal(result, results[place % 3]) for place, result in enumerate(results))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_after_a_fit(method, tmp_path):
    (tmp_path / "program.py").write_text(f"""
import multiprocessing, whytree
table = whytree.read_table({str(PENGUINS)!r}).sample(20_000, with_replacement=True, seed=0)
X, y = table.drop("species"), table["species"]

def work(_):
    return whytree.RandomForestClassifier(12).fit(X, y).predict_proba(X).tobytes()

if __name__ == "__main__":
    own = work(None)
    with multiprocessing.get_context({method!r}).Pool(2) as pool:
        print(pool.map_async(work, range(2)).get(40) == [own, own])
""")
    assert python(tmp_path / "program.py").stdout == "True\n"


def test_control_characters_never_reach_a_terminal(whytree):
    Path("t.csv").write_text("\x1b[2Ja\x07,y\nx\x1b]0;,\x1b[31m\nz,n\n")
    whytree("fit t.csv --target y --header -o m")
    for command in (
        "show m",
        "rules m",
        "why m t.csv --row 1",
        "evaluate m t.csv",
        "importance m t.csv",
        "fit t.csv -t q",
    ):
        _, out, err = whytree(command)
        assert "\\x1b" in out + err and not {"\x1b", "\x07"} & set(out + err)
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "whytree", "predict", "m", "t.csv", "--reasons"], stdout=terminal, check=True)
    shown = os.read(screen, 10_000)
    assert b"\\x1b[31m" in shown and b"\x1b" not in shown


def test_after_a_fork_plain_text_is_read_and_the_rest_is_refused_at_once(tmp_path):
    (tmp_path / "program.py").write_text(f"""
import datetime as dt, multiprocessing, pyarrow, whytree
X = {{"age": [20, 40], "member": [False, True], "day": [dt.date(2024, 1, 1), dt.date(2024, 6, 1)]}}
model = whytree.DecisionTreeClassifier().fit(X, ["young", "old"])
row = {{"age": "33", "member": "yes", "day": "2024-05-01"}}
jobs = [
    lambda: model.predict(row)[0],
    lambda: model.predict(row | {{"age": "$33"}})[0],
    lambda: whytree.read_table({str(PENGUINS)!r}).width,
    lambda: model.predict(pyarrow.table(X))[0],
]

def attempt(number):
    try:
        return jobs[number]()
    except whytree.WhytreeError as error:
        return "refused" if "forked" in str(error) else error

for _ in range(2):  # before the parent has used Polars, and after
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(attempt, range(4)).get(40))
    [job() for job in jobs]
""")
    assert python(tmp_path / "program.py").stdout == "old old 8 young\nold refused refused refused\n"
