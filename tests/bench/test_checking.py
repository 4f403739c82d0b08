"""The suite `checking`."""

import subprocess

from nitlift.bench.measurements import run_bench
from nitlift.bench.suites import checking
from nitlift.cli.main import main


def test_each_command_runs_and_has_a_row(monkeypatch):
    def in_this_process(command, **_):
        if command[1] == "-m":
            assert main([*map(str, command[3:]), "--size", "9"]) == 0

    monkeypatch.setattr(checking, "_FRAMES", checking._MEASURED_FRAMES)
    monkeypatch.setattr(subprocess, "run", in_this_process)
    rows = list(run_bench("lsn", (64, 64), "checking"))
    assert [row.name.split()[0] for row in rows] == ["report", "measure", "bake"]
    assert all(row.value > 0 and row.ratio > 0 for row in rows)
