"""What tests in several folders share."""

import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
FOOTAGE = SHARED / "footage"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the test data in ../shared is absent")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg is not on the PATH")
