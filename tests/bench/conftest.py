import subprocess

import pytest
import torch

from nitlift.cli.main import main


@pytest.fixture
def commands(monkeypatch, capfd):
    """Runs a benchmark's commands of nitlift in this process, which has imported torch, and lists them."""
    run, ran, threads = subprocess.run, [], torch.get_num_threads()

    def in_this_process(command, **options):
        if command[1:3] == ("-m", "nitlift"):
            ran.append(command[3])
            assert main([*command[3:], *["--size", "9"] * (command[3] == "bake")]) == 0
            capfd.readouterr()
        elif command[1:] != ("-c", "import torch"):
            return run(command, **options)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", in_this_process)
    yield ran
    torch.set_num_threads(threads)
