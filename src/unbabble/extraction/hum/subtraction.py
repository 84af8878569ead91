"""Hum and whine: find steady tones, follow their phase, and subtract them.

A notch would take the speech at its frequency too. So each tone is measured where speech leaves it bare, and carried
through the rest. Frames are HOP_SECONDS apart and two hops long, and frame t is centred on the start of hop t + 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.extraction.hum.peaks import MAINS, MAINS_RANGE, harmonic_series, spectral_peaks
from unbabble.extraction.hum.tracking import Hum, Phasors, Reals, moving_mean, squared, track, turned

HOP_SECONDS = 0.032  # frames part harmonics 50 Hz apart, and still fit between words
LEAST_SECONDS, LEAST_SINGABLE_SECONDS = 3.0, 4.8
BREATH_FRAMES, LEAST_BARE = 7, 0.25
FAINTEST = 10 ** (-30 / 10)  # of the sound's power; the network alone takes fainter tones 35 dB under the speech
MOST_SERIES, MOST_FAILURES = 4, 2
# Of the frequency, as a standard deviation.
WANDER, MAINS_WANDER = 0.001, 0.008
TAKEN = 30.0  # Hz around a tone, within which a frame cannot tell another from it


class Oscillators:
    """Measures and makes tones of fixed frequencies, a frame at a time."""

    def __init__(self, hertz: NDArray[Any], rate: int) -> None:
        self.hop = hop_at(rate)
        times = np.arange(-self.hop, self.hop)
        waves = turned(2 * np.pi / rate * np.outer(hertz, times))
        waves = np.stack([waves.real, -waves.imag], axis=1).reshape(-1, 2 * self.hop)
        self._analysis = (waves * ((1 + np.cos(np.pi * times / self.hop)) / self.hop).astype(np.float32)).T
        waves *= (1 - np.abs(times) / self.hop).astype(np.float32)
        self._synthesis = np.vstack([waves[:, self.hop :], waves[:, : self.hop]])  # fading out, then fading in

    def measure(self, audio: Floats) -> Phasors:
        """The phasors of each whole frame of (samples,)."""
        hops = audio[: len(audio) // self.hop * self.hop].reshape(-1, self.hop)
        parts = hops[:-1] @ self._analysis[: self.hop] + hops[1:] @ self._analysis[self.hop :]
        return np.ascontiguousarray(parts.view(np.complex64).T, np.complex128)

    def sound(self, phasors: Phasors) -> Floats:
        """The samples from the middle of the first frame to the middle of the last."""
        parts = np.ascontiguousarray(phasors.T, np.complex64).view(np.float32)
        sound: Floats = (np.hstack([parts[:-1], parts[1:]]) @ self._synthesis).ravel()
        return sound


def hop_at(rate: int) -> int:
    return round(HOP_SECONDS * rate)


def subtract_hum(audio: Floats, rate: int) -> list[Hum]:
    """Take the hum, if there is any, out of (samples,) in place, and return it."""
    if hums := find_hum(audio, rate):
        hertz = np.concatenate([hum.hertz for hum in hums])
        oscillators, phasors = Oscillators(hertz, rate), np.vstack([_where_present(hum) for hum in hums])
        step = turned(2 * np.pi * hertz[:, None] * oscillators.hop / rate)
        to_the_ends = [phasors[:, :1] / step, phasors, phasors[:, -1:] * step, phasors[:, -1:] * step**2]
        audio -= oscillators.sound(np.hstack(to_the_ends))[: len(audio)]
    return hums


def find_hum(audio: Floats, rate: int) -> list[Hum]:
    """The tones that last through (samples,), and are nobody's voice."""
    if len(audio) < LEAST_SECONDS * rate:
        return []
    hop = hop_at(rate)
    hops = audio[: len(audio) // hop * hop].reshape(-1, hop)
    powers = np.vecdot(hops, hops).astype(float) / hop
    peaks, levels = spectral_peaks(hops, powers, rate)
    faintest = FAINTEST * powers.mean()
    hums: list[Hum] = []
    taken = np.zeros(1)
    for tries in range(MOST_SERIES):
        if tries - len(hums) == MOST_FAILURES or levels.sum() <= (faintest / 2 if hums else faintest):
            break
        fundamental, harmonics = harmonic_series(peaks, levels)
        harmonics = harmonics[_apart(fundamental * harmonics, np.append(taken, rate / 2))]
        tried = np.append(fundamental * harmonics, peaks[0]) if len(harmonics) else peaks[:1]
        if len(harmonics):
            observed = Oscillators(fundamental * harmonics, rate).measure(audio)
            if hum := track(observed, fundamental, harmonics, hop / rate):
                tried = np.append(hum.hertz, peaks[0])
                if _is_steady(hum, hop / rate):
                    hums, taken = [*hums, hum], np.append(taken, hum.hertz)
        left = _apart(peaks, tried)
        peaks, levels = peaks[left], levels[left]
    if singable := [hum.power for hum in hums if not _is_mains(hum)]:
        quiet, loud = np.quantile((powers[1:] + powers[:-1]) / 2 - np.sum(singable, axis=0), (0.1, 0.95))
        if loud - quiet < np.sum(singable, axis=0).mean():  # nothing comes and goes over them: they may be the voice
            hums = [hum for hum in hums if _is_mains(hum)]
    return hums if sum(hum.power.mean() for hum in hums) > faintest else []


def _apart(hertz: NDArray[Any], others: Reals) -> NDArray[np.bool_]:
    return np.asarray((np.abs(hertz[:, None] - others) > TAKEN).all(axis=1))


def _is_mains(hum: Hum) -> bool:
    """Its pitch is under any voice's. Two high tones could share such a fundamental by chance."""
    return bool(np.abs(hum.fundamental / MAINS - 1).min() < MAINS_RANGE and hum.harmonics.min() <= 3)


def _is_steady(hum: Hum, seconds: float) -> bool:
    """Singers can hold a pitch within WANDER for seconds, so whatever they could sing must pass three more tests."""
    turns = np.diff(hum.phase)
    if _is_mains(hum):
        return bool(turns.std() < MAINS_WANDER * turns.mean())
    heard = moving_mean(squared(hum.observed).sum(axis=0, keepdims=True) / 2, BREATH_FRAMES)
    bare = squared(hum.observed - hum.phasors).sum(axis=0) < hum.power  # the rest is under half the tones' power
    return bool(
        turns.std() < WANDER * turns.mean()
        and len(turns) * seconds > LEAST_SINGABLE_SECONDS
        and heard.min() > hum.power.mean() / 5  # it never stops for breath
        and bare.mean() > LEAST_BARE
    )


def _where_present(hum: Hum) -> Phasors:
    expected = hum.phasors
    return expected * share_present(*moving_mean(evidence(hum.observed, expected), 7))


def evidence(observed: Phasors, expected: Phasors) -> Reals:
    """(2, frames): how much of the expected tones is seen, and how much would be. Both are near 0 under speech."""
    power = squared(expected) + 1e-30
    weights = np.square(power / (power + squared(observed))) * power / power.sum(axis=0)
    return np.stack([(weights * (observed * expected.conj()).real / power).sum(axis=0), weights.sum(axis=0)])


def share_present(seen: Reals, wanted: Reals) -> Reals:
    """From 0 where `evidence` shows that the hum has stopped or jumped at an edit, to 1 where nothing does."""
    benefit_of_doubt = 0.05
    return np.clip(((seen + benefit_of_doubt) / (wanted + benefit_of_doubt) - 0.2) / 0.3, 0, 1)
