"""`unbabble.dsp.stft` in torch, with the same windows and framing."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unbabble.dsp.stft import Stft


class Transform(nn.Module):
    analysis: Tensor
    synthesis: Tensor

    def __init__(self, stft: Stft) -> None:
        super().__init__()
        self.size, self.hop = stft.size, stft.hop
        self.register_buffer("analysis", torch.from_numpy(stft.analysis), persistent=False)
        self.register_buffer("synthesis", torch.from_numpy(stft.synthesis), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        """(clips, whole hops of samples) to complex (clips, frames, bins)."""
        padded = functional.pad(audio, (self.size - self.hop,) * 2)
        return torch.fft.rfft(padded.unfold(-1, self.size, self.hop) * self.analysis, norm="ortho")

    def inverse(self, spectra: Tensor) -> Tensor:
        frames = torch.fft.irfft(spectra, self.size, norm="ortho")[..., -len(self.synthesis) :] * self.synthesis
        hops = spectra.shape[1] - self.size // self.hop + 1
        parts = frames.split(self.hop, -1)[::-1]
        return sum(part[:, k : k + hops] for k, part in enumerate(parts)).flatten(1)
