"""The View menu: ways to judge a conversion on the monitor at hand. Each is marked, so that it is never delivered."""

import torch
from torch import Tensor

from nitlift.colour.sdr import monitor_preview, sdr_to_light
from nitlift.nodes.parameters import Choice, Number, Values
from nitlift.nodes.spaces import SDR, SETUPS, Space
from nitlift.pipeline.settings import Settings
from nitlift.quality.scopes import overlays, screens
from nitlift.quality.scopes.kinds import KINDS
from nitlift.quality.scopes.lettering import burn_in, lettered_to_fit
from nitlift.tonemap.upconvert import direct_mapping

RESULT = "result"
VIEW = Choice(
    "view",
    "View",
    "Deliver only Result. The other views are for judging it, and have an amber border.",
    default=RESULT,
    choices={
        RESULT: "Result",
        "preview": KINDS["preview"],
        "wipe": "Wipe against direct mapping",
        "added": "Map of added light",
    },
)
VIEW_OPTIONS = (
    Number(
        "wipe",
        "Wipe position",
        "Direct mapping is left of the line, and the result is right of it.",
        default=0.5,
        limits=(0, 1),
        group="Viewing",
    ),
    Choice(
        "view_monitor",
        "Monitor",
        "The monitor that the views are drawn for. With HDR, the wipe shows the real levels.",
        default="sdr",
        choices={"sdr": "SDR", "hdr": "HDR"},
        group="Viewing",
    ),
)
_AMBER = torch.tensor([1.0, 0.7, 0.0]).view(3, 1, 1)
_BORDERS_IN_HEIGHT, _LABELS_IN_HEIGHT = 120, 28


def viewed(values: Values, codes: Tensor, nits: Tensor, settings: Settings, hdr: Space) -> Tensor:
    """The chosen view of the SDR `codes` and their result `nits`, in the host's space.

    For an SDR monitor that is the set-up's SDR space, which the viewer shows, whatever the overrides read and write.
    """
    view, is_for_hdr = values["view"], values["view_monitor"] == "hdr"
    direct_nits = (settings.white * sdr_to_light(codes)).clamp(0, settings.peak)
    split = round(values["wipe"] * nits.shape[2])
    if view == "wipe":
        nits = torch.cat([direct_nits[..., :split], nits[..., split:]], dim=2)
    picture = screens.with_gain_key(overlays.gain_map(nits, direct_nits)) if view == "added" else monitor_preview(nits)
    marks, is_marked = _marks(VIEW.choices[view], nits.shape[1], nits.shape[2], split if view == "wipe" else None)
    if not is_for_hdr:
        return SDR[SETUPS[values["setup"]].sdr].encode(torch.where(is_marked, marks, picture))
    shown_nits = nits if view == "wipe" else direct_mapping(picture)
    return hdr.encode(torch.where(is_marked, direct_mapping(marks), shown_nits))


def _marks(name: str, height: int, width: int, split: int | None) -> tuple[Tensor, Tensor]:
    """The SDR codes of the border, the label and the wipe's line; and the pixels that they cover."""
    border = max(1, height // _BORDERS_IN_HEIGHT)
    marks, is_marked = _AMBER.repeat(1, height, width), torch.ones(height, width, dtype=torch.bool)
    is_marked[border:-border, border:-border] = False
    if split is not None:
        is_marked[:, max(0, split - border // 2) :][:, :border] = True
    label = lettered_to_fit([f" NOT FOR DELIVERY: {name} "], height // _LABELS_IN_HEIGHT, height, width)
    burn_in(marks, label, 0, 0, ink=0.0)
    is_marked[: len(label), : label.shape[1]] = True
    return marks, is_marked
