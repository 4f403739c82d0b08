"""`python -m tests.gpu`: the GPU tests, and then the GPU benchmark. It needs no install."""

import subprocess
import sys
from pathlib import Path

import torch

if not torch.cuda.is_available():
    sys.exit(f"PyTorch {torch.__version__} finds no GPU; `pytest tests/gpu` runs these tests on an emulator")
print(torch.cuda.get_device_name(), flush=True)
commands = ["pytest", "-q", "--tb=short", "tests/gpu"], ["nitlift", "bench", "--only", "gpu"]
checkout = Path(__file__).parents[2]
codes = [subprocess.run([sys.executable, "-m", *command], cwd=checkout).returncode for command in commands]
sys.exit(any(codes))
