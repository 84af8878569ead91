"""Speech for scenes: the pool's people, and new ones made from them."""

import torch
from torch import Tensor
from torch.nn import functional

from training.sounds.corpus import RATE, STORED_RATE, Pool
from training.sounds.effects import chance, move_formants, rms, stretch, uniform
from training.spectra import Transform

MAX_SPEED = 1.3

Stretch = tuple[Tensor, Tensor]  # the first stored sample and the length, per clip


def two_stretches(pool: Pool, people: Tensor, samples: int, other_samples: int) -> tuple[Stretch, Stretch]:
    """Where a clip is read from, and a stretch of the same person that does not overlap it."""
    size, stored = pool.lengths[people], MAX_SPEED * STORED_RATE / RATE
    first = (torch.rand(len(people)) * size).long()
    length = (size * 0.6).long().clamp(max=int(samples * stored))
    rest = (size - length).clamp(max=int(other_samples * stored))
    return (first, length), (first + length + (torch.rand(len(people)) * (size - length - rest)).long(), rest)


def new_people(clips: int, probability: float) -> Tensor:
    """Shifts of pitch and of formants, (clips, 2) in nepers."""
    pitch = uniform(-0.22, 0.22, clips, 1)
    formants = pitch * uniform(0.3, 1, clips, 1) + 0.035 * torch.randn(clips, 1)
    return torch.cat([pitch, formants], 1) * chance(probability, clips)


def spoken(pool: Pool, people: Tensor, at: Stretch, shift: Tensor, samples: int, transform: Transform) -> Tensor:
    """Speech with its pitch and formants moved by `shift`, and a new intonation."""
    pitch, formants = shift[:, :1], shift[:, 1:]
    drift = stretch(torch.randn(len(people), 12), samples) * uniform(-0.01, 0.04, len(people), 1).relu()
    return move_formants(pool.read(people, *at, (pitch + drift).exp()), (formants - pitch).exp(), transform)


def anyone(pool: Pool, people: Tensor, shift: Tensor, samples: int, transform: Transform) -> Tensor:
    """`spoken`, from anywhere in each person's recording."""
    size = pool.lengths[people]
    return spoken(pool, people, ((torch.rand(len(people)) * size).long(), size), shift, samples, transform)


def someone_else(pool: Pool, people: Tensor) -> Tensor:
    other = pool.draw(len(people))
    return torch.where(other == people, (other + 1) % len(pool.starts), other)


def levelled(speech: Tensor) -> Tensor:
    """Near unit RMS, without blowing up a clip that is mostly a pause."""
    return speech / rms(speech).clamp(min=0.3)


def frame_power(audio: Tensor, hop: int) -> Tensor:
    return audio.unflatten(1, (-1, hop)).square().mean(-1)


def near(active: Tensor, frames: int) -> Tensor:
    """Frames within this many of an active one."""
    return functional.max_pool1d(active.float(), 2 * frames + 1, 1, frames) > 0
