"""What training lowers, and what validation reports."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.fidelity import Fidelity, snr
from training.guided.network import Design, Network, OnSound, Output
from training.guided.scenes import Batch
from training.sounds.speech import frame_power, near


class Objective(nn.Module):
    def __init__(self, design: Design, *, recognise: bool) -> None:
        """Without `recognise` the layers that hear who speaks are held, since only large batches better them."""
        super().__init__()
        self.network = network = Network(design)
        for layer in (network.project, network.stages[0], network.describe, network.assign):
            layer.requires_grad_(recognise)
        self.runner, self.fidelity = OnSound(self.network), Fidelity()

    def extract(self, batch: Batch) -> tuple[Tensor, Output]:
        return self.runner(batch.mix, batch.band, self.runner.spectra(batch.enrolment, batch.enrolment_band))

    def forward(self, batch: Batch) -> Tensor:
        estimate, output = self.extract(batch)
        # A lone stranger is left to a detector, so that the mask never learns to erase a voice it is unsure of.
        weight = (~batch.absent * torch.where(batch.clean, 0.15, 1))[:, 0]  # decibels pull hard on tiny errors
        by_ear = torch.where(batch.has_rival & batch.enrolled, 0.1, 1)[:, 0]  # more lets the other talker in
        sound = self.fidelity(estimate, batch.wanted, batch.mix, by_ear)
        return (weight * sound).mean() + self._recognition(batch, output)

    def scores(self, batch: Batch) -> dict[str, Tensor]:
        """SNR in dB of each clip, by kind of scene."""
        ratios = snr(self.extract(batch)[0], batch.wanted, batch.mix)
        noisy = ~batch.has_rival & ~batch.clean & ~batch.wordless & batch.wanted.any(1, keepdim=True)
        kinds = {
            "noise": noisy & batch.enrolled & ~batch.mismatched,
            "mismatched": noisy & batch.mismatched,
            "no voice": noisy & ~batch.enrolled,
            "talker": batch.has_rival & batch.enrolled & ~batch.absent,
            "wordless": batch.wordless,
            "clean": batch.clean,
        }
        return {kind: ratios[chosen[:, 0]] for kind, chosen in kinds.items()}

    def _recognition(self, batch: Batch, output: Output) -> Tensor:
        """The detectors' error, and how badly each clip picks its own enrolment out of the batch's."""
        hop, frames = self.runner.transform.hop, output.detectors.shape[1]
        wanted, rival, mix = (
            functional.pad(frame_power(x, hop), (1, frames - x.shape[1] // hop - 1))
            for x in (batch.wanted, batch.rival, batch.mix)
        )
        speaks, intrudes = (near(power > 0.02 * power.mean(1, keepdim=True) + 1e-3, 3) for power in (wanted, rival))
        stranger = intrudes & ~near(speaks, 20)
        labels = torch.stack([speaks | intrudes, speaks, stranger, near(speaks & intrudes, 40)], -1).float()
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
        confusion = (-likeness.log_softmax(1).diagonal() * ((dominant.sum(1) > 15) & ~batch.wordless[:count, 0])).mean()
        return 5 * detection + 0.3 * confusion
