"""Puts back the sounds of people that the guided network was unsure of and removed: breaths, shouts, some song.

A second, small network says whether a sound is a person's. Its word counts for more where the guided network was in
doubt, and where the sound stands out from the noise that lay under the speech nearby. It counts for less where it does
not, as with a siren that goes on and on. What is put back is cleaned of steady noise only.
"""

import numpy as np

from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.compiled import kernel
from unbabble.models.guided.layout import BINS, POWER_FLOOR, framing
from unbabble.models.layers import ONE, running_mean, sigmoid
from unbabble.models.speaker import network
from unbabble.models.speaker.layout import HOPS, PERSON, RATE, WORDLESS

LOWEST_BIN = 4  # 80 Hz
BRIEF_FRAMES, NEARBY_FRAMES, EVENT_FRAMES, BACKGROUND_FRAMES = 3, 12, 20, 400  # time constants
ENOUGH_SPEECH = 0.06  # the share of frames from which the noise under speech is known
STANDS_OUT = 11.0  # dB over that noise, at one standard deviation above its mean
DECIBELS_PER_LOGIT, LEAST_BIAS, MOST_BIAS = 2.0, -8.0, 0.5
HOPELESS = -3.5  # a bias that hardly any sound overcomes, so that the detector need not run
OVERSUBTRACTION, LEAST_GAIN = 3.0, 0.12
# The guided network's doubt adds to the logit, from where it grants someone's presence about a fifth.
DOUBT_WEIGHT, DOUBT_FROM, DOUBT_RANGE = 2.0, -1.5, (0.02, 0.6)
SURELY_NOISE = -3.2  # the wordless logit under which the second network's word counts threefold
CLEAR_SPEECH = 1.0  # its logit from which it heard words, and so removed what lay under them
NO_PERSON, SURE_SPEECH = -2.6, 3.5  # the two networks' logits under which a loud sound goes
STEEPNESS = 5.0
STREAM_BIAS = np.float32(-1.8)  # the causal network keeps more by itself
WINDOW_FRAMES, LOOK_FRAMES = 64, 6  # in a stream, the detector hears so many frames, so often


def as_audio(spectra: Spectra, lookahead: bool) -> Floats:
    """The loudest channel of (channels, frames, bins) at `RATE`, with a hop of samples for each frame."""
    low = spectra[:, :, :BINS]
    channel = np.abs(low[:, ::4]).sum(axis=(1, 2)).argmax() if len(low) > 1 else 0
    return framing(RATE, lookahead).inverse(low[channel], 1 << 30)


class Rescue:
    """One run over one recording: a stretch with look-ahead, or else a frame at a time."""

    def __init__(self, lookahead: bool) -> None:
        self._lookahead, self._limits = lookahead, network.shipped("presence").thresholds
        self._states = np.zeros(3, np.float32), np.zeros(2, np.float32), np.zeros(4, np.float32)
        self._noise, self._power = np.zeros(BINS + 2, np.float32), np.zeros(BINS + 1, np.float32)
        self._recent: list[Spectra] = []
        self._logits, self._age = np.full((1, 3), -9, np.float32), LOOK_FRAMES

    def __call__(self, spectra: Spectra, kept: Spectra, speech: Floats, crowding: Floats) -> None:
        """Change `kept` in place. `speech` is the network's logit, and `crowding` how far it is removing a talker."""
        bias, talk, fallen = _weigh(spectra, kept, speech, *self._states, self._lookahead)
        stands_out = bias > 0
        bias = _with_doubt(bias, talk, speech, crowding)
        if not self._lookahead:
            bias += STREAM_BIAS
        worth_asking = (bias > HOPELESS) & fallen
        if self._lookahead:
            if not worth_asking.any():
                return
            logits = network.presence(np.pad(as_audio(spectra, True), (RATE // 50, RATE // 25))).repeat(HOPS, axis=0)
            logits = running_mean(logits, np.zeros(logits.shape[1] + 1, np.float32), EVENT_FRAMES, True)
        else:
            logits = self._look(spectra, bool(worth_asking[0]))
        limits = self._limits["person"], self._limits["wordless"]
        weights = _weights(logits[: len(bias)], bias, np.maximum(talk, crowding), *limits)
        if self._lookahead:
            _take_noise(kept, logits, speech, stands_out)
        _restore(spectra, kept, weights, self._noise, self._power, self._lookahead)

    def _look(self, frame: Spectra, worth_asking: bool) -> Floats:
        self._recent, self._age = [*self._recent[1 - WINDOW_FRAMES :], frame[:, :, :BINS].copy()], self._age + 1
        if worth_asking and self._age >= LOOK_FRAMES and len(self._recent) > LOOK_FRAMES:
            latest = network.presence(as_audio(np.concatenate(self._recent, axis=1), False))[-5:]
            self._logits, self._age = latest.mean(axis=0, keepdims=True), 0
        return self._logits if self._age < 4 * LOOK_FRAMES else self._logits - 9


@kernel
def _weigh(
    spectra: Spectra, kept: Spectra, speech: Floats, brief: Floats, nearby: Floats, lasting: Floats, lookahead: bool
) -> tuple[Floats, Floats, np.ndarray]:
    """For each frame: what standing out adds to the detector's logit, whether there is talk, and if much was taken."""
    frames = len(speech)
    powers, talking = np.full((frames, 2), POWER_FLOOR, np.float32), np.empty((frames, 1), np.float32)
    for t in range(frames):
        whole = taken = np.float32(0)
        for channel in range(len(kept)):
            heard, own = spectra[channel, t], kept[channel, t]
            for k in range(LOWEST_BIN, BINS):
                rest = heard[k] - own[k]
                whole += heard[k].real * heard[k].real + heard[k].imag * heard[k].imag
                taken += rest.real * rest.real + rest.imag * rest.imag
        powers[t, 0] += whole
        powers[t, 1] += taken + np.float32(1e-5) * whole
        talking[t, 0] = sigmoid(speech[t])
    powers, evidence = running_mean(powers, brief, BRIEF_FRAMES, lookahead), np.empty((frames, 3), np.float32)
    for t in range(frames):
        evidence[t, 0] = sigmoid(speech[t] - np.float32(3)) * min(
            ONE, np.float32(2) * max(0, ONE - powers[t, 1] / powers[t, 0])
        )
        level = np.log10(powers[t, 1])
        evidence[t, 1], evidence[t, 2] = evidence[t, 0] * level, evidence[t, 0] * level * level
    evidence, talk = (
        running_mean(evidence, lasting, BACKGROUND_FRAMES, lookahead),
        running_mean(talking, nearby, NEARBY_FRAMES, lookahead),
    )
    bias, fallen = np.empty(frames, np.float32), np.empty(frames, np.bool_)
    for t in range(frames):
        mean, square = evidence[t, 1] / (evidence[t, 0] + 1e-20), evidence[t, 2] / (evidence[t, 0] + 1e-20)
        excess = 10 * (np.log10(powers[t, 1]) - mean - np.sqrt(max(0, square - mean * mean)))
        bias[t] = min(1, evidence[t, 0] / ENOUGH_SPEECH) * min(
            MOST_BIAS, max(LEAST_BIAS, (excess - STANDS_OUT) / DECIBELS_PER_LOGIT)
        )
        fallen[t] = powers[t, 1] > 0.1 * powers[t, 0] and powers[t, 0] > 100 * POWER_FLOOR
    return bias, talk[:, 0].copy(), fallen


def _take_noise(kept: Spectra, logits: Floats, speech: Floats, stands_out: np.ndarray) -> None:
    """The reverse: a loud sound that is surely no person's goes, where the guided network let it by in doubt."""
    sure = np.clip(2 * (NO_PERSON - logits[: len(speech), PERSON]), 0, 1) * np.clip(SURE_SPEECH - speech, 0, 1)
    kept *= (1 - sure * stands_out)[:, None]


@kernel
def _with_doubt(bias: Floats, talk: Floats, speech: Floats, crowding: Floats) -> Floats:
    for t in range(len(bias)):
        share = min(max(talk[t], DOUBT_RANGE[0]), DOUBT_RANGE[1])
        doubt = DOUBT_WEIGHT * (1 - crowding[t]) * (np.log(share / (1 - share)) - DOUBT_FROM)
        doubt = min(doubt, max(0, doubt - DOUBT_WEIGHT * (MOST_BIAS - bias[t])))  # only for what stands out
        bias[t] += doubt - DOUBT_WEIGHT * max(0, speech[t] - CLEAR_SPEECH)
    return bias


@kernel
def _weights(logits: Floats, bias: Floats, talk: Floats, person_from: float, wordless_from: float) -> Floats:
    """Amid talk there is always a person, so only a wordless sound counts there."""
    weights = np.empty(len(bias), np.float32)
    for t in range(len(bias)):
        anyone = logits[t, PERSON] - person_from - 8 * max(0, talk[t] - 0.2)
        wordless = logits[t, WORDLESS] - wordless_from + 2 * min(0, logits[t, WORDLESS] - SURELY_NOISE)
        weights[t] = sigmoid(np.float32(STEEPNESS * (max(anyone, wordless) + bias[t])))
    return weights


@kernel
def _restore(
    spectra: Spectra, kept: Spectra, weights: Floats, noise_state: Floats, state: Floats, lookahead: bool
) -> None:
    """Raise each bin towards what a Wiener filter for the steady noise would leave of it."""
    frames = len(weights)
    power, evidence = np.zeros((frames, BINS), np.float32), np.full((frames, BINS + 1), POWER_FLOOR, np.float32)
    for t in range(frames):
        for channel in range(len(kept)):
            heard, own = spectra[channel, t], kept[channel, t]
            for k in range(BINS):
                rest = heard[k] - own[k]
                power[t, k] += heard[k].real * heard[k].real + heard[k].imag * heard[k].imag
                evidence[t, k] += rest.real * rest.real + rest.imag * rest.imag
        share = (ONE - weights[t]) ** 4
        for k in range(BINS):
            evidence[t, k] = share * np.log(evidence[t, k])
        evidence[t, BINS] = share
    evidence, power = (
        running_mean(evidence, noise_state, BACKGROUND_FRAMES, lookahead),
        running_mean(power, state, 1, lookahead),
    )
    for t in range(frames):
        if weights[t] > 0.003:
            known = np.float32(OVERSUBTRACTION * min(1, evidence[t, BINS] / 0.15) ** 2)
            for k in range(LOWEST_BIN // 2 + 1, BINS):
                noise = known * np.exp(evidence[t, k] / (evidence[t, BINS] + np.float32(1e-20)))
                gain = weights[t] * max(np.float32(LEAST_GAIN), ONE - noise / (power[t, k] + np.float32(POWER_FLOOR)))
                for channel in range(len(kept)):
                    kept[channel, t, k] += gain * (spectra[channel, t, k] - kept[channel, t, k])
