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
