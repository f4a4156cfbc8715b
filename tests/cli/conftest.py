import csv
import io
import json
from typing import NamedTuple

import pytest

from hitopk.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def records(self):
        assert self.status == 0, self.err
        return list(map(json.loads, self.out.splitlines()))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command, written as in a shell, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(command, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as stop:
            main(command.split() if isinstance(command, str) else command)
        return Result(stop.value.code, *capsys.readouterr())

    return run
