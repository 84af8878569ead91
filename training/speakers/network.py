"""The speaker network in torch. `unbabble.models.speaker` runs the same sums on the exported weights."""

import torch
from torch import Tensor, nn

from training.layers import BandBlock, Block, decay, norm
from training.spectra import Transform
from unbabble.models.guided.layout import BAND_WIDTH, HIDDEN, POWER_FLOOR, WIDTH
from unbabble.models.speaker import layout as size

SMALL_WIDTH, SMALL_BLOCKS = 128, 5


class MelPowers(nn.Module):
    """(clips, hops, mels) of (clips, whole frames of samples)."""

    mels: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.transform = Transform(size.STFT)
        self.register_buffer("mels", torch.from_numpy(size.mel_bank()), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        return self.transform(audio)[:, 1 : audio.shape[1] // size.STFT.hop + 1].abs().square() @ self.mels


def maps_of(powers: Tensor) -> Tensor:
    """The network's input, (clips, frames, bands, inputs)."""
    powers, weights = powers + POWER_FLOOR, decay(powers.shape[1], size.LEVEL_HOPS, True, powers.device)
    level = weights @ powers.mean(-1, keepdim=True).sqrt()
    absolute = torch.log(powers / level.square() + size.RELATIVE_FLOOR) / 4 + 1
    maps = torch.stack([absolute, 1.5 * (absolute - weights @ absolute)], -1)
    return maps.view(len(maps), -1, size.HOPS, size.BANDS, size.BAND_MELS * size.MAPS).transpose(2, 3).flatten(3)


class Network(nn.Module):
    """The `small` form only detects."""

    def __init__(self, *, small: bool = False) -> None:
        super().__init__()
        width, hidden = (SMALL_WIDTH, SMALL_WIDTH) if small else (WIDTH, HIDDEN)
        dilations = size.DILATIONS[:SMALL_BLOCKS] if small else size.DILATIONS
        self.project = nn.Linear(size.HOPS * size.BAND_MELS * size.MAPS, BAND_WIDTH)
        self.place = nn.Parameter(torch.randn(size.BANDS, BAND_WIDTH) * 0.1)
        self.bands = nn.Sequential(*(BandBlock(lookahead=True) for _ in range(1 if small else size.BAND_BLOCKS)))
        self.summarise = nn.Linear(BAND_WIDTH, size.BAND_SUMMARY)
        self.gather = nn.Linear(size.BANDS * size.BAND_SUMMARY, width)
        self.blocks = nn.Sequential(*(Block(dilation, True, width, hidden) for dilation in dilations))
        self.describe = None if small else nn.Linear(width, size.EMBEDDING)
        if not small:
            self.register_buffer("narrow_ways", torch.zeros(3, size.EMBEDDING))  # see `narrow_bands`
        self.detect = nn.Linear(width, len(size.DETECTORS))

    def forward(self, maps: Tensor) -> tuple[Tensor | None, Tensor]:
        """Each frame's embedding, whose length says how much it tells, and its detectors' logits."""
        bands = self.project(maps)
        bands = self.bands(bands + self.place.to(bands.dtype))
        x = norm(self.blocks(self.gather(self.summarise(bands).flatten(2)).float()))
        return self.describe and self.describe(x).float(), self.detect(x).float()
