"""Separation in a room as the sound arrives.

A room needs half-second windows, and a listener cannot wait that long. So the demixing matrices are learnt from long
frames of the past, and applied as plain filters that look only a little ahead, by partitioned convolution.
"""

import itertools
import math
from collections import deque
from typing import cast

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import smooth, unpack
from unbabble.dsp.stft import Stft, fast_size
from unbabble.dsp.stream import FrameStream
from unbabble.separation.bands import Bands
from unbabble.separation.microphones import Doubles
from unbabble.separation.room.iva import BLOCK, Demixer

WINDOW_SECONDS = 0.512
PARTITIONS = 16  # of a window and its filters; each is one hop long
HOPS_PER_LESSON = 4  # between frames to learn from
HOPS_OF_DELAY, FADE = 4, 0.25  # what the hop and its fade leave of the delay is the filters' look ahead
SPEECH_HZ = 5000
LOW_STEPS = 256  # of `WIDTH` bins: up to 8 kHz, which is fitted in every lesson
TREBLE_STEPS, TREBLE_BANDS = 64, 8  # the bands from there to 24 kHz take turns, as they hold little of a voice
SWAP_SLOPE = 0.1  # how plainly a bin must go against the rest, as a regression slope, to be swapped
SHARED_VARIANCE = 0.1  # the part of a bin's variance that follows the voice's share of all bins
FRAMES_PER_VOICE = 40  # about five seconds
LESSONS_PER_CHANNEL = 5  # filters fitted to fewer frames can be very loud on the next


class OnlineRoom:
    """(channels, samples) in, (speakers, samples) out, `latency` samples late."""

    def __init__(self, rate: int, channels: int, speakers: int) -> None:
        unit = 2 * WIDTH * BLOCK
        size = unit * fast_size(rate * WINDOW_SECONDS / unit)
        hop = size // PARTITIONS
        fade = int(FADE * hop)
        self._learner = Learner(size, rate, channels, speakers)
        # Overlap-save, with a cross-fade so that a change of filters makes no click.
        rise = (np.arange(fade, dtype=np.float32) + 0.5) / fade
        self._stft = Stft(
            np.ones(2 * hop + fade, np.float32), np.r_[rise, np.ones_like(rise, shape=hop - fade), 1 - rise], hop
        )
        self._frames = FrameStream(self._stft, channels, speakers, self._step)
        self._ahead, self._hops = (HOPS_OF_DELAY - 1) * hop - fade, 0
        knots = [0, self._ahead // 2, size // 2, size - hop]
        self._taper = np.interp(np.arange(size), knots, [0, 1, 1, 0]).astype(np.float32)
        self._past = np.zeros((channels, PARTITIONS - 1, self._stft.bins), np.complex64)  # a ring
        self._latest = 0
        self._window = np.zeros((channels, size), np.float32)
        # A throwaway lesson loads the kernels now, and not in the middle of the sound.
        Learner(unit, rate, channels, 1).hear(np.eye(channels, unit, dtype=np.float32))
        taps = np.zeros((speakers, channels, size), np.float32)
        taps[0, 0, 0] = 1
        self._filters = self._partitioned(taps)
        self._filtered()
        self.latency = self._frames.latency + self._ahead

    def process(self, block: Floats) -> Floats:
        return self._frames.process(block)

    def _step(self, spectra: Spectra) -> Spectra:
        hop = self._stft.hop
        self._latest = (self._latest - 1) % (PARTITIONS - 1)
        self._past[:, self._latest] = spectra
        self._window[:, :-hop] = self._window[:, hop:]
        self._window[:, -hop:] = np.fft.irfft(spectra, norm="ortho")[:, -hop:]
        self._hops = (self._hops + 1) % HOPS_PER_LESSON
        if not self._hops and (taps := self._learner.hear(self._window)) is not None:
            self._filters = self._partitioned(taps)
        return self._filtered()

    def _filtered(self) -> Spectra:
        voices = np.zeros((len(self._filters), self._stft.bins), np.complex64)
        _convolve(self._filters, self._past, self._latest, voices)
        return voices

    def _partitioned(self, taps: Floats) -> Spectra:
        """(speakers, channels, partitions, bins). The taper leaves the last partition empty."""
        taps = np.roll(taps, self._ahead, axis=-1)
        taps *= self._taper
        taps -= taps.sum(axis=-1, keepdims=True) * (self._taper / self._taper.sum())  # an offset must not pass
        padded = np.zeros((*taps.shape[:2], PARTITIONS - 1, self._stft.size), np.float32)
        parts = taps.reshape(*taps.shape[:2], PARTITIONS, -1)[:, :, :-1]
        padded[..., : self._stft.hop] = parts * np.float32(self._stft.size**0.5)
        return cast(Spectra, np.fft.rfft(padded, norm="ortho"))


@kernel
def _convolve(filters: Spectra, past: Spectra, latest: int, voices: Spectra) -> None:
    channels, partitions, bins = past.shape
    for voice in range(len(voices)):
        for channel in range(channels):
            for age in range(partitions):
                response, frame = filters[voice, channel, age], past[channel, (latest + age) % partitions]
                for k in range(bins):
                    voices[voice, k] += response[k] * frame[k]


class Learner:
    """Independent vector analysis on the last frames that each voice led.

    A frame replaces only one led by the same voice, so whoever falls silent is remembered, and keeps an output.
    """

    def __init__(self, size: int, rate: int, channels: int, speakers: int) -> None:
        self._stft, steps = Stft.hann(size, size // HOPS_PER_LESSON, power=0.5), size // (2 * WIDTH)
        edges = [0, *range(LOW_STEPS, steps, TREBLE_STEPS), steps][: TREBLE_BANDS + 2]
        self._bands = [
            _Band(Bands(self._stft, stop - start, start * WIDTH), channels, speakers)
            for start, stop in itertools.pairwise(edges)
        ]
        self._speech = slice(math.ceil(SPEECH_HZ / rate * size / edges[1]))  # lanes of the lowest band
        self._energies = np.zeros((speakers * FRAMES_PER_VOICE, channels))
        self._responses = np.zeros((speakers, channels, self._stft.bins), np.complex64)
        self._next = np.zeros(speakers, int)
        self._lessons, self._level = 0, 0.0
        self._recent = deque([0.0], maxlen=12)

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
        scale = 1 / (energy + self._level)
        self._remember((frame - frame.mean(axis=1, keepdims=True)) * np.float32(scale**0.5), energies * scale)
        self._fit()
        if self._lessons < LESSONS_PER_CHANNEL * len(frame):
            return None
        return cast(Floats, np.fft.irfft(self._responses * np.float32(self._stft.size**-0.5), norm="ortho"))

    def _remember(self, frame: Floats, energies: Doubles) -> None:
        spectra, low = self._stft.transform(frame[:, None]), self._bands[0]
        voice = low.demixer.powers(low.bands.packed(spectra))[..., self._speech].sum(axis=(0, 1, 3)).argmax()
        slot = voice * FRAMES_PER_VOICE + self._next[voice]
        self._next[voice] = (self._next[voice] + 1) % FRAMES_PER_VOICE
        self._energies[slot] = energies
        for band in self._bands:
            band.x[:, slot] = band.bands.packed(spectra)[:, 0]

    def _fit(self) -> None:
        totals, (low, *treble) = self._energies.sum(axis=0), self._bands
        reference = int(np.argmax(totals > 1e-9 * totals.max()))
        powers, total = low.powers()
        overall = (powers / total).mean(axis=0)[..., self._speech].mean(axis=-1)  # (frames, voices)
        low.fit(powers, total, overall, reference, self._responses)
        for band in treble[self._lessons % TREBLE_BANDS :][:1]:
            band.fit(*band.powers(), overall, reference, self._responses)
        self._lessons += 1


class _Band:
    """The remembered frames of some bins, and their demixing matrices."""

    def __init__(self, bands: Bands, channels: int, speakers: int) -> None:
        self.bands, self.demixer = bands, Demixer(bands.steps, channels, speakers)
        self.x = np.zeros((bands.steps, speakers * FRAMES_PER_VOICE, 2, channels, WIDTH), np.float32)
        self._spares, self._pairs = deque(range(speakers, channels)), deque(itertools.combinations(range(speakers), 2))

    def powers(self) -> tuple[Floats, Floats]:
        """The outputs' powers, and their sum."""
        powers = self.demixer.powers(self.x)
        np.minimum(powers, 1e6, out=powers)  # a new frame may be loud in a bin that was empty
        return powers, np.einsum("stnl->stl", powers)[:, :, None] + np.float32(1e-3)

    def fit(self, powers: Floats, total: Floats, overall: Floats, reference: int, responses: Spectra) -> None:
        """Improve the matrices, given each voice's `overall` share of each frame, and fill in these bins' `responses`.

        First the bins in which one pair of outputs have traded voices are put right.
        """
        if self._spares:  # a dead or copied channel leaves an empty output, which is no voice's
            for voice, empty in enumerate(powers.mean(axis=1).swapaxes(0, 1) < 0.01):
                self.demixer.swap(voice, self._spares[0], empty)
            self._spares.rotate(-1)
        if self._pairs:
            i, j = self._pairs[0]
            self._pairs.rotate(-1)
            lead = overall[:, i] - overall[:, j]
            lead -= lead.mean()
            traded = lead @ ((powers[:, :, i] - powers[:, :, j]) / total[:, :, 0]) < -SWAP_SLOPE * (lead @ lead)
            if traded.any():
                self.demixer.swap(i, j, traded)
                steps, lanes = np.nonzero(traded)
                powers[steps, :, i, lanes], powers[steps, :, j, lanes] = (
                    powers[steps, :, j, lanes],
                    powers[steps, :, i, lanes],
                )
        variances = smooth(powers)
        variances += (np.float32(SHARED_VARIANCE) * overall[..., None]).repeat(WIDTH, axis=-1) * total
        self.demixer.improve(self.x, variances, reference)
        # The filters are packed with voices in the place of frames, and an output is their conjugate times x.
        bins = np.empty((self.x.shape[3], len(responses), self.bands.steps * WIDTH), np.complex64)
        unpack(self.demixer.filters, bins)
        responses[..., self.bands.first :][..., : bins.shape[2]] = bins.swapaxes(0, 1).conj()
