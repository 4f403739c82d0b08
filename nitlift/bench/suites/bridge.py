"""What the OpenFX bridge adds to a draft render of a float RGBA frame."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

from nitlift.bench.row import Row, median_seconds
from nitlift.demo.scene import pan_across_scene
from nitlift.errors import Error
from nitlift.install.installer import plan_for
from nitlift.install.places import Bundle, Place
from nitlift.nodes import Clip, Request
from nitlift.nodes.builtin.sdr_to_hdr import SDR_TO_HDR
from nitlift.ofx_bridge.host.session import Host

_REPEATS = 21


def measure(checkpoint: Path, width: int, height: int) -> Iterator[Row]:
    """The baseline is the same node in this process, from planes to planes, so interleaving counts as the bridge's."""
    codes = next(pan_across_scene(width, height, 1))
    frame = torch.cat([codes, torch.ones_like(codes[:1])]).permute(1, 2, 0).contiguous().numpy()
    values = SDR_TO_HDR.values(checkpoint=str(checkpoint), quality="draft", device="cpu")
    request = Request(values, codes, frames=range(1), clip=Clip(("bench",), lambda number: codes))
    copy = frame.copy()

    with TemporaryDirectory(prefix="nitlift-") as folder:
        bundle = Bundle(Path(folder))
        for path, content in plan_for(Place("ofx", bundle, studio=True)).files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        with Host(bundle.binary) as host:
            instance = host.create(SDR_TO_HDR.id, checkpoint=checkpoint)
            host.connect(instance, frame[None], premultiplied=True)
            if not host.render(instance, draft=True).ok:
                raise Error(" ".join(host.messages))
            SDR_TO_HDR.render(request)
            # In turn, so that a busy machine slows all three alike. Of each pair the first only warms the caches.
            rounds = [
                (
                    [median_seconds(lambda: SDR_TO_HDR.render(request), 1) for _ in range(2)][1],
                    host.render_all([(instance, 0)] * 2, draft=True)[1].seconds,
                    median_seconds(lambda: np.copyto(copy, frame), 1),
                )
                for _ in range(_REPEATS)
            ]
    direct, hosted, copying = map(median, zip(*rounds, strict=True))
    yield Row("draft, in this process", direct, "s a frame", 1.0, "the time in this process")
    yield Row("draft, through the OpenFX plug-in", hosted, "s a frame", hosted / direct, "the time in this process")
    yield Row("what the bridge adds", hosted - direct, "s a frame", (hosted - direct) / copying, "a copy of the frame")
