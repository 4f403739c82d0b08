"""The synthesis network: the tone mapping prior, and a critic that has seen unrelated real SDR."""

import math
from dataclasses import replace
from functools import cached_property
from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.transfer import pq_decode
from nitlift.models.degradations import master_pq
from nitlift.models.training.corpus import Corpus, RealSdr
from nitlift.models.training.objectives.base import Objective, draw_patches, stacked
from nitlift.models.training.objectives.learned_sdr.critic import adversarial_loss, critic_loss, patch_critic
from nitlift.models.training.objectives.learned_sdr.lifted_sdr import clipped_loss, random_lift
from nitlift.models.training.objectives.learned_sdr.prior import prior_loss
from nitlift.models.training.recipe import ROUND_TRIP, Stage
from nitlift.models.training.sampling import Sampler, by_scene, random_grid

_MASTERS_WEIGHT = 0.2  # enough to settle what lifted SDR never has, such as wide colours


class SynthesisObjective(Objective):
    @cached_property
    def _critic(self) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            return patch_critic().to(self.device)

    @cached_property
    def _real_scenes(self) -> list[list[RealSdr]]:
        return by_scene(self.real_sdr)

    def modules(self) -> dict[str, nn.Module]:
        return super().modules() | {"critic": self._critic}

    def sampler(self, corpus: Corpus, stage: Stage, seed: str) -> Sampler:
        """Only its masters are wanted, so it gets the cheapest degradation, and leaves their level alone."""
        masters = replace(self.synthesis, degradations={"linear": 1}, anchor_midtones=False, jpeg_share=0)
        return Sampler(corpus, masters, stage, seed, self.device)

    def trained(self, stage: Stage) -> list[nn.Module]:
        return [self.network, self._critic] if stage.adversarial_weight else [self.network]

    def betas(self, stage: Stage) -> tuple[float, float]:
        return (0.5, 0.999) if stage.adversarial_weight else super().betas(stage)

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        """The network's loss in value, but with the critic's gradient too, so that one step trains both."""
        random = sampler.random("step", step)
        overviews, patches = draw_patches(sampler, stage, step, random)
        whole, master = torch.stack([o.target_pq for o in overviews]), torch.stack([p.target_pq for p in patches])
        sdr = self.network(master.contiguous(memory_format=torch.channels_last), self.network.context_of(whole))
        nits, whole_nits = pq_decode(master), pq_decode(whole[..., ::2, ::2])
        if stage.prior == ROUND_TRIP:
            loss = self._round_trip_loss(stage, random) + _MASTERS_WEIGHT * prior_loss(sdr, nits, whole_nits, "hable")
        else:
            loss = prior_loss(sdr, nits, whole_nits, stage.prior)
        if not stage.adversarial_weight:
            return loss
        frozen = {name: weight.detach() for name, weight in self._critic.named_parameters()}
        loss = loss + stage.adversarial_weight * adversarial_loss(torch.func.functional_call(self._critic, frozen, sdr))
        if not torch.is_grad_enabled():
            return loss
        real = stacked([_patch_of(self._real_picture(random), stage, random) for _ in patches]).to(self.device)
        judging = critic_loss(*self._critic(torch.cat([real, sdr.detach()])).chunk(2))
        return loss + (judging - judging.detach())

    def _round_trip_loss(self, stage: Stage, random: Random) -> Tensor:
        examples = []
        for _ in range(stage.batch):
            codes, lift = self._real_picture(random), random_lift(random)
            rows, columns = random_grid(codes, random)
            patch = _patch_of(codes, stage, random)
            examples.append((master_pq(lift(codes[:, rows][:, :, columns].float())), master_pq(lift(patch)), patch))
        whole, master, real = (stacked(list(pictures)).to(self.device) for pictures in zip(*examples, strict=True))
        return clipped_loss(self.network(master, self.network.context_of(whole)), real)

    def _real_picture(self, random: Random) -> Tensor:
        return random.choice(random.choice(self._real_scenes)).codes


def _patch_of(codes: Tensor, stage: Stage, random: Random) -> Tensor:
    """Enlarged as the masters' patches are, or the critic would tell them apart by that."""
    zoom = math.exp(random.uniform(*map(math.log, stage.zoom)))
    side = max(1, min(round(stage.patch_pixels / zoom), *codes.shape[1:]))
    top, left = (random.randint(0, size - side) for size in codes.shape[1:])
    square = codes[None, :, top : top + side, left : left + side].float()
    square = square.flip([axis for axis in (2, 3) if random.random() < 0.5])
    patch: Tensor = functional.interpolate(square, stage.patch_pixels, mode="bilinear", antialias=True)[0]
    return patch
