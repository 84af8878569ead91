"""Layers that the networks share. `unbabble.models.layers` runs the same sums on the exported weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unbabble.models.blocks import frame_offsets
from unbabble.models.guided import layout as size
from unbabble.models.guided.layout import BAND_WIDTH, WIDTH


def half_precision(x: Tensor) -> torch.autocast:
    """On a GPU only: most CPUs are many times slower in it."""
    return torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda, cache_enabled=False)


def shifted(x: Tensor, offset: int, axis: int) -> Tensor:
    """`x[i + offset]` along an axis, with zeros past the ends."""
    return functional.pad(x, (0, 0) * (x.ndim - 1 - axis) + (-offset, offset)) if offset else x


def norm(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-5)


def decay(frames: int, constant: float, lookahead: bool, device: torch.device) -> Tensor:
    """Rows of weights that average over time, falling off exponentially."""
    lag = torch.arange(frames, device=device)[:, None] - torch.arange(frames, device=device)
    weights = torch.exp(-lag.abs() / constant) * ((lag >= 0) | lookahead)
    return weights / weights.sum(1, keepdim=True)


def tamed(x: Tensor) -> Tensor:
    """`x`, with no clip's gradient let back far above the batch's median.

    A clip whose talker is in doubt can pull a hundred times harder than the rest, and drown them in a small batch.
    """

    def clip(gradient: Tensor) -> Tensor:
        norms = torch.linalg.vector_norm(gradient, dim=tuple(range(1, gradient.ndim)), keepdim=True)
        return gradient * (1.5 * norms.flatten().sort().values[len(norms) // 2] / (norms + 1e-20)).clamp(max=1)

    if x.requires_grad:
        x.register_hook(clip)
    return x


def quiet_linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts near zero, so that the network starts as a plain path."""
    layer = nn.Linear(inputs, outputs)
    layer.weight.data *= 0.1
    layer.bias.data.zero_()
    return layer


class Gated(nn.Module):
    """A depthwise filter, which subclasses apply, and then a gated layer."""

    def __init__(self, width: int, hidden: int, band_taps: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.randn(3, band_taps, width) * 0.25)
        self.taps.data[0, band_taps // 2] += 1
        self.up, self.down = nn.Linear(width, 2 * hidden), quiet_linear(hidden, width)

    def change(self, mixed: Tensor) -> Tensor:
        gate, value = self.up(norm(mixed)).chunk(2, -1)
        return self.down(gate.relu() * value)


class Block(Gated):
    """Over three frames of (clips, frames, width)."""

    def __init__(self, dilation: int, lookahead: bool, width: int = WIDTH, hidden: int = size.HIDDEN) -> None:
        super().__init__(width, hidden, 1)
        self.offsets = frame_offsets(dilation, lookahead)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.change(sum(shifted(x, offset, 1) * self.taps[k] for k, offset in enumerate(self.offsets)))


class BandBlock(Gated):
    """Over three frames and three bands of (clips, frames, bands, width)."""

    def __init__(self, lookahead: bool) -> None:
        super().__init__(BAND_WIDTH, BAND_WIDTH, 3)
        self.offsets = frame_offsets(1, lookahead)

    def forward(self, x: Tensor) -> Tensor:
        in_order = torch.stack([self.taps[self.offsets.index(offset)] for offset in sorted(self.offsets)])
        return self._finish(x, self._filter(x, in_order.permute(2, 0, 1)[:, None]))

    def _filter(self, x: Tensor, weights: Tensor) -> Tensor:
        mixed = functional.conv2d(x.permute(0, 3, 1, 2), weights, padding=(-min(self.offsets), 1), groups=BAND_WIDTH)
        return mixed.permute(0, 2, 3, 1)

    @torch.compile(dynamic=False)
    def _finish(self, x: Tensor, mixed: Tensor) -> Tensor:
        return x + self.change(mixed[:, : x.shape[1]])
