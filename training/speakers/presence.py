"""Teaches the small form of the speaker network whether a sound is a person's: speech, wordless, or neither."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.sounds import speech
from training.sounds.effects import chance, gain, uniform
from training.speakers.bank import CROP, NOISE, SPOKEN, VOCAL, BankMixer, added, lasting
from training.speakers.network import Network, maps_of
from unbabble.models.speaker.layout import HOPS, PERSON

WARP = 0.05


@dataclass
class Batch:
    powers: Tensor  # (clips, hops, mels)
    labels: Tensor  # (clips, frames, kinds of person's sound)
    weights: Tensor  # (clips, frames)


class Scenes(BankMixer[Batch]):
    """One or two sounds in turn, over a background, and in some a brief third."""

    def mix(self) -> Batch:
        clips = self.clips
        if self.calls % 2:
            self.render((VOCAL, NOISE, VOCAL, NOISE, SPOKEN)[self.calls // 2 % 5], new_people=True)
        self.calls += 1
        change = torch.where(chance(0.45, clips), CROP, uniform(20, CROP - 10, clips, 1))
        powers, own = 0, torch.zeros(clips, CROP, 3)
        time, half = torch.arange(CROP), uniform(6, 30, clips, 1)
        brief = (1 - ((time - uniform(15, CROP - 15, clips, 1)) / half) ** 4).relu() * chance(0.4, clips)
        for gate in (time < change, time >= change + uniform(-4, 20, clips, 1), brief):
            odds = (0.0, 0.3) if gate is brief else (0.3, 0.6)  # up to these a sound is speech, then wordless
            kinds = torch.bucketize(torch.rand(clips), torch.tensor(odds), right=True)
            level = uniform(-7, 4, clips, 1) - uniform(0, 14, clips, 1) * chance(0.25, clips) + 6 * (gate is brief)
            part = self.draw(kinds, warp=WARP).powers * (gate * gain(2 * level))[..., None]
            powers, own = powers + part, own + part.sum(-1, keepdim=True) * functional.one_hot(kinds, 3)[:, None]
        under = torch.where(chance(0.2, clips), uniform(2, 14, clips, 1), uniform(14, 45, clips, 1))
        powers = added(powers, self.draw(torch.full((clips,), NOISE), warp=WARP).powers * gain(-2 * under)[..., None])
        own, whole = (functional.avg_pool1d(x.mT, HOPS).mT for x in (own, powers.sum(-1, keepdim=True)))
        audible = (own > 0.004 * whole.mean(1, keepdim=True)) & (own > 0.1 * whole)
        labels = lasting(speech.near(audible[..., :NOISE].mT, 1), 4).mT
        return Batch(powers, labels.float(), 0.3 + 0.7 * audible.any(-1))


class Objective(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = Network(small=True)

    def _logits(self, batch: Batch) -> Tensor:
        """Of speech, of any person, and of a wordless sound."""
        return self.network(maps_of(batch.powers))[1]

    def forward(self, batch: Batch) -> Tensor:
        spoken, vocal = batch.labels.unbind(-1)
        labels = torch.stack([spoken, torch.maximum(spoken, vocal), vocal], -1) * 0.98 + 0.01
        return 10 * functional.binary_cross_entropy_with_logits(self._logits(batch), labels, batch.weights[..., None])

    def scores(self, batch: Batch) -> dict[str, Tensor]:
        """Percent of frames."""
        person, labelled = self._logits(batch)[..., PERSON] > 0, batch.labels.any(-1)
        return {"missed": 100.0 * ~person[labelled], "false": 100.0 * person[~labelled]}
