"""`python -m tests.gpu`: the GPU tests, and then the GPU benchmark. It needs no install."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

from nitlift.cli.commands import bench_command

if not torch.cuda.is_available():
    sys.exit(f"PyTorch {torch.__version__} finds no GPU; `pytest tests/gpu` runs these tests on an emulator")
print(torch.cuda.get_device_name(), flush=True)
tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "--tb=short", str(Path(__file__).parent)])

# `nitlift bench --only gpu`, without the other commands and the libraries that they need.
parser = argparse.ArgumentParser()
bench_command.declare(parser)
bench_command.run(**vars(parser.parse_args(["--only", "gpu"])))
sys.exit(tests.returncode)
