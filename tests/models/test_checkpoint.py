import contextlib
import json
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from nitlift.errors import InputError
from nitlift.limits import MAX_CHECKPOINT_BYTES
from nitlift.models.catalogue import load_model
from nitlift.models.checkpoint import Checkpoint, import_checkpoint, load_checkpoint, save_checkpoint
from tests.support import needs_shared, published, random_lsn

WEIGHTS = random_lsn().state_dict()
FORMAT_1 = {"format": 1, "architecture": "lsn", "light_scale": 0.5, "mid_is_draft": True, "description": "a look"}


def write(path, record, weights=WEIGHTS):
    safetensors.torch.save_file(weights, path, {"nitlift": json.dumps(record)})
    return path


def test_format_1_opens_whole_and_survives_saving(tmp_path):
    save_checkpoint(load_checkpoint(write(tmp_path / "a", FORMAT_1)), tmp_path / "b")
    checkpoint = load_checkpoint(tmp_path / "b")
    assert checkpoint == Checkpoint(checkpoint.network, 0.5, True, "a look")
    torch.testing.assert_close(checkpoint.network.state_dict(), WEIGHTS, atol=0, rtol=0)


@needs_shared
@pytest.mark.parametrize(("stem", "scale"), [("params_3DM", 0.1), ("params", 1), ("params_DaVinci", 1)])
def test_published_files_are_known_under_any_name(stem, scale, tmp_path):
    (tmp_path / "renamed.bin").write_bytes(published(stem).read_bytes())
    import_checkpoint(tmp_path / "renamed.bin", tmp_path / "ours.safetensors")
    assert load_model(tmp_path / "ours.safetensors").light_scale == scale
    assert load_model(tmp_path / "ours.safetensors", raw=True).light_scale == 1
    assert "Guo" in load_checkpoint(tmp_path / "ours.safetensors").description


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match="other than weights"):
        load_checkpoint(tmp_path / "trap.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("record", "weights", "cause"),
    [
        (FORMAT_1 | {"format": 2}, WEIGHTS, "upgrade nitlift"),
        (FORMAT_1 | {"light_scale": float("nan")}, WEIGHTS, "damaged nitlift record"),
        (FORMAT_1, {"other": torch.zeros(1)}, "weights of the architecture lsn"),
        (FORMAT_1, WEIGHTS | {"mid_branch.conv5.bias": torch.full((3,), torch.nan)}, "not finite"),
    ],
)
def test_wrong_content_is_named(record, weights, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_checkpoint(write(tmp_path / "model", record, weights))


@given(st.floats(0, 0.999), st.booleans())
def test_a_truncated_file_is_refused(tmp_path, share, ours):
    path = tmp_path / "model"
    write(path, FORMAT_1) if ours else torch.save(WEIGHTS, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        load_checkpoint(path)


@given(st.sampled_from(list(FORMAT_1)), st.none() | st.floats() | st.integers() | st.text() | st.lists(st.booleans()))
def test_any_record_is_read_or_refused(tmp_path, key, value):
    with contextlib.suppress(InputError):
        assert load_checkpoint(write(tmp_path / "model", FORMAT_1 | {key: value})).light_scale > 0


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_CHECKPOINT_BYTES + 1)
    with pytest.raises(InputError, match="2 GiB"):
        load_checkpoint(tmp_path / "huge")
