"""What a track's most distinct moments say of it: when it is loudest against the others, what do they hold?

Everything here is read from the tracks' whitened copies, so it covers the whole recording and ignores gains.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import ordered_map
from unbabble.sync.clock import Clock
from unbabble.sync.whitening import RATE, STFT, Whitened

Doubles = NDArray[np.float64]

PROBE = 1_536  # samples, 0.38 s: long enough to hold most of a sound's echo, and no longer than a remark
STEP = PROBE // 4
SIZE = 12_288  # of the transform, so that a sound is sought 1.3 s each way: the round trip of a bad call
REACH = (SIZE - PROBE) // 2
PROBES = 16
LOUD = 10 ** (-15 / 10)  # of a track's loudest moments, from which a moment shows how that track's sound spreads
LEAST_RATIO = 0.02  # the quantile of two tracks' ratio that is taken to be bleed alone
NOISE_QUANTILE, OVER_NOISE = 0.05, 3  # a track's noise floor, and the factor by which steady noise may pass it
FAINT = 0.01  # of a track's loudest moments; what is fainter may be the end of an echo, and proves nothing
RING = 0.3 ** np.arange(8)  # the power that a live room may hold in the steps after a sound
BEST = 6  # decibels under the greatest excess, down to which moments are probed
OWN = 8  # decibels of excess that two microphones on one person do not reach, though the head turns
ECHO = slice(8, 320)  # samples from the direct sound, 2 to 80 ms, in which the room's echo is compared
FOUND = (16, 48)  # times chance: standard deviations, and a term over the count for the long tail of a few probes
LEAST_CHANCE = 0.7 / PROBE  # of the squared correlation; a gated track's silence would make it seem lower
FOUND_AGAIN = 0.25  # of that, at a lag that is known beforehand
SAME_LAG = 3  # samples, under 1 ms
AS_HIGH = 0.8  # of the highest peak


@dataclass(frozen=True, eq=False)
class Echo:
    """How another track holds the sound of a track's moments."""

    profile: Floats  # their squared correlation at each lag, averaged over the moments: a power delay profile
    threshold: float  # from which a peak is more than chance
    peak: int

    @property
    def found(self) -> bool:
        return bool(self.profile[self.peak] > self.threshold)

    @property
    def delay(self) -> float:
        """The seconds by which the other is later on the timeline."""
        return (self.peak - REACH) / RATE

    @property
    def likeness(self) -> float:
        """The correlation coefficient at that delay: near 1 only if no room lies between them."""
        return float(np.sqrt(self.profile[self.peak - 1 : self.peak + 2].sum()))

    @property
    def wetter(self) -> float:
        """How much more of the room the other has, in standard deviations. Its echo then follows the peak."""
        lopsided = self.profile[self.peak :][ECHO] - self.profile[self.peak :: -1][ECHO]
        return float(lopsided.sum() / (np.linalg.norm(lopsided) + 1e-12))

    def peaks_at(self, delay: float) -> bool:
        height = self.profile[REACH + round(delay * RATE) - SAME_LAG :][: 2 * SAME_LAG + 1].max()
        return bool(height > max(AS_HIGH * self.profile[self.peak], FOUND_AGAIN * self.threshold))


@dataclass(frozen=True, eq=False)
class Evidence:
    excess: float  # decibels by which its best moments exceed all the bleed that the others account for
    own_seconds: float  # in which the excess is over OWN
    louder: bool  # whether it is louder in those moments than when the others are at their loudest
    levels: dict[int, float]  # the power with which it hears each other track's loud sound
    echoes: dict[int, Echo]


class Timeline:
    """The power of each track in probes along a common timeline."""

    def __init__(self, whitened: Mapping[int, Whitened], clocks: Mapping[int, Clock]) -> None:
        self._whitened, self._clocks = whitened, clocks
        edges = {k: clocks[k].to_timeline(np.arange(len(w.powers) + 1) * STFT.hop / RATE) for k, w in whitened.items()}
        self._starts = np.arange(min(e[0] for e in edges.values()), max(e[-1] for e in edges.values()), STEP / RATE)
        self._running = {k: (e[0] <= self._starts) & (self._starts + PROBE / RATE <= e[-1]) for k, e in edges.items()}
        self._powers, self._noise, self.loudest = {}, {}, {}
        for k, w in whitened.items():
            energy = np.r_[0, np.cumsum(w.powers, dtype=np.float64)]
            before, after = (np.interp(self._starts + at, edges[k], energy) for at in (0, PROBE / RATE))
            self._powers[k] = (after - before) * STFT.hop / PROBE
            self.loudest[k] = float(np.quantile(self._powers[k], 0.99)) + 1e-30
            self._noise[k] = OVER_NOISE * float(np.quantile(w.powers, NOISE_QUANTILE)) + FAINT * self.loudest[k]

    def seconds(self, track: int) -> float:
        return len(self._whitened[track]) / RATE

    def evidence(self, tracks: Sequence[int], against: Sequence[int]) -> dict[int, Evidence]:
        """Of each of `tracks`, when the bleed is taken to come from those of `against`."""
        found = ordered_map(lambda track: self._evidence(track, [k for k in against if k != track]), tracks)
        return dict(zip(tracks, found, strict=True))

    def _evidence(self, track: int, others: Sequence[int]) -> Evidence:
        power, running = self._powers[track], self._running[track]
        bleed, levels = np.full_like(power, self._noise[track]), {}
        for k in others:
            shown = running & (self._powers[k] > LOUD * self.loudest[k])
            ratio = float(np.quantile(power[shown] / self._powers[k][shown], LEAST_RATIO)) if shown.any() else 0.0
            bleed += ratio * np.convolve(self._powers[k], RING)[: len(power)]
            levels[k] = ratio * self.loudest[k]
        # While another recorder is off, its owner's voice would pass for this track's own.
        company = np.sum([self._running[k] for k in others], axis=0) * running
        fair = company >= (np.median(company[company > 0]) if company.any() else 1)
        excess = 10 * np.log10(power * fair / bleed + 1e-9)
        moments = _peaks(excess)
        echoes = {k: self._echo(track, k, self._starts[moments]) for k in others}
        own_seconds = float(np.sum(excess > OWN)) * STEP / RATE
        louder = bool(np.median(power[moments]) > max(levels.values(), default=0))
        return Evidence(float(excess[moments].mean()), own_seconds, louder, levels, echoes)

    def _echo(self, track: int, other: int, starts: Doubles) -> Echo:
        sought, heard = (
            np.stack([self._whitened[k].cut(round(self._clocks[k].to_own(t) * RATE) - lead, size) for t in starts])
            for k, lead, size in ((track, 0, PROBE), (other, REACH, SIZE))
        )
        cross = np.fft.rfft(heard, norm="ortho") * np.fft.rfft(sought, SIZE, norm="ortho").conj()
        scores = np.fft.irfft(cross, norm="ortho")[:, : 2 * REACH]
        energies = np.cumsum(np.square(heard), axis=1)
        energies = energies[:, PROBE:] - energies[:, :-PROBE]
        energies = np.maximum(energies, 0.1 * energies.max(axis=1, keepdims=True)) * np.vecdot(sought, sought)[:, None]
        profile = np.mean(np.square(scores) * SIZE / (energies + 1), axis=0)
        peak = ECHO.stop + int(profile[ECHO.stop : -ECHO.stop].argmax())
        chance = max(float(np.median(profile)), LEAST_CHANCE)
        return Echo(profile, chance * (1 + FOUND[0] * np.sqrt(2 / len(starts)) + FOUND[1] / len(starts)), peak)


def _peaks(excess: Doubles) -> list[int]:
    """The moments of greatest excess that do not overlap."""
    left, moments, apart = excess.copy(), list[int](), PROBE // STEP
    while len(moments) < PROBES and left.max() >= excess.max() - BEST:
        moments.append(int(left.argmax()))
        left[max(moments[-1] - apart + 1, 0) : moments[-1] + apart] = -np.inf
    return moments
