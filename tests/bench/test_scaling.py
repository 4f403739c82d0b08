"""The suite `scaling`."""

import pytest

from nitlift.bench.measurements import run_bench
from nitlift.bench.suites import scaling_suite


def test_each_job_is_set_beside_one_a_tenth_of_its_size(monkeypatch):
    monkeypatch.setattr(scaling_suite, "_SHORT_FRAMES", 2)
    monkeypatch.setattr(scaling_suite, "in_new_process", lambda work: work())
    rows = {row.name: row for row in run_bench("lsn", (64, 64), "scaling") if row.unit != "GB at peak"}
    for small, large in (("draft, 2 tiny frames", "draft, 20 tiny frames"), ("a still of 81x81", "a still of 256x256")):
        assert rows[large].ratio == pytest.approx(rows[large].value / rows[small].value)
    assert rows["a tiny frame"].value == pytest.approx(rows["draft, 20 tiny frames"].value / 20)
