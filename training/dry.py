"""Teaches the guided network's layers to remove a room's echo. The answer is the direct sound and 50 ms after it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from training.export import shipped_state
from training.fidelity import Fidelity, snr
from training.guided.network import Design, Network, OnSound
from training.guided.scenes import narrow_band
from training.sounds import noises, speech
from training.sounds.effects import (
    ECHO_SAMPLES,
    chance,
    colour,
    during,
    gain,
    log_uniform,
    low_pass,
    microphone,
    response,
    rms,
    seconds,
    tails,
    uniform,
    unit,
)
from training.sounds.mixer import SAMPLES, Mixer
from training.sounds.wordless import wordless
from unbabble.models.guided.weights import weights_path

EARLY = 0.05  # seconds
DENOISED = 2  # one clip in this many has been through `extract`


@dataclass
class Batch:
    mix: Tensor
    wanted: Tensor
    band: Tensor
    dry: Tensor  # there is no echo to remove


class Scenes(Mixer[Batch]):
    """Two people who take turns at different distances in one room. The first clips have loud noise, to be removed."""

    def mix(self) -> Batch:
        clips, pool, varied = self.clips, self.corpus.answers, self.varied
        first, second = (
            speech.anyone(pool, pool.draw(clips), speech.new_people(clips, 0.7 * varied), SAMPLES, self.transform)
            for _ in range(2)
        )
        noise = noises.background(self.corpus.noise, speech.levelled(second), varied=varied)
        sound = wordless(self.corpus.wordless, second, self.transform, varied=varied)
        curve = microphone(clips, 5 * varied, 0.1 * varied)
        first = speech.levelled(colour(torch.where(chance(0.1, clips), sound, first), curve))
        second = speech.levelled(colour(second, curve)) * gain(uniform(-10, 4, clips, 1))
        change = uniform(1, 3, clips, 1) + 9 * chance(0.6, clips)
        first = first * during(-1, change, SAMPLES)
        second = second * during(change + uniform(-0.6, 0.6, clips, 1), 9, SAMPLES)

        dry, time = chance(0.06, clips), seconds(ECHO_SAMPLES)
        tail = tails(clips, self.corpus.tails) * ~dry
        # Linear prediction takes a few dB off the late echo, and more with several microphones.
        predicted = gain(-log_uniform(1.5, 12, clips, 1) * chance(0.85, clips) * (time < uniform(0.2, 0.9, clips, 1)))
        heard = wanted = torch.zeros_like(first)
        for talker, own_tail in ((first, tail), (second, tail.roll(37, 1) * (time > 0.003))):
            path = response(own_tail, uniform(-11, 9, clips, 1))
            wanted = wanted + colour(talker, None, path * (time < EARLY))
            heard = heard + colour(talker, None, path * torch.where(time < EARLY, 1, predicted))
        scale = 1 / rms(heard).clamp(min=0.3)
        noisy = (torch.arange(clips) < max(1, clips // DENOISED))[:, None]
        level = torch.where(chance(0.3, clips), uniform(12, 35, clips, 1), uniform(35, 80, clips, 1))
        noise = unit(noise) * gain(-torch.where(noisy, uniform(4, 17, clips, 1), level))
        band = narrow_band(clips, 0.08 * varied)
        return Batch(low_pass(heard * scale + noise, band), low_pass(wanted * scale + noise * ~noisy, band), band, dry)


class Objective(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = Network(Design(guided=False))
        self.runner, self.fidelity = OnSound(self.network), Fidelity()
        self.denoiser = OnSound(Network(Design())).requires_grad_(False)
        self.denoiser.network.load_state_dict(shipped_state(weights_path("lookahead")))

    def dried(self, batch: Batch) -> Tensor:
        count = max(1, len(batch.mix) // DENOISED)
        with torch.no_grad():
            denoised = self.denoiser(batch.mix[:count], batch.band[:count])[0]
        return self.runner(torch.cat([denoised, batch.mix[count:]]), batch.band)[0]

    def forward(self, batch: Batch) -> Tensor:
        weight = torch.where(batch.dry, 0.25, 1)[:, 0]  # decibels pull hard on tiny errors
        return (weight * self.fidelity(self.dried(batch), batch.wanted, batch.mix)).mean()

    def scores(self, batch: Batch) -> dict[str, Tensor]:
        """SNR in dB of each clip, before and after."""
        before, after = (snr(x, batch.wanted, batch.mix) for x in (batch.mix, self.dried(batch)))
        dry = batch.dry[:, 0]
        return {"echo, before": before[~dry], "echo": after[~dry], "dry": after[dry]}
