"""How `lsn-tonal` reads its bright branch: as three decisions, where the authors add three PQ codes.

So the branch can only add light near clipping, or take a title down to white. It spends none of its capacity on
leaving the rest alone, and a title is learnt as a class, which is far quicker than as a level.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.transfer import REFERENCE_WHITE_NITS, pq_encode
from nitlift.models.lsn.condition import KINDS

HEADROOM = -1  # this element of the condition says how bright the picture's clipped pixels were, from -1 to 1
WHITE_PQ = float(pq_encode(torch.tensor(REFERENCE_WHITE_NITS)))
SPREAD_PIXELS = 12
_SPREAD_LOGIT = 3.0  # what a neighbour's word costs, so that only a sure one counts
_FIRST_CODE, _LATE_CODE = 0.86, 0.95
_MOST_ADDED_PQ = 0.11  # by each of two terms
_LOGIT_GAIN = 4.0
_WEIGHING_GAIN = 24.0  # so that these few weights learn faster than the branch under them
_DECISIVENESS = 2.0  # or a slight doubt would dim every lamp, and lift every title
# Use differs from training by these two, which were set on the validation scenes.
_TITLE_RARITY = 0.5  # in log odds: a third of the training patches have a title
_BOLDNESS = 0.075  # the loss also counts pixels that are only near clipping, and so adds too little


def nearness_to_clipping(codes: Tensor, first_code: float = _FIRST_CODE) -> Tensor:
    """From 0 to 1. It is level at white, so that noise in a clipped area is not amplified."""
    rise = ((codes - first_code) / (1 - first_code)).clamp(0, 1)
    return rise * rise * (3 - 2 * rise)


def title_logit(decisions: Tensor) -> Tensor:
    return _LOGIT_GAIN * decisions[:, :1] - 2


class Highlights(nn.Module):
    """A branch sees too little of a picture to know what its SDR was made by, so the condition weighs its word."""

    def __init__(self) -> None:
        super().__init__()
        self.weighing = nn.Parameter(torch.zeros(KINDS + 1, 6))

    def restored_pq(self, draft_pq: Tensor, decisions: Tensor, codes: Tensor, condition: Tensor) -> Tensor:
        """The draft with light added: to each channel that is near clipping, and to all three if any is."""
        headroom = condition[:, HEADROOM:]
        weights = _WEIGHING_GAIN * torch.cat([condition[:, :KINDS], headroom], dim=1) @ self.weighing
        offset, trust, lateness = weights[..., None, None].chunk(3, dim=1)
        offset = offset + headroom[..., None, None] - 0.5
        added = _MOST_ADDED_PQ * _sigmoid(2 * _LOGIT_GAIN * _sigmoid(trust) * decisions[:, 1:] + offset)
        # A shoulder starts to lose light well under white, and a hard clip only at it.
        early, late, lateness = nearness_to_clipping(codes), nearness_to_clipping(codes, _LATE_CODE), _sigmoid(lateness)
        each = early + (late - early) * lateness[:, :1]
        early, late = early.amax(1, keepdim=True), late.amax(1, keepdim=True)
        return draft_pq + added[:, :1] * each + added[:, 1:] * (early + (late - early) * lateness[:, 1:])

    def forward(self, draft_pq: Tensor, decisions: Tensor, codes: Tensor, condition: Tensor) -> Tensor:
        """Pictures are (batch, 3, height, width)."""
        restored = self.restored_pq(draft_pq, decisions + _BOLDNESS, codes, condition)
        title = _sigmoid(_DECISIVENESS * (_spread(title_logit(decisions), codes) - _TITLE_RARITY))
        return restored + (draft_pq.clamp_max(WHITE_PQ) - restored) * title


def _spread(logit: Tensor, codes: Tensor) -> Tensor:
    """A full stop looks like a lamp, but has letters beside it. Only bright pixels have learnt a logit."""
    sure = logit - _SPREAD_LOGIT - 100 * (_FIRST_CODE - codes.amax(1, keepdim=True)).relu()
    sure, window = functional.pad(sure, (SPREAD_PIXELS, SPREAD_PIXELS), value=-100.0), 1
    while more := min(window, 2 * SPREAD_PIXELS + 1 - window):  # a running maximum: max_pool2d is slow on the CPU
        sure, window = torch.max(sure[..., :-more], sure[..., more:]), window + more
    return torch.max(logit, sure)


def _sigmoid(logit: Tensor) -> Tensor:
    """The last bit of torch's own depends on the number of threads."""
    return 0.5 + 0.5 * (0.5 * logit).tanh()


def may_change(draft_pq: Tensor, codes: Tensor) -> Tensor:
    return (codes.amax(-3, keepdim=True) > _FIRST_CODE) | (draft_pq.amax(-3, keepdim=True) > WHITE_PQ)
