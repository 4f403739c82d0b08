"""Digests of files are read once for each version of the file."""

import hashlib
from unittest import mock

from nitlift.models.origins import origin_digest


def test_an_origin_lut_is_hashed_again_only_when_it_changes(tmp_path):
    path = tmp_path / "show.cube"
    with mock.patch("hashlib.file_digest", wraps=hashlib.file_digest) as file_digest:
        for content in (b"first", b"the second"):
            path.write_bytes(content)
            assert {origin_digest(path) for _ in range(3)} == {hashlib.sha256(content).hexdigest()}
    assert file_digest.call_count == 2
