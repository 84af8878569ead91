"""Noise for training: the pool's recordings, changed at random, and kinds that the pool has too little of."""

import math

import torch
from torch import Tensor

from training.sounds.corpus import RATE, Pool
from training.sounds.effects import below, chance, colour, equaliser, gain, log_uniform, room, stretch, uniform, unit


def recorded(pool: Pool, clips: int, samples: int, *, varied: bool) -> Tensor:
    speed = torch.where(chance(0.8 * varied, clips), log_uniform(0.6, 1.6, clips, 1), 1)
    audio = pool.anywhere(speed.expand(clips, samples))
    return unit(torch.where(chance(0.15 * varied, clips), audio.flip(1), audio))


def hiss(clips: int, samples: int) -> Tensor:
    """From rumble to white noise, steady or in gusts."""
    slope = torch.linspace(0, -1, 16) * uniform(-10, 55, clips, 1)
    gusts = gain(stretch(torch.randn(clips, 14), samples) * uniform(-4, 7, clips, 1).clamp(min=0))
    return unit(colour(torch.randn(clips, samples), slope + equaliser(clips, 8)) * gusts)


def rumble(clips: int, samples: int) -> Tensor:
    """Vehicles, ventilation and wind on the microphone, which the pool's recordings have mostly had filtered out."""
    deep = below(torch.randn(clips, samples), log_uniform(6, 120, clips, 1), uniform(1.2, 4, clips, 1))
    return unit(deep * gain(stretch(torch.randn(clips, 20), samples) * uniform(-4, 6, clips, 1).relu()))


def _harmonics(pitch: Tensor) -> Tensor:
    phase = (pitch.double().cumsum(1) / RATE).frac().float()[:, None] * (2 * math.pi)
    order = torch.arange(1, 13)[:, None]
    levels = torch.rand(len(pitch), 12, 1) ** 2 * order ** -uniform(0.3, 2.5, len(pitch), 1, 1)
    return (torch.sin(order * phase) * levels * (order * pitch[:, None] < RATE / 2)).sum(1)


def sirens(clips: int, samples: int) -> Tensor:
    """Wails, yelps, two-tone horns, and hums that hardly move."""
    cycle = 2 * math.pi * (torch.arange(samples) / RATE * log_uniform(0.08, 6, clips, 1) + torch.rand(clips, 1))
    sweep = torch.tanh(torch.sin(cycle) * log_uniform(0.5, 20, clips, 1))
    hum = chance(0.25, clips)
    centre = torch.where(hum, log_uniform(50, 500, clips, 1), log_uniform(400, 1600, clips, 1))
    pitch = centre * torch.exp(sweep * torch.where(hum, 0.004, uniform(0.05, 0.5, clips, 1)))
    return unit(colour(_harmonics(pitch), equaliser(clips, 8), room(clips, 0.8, (-8, 10))))


def notes(clips: int, samples: int) -> Tensor:
    """Chords of three plucked or bowed lines."""
    lines = 3 * clips
    beat = torch.arange(samples) / RATE * log_uniform(0.6, 6, lines, 1) + torch.rand(lines, 1)
    semitones = torch.randint(0, 14, (lines, 64)).gather(1, beat.long() % 64)
    vibrato = torch.sin(torch.arange(samples) / RATE * uniform(28, 42, lines, 1)) * uniform(-0.3, 0.3, lines, 1).relu()
    pitch = log_uniform(50, 700, lines, 1) * torch.exp2((semitones + vibrato) / 12)
    within = beat.frac()
    shape = torch.exp(-within * uniform(-2, 5, lines, 1).relu()) * (within * (1 - within) * 40).clamp(max=1)
    chords = (_harmonics(pitch) * shape).view(clips, 3, samples).sum(1)
    return unit(colour(chords, equaliser(clips, 6), room(clips, 0.8, (-6, 10))))


def clatter(clips: int, samples: int) -> Tensor:
    """Three ringing things, struck at random."""
    things = 3 * clips
    struck = torch.rand(things, samples) < log_uniform(0.4, 6, things, 1) / RATE
    time = torch.arange(4096) / RATE
    damping = log_uniform(15, 300, things, 1)
    modes = torch.sin(2 * math.pi * log_uniform(250, 7800, things, 8, 1) * time) * torch.rand(things, 8, 1) ** 2
    ring = (modes.sum(1) + torch.randn(things, 4096) * torch.exp(-2 * damping * time)) * torch.exp(-damping * time)
    strikes = colour(struck * torch.randn(things, samples), equaliser(things, 6), ring)
    return unit(colour(strikes.view(clips, 3, samples).sum(1), equaliser(clips, 3), room(clips, 0.7, (-3, 12))))


def babble(talkers: Tensor, clips: int) -> Tensor:
    """A crowd of about 5 to 30 of `talkers`, mostly far off."""
    present = torch.rand(clips, len(talkers)).argsort(1) < log_uniform(5, 30, clips, 1)
    crowd = (present * gain(uniform(-8, 0, clips, len(talkers)))) @ talkers.roll(talkers.shape[1] // 3, 1)
    return unit(colour(crowd, equaliser(clips, 4), room(clips, 0.9, (-12, 3))))


def background(pool: Pool, talkers: Tensor, *, varied: bool) -> Tensor:
    """A noise at unit RMS for each of `talkers`: one main sound, often with a second under it."""
    clips, samples = talkers.shape
    if not varied:
        return recorded(pool, clips, samples, varied=False)
    share = max(1, clips // 24)
    made = [babble(talkers, 4 * share), hiss(2 * share, samples)]
    made += [kind(share, samples) for kind in (sirens, sirens, notes, clatter)]
    real = recorded(pool, clips, samples, varied=True)
    real = unit(colour(real, equaliser(clips, 8), room(clips, 0.25, (-5, 10))))
    choices = torch.cat([*made, real])
    main = choices[torch.rand(len(choices) if clips < 24 else clips).argsort()[:clips]]  # real ones in any batch
    under = choices[torch.randint(len(choices), (clips,))].roll(samples // 2, 1)
    swell = gain(stretch(torch.randn(clips, 6), samples) * 6 * chance(0.2, clips))
    return unit(main * swell + under * gain(uniform(-20, 0, clips, 1)) * chance(0.55, clips))
