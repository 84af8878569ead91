"""Moments of conversation on one microphone, with who speaks in each frame."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from training.sounds.effects import chance, gain, uniform
from training.speakers.bank import CROP, NOISE, SPOKEN, VOCAL, BankMixer, added, lasting
from unbabble.models.speaker.layout import HOPS

AUDIBLE = 0.01  # of a talker's mean power
PAUSE_FRAMES = 6


@dataclass
class Batch:
    mix: Tensor  # (clips, hops, mels)
    people: Tensor  # (clips, 2)
    powers: Tensor  # (clips, 2, frames) as heard
    speaking: Tensor  # (clips, 2, frames)
    wordless: Tensor  # (clips, frames)


class Scenes(BankMixer[Batch]):
    def mix(self) -> Batch:
        clips = self.clips
        if self.calls % 8:
            self.render(SPOKEN, new_people=False)
        else:
            self.render(VOCAL if self.calls % 24 == 0 else NOISE, new_people=False)
        self.calls += 1
        first, second, sound, noise = (
            self.draw(torch.full((clips,), kind), warp=0 if kind == SPOKEN else 0.05)
            for kind in (SPOKEN, SPOKEN, VOCAL, NOISE)
        )
        gates, lower = (
            _turns(clips),
            torch.where(chance(0.7, clips), uniform(-5, 5, clips, 1), uniform(-14, 8, clips, 1)),
        )
        parts = [x.powers * gate[..., None] for x, gate in zip((first, second, sound), gates, strict=True)]
        parts[1] = parts[1] * gain(2 * lower)[..., None]
        snr = torch.where(chance(0.5, clips), uniform(6, 22, clips, 1), uniform(22, 50, clips, 1))
        mix = added(added(parts[0], parts[1] + parts[2]), noise.powers * gain(-2 * snr)[..., None])
        dry = torch.stack([x.dry * gate for x, gate in zip((first, second, sound), gates, strict=True)], 1)
        sounding = lasting(functional.avg_pool1d(dry, HOPS) > AUDIBLE, PAUSE_FRAMES)
        powers = functional.avg_pool1d(torch.stack([part.mean(-1) for part in parts[:2]], 1), HOPS)
        return Batch(mix, torch.stack([first.person, second.person], 1), powers, sounding[:, :2], sounding[:, 2])


def _turns(clips: int) -> tuple[Tensor, Tensor, Tensor]:
    """Gains of two talkers and a wordless sound: alone, in turn, at once, with a laugh, or nobody."""

    def until(end: Tensor) -> Tensor:  # a room rings on
        return torch.exp((end - time).clamp(max=0) / uniform(0.5, 4, clips, 1))

    time, kind, change = torch.arange(CROP), torch.rand(clips, 1), uniform(0.25, 0.75, clips, 1) * CROP
    in_turn, at_once = (kind > 0.52) & (kind < 0.76), (kind > 0.76) & (kind < 0.88)
    laughing, nobody = (kind > 0.88) & (kind < 0.94), kind > 0.94
    first = torch.where(in_turn | laughing | chance(0.08, clips), until(change), 1) * ~nobody
    start = torch.where(in_turn, change + uniform(-35, 25, clips, 1), uniform(-60, 60, clips, 1))
    second = (time > start) * (in_turn + at_once * until(start.relu() + uniform(35, 200, clips, 1)))
    return first, second, (time > change - 10) * laughing * 1.0
