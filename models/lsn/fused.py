"""LSN on the CPU kernels: the layers of `network.py`, in its order."""

from torch import Tensor

from nitlift.kernels import lsn as kernels
from nitlift.kernels import native
from nitlift.models.lsn.network import CONDITION, Block, Branch, Lsn
from nitlift.models.model import Context
from nitlift.models.tiles import Tile, read_tile

_STRIP_ROWS = 32  # so that torch's temporaries stay in the cache


def _weights(block: Block) -> kernels.BlockWeights:
    return kernels.BlockWeights(
        heads=block.attn.heads,
        norm1=(block.norm1.body.weight, block.norm1.body.bias),
        qkv=block.attn.qkv.weight,
        qkv_depthwise=block.attn.qkv_dwconv.weight,
        project_out=block.attn.project_out.weight,
        norm2=(block.norm2.body.weight, block.norm2.body.bias),
        expand=block.ffn.project_in.weight,
        expand_depthwise=block.ffn.dwconv.weight,
        contract=block.ffn.project_out.weight,
    )


class _BranchRun:
    """A branch part-way through one tile. It stops before each block, whose attention may not be known yet."""

    def __init__(self, branch: Branch, picture: Tensor) -> None:
        self._branch, self._blocks = branch, branch.blocks()
        self._skips: list[Tensor] = []
        self.stage = 0
        self.parts: kernels.Parts = (kernels.embed(picture, self._weight("patch_embed.proj")),)

    def _weight(self, layer: str) -> Tensor:
        return self._branch.get_parameter(f"{layer}.weight")

    def advance_to(self, stage: int, context: Context) -> None:
        """Run on until `parts` is the input of that block."""
        while self.stage < stage:
            block = self._blocks[self.stage]
            x = kernels.block(self.parts, _weights(block), context[block.attn.context_key][0])
            self.parts = ()  # free it before the next is made
            resample = self._weight(("down1_2", "down2_3", "up3_2", "up2_1")[self.stage] + ".body.0")
            if self.stage < 2:
                self._skips.append(x)
                self.parts = (kernels.down(x, resample),)
            else:
                self.parts = (kernels.up(x, resample), self._skips.pop())
            del x
            if self.stage == 2:
                self.parts = (kernels.reduce(self.parts, self._weight("reduce_chan_level2")),)
            self.stage += 1

    def add_output(self, context: Context, total: Tensor) -> None:
        self.advance_to(len(self._blocks) - 1, context)
        block = self._blocks[-1]
        attention = context[block.attn.context_key][0]
        kernels.add_last_block(self.parts, _weights(block), attention, self._weight("output"), total)


def apply_mid(network: Lsn, codes: Tensor, context: Context) -> Tensor:
    layers = network.mid_branch.layers(context[CONDITION])
    return kernels.mid(codes, [(weight[0], bias[0]) for weight, bias in layers])


def apply(network: Lsn, codes: Tensor, context: Context) -> Tensor:
    """`network` on one (3, height, width) picture, given its context."""
    bright = native.empty(*codes.shape).zero_()
    _BranchRun(network.bright_branch, network.bright_input(codes)).add_output(context, bright)
    pq_code = apply_mid(network, codes, context)
    for top in range(0, codes.shape[1], _STRIP_ROWS):
        rows = None, slice(None), slice(top, top + _STRIP_ROWS)
        pq_code[rows] = network.add_bright(pq_code[rows], bright[rows], codes[rows], context)
    del bright
    _BranchRun(network.dark_branch, network.dark_input(codes)).add_output(context, pq_code)
    return pq_code


def measure_attention(network: Lsn, codes: Tensor, tiles: list[Tile]) -> Context:
    """The ten attention matrices of a picture.

    Each needs the one before it, from all tiles. A picture of several tiles is therefore run again for each
    block, which takes twice the time of keeping its features, and no more memory than one tile.
    """
    context: Context = {}
    for branch, input_of in network.branches():
        run = None
        for stage, block in enumerate(branch.blocks()):
            sums = []
            for rows, columns in tiles:
                if run is None or len(tiles) > 1:
                    del run
                    run = _BranchRun(branch, input_of(read_tile(codes, (rows, columns))))
                run.advance_to(stage, context)
                reduction = (rows.reads.stop - rows.reads.start) // len(run.parts[0])
                area = rows.within(reduction), columns.within(reduction)
                sums.append(kernels.attention_sums(run.parts, _weights(block), *area))
            total = sum(sums[1:], sums[0])
            matrix = block.attn.matrix(total[..., :-2], total[..., -2], total[..., -1])
            context[block.attn.context_key] = matrix.float()[None]
    return context
