import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from whytree.cli import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def whytree(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more):
        status = run([*line.split(), *map(str, more)])
        return Ran(status, *capfd.readouterr())

    return command


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test needs. Without it the test is skipped, except in CI."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
        return path

    return find


@pytest.fixture(scope="session")
def server(program):
    """A PostgreSQL server of its own, which listens only on a socket in a private folder."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    control, folder = str(debian[-1]) if debian else program("pg_ctl"), tempfile.mkdtemp()
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    if user:
        shutil.chown(folder, user)

    def run(*arguments):
        subprocess.run(
            [control, "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL
        )

    run("init", "-o", "-U test -A trust -E UTF8 --locale C.UTF-8 --no-sync")
    run("start", "-l", f"{folder}/log", "-o", f"-F -k {folder} -c listen_addresses= -c timezone=Asia/Tokyo")
    yield f"host={folder} user=test dbname=postgres"
    run("stop", "-m", "immediate")
    shutil.rmtree(folder)
