"""Which frames of which file a timeline's clip uses."""

from types import SimpleNamespace

from nitlift.nodes.resolve.clips import source_of


def test_a_subclip_is_baked_from_its_own_part_of_the_file():
    media = SimpleNamespace(GetClipProperty={"File Path": "reel.mov", "Start": "500", "Frames": "100"}.get)
    item = SimpleNamespace(
        GetMediaPoolItem=lambda: media, GetSourceStartFrame=lambda: 510, GetSourceEndFrame=lambda: 540
    )
    assert source_of(item).frames == "510-539"
