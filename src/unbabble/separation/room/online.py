"""Separation in a room as the sound arrives.

A room needs half-second windows, and a listener cannot wait that long. So the demixing matrices are learnt from long
frames of the past, and applied as plain filters that look only a little ahead.
"""

import itertools
import math
from collections import deque
from typing import cast

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import smooth
from unbabble.dsp.stft import Stft, fast_size
from unbabble.dsp.stream import FrameStream
from unbabble.separation.bands import Bands
from unbabble.separation.room.iva import BLOCK, Demixer

WINDOW_SECONDS = 0.512
HOPS_PER_WINDOW = 32  # for the filters
HOPS_PER_LESSON = 8  # between frames to learn from
HOPS_AHEAD = 6
SPEECH_HZ = 5000
SWAP_SLOPE = 0.1  # how plainly a bin must go against the rest, as a regression slope, to be swapped
FRAMES_PER_VOICE = 40  # about five seconds


class OnlineRoom:
    """(channels, samples) in, (speakers, samples) out, `latency` samples late."""

    def __init__(self, rate: int, channels: int, speakers: int) -> None:
        unit = 2 * WIDTH * BLOCK
        size = unit * fast_size(rate * WINDOW_SECONDS / unit)
        hop = size // HOPS_PER_WINDOW
        self._learner = Learner(Bands.whole(size, hop * HOPS_PER_LESSON), rate, channels, speakers)
        # Overlap-save, with a cross-fade so that a change of filters makes no click.
        fade = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop)) ** 2
        self._frames = FrameStream(Stft(np.ones(size, np.float32), fade, hop), channels, speakers, self._step)
        self._ahead, self._hops = HOPS_AHEAD * hop, 0
        knots = [0, self._ahead // 2, size // 2, size - 2 * hop]
        self._taper = np.interp(np.arange(size), knots, [0, 1, 1, 0]).astype(np.float32)
        # A throwaway lesson loads the kernels now, and not in the middle of the sound.
        Learner(Bands.whole(unit, unit), rate, channels, 1).hear(np.eye(channels, unit, dtype=np.float32))
        taps = np.zeros((speakers, channels, size), np.float32)
        taps[0, 0, 0] = size**0.5  # as the unitary transform has a gain of 1
        self._filters = self._shortened(taps)
        self.latency = self._frames.latency + self._ahead
        self.process = self._frames.process

    def _step(self, spectra: Spectra) -> Spectra:
        self._hops = (self._hops + 1) % HOPS_PER_LESSON
        if not self._hops:
            taps = self._learner.hear(cast(Floats, np.fft.irfft(spectra, norm="ortho")))
            self._filters = self._filters if taps is None else self._shortened(taps)
        voices: Spectra = (self._filters * spectra).sum(axis=1)
        return voices

    def _shortened(self, taps: Floats) -> Spectra:
        taps = np.roll(taps, self._ahead, axis=-1) * self._taper
        taps -= taps.sum(axis=-1, keepdims=True) * (self._taper / self._taper.sum())  # an offset must not pass
        return cast(Spectra, np.fft.rfft(taps, norm="ortho"))


class Learner:
    """Independent vector analysis on the last frames that each voice led.

    A frame replaces only one led by the same voice, so whoever falls silent is remembered, and keeps an output.
    """

    def __init__(self, bands: Bands, rate: int, channels: int, speakers: int) -> None:
        self._bands, self._demixer = bands, Demixer(bands.steps, channels, speakers)
        self._speech = slice(math.ceil(SPEECH_HZ / (rate / 2) * WIDTH))
        self._x = np.zeros((bands.steps, speakers * FRAMES_PER_VOICE, 2, channels, WIDTH), np.float32)
        self._energies = np.zeros((speakers * FRAMES_PER_VOICE, channels))
        self._next = np.zeros(speakers, int)
        self._lessons, self._level = 0, 0.0
        self._recent = deque([0.0], maxlen=12)
        self._spares = itertools.cycle(range(speakers, channels))
        self._pairs = itertools.cycle(itertools.combinations(range(speakers), 2))

    def hear(self, frame: Floats) -> Floats | None:
        """Learn from (channels, size) samples. Returns new taps, (speakers, channels, size), or None in a pause."""
        slopes = np.diff(frame).astype(np.float64)
        energies = np.vecdot(slopes, slopes)
        energy = float(energies.sum())
        self._recent.append(energy)
        if max(self._recent) < 2 * min(self._recent) or energy < 1e-16:  # steady noise, or silence
            return None
        self._level += 0.03 * (min(energy, 30 * self._level or energy) - self._level)
        if energy < 1e-3 * self._level:
            return None
        # Frames count alike, so that neither a bang nor a change of gain outweighs the rest.
        energies /= energy + self._level
        frame = (frame - frame.mean(axis=1, keepdims=True)) * np.float32((energy + self._level) ** -0.5)
        x = self._bands.transform(frame[:, None])
        voice = self._demixer.powers(x)[..., self._speech].sum(axis=(0, 1, 3)).argmax()
        slot = voice * FRAMES_PER_VOICE + self._next[voice]
        self._next[voice] = (self._next[voice] + 1) % FRAMES_PER_VOICE
        self._x[:, slot], self._energies[slot] = x[:, 0], energies
        totals = self._energies.sum(axis=0)
        self._demixer.improve(self._x, self._variances(), int(np.argmax(totals > 1e-9 * totals.max())))
        self._lessons += 1
        if self._lessons < 5 * len(frame):  # filters fitted to a few frames can be very loud on the next
            return None
        filters = self._demixer.filters.transpose(1, 3, 4, 0, 2).copy().view(np.complex64)
        size = self._bands.stft.size
        return cast(Floats, np.fft.irfft(filters.reshape(*filters.shape[:2], -1).conj(), size, norm="ortho"))

    def _variances(self) -> Floats:
        """The outputs' variances, after putting right the bins in which one pair of them have traded voices."""
        powers = self._demixer.powers(self._x)
        np.minimum(powers, 1e6, out=powers)  # a new frame may be loud in a bin that was empty
        if spare := next(self._spares, None):  # a dead or copied channel leaves an empty output, which is no voice's
            for voice, empty in enumerate(powers.mean(axis=1).swapaxes(0, 1) < 0.01):
                self._demixer.swap(voice, spare, empty)
        total = sum(powers[:, :, k : k + 1] for k in range(powers.shape[2])) + np.float32(1e-3)
        shares = powers / total
        overall = shares.mean(axis=0)[..., self._speech].mean(axis=-1)  # (frames, voices)
        if pair := next(self._pairs, None):
            i, j = pair
            lead = overall[:, i] - overall[:, j]
            lead -= lead.mean()
            traded = lead @ (shares[:, :, i] - shares[:, :, j]) < -SWAP_SLOPE * (lead @ lead)
            self._demixer.swap(i, j, traded)
            powers[:, :, [i, j]] = np.where(traded[:, None, None], powers[:, :, [j, i]], powers[:, :, [i, j]])
        variances: Floats = smooth(powers) + np.float32(0.1) * overall[..., None] * total
        return variances
