"""Which channels form a stereo image, and which are separate microphones.

One filter keeps an image in place, but it serves two channels only if they hear the same things in the same balance.
So the test is whether their difference in level holds still, from speech to pause and from talker to talker.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.result import Shape
from unbabble.dsp.source import Source, spans
from unbabble.dsp.stft import fast_size

Group = tuple[int, ...]
Links = NDArray[np.bool_]  # (channels, channels)

FRAME_SECONDS, STEP_SECONDS, STRETCH_FRAMES = 0.048, 0.16, 64
BAND_EDGES = (120, 600, 1800, 5000)  # Hz; wide, to even out a room's peaks. Higher up, a head shades one side
DEPTH = 10 ** (-35 / 10)  # of a band's loud frames; what lies further down does not steer a filter
TOLERANCE, GROSS = 10.0, 20.0  # dB
PANNED, WIDEST_PAN = 0.9, 15.0  # correlation at no delay; dB
MIXED_SHARE = 0.2  # of the power that is plainly panned, as talkers who overlap are not
STRAY_SHARE, GROSS_SHARE = 0.1, 0.25  # of the whole recording; of any one stretch


def frame_size(rate: int) -> int:
    return fast_size(FRAME_SECONDS * rate)


def band_covariances(frames: Floats, rate: int) -> NDArray[np.float64]:
    """(frames, bands, channels, channels) of (frames, channels, samples)."""
    size = frames.shape[-1]
    window = np.square(np.sin(np.arange(size, dtype=np.float32) * np.float32(np.pi / size)))
    spectra = np.fft.rfft((frames - frames.mean(axis=-1, keepdims=True)) * window, norm="ortho")
    edges = [round(hertz * size / rate) for hertz in BAND_EDGES]
    bands = [spectra[..., low:high].view(np.float32).astype(float) for low, high in itertools.pairwise(edges)]
    return np.stack([band @ band.swapaxes(1, 2) for band in bands], axis=1)


def imbalances(covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """(frames, bands, channels, channels): by how many dB each pair strays from its usual balance."""
    powers = np.diagonal(covariances, axis1=2, axis2=3)
    loud = np.sort(powers, axis=0)[len(powers) * 19 // 20]
    decibels = 10 * np.log10(powers + DEPTH * loud + 1e-30)
    differences = decibels[..., :, None] - decibels[..., None, :]
    products = np.sqrt(powers[..., :, None] * powers[..., None, :]) + 1e-60
    # A mixing desk puts each sound where it likes, and the ambience in the middle.
    panned = (np.abs(covariances) > PANNED * products) & (np.abs(differences) < WIDEST_PAN)
    mixed = (panned * products).sum(axis=(0, 1)) > MIXED_SHARE * products.sum(axis=(0, 1))
    weights = np.where(mixed & ~panned, 1e-3 * products, products)  # so that a loud intruder does not set the balance
    strays = np.abs(differences - (differences * weights).sum(axis=0) / weights.sum(axis=0))
    return np.asarray(np.where(mixed, np.minimum(strays, np.abs(differences)) * ~panned, strays))


def grouped(links: Links) -> list[Group]:
    """Groups in which every channel is linked to every other."""
    groups: list[list[int]] = []
    for channel in range(len(links)):
        home = next((group for group in groups if links[channel, group].all()), None)
        if home is None:
            groups.append([channel])
        else:
            home.append(channel)
    return [tuple(group) for group in groups]


def find_groups(source: Source) -> list[Group]:
    """The channels that one filter can serve, by a look at every part of the recording."""
    size, step = frame_size(source.rate), round(STEP_SECONDS * source.rate)
    starts = range(0, source.samples - size, step)
    if source.channels == 1 or not starts:
        return [tuple(range(source.channels))]
    frames = spans(source.blocks("Comparing channels"), ((start, start + size) for start in starts))
    stretches = -(-len(starts) // STRETCH_FRAMES)
    strays, gross = np.zeros((2, source.channels, source.channels))
    silent = np.ones(source.channels, bool)
    for k in range(stretches):
        stretch = np.stack(list(itertools.islice(frames, (len(starts) + k) // stretches)))
        decibels = imbalances(band_covariances(stretch, source.rate))
        strays += (decibels > TOLERANCE).mean(axis=(0, 1)) / stretches
        gross = np.maximum(gross, (decibels > GROSS).mean(axis=(0, 1)))
        silent &= ~stretch.any(axis=(0, 2))
    # Any filter suits silence, so a silent channel needs none of its own.
    return grouped((strays < STRAY_SHARE) & (gross < GROSS_SHARE) | silent | silent[:, None])


@dataclass(frozen=True)
class Channels(Shape):
    """Some of a source's channels."""

    source: Source
    group: Group

    def blocks(self, stage: str = "") -> Iterator[Floats]:
        # Groups are read side by side, so the first one's progress stands for all.
        return (block[list(self.group)] for block in self.source.blocks(stage if 0 in self.group else ""))
