"""The suite `bridge`."""

from nitlift.bench.suites import bridge_suite
from nitlift.models.catalogue import checkpoint_path


def test_the_jump_is_the_worst_case_and_gives_the_pixels_of_convert(monkeypatch):
    monkeypatch.setattr(bridge_suite, "_JUMPS", 1)
    here, hosted, jump, difference = bridge_suite.measure(checkpoint_path("lsn"), 64, 64)
    assert hosted.ratio == hosted.value / here.value and jump.ratio == jump.value / hosted.value
    assert "59 others read" in jump.name and difference.ratio < 1
