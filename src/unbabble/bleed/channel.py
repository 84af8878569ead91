"""One band of one microphone while its bleed is being found: what is left of it, and how much of that is bleed."""

import numpy as np
from numpy.typing import NDArray

from unbabble.bleed import powers
from unbabble.bleed.powers import TINY
from unbabble.bleed.talkers import Flags
from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import WIDTH

Series = NDArray[np.floating]  # one value for each frame

INDEPENDENT = 0.4  # what one frame is worth as evidence, since frames overlap
FIRST_LEAKAGE = 0.15  # of the bleed, assumed to be left before anything is fitted
RING = 0.3  # per frame, by which the residual outlasts the bleed
USUAL_REACH = 24  # frames, 1.5 s, over which the usual leakage is taken
STANDS_OUT = 12  # the factor over the usual leakage at which a frame is as likely to hold the owner as not
DEEPEST = 6  # the factor by which the usual leakage may exceed that of the best-cancelled bins
WORST_LEAKAGE = 0.3  # where more than this is usually left, it is the owner who never pauses
OVERSUBTRACTION = 5  # how much more is suppressed in a frame that holds no owner
GAIN_REACH = 10  # frames over which a gain that differs from 1 must do so
GAIN_PSEUDOCOUNT = 10  # added to a frame's evidence, so that one with little bleed keeps a gain of 1
GAIN_RANGE = (0.01, 10)  # from a closed gate to a fader at +20 dB
CLEAR = 3  # the factor over the noise from which a bin counts as sound
ACTIVE_BINS = 0.1  # the share of such bins from which a frame does
ALONE_THOUGH_TALKING = 0.1  # how likely a frame is to hold bleed alone, though its level says that the owner talks
AUDIBLE = 0.7  # the voice's power over that of residual and noise, from which its bleed is looked for

_ONES = np.ones(WIDTH, np.float32)


class Channel:
    """Arrays are laid out as in `filters` and `powers`."""

    def __init__(self, heard: Floats, owner_talks: Flags) -> None:
        self.heard, self.owner_talks = heard, owner_talks
        self.gain = np.ones(heard.shape[1], np.float32)  # on the bleed in each frame: a fader, gate or compressor
        self.error = heard.copy()  # heard / gain, less the bleed
        self.error_power = np.square(heard[:, :, 0]) + np.square(heard[:, :, 1])
        self.present = _mean(self.error_power) > 0
        self.input_power = np.empty_like(self.error_power)  # smoothed
        powers.smooth(self.error_power, 0.0, self.input_power)
        self.smoothed = self.input_power.copy()  # `error_power`, smoothed
        self.leakage = np.full_like(self.smoothed, FIRST_LEAKAGE)  # the share of the bleed's power that is left
        self.residual = np.zeros_like(self.smoothed)  # the power of the bleed that is left
        self.noise = np.empty_like(self.smoothed)
        self.find_noise()
        clear = self.input_power > CLEAR * self.noise  # so that hum or an offset, however strong, does not count
        self.level = _mean(self.error_power * clear)
        self.active = (_mean(clear.astype(np.float32)) > ACTIVE_BINS) & (self.level > 0)

    def find_noise(self) -> None:
        solid = np.convolve(~self.present, np.ones(9))[4:-4] == 0  # frames near digital silence are too quiet
        powers.noise_floor(self.smoothed, solid if solid.any() else self.present, self.noise)

    def weights(self, least: Series) -> Floats:
        """The inverse of the owner's power, with `least` added to it, for fitting filters to `error`."""
        weights: Floats = self.smoothed + _across(least + TINY)
        np.divide(_across(INDEPENDENT * self.present * self.gain**2), weights, out=weights)
        return weights

    def assess(self, weights: Floats) -> None:
        """After new filters: follow the gain, and estimate the residual. Overwrites `weights`."""
        gain, bleed = self._fit_gain(weights), weights
        powers.change_gain(self.heard, self.error, self.gain, gain, self.error_power, self.residual)
        self.gain = gain
        powers.smooth(self.error_power, 0.0, self.smoothed)
        powers.smooth(self.residual, RING, bleed)
        alone, usual = self._find_owner(bleed)
        powers.bin_leakage(self.smoothed, bleed, self.noise, alone, usual, self.leakage)
        np.multiply(self.leakage, bleed, out=self.residual)
        self.residual *= _across(1 + OVERSUBTRACTION * alone)

    def isolate(self, voice: Floats) -> Flags:
        """Fill `voice` with the owner alone, and return the frames in which there is any."""
        sums = self._sums(2)
        powers.isolate(self.error, self.gain, self.input_power, self.smoothed, self.residual, self.noise, voice, sums)
        own, rest = sums @ _ONES
        return np.asarray(own > AUDIBLE * rest)

    def unwanted(self) -> Floats:
        """The bleed and its residual. The channel is spent afterwards."""
        powers.suppress(
            self.heard,
            self.error,
            self.gain,
            self.input_power,
            self.error_power,
            self.smoothed,
            self.residual,
            self.noise,
        )
        return self.error

    def _fit_gain(self, weights: Floats) -> Floats:
        """Each frame's gain, drawn towards 1 unless nearby frames differ from 1 by more than chance."""
        sums = self._sums(2)
        powers.gain_sums(self.heard, self.error, weights, self.gain, sums)
        pull, evidence = (sums @ _ONES).astype(np.float64)
        pull -= evidence
        chance = 1 / (evidence + GAIN_PSEUDOCOUNT)
        spread = np.maximum(_nearby((pull * chance) ** 2 - 2 * chance, evidence * chance, GAIN_REACH), 0)
        gain: Floats = np.clip(1 + pull * spread / (1 + evidence * spread), *GAIN_RANGE).astype(np.float32)
        return gain

    def _find_owner(self, bleed: Floats) -> tuple[Floats, Floats]:
        """How surely each frame holds bleed alone, and the usual leakage around it.

        What stands out from that leakage, however quiet, is the owner's: this is what keeps breaths and murmurs.
        """
        sums = self._sums(4)
        powers.frame_leakage(self.smoothed, bleed, self.noise, sums)
        unexplained, mass, count, depth = (sums @ _ONES).astype(np.float64) + 1e-9
        leakage = np.maximum(unexplained / mass, 1e-6)
        # Even when two people never pause, some bins hold bleed alone, and they show how well cancelling went.
        logs = np.log(np.minimum(leakage, np.minimum(DEEPEST * count / depth, WORST_LEAKAGE)))
        alone = likely = np.where(self.owner_talks, ALONE_THOUGH_TALKING, 1) * self.present / (1 + (leakage / 2) ** 2)
        for _ in range(2):
            usual = np.exp(_nearby(logs, alone * mass, USUAL_REACH))
            alone = likely / (1 + (leakage / (STANDS_OUT * usual)) ** 2)
        return alone.astype(np.float32), usual.astype(np.float32)

    def _sums(self, count: int) -> Floats:
        return np.zeros((count, len(self.gain), WIDTH), np.float32)


def _mean(values: Floats) -> Floats:
    """Over each frame's bins."""
    return np.asarray(values.mean(axis=0) @ _ONES / WIDTH)


def _across(series: Series) -> Floats:
    """(frames, WIDTH), as NumPy is slow to broadcast along a short last axis."""
    return series.astype(np.float32).repeat(WIDTH).reshape(-1, WIDTH)


@kernel
def _nearby(values: Series, weights: Series, reach: int) -> Series:
    """A weighted mean around each frame, whose weights also fade by e over `reach` frames."""
    fading, means, masses = np.exp(-1 / reach), np.empty(len(values)), np.empty(len(values))
    total = mass = 0.0
    for t in range(len(values)):
        means[t], masses[t] = total, mass  # of the earlier frames
        total, mass = fading * (total + values[t] * (weights[t] + 1e-20)), fading * (mass + weights[t] + 1e-20)
    total = mass = 0.0
    for t in range(len(values) - 1, -1, -1):
        total, mass = fading * total + values[t] * (weights[t] + 1e-20), fading * mass + weights[t] + 1e-20
        means[t] = (means[t] + total) / (masses[t] + mass)
    return means
