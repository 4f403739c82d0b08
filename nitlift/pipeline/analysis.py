"""What analysis finds in a shot: enough to give each of its frames its look with no picture at hand."""

import base64
import hashlib
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.models.catalogue import checkpoint_path
from nitlift.models.checkpoint import load_checkpoint
from nitlift.models.file_cache import once_per_version
from nitlift.models.model import Context
from nitlift.pipeline.converter import Converter, Look
from nitlift.pipeline.settings import Settings
from nitlift.pipeline.surveyor import CodeReader, Glance, OrderedSurveyor, Watch
from nitlift.pipeline.timeline import Anchor, Timeline, anchors_of, steady_context
from nitlift.tonemap.upconvert import UP_CONVERTERS

_SIGNATURE_SIZE = (4, 6)
_MAX_PACKED_BYTES = 2 * 1024**3


@dataclass(frozen=True)
class Analysis:
    frames: range
    extent: range
    """The shot, as far as it bears on `frames`. It is longer where only part of a source was analysed."""
    anchors: dict[int, Anchor]
    """The keys of their contexts are QUALITY/NAME."""
    lifts: dict[str, Tensor]
    """The lift of each frame, keyed by quality."""
    signatures: Tensor
    """A tiny grey thumbnail of each frame, by which the frame is recognised at any size."""
    highlights: Tensor | None = None
    """Each frame's record of its added light at full quality."""

    def look(self, number: int, quality: str) -> Look:
        context = steady_context(number, self.extent, self.anchors.__getitem__) if self.anchors else {}
        index = number - self.frames.start
        highlights = self.highlights[index] if self.highlights is not None and quality == "full" else None
        return Look(_under(quality, context), float(self.lifts[quality][index]), highlights)

    def pack(self) -> str:
        """Safetensors, deflated for the sake of the checksum, in base64."""
        return base64.b64encode(zlib.compress(self.tensor_bytes(), 1)).decode()

    def tensor_bytes(self) -> bytes:
        contexts = [anchor.context for anchor in self.anchors.values()]
        tensors = {
            "bounds": torch.tensor([self.frames.start, self.frames.stop, self.extent.start, self.extent.stop]),
            "anchors": torch.tensor(list(self.anchors), dtype=torch.int64),
            "weights": torch.tensor([anchor.weight for anchor in self.anchors.values()], dtype=torch.float64),
            "signatures": self.signatures,
            **({} if self.highlights is None else _packed_records(self.highlights)),
            **{f"lifts/{quality}": lifts for quality, lifts in self.lifts.items()},
            **{f"contexts/{key}": torch.stack([c[key] for c in contexts]).cpu() for key in next(iter(contexts), {})},
        }
        return safetensors.torch.save(tensors)

    @classmethod
    def unpack(cls, text: str) -> "Analysis":
        """Raises ValueError if it is damaged."""
        try:
            inflater = zlib.decompressobj()
            tensors = safetensors.torch.load(inflater.decompress(base64.b64decode(text), _MAX_PACKED_BYTES))
            bounds, contexts = tensors["bounds"].tolist(), _under("contexts", tensors)
            listed = enumerate(zip(tensors["anchors"].tolist(), tensors["weights"].tolist(), strict=True))
            anchors = {at: Anchor({key: rows[i] for key, rows in contexts.items()}, w) for i, (at, w) in listed}
            of_frames = _under("lifts", tensors), tensors["signatures"], _unpacked_records(tensors)
            found = cls(range(*bounds[:2]), range(*bounds[2:]), anchors, *of_frames)
        except (zlib.error, safetensors.SafetensorError, LookupError, TypeError, RuntimeError) as error:
            raise ValueError(error) from error
        series = found.signatures, found.highlights, *found.lifts.values()
        if not inflater.eof or {len(rows) for rows in series if rows is not None} != {len(found.frames)}:
            raise ValueError("it is incomplete")
        return found


class _AtEachQuality(Converter):
    """Analyses for draft as well as full, so that one reading of the source serves a preview and a render."""

    def __init__(self, settings: Settings, with_draft: bool) -> None:
        super().__init__(settings)
        self.converters = {settings.quality: Converter(settings)}
        if with_draft and settings.quality != "draft":
            self.converters["draft"] = Converter(replace(settings, quality="draft"))

    def analyse(self, codes: Tensor) -> Context:
        return {
            f"{quality}/{key}": value
            for quality, converter in self.converters.items()
            for key, value in converter.analyse(codes).items()
        }


def analyse_shots(
    settings: Settings,
    reader: CodeReader,
    wanted: range,
    cuts: Collection[int] | None = None,
    after_frame: Callable[[int], None] = lambda number: None,
    *,
    with_draft: bool = True,
    with_lights: bool = False,
    watch: Watch = lambda number, glance: None,
) -> Iterator[Analysis]:
    """The shots among the frames `wanted`. They give the looks that a `Timeline` gives."""
    both = _AtEachQuality(settings, with_draft)
    first, model = wanted.start, both.cpu.model
    has_records = with_lights and model.has_highlights
    records: dict[int, Tensor] = {}

    def record(number: int, glance: Glance) -> None:
        """While the frame is at hand, so that a clip is decoded once."""
        watch(number, glance)
        if has_records and not model.finds_lights and number in wanted:
            records[number] = model.frame_record(codes := glance.codes(), model.frame_stops(codes))

    timeline = Timeline(both, OrderedSurveyor(both, reader, wanted if has_records else (), record), cuts)
    while first < wanted.stop:
        lifts: dict[str, list[float]] = {quality: [] for quality in both.converters}
        anchors: dict[int, Anchor] = {}
        signatures, extent = [], timeline.shot_around(first)
        for number in range(first, wanted.stop):
            shot = timeline.shot_around(number)
            extent = range(extent.start, shot.stop)
            context, histograms, index = timeline.surroundings(number)
            for quality, converter in both.converters.items():
                lifts[quality].append(converter.look(_under(quality, context), histograms, index).lift)
            if both.model.has_context:
                anchors |= {at: timeline.anchor(at) for at in anchors_of(number, shot)}
            if has_records and model.finds_lights:
                records[number] = timeline.lights(number)
            signatures.append(signature(timeline.thumbnail(number)))
            after_frame(number)
            if number == shot[-1]:
                break
        frames = range(first, first + len(signatures))
        exact = {quality: torch.tensor(values, dtype=torch.float64) for quality, values in lifts.items()}
        highlights = torch.stack([records.pop(number) for number in frames]) if has_records else None
        yield Analysis(frames, extent, anchors, exact, torch.stack(signatures), highlights)
        first = frames.stop


def signature(thumbnail: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(thumbnail.mean(0, keepdim=True), _SIGNATURE_SIZE).flatten().half()


def model_digest(model: str | Path) -> str:
    """The SHA-256 of a checkpoint's weights and scale, whichever kind of file holds them; or the name of a formula."""
    if isinstance(model, str) and model.lower() in UP_CONVERTERS:
        return model.lower()
    return _sha256(checkpoint_path(model))


@once_per_version
def _sha256(path: Path) -> str:
    checkpoint = load_checkpoint(path)
    digest = hashlib.sha256(f"{float(checkpoint.light_scale)} {checkpoint.mid_is_draft}".encode())
    for name, weights in sorted(checkpoint.network.state_dict().items()):
        digest.update(name.encode() + weights.numpy().tobytes())
    return digest.hexdigest()


def _packed_records(records: Tensor) -> dict[str, Tensor]:
    """Those of `lsn-lights` deflate far better as changes from frame to frame, with their high bytes apart."""
    if records.dtype == torch.uint8:
        return {"highlights": records}
    changes = records.diff(dim=0, prepend=torch.zeros_like(records[:1]))
    return {"lights": (changes[..., None] + 128).view(torch.uint8).movedim(-1, 0).contiguous()}


def _unpacked_records(tensors: dict[str, Tensor]) -> Tensor | None:
    if "lights" not in tensors:
        return tensors.get("highlights")
    changes = tensors["lights"].movedim(0, -1).contiguous().view(torch.int16)[..., 0] - 128
    return changes.cumsum(0, dtype=torch.int16)


def _under(folder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
