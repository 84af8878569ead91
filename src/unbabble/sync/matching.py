"""Finding the moments of one track in another. Positions and lags are in samples of the whitened copies."""

import itertools
from typing import NamedTuple

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.sync.whitening import RATE, Whitened

PROBE = 6_144  # 1.5 s: 200 ppm smears its peak by only a sample
NEAR = 1_024  # how far a followed lag may jump
FAR = 11 * 60 * RATE  # starts may lie 10 minutes apart
SEARCHES = ((2 * RATE, 24), (30 * RATE, 12), (FAR, 12))  # (radius, probes that may fail)
CLEAR = 7.5  # the height, in standard deviations, from which a peak counts
PATIENCE = 20  # probes without a peak before a lag counts as lost
COPY = 0.8  # the likeness that even a lossy copy keeps
COPY_GAIN = 10  # decibels by which a copy's gain may vary; between two talkers' turns it varies by more
SPREAD = 0.03 * RATE  # the most by which sound's travel across a table makes lags differ

# Interpolates 17 samples around a peak, to find it within a microsecond.
_FRACTIONS = np.linspace(-0.6, 0.6, 241)
_DISTANCES = np.arange(-8, 9) - _FRACTIONS[:, None]
_BETWEEN = np.sinc(_DISTANCES) * np.cos(np.pi * _DISTANCES / 18) ** 2


class Match(NamedTuple):
    """A probe of the track, found in the reference."""

    position: float  # of its middle
    lag: float  # how much later the reference has it
    height: float
    louder: float  # decibels by which the track exceeds the reference
    likeness: float  # their correlation coefficient


def match(track: Whitened, reference: Whitened) -> list[Match]:
    """Every probe that can be found, in order. Near lags are tried first, as they are cheap and likely."""
    count = -(-len(track) // PROBE)
    strength = np.array([np.abs(track.cut(k * PROBE, PROBE)).sum() for k in range(count)])
    found: dict[int, Match] = {}
    for radius, attempts in SEARCHES:
        tried: set[int] = set()
        while attempts and (probe := _next_probe(strength, found, tried)) is not None:
            tried.add(probe)
            lag = round(found[min(found, key=lambda k: abs(k - probe))].lag) if found else 0
            seed = _search(track, reference, probe, lag, radius)
            run = _follow(track, reference, probe, seed, found) if seed else {}
            run = run if _in_order(found | run) else {}
            found |= run
            attempts -= not run
        if radius > max(len(track), len(reference)):
            break
    return [found[k] for k in sorted(found)]


def is_copy(track: Whitened, reference: Whitened, lag: int) -> bool:
    """Whether the track holds the same sound as the reference throughout, as two microphones never do."""
    first, last = max(0, -(lag // PROBE)), min(len(track), len(reference) - lag) // PROBE
    probes = range(first, max(last, first + 1))
    levels = [track.level(probe * PROBE, PROBE) for probe in probes]
    gains, pause = [], max(levels) - 30  # in a pause a lossy coder makes up its own noise
    for probe in (probe for probe, level in zip(probes, levels, strict=True) if level > pause):
        hit = _search(track, reference, probe, lag, NEAR)
        if not hit or hit.likeness < COPY:
            return False
        lag = round(hit.lag)
        gains.append(hit.louder)
    return max(gains) - min(gains) < COPY_GAIN


def _in_order(found: dict[int, Match]) -> bool:
    """Whether the reference has them in the same order. If not, some are of a sound that was played twice."""
    return bool(np.all(np.diff([found[k].position + found[k].lag for k in sorted(found)]) > -PROBE))


def _next_probe(strength: Floats, found: dict[int, Match], tried: set[int]) -> int | None:
    """The liveliest probe near the middle of the longest stretch that is still open."""
    edges = [-1, *sorted(found), len(strength)]
    gaps = [(low, high) for low, high in itertools.pairwise(edges) if not found or high - low > PATIENCE // 2]
    parts = [
        part
        for low, high in gaps
        for part in itertools.pairwise([low, *sorted(k for k in tried if low < k < high), high])
    ]
    low, high = max(parts, key=lambda part: part[1] - part[0], default=(0, 0))
    if high - low < 2:
        return None
    quarter = (high - low - 1) // 4
    return low + 1 + quarter + int(strength[low + 1 + quarter : high - quarter].argmax())


def _follow(track: Whitened, reference: Whitened, probe: int, seed: Match, found: dict[int, Match]) -> dict[int, Match]:
    """Walk both ways from a match. It is dropped as chance unless its neighbours agree."""
    run, count = {probe: seed}, -(-len(track) // PROBE)
    for onward in (range(probe + 1, count), range(probe - 1, -1, -1)):
        last, lag = probe, seed.lag
        for k in onward:
            if k in found or abs(k - last) > PATIENCE:
                break
            if hit := _search(track, reference, k, round(lag), NEAR):
                run[k] = hit
                # One stray peak must not lead the walk away, so a jump is followed only when it comes twice.
                if abs(hit.lag - lag) < SPREAD or abs(hit.lag - run[last].lag) < SPREAD:
                    lag = hit.lag
                last = k
    agreeing = sum(abs(hit.lag - seed.lag) < SPREAD for hit in run.values())
    return run if agreeing >= 3 or (count < 8 and seed.height > 2 * CLEAR) else {}


def _search(track: Whitened, reference: Whitened, probe: int, lag: int, radius: int) -> Match | None:
    """The highest peak of a probe's correlation within `radius` of `lag`, if it is clear."""
    start = probe * PROBE
    first = max(start + lag - radius, -NEAR)
    lags = min(start + lag + radius, len(reference) - PROBE // 4) - first
    sought = track.cut(start, PROBE)
    if lags < NEAR // 2 or not sought.any():
        return None
    size = PROBE + 2 * NEAR if radius == NEAR else 1 << 15
    step = size - PROBE
    heard = reference.cut(first, -(-lags // step) * step + PROBE)
    rows = np.lib.stride_tricks.sliding_window_view(heard, size)[::step]
    cross = np.fft.rfft(rows, norm="ortho")
    cross *= np.fft.rfft(sought, size, norm="ortho").conj()
    scores = np.fft.irfft(cross, norm="ortho")[:, :step].ravel()[:lags]
    peak = int(np.abs(scores).argmax())
    around = scores[max(0, peak - NEAR) : peak + NEAR]
    height = abs(scores[peak]) / (1.2533 * np.abs(around).mean() + 1e-9)  # the mean size of a normal variable
    if height < CLEAR or not 8 <= peak < lags - 8:
        return None
    fine = np.abs(_BETWEEN @ scores[peak - 8 : peak + 9])
    same = heard[peak : peak + PROBE]
    return Match(
        position=start + min(PROBE, len(track) - start) / 2,
        lag=first + peak + float(_FRACTIONS[fine.argmax()]) - start,
        height=float(height),
        louder=track.level(start, PROBE) - reference.level(first + peak, PROBE),
        likeness=float(fine.max() * size**0.5 / (np.linalg.norm(sought) * np.linalg.norm(same) + 1e-9)),
    )
