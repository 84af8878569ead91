"""How far an estimate lies from the wanted sound: as a waveform, as a spectrum, and as an ear would weigh it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.sounds.corpus import RATE
from training.spectra import Transform
from unbabble.dsp.stft import Stft

SIZE = 512
BARK_BANDS = 49
LISTENING_LEVEL = 1.8e9  # a sound's power over the threshold of hearing, summed over the bands: speech at 79 dB


def snr(estimate: Tensor, wanted: Tensor, mix: Tensor) -> Tensor:
    """Signal-to-error ratio per clip in dB, levelling off at 43. Where nothing is wanted, a third of the reduction."""
    own, whole = wanted.square().mean(1), mix.square().mean(1)
    silent = own < 1e-4 * whole
    error = (estimate - wanted).square().mean(1) / (torch.where(silent, whole, own) + 1e-9)
    return -10 * torch.log10(error + 5e-5) * torch.where(silent, 0.3, 1)


class CompressedError(nn.Module):
    """Error of spectra whose magnitudes are raised to the power 0.3, per clip. Lost speech counts extra."""

    def forward(self, estimate: Tensor, truth: Tensor) -> Tensor:
        powers = [x.square().sum(-1) + 1e-7 for x in (estimate, truth)]
        shortfall = powers[1] ** 0.15 - powers[0] ** 0.15
        turned = estimate * powers[0][..., None] ** -0.35 - truth * powers[1][..., None] ** -0.35
        error = 0.65 * shortfall.square() + 0.1 * shortfall.relu().square() + 0.3 * turned.square().sum(-1)
        return error.mean((1, 2))


class Disturbance(nn.Module):
    """Audible error per clip, in points of opinion score: the core of ITU-T P.862, made differentiable.

    Loudness is compared in Bark bands. Small differences are masked, added sound counts more than lost sound, and the
    worst moments count most.
    """

    bands: Tensor
    threshold: Tensor

    def __init__(self) -> None:
        super().__init__()
        hertz = torch.linspace(0, RATE / 2, SIZE // 2 + 1)
        bark = 13 * torch.atan(0.00076 * hertz) + 3.5 * torch.atan((hertz / 7500) ** 2)
        self.width = float(bark[-1]) / BARK_BANDS
        centres = (torch.arange(BARK_BANDS) + 0.5) * self.width
        bands = (1 - (bark[:, None] - centres).abs() / self.width).relu()
        kilohertz = (hertz @ bands / bands.sum(0) / 1000).clamp(min=0.03)
        terhardt = 3.64 * kilohertz**-0.8 - 6.5 * torch.exp(-0.6 * (kilohertz - 3.3) ** 2) + 1e-3 * kilohertz**4
        self.register_buffer("bands", bands * (hertz[:, None] ** 4 / (hertz[:, None] ** 4 + 100**4)), persistent=False)
        self.register_buffer("threshold", 10 ** (terhardt / 10 - 0.3), persistent=False)

    def forward(self, estimate: Tensor, truth: Tensor) -> Tensor:
        heard, meant = (x.square().sum(-1) @ self.bands for x in (estimate, truth))
        scale = LISTENING_LEVEL / (meant[..., 7:38].sum(-1).mean(1)[:, None, None] + 1e-2)
        heard, meant = heard * scale, meant * scale
        louder, meant_loud = self._loudness(heard), self._loudness(meant)
        audible = ((louder - meant_loud).abs() - 0.25 * torch.minimum(louder, meant_loud)).relu() * self.width
        added = ((heard + 50) / (meant + 50)) ** 1.2
        added = added.clamp(max=12) * ((added - 2.5).clamp(0, 1))
        quietness = ((meant.sum(-1) / LISTENING_LEVEL + 0.01) ** -0.04).detach()
        span = self.width * BARK_BANDS
        plain = (audible.square().sum(-1) * span + 1e-4).sqrt() * quietness
        extra = (audible * added).sum(-1) * quietness
        return 0.1 * self._over_time(plain) + 0.0309 * self._over_time(extra)

    def _loudness(self, power: Tensor) -> Tensor:
        return (0.1866 * (2 * self.threshold) ** 0.23 * ((0.5 + 0.5 * power / self.threshold) ** 0.23 - 1)).relu()

    def _over_time(self, frames: Tensor) -> Tensor:
        frames = 60 * torch.tanh(frames / 60)
        syllables = (functional.avg_pool1d((frames / 10)[:, None] ** 6, 20, 10)[:, 0] + 1e-12) ** (1 / 6) * 10
        return syllables.square().mean(1).sqrt()


class Erasure(nn.Module):
    """Mean dB, past 3, by which the audible frames of the wanted sound fell. It still pulls where a mask is shut."""

    def forward(self, estimate: Tensor, truth: Tensor) -> Tensor:
        kept, own = (
            functional.avg_pool1d(x[:, :, 3:].square().sum((2, 3))[:, None], 5, 2)[:, 0] for x in (estimate, truth)
        )
        audible = own > 0.01 * own.mean(1, keepdim=True) + 1e-2
        fallen = (10 * torch.log10((own + 1e-9) / (kept + 1e-7 * own + 1e-9)) - 3).relu()
        return (fallen * audible).sum(1) / (audible.sum(1) + 5)


class Fidelity(nn.Module):
    """The loss per clip, on the scale of decibels."""

    def __init__(self) -> None:
        super().__init__()
        self.transform = Transform(Stft.hann(SIZE, SIZE // 2))
        self.compressed, self.disturbance, self.erasure = CompressedError(), Disturbance(), Erasure()

    def forward(self, estimate: Tensor, wanted: Tensor, mix: Tensor, by_ear: Tensor | float = 1.0) -> Tensor:
        """`by_ear` weighs the terms that trade some SNR for a better sound."""
        spectra = [torch.view_as_real(self.transform(x)) for x in (estimate, wanted)]
        heard = self.disturbance(*spectra) * (wanted.square().mean(1) > 1e-2)
        return (
            80 * self.compressed(*spectra)
            + by_ear * (3.5 * heard + 0.6 * self.erasure(*spectra))
            - snr(estimate, wanted, mix)
        )
