"""How `lsn-tonal` reads its bright branch: as a title's logit and two cues, where the authors add three PQ codes.

So the branch can only change light near clipping, or take a title down to white. It spends none of its capacity on
leaving the rest alone, and a title is learnt as a class, which is far quicker than as a level.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.ramps import smoothstep
from nitlift.colour.transfer import REFERENCE_WHITE_NITS, pq_encode
from nitlift.models.architectures.lsn.perceptron import perceptron
from nitlift.models.layers import sigmoid

KINDS = 12
HEADROOM = -1  # this element of the condition says how bright the picture's clipped pixels were, from -1 to 1
WHITE_PQ = float(pq_encode(torch.tensor(REFERENCE_WHITE_NITS)))
SPREAD_PIXELS = 12
_SPREAD_LOGIT = 3.0  # subtracted from a neighbour's title logit, so that only confident detections spread
_FIRST_CODE, _LATE_CODE = 0.86, 0.95
_CLOSE_CODES = 0.03
_CUES, _WIDTH = 11, 32
_MOST_CHANGE_PQ = 0.15  # the limit of each of the three terms
_LOGIT_GAIN = 4.0
_DECISIVENESS = 2.0  # scales the title logit, or an uncertain one would dim every lamp and lift every title
_TITLE_FAVOUR = 1.0  # in log odds: a lifted title shows more than a held lamp. It was set on the validation scenes


def closeness_to_white(codes: Tensor) -> Tensor:
    """Tells white from nearly white, which a layer is slow to learn from the code itself."""
    return ((codes - 1) / _CLOSE_CODES).exp()


class Highlights(nn.Module):
    """The branch sees too little of a picture to know how its SDR was made, so the condition weights its output."""

    def __init__(self) -> None:
        super().__init__()
        self.cues, self.condition = nn.Linear(_CUES, _WIDTH), nn.Linear(KINDS + 1, _WIDTH, bias=False)
        self.hidden, self.output = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 3)

    def forward(self, draft_pq: Tensor, decisions: Tensor, codes: Tensor, condition: Tensor) -> Tensor:
        """The draft, changed in each channel that is near clipping and in all three if any is; with titles at white.

        The draft gives clipped pixels their average level, so those that barely clipped must come down.
        """
        ranked = _ranked(codes)
        cues = closeness_to_white(ranked), 2 * ranked - 1, 5 * (_ranked(draft_pq) - 0.6), (2 * decisions[:, 1:]).tanh()
        # Not the condition's free elements, by which it would know each training scene.
        bias = self.cues.bias + self.condition(torch.cat([condition[:, :KINDS], condition[:, HEADROOM:]], dim=1))
        layers = [(self.cues.weight[None], bias), *((x.weight[None], x.bias[None]) for x in (self.hidden, self.output))]
        of_early, of_late, of_all = (_MOST_CHANGE_PQ * (perceptron(torch.cat(cues, dim=1), layers) - 1).tanh()).chunk(
            3, dim=1
        )
        # A shoulder starts to lose light well under white, and a hard clip only at it.
        early, late = smoothstep(codes, _FIRST_CODE, 1), smoothstep(codes, _LATE_CODE, 1)
        restored = draft_pq + of_early * early + of_late * late + of_all * early.amax(1, keepdim=True)
        title = sigmoid(_DECISIVENESS * (_spread(_LOGIT_GAIN * decisions[:, :1] - 2, codes) + _TITLE_FAVOUR))
        return restored + (draft_pq.clamp_max(WHITE_PQ) - restored) * title


def _ranked(picture: Tensor) -> Tensor:
    """Each pixel's channels from the least up, so that all hues are treated alike."""
    red, green, blue = picture.chunk(3, dim=1)
    low, high = torch.min(red, green), torch.max(red, green)
    return torch.cat([torch.min(low, blue), torch.max(low, torch.min(high, blue)), torch.max(high, blue)], dim=1)


def _spread(logit: Tensor, codes: Tensor) -> Tensor:
    """A full stop looks like a lamp, but has letters beside it. Only bright pixels have learnt a logit."""
    sure = logit - _SPREAD_LOGIT - 100 * (_FIRST_CODE - codes.amax(1, keepdim=True)).relu()
    sure, window = functional.pad(sure, (SPREAD_PIXELS, SPREAD_PIXELS), value=-100.0), 1
    while more := min(window, 2 * SPREAD_PIXELS + 1 - window):  # a running maximum: max_pool2d is slow on the CPU
        sure, window = torch.max(sure[..., :-more], sure[..., more:]), window + more
    return torch.max(logit, sure)
