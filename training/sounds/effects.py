"""Random changes to batches of sound, (clips, samples). Nothing here waits for the device, so it can be graphed."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from training.sounds.corpus import RATE, Pool
from training.spectra import Transform

ECHO_SAMPLES = 16_000
CURVE_POINTS = 256  # of a frequency response, evenly spaced in pitch


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float, clips: int) -> Tensor:
    return torch.rand(clips, 1) < probability


def gain(decibels: Tensor) -> Tensor:
    return torch.exp(decibels * (math.log(10) / 20))


def rms(audio: Tensor) -> Tensor:
    return torch.linalg.vector_norm(audio, dim=-1, keepdim=True) / audio.shape[-1] ** 0.5


def unit(audio: Tensor) -> Tensor:
    return audio / (rms(audio) + 1e-6)


def stretch(points: Tensor, samples: int) -> Tensor:
    """Join (clips, points) by straight lines."""
    return functional.interpolate(points[:, None], samples, mode="linear", align_corners=True)[:, 0]


def seconds(samples: int) -> Tensor:
    return torch.arange(samples) / RATE


def during(start: Tensor | float, end: Tensor | float, samples: int) -> Tensor:
    """A gate that is open between two times, (clips, 1), with edges of 25 ms."""
    time = seconds(samples)
    return (torch.minimum(time - start, end - time) * 40).clamp(0, 1)


def equaliser(clips: int, decibels: float) -> Tensor:
    """Gains in dB at 16 points, evenly spaced in pitch: broad slopes, with some ripple."""
    return (stretch(torch.randn(clips, 4), 16) + 0.5 * torch.randn(clips, 16)) * uniform(0, decibels, clips, 1)


def band_limits(clips: int, probability: float) -> Tensor:
    """Gains in dB of a laptop's low cut, a muffled microphone, or a telephone, which is both."""
    hertz = torch.expm1(torch.linspace(0, math.log(161), CURVE_POINTS)) * (RATE / 320) + 1
    kind, order = torch.rand(clips, 1), uniform(3, 12, clips, 1)
    telephone = kind < 0.3
    low = torch.where(telephone, uniform(230, 360, clips, 1), log_uniform(70, 320, clips, 1))
    high = torch.where(telephone, uniform(3100, 3900, clips, 1), log_uniform(1700, 7500, clips, 1))
    loss = (low / hertz).pow(order).log1p() * (kind < 0.8) + (hertz / high).pow(order).log1p() * (
        telephone | (kind > 0.6)
    )
    return (-10 / math.log(10) * loss).clamp(min=-70) * chance(probability, clips)


def microphone(clips: int, decibels: float, limited: float) -> Tensor:
    """An `equaliser`, with `band_limits` in a share of the clips."""
    return stretch(equaliser(clips, decibels), CURVE_POINTS) + band_limits(clips, limited)


def tails(clips: int, measured: Pool | None = None) -> Tensor:
    """Rooms' echoes at unit energy. Half are `measured`, if given; the rest thicken and darken as they decay."""
    time = seconds(ECHO_SAMPLES)
    decay = torch.exp(-6.9 * time / log_uniform(0.15, 1.2, clips, 1))
    bright = torch.randn(clips, ECHO_SAMPLES) * (torch.rand(clips, ECHO_SAMPLES) < 0.02 + time * 12)
    dark = (bright + bright.roll(1, 1) + bright.roll(2, 1)) / 3
    tail = (dark + bright * decay) * decay * (time > uniform(0.001, 0.012, clips, 1))
    if measured is not None:
        files, speed = measured.draw(clips), log_uniform(0.85, 1.2, clips, 1).expand(clips, ECHO_SAMPLES)
        real = measured.read(files, files * 0, measured.lengths[files], speed)
        tail = torch.where(chance(0.55, clips), real * torch.exp(-time * uniform(-6, 9, clips, 1).relu()), tail)
    return functional.normalize(tail)


def response(tail: Tensor, direct_db: Tensor) -> Tensor:
    """An impulse response of unit energy, whose direct sound is `direct_db` above its tail."""
    return functional.normalize(tail * gain(-direct_db) + (torch.arange(ECHO_SAMPLES) == 0))


def room(clips: int, probability: float, direct_db: tuple[float, float], measured: Pool | None = None) -> Tensor:
    """Impulse responses: the direct sound and, in some, a tail."""
    return response(tails(clips, measured) * chance(probability, clips), uniform(*direct_db, clips, 1))


def colour(audio: Tensor, curve: Tensor | None, echo: Tensor | None = None) -> Tensor:
    """Pass sound through an `equaliser` or `microphone`, and a `room`."""
    size = -(-(audio.shape[1] + ECHO_SAMPLES) // 16_384) * 16_384
    spectrum = torch.fft.rfft(audio, size)
    if curve is not None:
        pitch = torch.log1p(torch.linspace(0, 160, size // 2 + 1)) / math.log(161)
        spectrum = spectrum * gain(stretch(curve, 2048))[:, (pitch * 2047).long()]
    if echo is not None:
        spectrum = spectrum * torch.fft.rfft(echo, size)
    return torch.fft.irfft(spectrum, size)[:, : audio.shape[1]]


def low_pass(audio: Tensor, share: Tensor) -> Tensor:
    """Keep the lowest `share` of the band, with an edge like a resampler's."""
    spectrum = torch.fft.rfft(audio)
    edge = ((1 - torch.linspace(0, 1, spectrum.shape[1]) / share) * 20).clamp(0, 1)
    return torch.fft.irfft(spectrum * torch.where(share < 1, edge, 1), audio.shape[1])


def below(audio: Tensor, corner: Tensor | float, order: Tensor | float) -> Tensor:
    """What a zero-phase low-pass filter lets through. `corner` is in Hz."""
    spectrum = torch.fft.rfft(audio)
    hertz = torch.linspace(0, RATE / 2, spectrum.shape[1])
    return torch.fft.irfft(spectrum / (1 + (hertz / corner) ** order), audio.shape[1])


def blurred(spectra: Tensor, bins: float) -> Tensor:
    """Smoothed across frequency."""
    index = torch.arange(spectra.shape[-1], dtype=torch.float32)
    return spectra @ torch.softmax(-0.5 * ((index[:, None] - index) / bins) ** 2, 0)


def move_formants(audio: Tensor, ratio: Tensor, transform: Transform) -> Tensor:
    """Stretch the spectral envelope by `ratio`, (clips, 1), and leave the pitch where it is."""
    spectra = transform(audio)
    bins = torch.arange(spectra.shape[-1], dtype=torch.float32)
    envelope = (blurred(spectra.abs(), 5.5) + 1e-5).log()
    source = (bins / ratio).clamp(max=len(bins) - 1)
    warp = (1 - (bins[:, None] - source[:, None]).abs()).clamp(min=0) - torch.eye(len(bins))
    return transform.inverse(spectra * (envelope @ warp).clamp(-1.5, 1.5).exp())


def coded(probability: float, transform: Transform, mix: Tensor, *parts: Tensor) -> list[Tensor]:
    """A mixture and its parts after a lossy codec, which drops what is weak and rounds the rest."""
    clips, spectra = len(mix), transform(mix)
    power = spectra.abs().square()
    masking = blurred(power, 12) * gain(2 * uniform(-20, -5, clips, 1, 1))
    silence = power.mean(-1, keepdim=True) * gain(2 * uniform(-55, -30, clips, 1, 1))
    gains = (power > masking + silence) * (1 + torch.randn(power.shape) * uniform(0, 0.2, clips, 1, 1))
    chosen = chance(probability, clips)
    return [torch.where(chosen, transform.inverse(transform(x) * gains), x) for x in (mix, *parts)]
