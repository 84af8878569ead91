"""What training lowers, and what validation reports."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.guided.corpus import RATE
from training.guided.network import Network, Output
from training.guided.scenes import Batch
from training.guided.spectra import Transform
from unbabble.dsp.stft import Stft
from unbabble.models.guided.layout import BINS, framing


def nmf_share(mixture: Tensor, enrolment: Tensor) -> Tensor:
    """The two-step method's first pass, as a map from -1 (noise) to 1 (speech). For the ablation only."""

    def fit(magnitudes: Tensor, held: Tensor, free: int) -> tuple[Tensor, Tensor]:
        picks = torch.linspace(2, magnitudes.shape[1] - 3, free, device=magnitudes.device).long()
        bases = torch.cat([held, magnitudes[:, picks] + magnitudes.mean(1, keepdim=True) + 1e-6], 1)
        weights = magnitudes.new_ones(*magnitudes.shape[:2], bases.shape[1])
        for _ in range(16):
            bases = bases / bases.sum(-1, keepdim=True)
            weights = weights * ((magnitudes / (weights @ bases + 1e-9)) @ bases.mT)
            step = weights.mT @ (magnitudes / (weights @ bases + 1e-9)) / (weights.sum(1)[..., None] + 1e-9)
            bases = torch.cat([bases[:, :-free], (bases * step)[:, -free:] + 1e-12], 1)
        return weights, bases

    own, mixed = enrolment.norm(dim=-1), mixture[: len(enrolment)].norm(dim=-1)
    weights, bases = fit(mixed, fit(own, own[:, :0], 32)[1], 8)
    share = 2 * (weights[..., :32] @ bases[:, :32]) / (weights @ bases + 1e-9) - 1
    return functional.pad(share, (0, 0, 0, 0, 0, len(mixture) - len(share)))


class CompressedError(nn.Module):
    """Error of spectra whose magnitudes are raised to the power 0.3, per clip. Lost speech counts extra."""

    def forward(self, estimate: Tensor, truth: Tensor) -> Tensor:
        powers = [x.square().sum(-1) + 1e-7 for x in (estimate, truth)]
        shortfall = powers[1] ** 0.15 - powers[0] ** 0.15
        turned = estimate * powers[0][..., None] ** -0.35 - truth * powers[1][..., None] ** -0.35
        return (0.65 * shortfall.square() + 0.15 * shortfall.relu().square() + 0.3 * turned.square().sum(-1)).mean(
            (1, 2)
        )


class Objective(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.transform = Transform(framing(RATE, network.design.lookahead))
        self.judge = Transform(Stft.hann(512, 256))
        self.compressed_error = CompressedError()

    def _spectra(self, audio: Tensor, band: Tensor) -> Tensor:
        """As a recording at a lower rate gives them: with nothing above its band."""
        present = torch.arange(BINS, device=audio.device) <= band[..., None] * BINS
        return torch.view_as_real(self.transform(audio)[..., :BINS] * present)

    def extract(self, batch: Batch) -> tuple[Tensor, Output]:
        mix, enrolment = self._spectra(batch.mix, batch.band), self._spectra(batch.enrolment, batch.enrolment_band)
        share = nmf_share(mix, enrolment) if self.network.design.nmf_guide else None
        with torch.autocast(mix.device.type, torch.bfloat16, cache_enabled=False):
            output = self.network(mix, enrolment, share)
        return self.transform.inverse(torch.view_as_complex(output.spectra)), output

    def forward(self, batch: Batch) -> Tensor:
        estimate, output = self.extract(batch)
        # A lone stranger is left to a detector, so that the mask never learns to erase a voice it is unsure of.
        weight = (~batch.absent * torch.where(batch.clean, 0.15, 1))[:, 0]  # decibels pull hard on tiny errors
        spectral = self.compressed_error(*(torch.view_as_real(self.judge(x)) for x in (estimate, batch.wanted)))
        sound = (weight * (100 * spectral - snr(estimate, batch))).mean()
        return sound + self._recognition(batch, output)

    def _recognition(self, batch: Batch, output: Output) -> Tensor:
        """The detectors' error, and how badly each clip picks its own enrolment out of the batch's."""
        hop, frames = self.transform.hop, output.detectors.shape[1]
        wanted, rival, mix = (
            functional.pad(x.unflatten(1, (-1, hop)).square().mean(-1), (1, frames - x.shape[1] // hop - 1))
            for x in (batch.wanted, batch.rival, batch.mix)
        )
        speaks, intrudes = (_near(power > 0.02 * power.mean(1, keepdim=True) + 1e-3, 3) for power in (wanted, rival))
        stranger = intrudes & ~_near(speaks, 20)
        labels = torch.stack([speaks | intrudes, speaks, stranger, _near(speaks & intrudes, 40)], -1).float()
        everywhere = torch.ones_like(speaks)
        guided = batch.enrolled & everywhere
        counted = torch.stack([everywhere, ~batch.absent & everywhere, guided & (speaks | stranger), guided], -1)
        detection = functional.binary_cross_entropy_with_logits(output.detectors, labels, counted.float())

        count = len(output.voice)
        dominant = (speaks * (wanted / (mix + 1e-6)).clamp(max=1) ** 2)[:count]
        heard = functional.normalize((dominant[..., None] * output.heard[:count]).sum(1), eps=1e-3)
        likeness = 15 * heard @ functional.normalize(output.voice).T
        speaker, own = batch.speaker[:count], torch.eye(count, device=heard.device, dtype=torch.bool)
        likeness = likeness.masked_fill((speaker[:, None] == speaker) & ~own, -100)
        confusion = (-likeness.log_softmax(1).diagonal() * (dominant.sum(1) > 15)).mean()
        return 5 * detection + 0.3 * confusion


def _near(active: Tensor, frames: int) -> Tensor:
    return functional.max_pool1d(active.float(), 2 * frames + 1, 1, frames) > 0


def snr(estimate: Tensor, batch: Batch) -> Tensor:
    """Signal-to-error ratio per clip in dB, levelling off at 43. Where nothing is wanted, a third of the reduction."""
    wanted, mix = batch.wanted.square().mean(1), batch.mix.square().mean(1)
    silent = wanted < 1e-4 * mix
    scale = torch.where(silent, mix, wanted) + 1e-9
    error = (estimate - batch.wanted).square().mean(1)
    return -10 * torch.log10(error / scale + 5e-5) * torch.where(silent, 0.3, 1)
