"""Each failure is a message and an error frame, and the next render recovers."""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from nitlift.install.places import Bundle
from nitlift.models.catalogue import checkpoint_path
from nitlift.models.checkpoint import Checkpoint, save_checkpoint
from nitlift.nodes.checkpoints import kept_copy, stamp_of
from tests.ofx_bridge.support import (
    DOWN,
    KILLED,
    RAISES,
    SHAPE,
    SLOW,
    STUDIO,
    UP,
    children,
    host_with,
    interleaved,
    is_error_frame,
    is_gone,
    position,
)
from tests.support import random_lsn, scenery

FRAME = interleaved(scenery(36, 64))


def connected(host, node, **values):
    instance = host.create(node, **values)
    host.connect(instance, FRAME)
    return instance


def assert_fails(host, instance, words):
    result = host.render(instance)
    assert not result.ok and is_error_frame(result.pixels)
    assert words in host.messages[-1]
    assert host.edit(instance)["standing_message"] == host.messages[-1]


def assert_recovers(host, instance):
    result = host.render(instance)
    assert result.ok and not is_error_frame(result.pixels), host.messages
    assert host.edit(instance)["standing_message"] == ""


def test_a_worker_that_dies_is_replaced_and_ends_with_its_host(bundle):
    with host_with(bundle) as host:
        good = connected(host, STUDIO)
        assert_fails(host, connected(host, STUDIO, trouble=KILLED), "signal 9")
        assert_recovers(host, good)

        (worker,) = children(host.process.pid)
        os.kill(worker, signal.SIGKILL)  # between renders, which need spoil no frame
        assert is_gone(worker, reaped=True)
        host.destroy(connected(host, STUDIO))  # writes to the dead pipe
        assert_recovers(host, good)
        assert "signal 9" in host.log[-1]

        (worker,) = children(host.process.pid)
        host.process.kill()
        assert is_gone(worker)


def test_a_missing_python_fails_until_it_is_back_and_a_hostile_environment_is_scrubbed(bundle, tmp_path):
    python, trap = tmp_path / "python", tmp_path / "trap"
    trap.mkdir()
    for name in ("torch.py", "sitecustomize.py"):
        (trap / name).write_text("raise SystemExit('the wrong Python path')")
    hostile = dict.fromkeys(("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH"), str(trap))
    with host_with(bundle, NITLIFT_PYTHON=str(python), **hostile) as host:
        instance = connected(host, STUDIO)
        assert_fails(host, instance, f"cannot start {python}: No such file or directory; run `nitlift install`")
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        python.chmod(0o755)
        assert_recovers(host, instance)
        (worker,) = children(host.process.pid)
        assert bytes(trap) not in Path(f"/proc/{worker}/environ").read_bytes()
    assert is_gone(worker, within_seconds=0.1)


def test_a_worker_that_hangs_is_ended(bundle, tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\nsleep 600\n")
    python.chmod(0o755)
    with host_with(bundle, NITLIFT_PYTHON=str(python), NITLIFT_WORKER_TIMEOUT="0.2") as host:
        assert_fails(host, connected(host, UP), "stopped answering")
        assert all(map(is_gone, children(host.process.pid)))


def test_a_hostile_pythonhome_that_is_kept_is_reported(bundle, tmp_path):
    with host_with(bundle, PYTHONHOME=str(tmp_path), NITLIFT_KEEP_ENV="LD_LIBRARY_PATH, PYTHONHOME") as host:
        assert_fails(host, connected(host, UP), "No module named 'encodings'")


def test_a_missing_or_corrupt_checkpoint(host, tmp_path):
    path, good = tmp_path / "100% look & feel.safetensors", checkpoint_path("lsn").read_bytes()
    instance = connected(host, UP, checkpoint=path)
    assert_fails(host, instance, f"no model '{path}'")
    path.write_bytes(good[: len(good) // 2])
    assert_fails(host, instance, "truncated or damaged")
    path.write_bytes(good)
    assert_recovers(host, instance)


def test_settings_name_their_checkpoint_and_refuse_another(host, tmp_path):
    path = tmp_path / "look.safetensors"
    save_checkpoint(Checkpoint(random_lsn(1)), path)
    stamp = host.edit(connected(host, UP), checkpoint=path)["made_with"]
    assert stamp == stamp_of(path)

    save_checkpoint(Checkpoint(random_lsn(2)), path)
    reopened = connected(host, UP, checkpoint=path, made_with=stamp)
    host.edit(reopened, checkpoint=path)  # as some hosts do on loading
    assert_fails(host, reopened, f"made with the checkpoint {stamp}")
    assert host.edit(reopened, made_with="")["made_with"] == stamp_of(path)
    assert_recovers(host, reopened)


def test_a_project_keeps_the_checkpoint_of_an_earlier_release(host, bundle, tmp_path):
    earlier = tmp_path / "earlier.safetensors"
    save_checkpoint(Checkpoint(random_lsn(3)), earlier)
    stamp = stamp_of(earlier).replace(earlier.name, "lsn")
    shutil.copy(earlier, kept_copy(bundle.resources, stamp))
    kept, named = (
        host.render(connected(host, UP, **given)) for given in ({"made_with": stamp}, {"checkpoint": earlier})
    )
    assert kept.ok and np.array_equal(kept.pixels, named.pixels)


def test_a_project_of_the_first_release_keeps_its_look_in_a_fresh_install(host):
    saved, named, new = (
        host.render(connected(host, UP, **given))
        for given in ({"made_with": "lsn 9d7f4f552779"}, {"checkpoint": checkpoint_path("lsn-v1")}, {})
    )
    assert saved.ok and np.array_equal(saved.pixels, named.pixels) and not np.array_equal(saved.pixels, new.pixels)


def test_a_project_with_the_earlier_learned_keeps_its_look_in_a_fresh_install(host):
    saved, named, new = (
        host.render(connected(host, DOWN, method=position(DOWN, "method", "learned"), **given))
        for given in ({"made_with": "learned 5bebfe2dab9d"}, {"checkpoint": checkpoint_path("learned-v1")}, {})
    )
    assert saved.ok and np.array_equal(saved.pixels, named.pixels) and not np.array_equal(saved.pixels, new.pixels)


def test_a_faulty_node_is_reported_and_its_text_stays_text(host):
    assert_fails(host, connected(host, STUDIO, trouble=RAISES, note="%s%n é&=+"), "Gain: KeyError: '%s%n é&=+'")
    assert_fails(host, connected(host, STUDIO, trouble=SHAPE), "must return a tensor of the shape (3, 36, 64)")
    assert_fails(host, connected(host, STUDIO, trouble=99), "Trouble must be one of")


def test_an_abort_returns_before_the_worker_and_its_late_result_goes_nowhere(host):
    slow, quick = connected(host, STUDIO, trouble=SLOW, gain=7), connected(host, STUDIO)
    aborted = host.render_all([(slow, 0)] * 4, threads=4, abort_after_seconds=0.1)
    assert not host.messages and not any(result.pixels.any() for result in aborted)
    assert np.array_equal(host.render(quick).pixels, FRAME[0])


def test_what_cannot_be_rendered_truly_is_refused(host):
    instance = host.create(UP, setup=position(UP, "setup", "nuke-linear"))
    host.connect(instance, np.zeros((1, 36, 64, 4), np.uint16))
    assert_fails(host, instance, "integer pixels")
    host.connect(instance, np.zeros((1, 2, 16385, 4), np.uint8))
    assert_fails(host, instance, "16385x2 is past the limit")
    host.connect(instance, FRAME, first=5)
    assert_fails(host, instance, "no picture for the Source")


@pytest.mark.parametrize(
    ("edit", "serves"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"), True),
        (lambda text: text.replace(b"version=1", b"version=2", 1), False),
        (lambda text: bytes(range(256)), False),
    ],
)
def test_a_manifest_is_read_as_an_editor_saves_it_or_not_at_all(bundle, tmp_path, edit, serves):
    copy = Bundle(tmp_path)
    shutil.copytree(bundle.root, copy.root)
    copy.manifest.write_bytes(edit(copy.manifest.read_bytes()))
    with host_with(copy) as host:
        assert (UP in host.nodes) == serves
