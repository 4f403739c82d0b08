"""What the tests of whole clips share."""

import numpy as np
import pytest

import nitlift
from nitlift.render.farm.plan import STEPS, Job
from nitlift.render.farm.tasks import plan_job, run_task
from tests.media.test_clips_tools import decode_raw, probe_video

QUICK = {"model": "bt2408"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(source, output, **options):
    return nitlift.convert_files(source, output, **QUICK | options)


def on_farm(source, output, chunk_frames, **options):
    plan = plan_job(Job(str(source), str(output), QUICK | options, chunk_frames))
    return [run_task(plan, step, index) for step in STEPS for index in range(plan.task_count(step))][-1]


def luma_of(path):
    """(frames, height, width) as FFmpeg decodes them, in 10-bit codes."""
    video = probe_video(path)
    planes = decode_raw(path, "-xerror -map 0:v:0 -vsync passthrough -pix_fmt yuv444p10le -f rawvideo", np.int16)
    return planes.reshape(-1, 3, video["height"], video["width"])[:, 0]
