"""What people do besides speak. Little of it is recorded, so a vocoder makes more from the vowels of speech."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.sounds.corpus import RATE, Pool
from training.sounds.effects import (
    below,
    blurred,
    chance,
    gain,
    log_uniform,
    move_formants,
    seconds,
    stretch,
    uniform,
    unit,
)
from training.spectra import Transform

TOP = 7700  # Hz; the highest harmonic


def _wander(clips: int, points: int, samples: int) -> Tensor:
    return stretch(torch.randn(clips, points), samples)


def _per_step(steps: Tensor) -> Tensor:
    """A normal random number for each whole step of a rising (clips, samples)."""
    return torch.randn(len(steps), 64).gather(1, steps.long() % 64)


def _smoothed(x: Tensor, samples: int) -> Tensor:
    return stretch(functional.adaptive_avg_pool1d(x, x.shape[1] // samples), x.shape[1])


def _envelopes(speech: Tensor, transform: Transform) -> Tensor:
    """Log magnitudes of the vocal tract, (clips, frames, bins)."""
    return (blurred(transform(speech).abs().square(), 3.8) + 1e-7).log() / 2


def _vowels(envelopes: Tensor, count: int) -> Tensor:
    """Envelopes that glide through a few of each clip's loudest frames, at one level."""
    clips, frames, bins = envelopes.shape
    loudest = envelopes[..., 14:110].mean(-1).topk(frames // 5).indices
    picks = loudest.gather(1, torch.randint(frames // 5, (clips, count)))
    chosen = envelopes.gather(1, picks[..., None].expand(-1, -1, bins))
    chosen = chosen - (2 * chosen).logsumexp(-1, keepdim=True) / 2
    return functional.interpolate(chosen.mT, frames, mode="linear", align_corners=True).mT


def _through(source: Tensor, envelopes: Tensor, transform: Transform) -> Tensor:
    """Filter by the envelopes, with the least phase, as a vocal tract does."""
    quefrency = torch.arange(transform.size)
    folded = torch.fft.irfft(envelopes) * (2 * (quefrency < transform.size // 2) - 1.0 * (quefrency == 0))
    return transform.inverse(transform(source) * torch.fft.rfft(folded).exp())


def _tilted(envelopes: Tensor, corner: Tensor, order: float) -> Tensor:
    """Without the bass below `corner`, (clips, 1) in Hz."""
    hertz = torch.linspace(1, RATE / 2, envelopes.shape[-1])
    return envelopes - (corner / hertz).pow(2 * order).log1p()[:, None].clamp(max=14) / 2


def _glottis(pitch: Tensor) -> Tensor:
    """Pulses of unit power with every harmonic, and the jitter, shimmer and roughness of a real voice."""
    clips, samples = pitch.shape
    unsteady = _wander(clips, 500, samples) * uniform(0.001, 0.014, clips, 1) + _wander(clips, 40, samples) * 0.01
    pitch = (pitch * unsteady.exp()).clamp(65, 1400)
    cycles = pitch.double().cumsum(1) / RATE
    phase, count = cycles.frac().float().clamp(1e-4, 1 - 1e-4) * (2 * math.pi), TOP / pitch
    pulses = torch.sin((count.floor() + 0.5) * phase) / (2 * torch.sin(phase / 2)) - 0.5
    pulses = (pulses + count.frac() * torch.cos((count.floor() + 1) * phase)) * (2 / count).sqrt()
    rough = torch.sin(math.pi * (cycles % 2).float() + 1) * (_wander(clips, 12, samples) * 0.3 - 0.2).relu()
    return pulses * (1 + rough + _wander(clips, 400, samples) * uniform(0.01, 0.15, clips, 1))


def _air(envelopes: Tensor, samples: int, transform: Transform) -> Tensor:
    """Breath through the tract, at unit RMS."""
    clips = len(envelopes)
    envelopes = _tilted(envelopes * uniform(0.6, 1, clips, 1, 1), log_uniform(350, 1500, clips, 1), 2)
    return unit(_through(torch.randn(clips, samples), envelopes, transform))


def whispers(speech: Tensor, transform: Transform) -> Tensor:
    envelopes = _envelopes(speech, transform)
    level = (2 * envelopes).logsumexp(-1, keepdim=True) / 2
    softer_vowels = (level - level.amax(1, keepdim=True) + 2.5).relu() * uniform(0, 0.7, len(speech), 1, 1)
    envelopes = _tilted(blurred(envelopes - softer_vowels, 1.5), log_uniform(450, 1800, len(speech), 1), 2.5)
    return _through(torch.randn(speech.shape), envelopes, transform)


def breaths(speech: Tensor, transform: Transform) -> Tensor:
    """Panting and gasps, and sighs, which start with some voice. Most blow on the microphone, and so rumble."""
    clips, samples = speech.shape
    envelopes = _vowels(_envelopes(speech, transform), 6)
    steps = (log_uniform(0.45, 3, clips, 1) * (_wander(clips, 8, samples) * 0.2).exp()).cumsum(1) / RATE
    steps = steps + torch.rand(clips, 1)
    within = (steps.frac() / uniform(0.6, 0.95, clips, 1)).clamp(max=1)
    swell = torch.sin(math.pi * within ** log_uniform(0.35, 1.5, clips, 1)).relu() * gain(5 * _per_step(steps))
    pitch = log_uniform(110, 330, clips, 1) * torch.exp(-0.45 * within)
    voiced = unit(_through(_glottis(pitch), envelopes, transform)) * (0.6 - within).relu() * (_per_step(steps) > 0)
    blast = unit(below(torch.randn(clips, samples), log_uniform(40, 350, clips, 1), uniform(1.2, 4, clips, 1)))
    blast = blast * gain(uniform(-5, 28, clips, 1) + 3 * _wander(clips, 60, samples) + 5 * _per_step(steps + 9))
    air = _air(envelopes, samples, transform) + blast * swell.clamp(max=1) * chance(0.6, clips)
    return swell * (air + voiced * uniform(-4, 5, clips, 1).relu())


def songs(speech: Tensor, transform: Transform) -> Tensor:
    """Held and gliding notes, on vowels or on slowed words. Some are hummed low, as by someone who is thinking."""
    clips, samples = speech.shape
    envelopes, time = _envelopes(speech, transform), seconds(samples)
    slow = (torch.arange(envelopes.shape[1]) / uniform(1.5, 5, clips, 1)).long()
    words = envelopes.gather(1, slow[..., None].expand_as(envelopes))
    level = (2 * words).logsumexp(-1, keepdim=True) / 2
    words = words - (level - level.amax(1, keepdim=True) + 2).relu() * 0.7
    envelopes = torch.where(chance(0.5, clips)[..., None], words, _vowels(envelopes, 5))
    hummed = chance(0.25, clips)
    nasal = (torch.linspace(0, RATE / 2, envelopes.shape[-1]) / log_uniform(250, 600, clips, 1)).pow(4).log1p()
    envelopes = envelopes - (nasal.minimum(uniform(4, 8, clips, 1)) * hummed)[:, None] / 2
    beats = time * log_uniform(0.25, 4, clips, 1) + torch.rand(clips, 1) + 0.2 * _wander(clips, 6, samples) + 1
    semitones = _smoothed((3 * _per_step(beats)).round(), 1000) + _wander(clips, 24, samples) * uniform(
        0, 0.6, clips, 1
    )
    vibrato = torch.sin(2 * math.pi * time * uniform(4.5, 7, clips, 1) + _wander(clips, 6, samples))
    vibrato = vibrato * uniform(-0.4, 1.1, clips, 1).relu() * (1 + 0.3 * _wander(clips, 5, samples))
    centre = torch.where(hummed, log_uniform(85, 280, clips, 1), log_uniform(100, 620, clips, 1))
    pitch = centre * torch.exp2((semitones + vibrato) * torch.where(hummed, 0.4, 1) / 12)
    hissing = stretch((envelopes[..., 110:].amax(-1) > envelopes[..., 4:60].amax(-1)).float(), samples)
    noise = hissing + gain(uniform(-38, -16, clips, 1))
    source = _glottis(pitch) * (1 - hissing) + torch.randn(clips, samples) * noise
    phrases = _smoothed((_per_step(beats) < 1.1).float(), 800) * gain(3 * _wander(clips, 8, samples) + vibrato)
    return _through(source * phrases, envelopes, transform)


def laughs(speech: Tensor, recorded: Tensor, transform: Transform) -> Tensor:
    """Bouts of breathy bursts that fall in pitch and level, with a gasp after each. The slowest are sobs.

    A third take their voice from `recorded` song, shouts and cries.
    """
    clips, samples = speech.shape
    envelopes = _vowels(_envelopes(speech, transform), 4)
    bursts = (log_uniform(2.8, 8, clips, 1) * (_wander(clips, 14, samples) * 0.14).exp()).cumsum(1) / RATE
    bouts = (bursts.floor() + uniform(0, 12, clips, 1)) / uniform(4, 16, clips, 1)
    along, within = bouts.frac(), bursts.frac()
    voicing = ((within - 0.15) / (uniform(0.3, 0.8, clips, 1) + 0.06 * _per_step(bursts))).clamp(0, 1)
    opening = torch.sin(math.pi * voicing ** uniform(0.4, 1, clips, 1)).relu()
    contour = uniform(0, 0.3, clips, 1) * opening - uniform(-0.1, 0.35, clips, 1) * voicing
    contour = contour + 0.1 * _per_step(bursts) + 0.15 * _per_step(bouts) - uniform(0, 0.6, clips, 1) * (along - 0.5)
    voice = unit(_through(_glottis(log_uniform(120, 600, clips, 1) * contour.exp()), envelopes, transform))
    flattened = recorded / (_smoothed(recorded.square(), 500).sqrt() + 0.15)
    voice = torch.where(chance(0.33, clips), flattened, voice)
    sustained = uniform(-0.9, 0.3, clips, 1).relu()
    puff = torch.sin(math.pi * within**0.7).relu() ** log_uniform(1.5, 12, clips, 1) + sustained / 2
    air = _air(envelopes, samples, transform)
    bout = voice * (opening + sustained) + air * puff * gain(uniform(-30, 2, clips, 1) + 3 * _per_step(bursts))
    level = _smoothed(gain(3 * _per_step(bursts) - uniform(0, 14, clips, 1) * along), 200)
    resting = _smoothed((along > uniform(0.5, 0.95, clips, 1)).float(), 400)
    gasp = gain(uniform(-32, -6, clips, 1)) * _wander(clips, 16, samples).relu() * chance(0.7, clips)
    return bout * level * (1 - resting) + air * gasp * resting


def wordless(pool: Pool, speech: Tensor, transform: Transform, *, varied: bool) -> Tensor:
    """A sound at unit RMS for each clip of `speech`: about half recorded, and half made from that speech."""
    clips, samples = speech.shape
    pitch = uniform(-0.4, 0.3, clips, 1) * chance(0.9 * varied, clips)
    drift = _wander(clips, 10, samples) * uniform(0, 0.06 * varied, clips, 1)
    formants = (0.07 * torch.randn(clips, 1) - pitch * torch.rand(clips, 1)) * varied
    recorded = unit(move_formants(pool.anywhere((pitch + drift).exp()), formants.exp(), transform))
    if not varied:
        return recorded
    share = max(1, round(clips / 14))
    parts = speech.repeat(8, 1)[: 8 * share].split(share)
    made = [laughs(torch.cat(parts[:3]), recorded.repeat(3, 1)[: 3 * share], transform)]
    made += [songs(torch.cat(parts[3:5]), transform), whispers(parts[5], transform)]
    made += [breaths(torch.cat(parts[6:]), transform)]
    choices = unit(torch.cat([*made, recorded.flip(0)[: max(1, clips - 8 * share)]]))
    return choices[torch.rand(len(choices)).argsort()[:clips]]
