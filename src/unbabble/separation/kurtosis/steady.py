"""The default step rule of the kurtosis method.

It climbs the paper's gradient (equation 17), and changes what stops that from converging:

- It learns from the slope of the sound, divided by its own envelope. Every syllable then counts alike, at any level.
- The gradient is multiplied by R⁻¹, so that the speed does not depend on the mixing matrix.
- W's outputs are kept uncorrelated, so that no two of them can settle on one voice.
- The voices come from an average of the mixing columns that W implies: a long one while they only jitter, a short one
  once they move, and none while their voice is silent.
"""

from typing import NamedTuple

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.separation.microphones import RATE, Doubles

# Time constants, in seconds
STEP_TIME = 0.35  # 1 / μ
CORRELATION_TIME = 0.22  # 1 / (1 - λ)
ENVELOPE_TIME, LEVEL_TIME = 0.005, 2.0
AVERAGE_TIME = 4.0  # at its longest
TICK = 0.002  # between updates of W, whose gradient is gathered from every sample
TICKS_PER_SPELL = 50  # between decisions on who speaks

PAUSE = 0.02  # of the usual power; sound below it teaches little
HASTE = 1500.0  # how much the average shortens for each unit of leak that a column's move implies
SPEECH_KURTOSIS = 4  # above which an output holds speech: surely so from one more. Steady noise has 3
FAINT = 0.005  # of the loudest output's power; a weaker one may hold only the others' leak
FADE = 1e-3  # taken from each output's sureness in each spell, so that it reaches 0 in a pause
DAMPING = 10  # shortens a step whose gradient is large, as after a bang
TRADED = 2  # how many times better two rows of W must fit each other's voices to be swapped
LOADING = 1e-5  # on R's diagonal, which keeps it invertible with dead or copied channels
DEAD = 1e-9  # of R's trace; a channel with less cannot be the reference
ENVELOPE, LEVEL, HEARD, OPEN, SAMPLES = range(5)  # places in `State.levels`


class State(NamedTuple):
    """Everything that the rule remembers. The kernels change it in place."""

    w: Doubles  # (outputs, mics); quick, and with outputs of unit power
    correlation: Doubles  # R, with trace 1
    gradient: Doubles  # since the last tick
    output: Doubles  # gives the voices as the first live channel has them
    past: Doubles  # the last samples, for the slope
    moments: Doubles  # (2, outputs): the second and fourth of W's outputs in this spell
    levels: Doubles
    columns: Doubles  # (outputs, mics): each voice's averaged gains, of unit length
    ages: Doubles  # for how many seconds each voice has been heard
    voiced: Doubles  # how surely each output held speech in the last spells


class Steady:
    """The rule's state and settings. `step` is μ and `forgetting` is λ, or None for what suits the rate."""

    def __init__(self, rate: int, start: Doubles, step: float | None, forgetting: float | None) -> None:
        outputs, mics = start.shape
        # The nudge parts equal rows, and frees one that starts on a dead channel.
        nudge = 1e-3 * np.cos(np.outer(range(1, outputs + 1), range(mics)))
        w = start / np.linalg.norm(start, axis=1, keepdims=True) + nudge
        columns = np.linalg.pinv(w).T.copy()
        self.state = State(
            w=w,
            correlation=np.eye(mics) / mics,
            gradient=np.zeros_like(w),
            output=start.copy(),
            past=np.zeros((max(1, round(rate / RATE)), mics)),
            moments=np.zeros((2, outputs)),
            levels=np.zeros(5),
            columns=columns / np.linalg.norm(columns, axis=1, keepdims=True),
            ages=np.zeros(outputs),
            voiced=np.zeros(outputs),
        )
        self._rate = float(rate)
        self._step = 1 / (STEP_TIME * rate) if step is None else float(step)
        self._forget = 1 / (CORRELATION_TIME * rate) if forgetting is None else 1 - float(forgetting)

    def run(self, x: Floats, y: Floats) -> None:
        """Fill `y` with the outputs for `x`."""
        _run(x, y, self.state, self._rate, self._step, self._forget)


@kernel
def _run(x: Floats, y: Floats, state: State, rate: float, step: float, forget: float) -> None:
    w, correlation, gradient, output, past, moments, levels, _, _, _ = state
    outputs, mics = w.shape
    slope, out = np.zeros(mics), np.zeros(outputs)
    work = np.zeros((3, max(outputs, mics), max(outputs, mics)))
    tick, count = len(past) * int(TICK * rate / len(past)), int(levels[SAMPLES])
    for n in range(x.shape[1]):
        power, top, slot = 1e-60, 0.0, count % len(past)
        for i in range(mics):
            slope[i], past[slot, i] = x[i, n] - past[slot, i], x[i, n]
        for row in range(outputs):
            voice = out[row] = 0.0
            for i in range(mics):
                voice += output[row, i] * x[i, n]
                out[row] += w[row, i] * slope[i]
            y[row, n] = voice
            power += out[row] * out[row] / outputs
            top = max(top, abs(out[row]))
        levels[ENVELOPE] += (power - levels[ENVELOPE]) / (ENVELOPE_TIME * rate)
        levels[LEVEL] += (levels[ENVELOPE] - levels[LEVEL]) / (LEVEL_TIME * rate)
        scale = levels[OPEN] / (levels[ENVELOPE] + PAUSE * levels[LEVEL])
        heard = levels[ENVELOPE] * scale
        levels[HEARD] += heard
        for i in range(mics):  # equation 16
            for j in range(mics):
                correlation[i, j] += forget * (scale * slope[i] * slope[j] - heard * correlation[i, j])
        for row in range(outputs):
            square = out[row] * out[row]
            moments[0, row] += square
            moments[1, row] += square * square if abs(out[row]) == top else 0.0  # a leak must not pass for speech
            for i in range(mics):  # equation 17 with p = 1; its second term would only rescale the row
                gradient[row, i] += scale * scale * square * out[row] * slope[i]
        count += 1
        if count % tick == 0:
            if levels[HEARD] > 1e-3:
                _step(state, work, step)
                _average(state, work, levels[HEARD] / rate)
            levels[HEARD] = 0.0
        if count == tick * TICKS_PER_SPELL:
            _detect_speech(state, work, count)
            count = 0
    levels[SAMPLES] = count


@kernel
def _detect_speech(state: State, work: Doubles, samples: int) -> None:
    """Decide which outputs held speech in the last spell."""
    moments, (outputs, mics), loudest = state.moments, state.w.shape, 1e-50
    _product(state.w, state.correlation, work[0], outputs, mics, mics)
    _product(work[0], work[0], work[1], outputs, outputs, mics)
    for row in range(outputs):
        loudest = max(loudest, work[1, row, row] * moments[0, row])
    state.levels[OPEN] = 0.0
    for row in range(outputs):
        kurtosis = samples * moments[1, row] / (moments[0, row] ** 2 + 1e-80)
        loudness = work[1, row, row] * moments[0, row] / (FAINT * loudest)
        sureness = min(max(kurtosis - SPEECH_KURTOSIS, 0.0), 1.0) * min(loudness * loudness, 1.0)
        state.voiced[row] = max(state.voiced[row] / 2 - FADE, sureness)
        state.levels[OPEN] = max(state.levels[OPEN], state.voiced[row])
        moments[0, row] = moments[1, row] = 0.0


@kernel
def _step(state: State, work: Doubles, step: float) -> None:
    """Step along the gradient times R⁻¹, then pull W's outputs towards unit power and no correlation."""
    w, correlation, gradient = state.w, state.correlation, state.gradient
    outputs, mics = w.shape
    first, second, third, total = work[0], work[1], work[2], 0.0
    for i in range(mics):
        total += correlation[i, i]
    for i in range(mics):  # only the shape of R matters, and its size would drift
        correlation[i, i] += 1e-8 * correlation[i, i] + 1e-14
        for j in range(mics):
            first[i, j] = correlation[i, j] = correlation[i, j] / total
        first[i, i] += LOADING * first[i, i] + 1e-10
    _product(gradient, w, second, outputs, outputs, mics)
    _divide(gradient, first, outputs, mics)
    for row in range(outputs):
        for i in range(mics):
            w[row, i] += step / (1 + DAMPING * step * abs(second[row, row])) * gradient[row, i]
            gradient[row, i] = 0.0
    _product(w, correlation, first, outputs, mics, mics)
    _product(first, w, second, outputs, outputs, mics)
    for row in range(outputs):
        for i in range(mics):
            third[row, i] = w[row, i] = w[row, i] / np.sqrt(second[row, row])
    for row in range(outputs):
        for other in range(outputs):
            likeness = second[row, other] / np.sqrt(second[row, row] * second[other, other]) if other != row else 0.0
            for i in range(mics):
                w[row, i] -= likeness / max(2, outputs) * third[other, i]


@kernel
def _average(state: State, work: Doubles, passed: float) -> None:
    """Move the columns of voices that speak towards R Wᵀ, and invert them into `output`."""
    w, correlation, columns = state.w, state.correlation, state.columns
    outputs, mics = w.shape
    implied, gram, spare = work[0], work[1], work[2]
    _product(w, correlation, implied, outputs, mics, mics)
    _product(implied, state.output, gram, outputs, outputs, mics)
    for row in range(outputs):  # in a pause W's rows may trade places, and the voices must not
        for other in range(row):
            if abs(gram[row, other] * gram[other, row]) > TRADED * abs(gram[row, row] * gram[other, other]):
                for i in range(mics):
                    w[row, i], w[other, i] = w[other, i], w[row, i]
                return
    _product(implied, implied, gram, outputs, outputs, mics)
    _product(implied, columns, spare, outputs, outputs, mics)
    for row in range(outputs):
        for i in range(mics):
            implied[row, i] = implied[row, i] / np.copysign(np.sqrt(gram[row, row]), spare[row, row]) - columns[row, i]
    _product(implied, w, spare, outputs, outputs, mics)
    for row in range(outputs):
        heard, leak, length = passed * state.voiced[row], 0.0, 0.0
        state.ages[row] = min(state.ages[row] + heard, 2 * AVERAGE_TIME)
        for other in range(outputs):
            leak += spare[row, other] ** 2 * gram[row, row]
        for i in range(mics):
            columns[row, i] += min(1.0, heard * (2 / (state.ages[row] + 1e-3) + HASTE * leak)) * implied[row, i]
            length += columns[row, i] ** 2
        for i in range(mics):
            columns[row, i] /= np.sqrt(length)
    _product(columns, columns, gram, outputs, outputs, mics)
    for row in range(outputs):
        gram[row, row] += 1e-11
        for i in range(mics):
            spare[i, row] = columns[row, i]
    _divide(spare, gram, mics, outputs)
    reference = 0
    while reference < mics - 1 and correlation[reference, reference] < DEAD:
        reference += 1
    for row in range(outputs):
        for i in range(mics):
            state.output[row, i] = columns[row, reference] * spare[i, row]


@kernel
def _product(first: Doubles, second: Doubles, out: Doubles, rows: int, columns: int, length: int) -> None:
    """out = first @ second.T, over the given sizes."""
    for i in range(rows):
        for j in range(columns):
            total = 0.0
            for k in range(length):
                total += first[i, k] * second[j, k]
            out[i, j] = total


@kernel
def _divide(rows: Doubles, system: Doubles, count: int, size: int) -> None:
    """rows = rows @ inv(system), by Gauss-Jordan elimination. The positive definite `system` is used up."""
    for i in range(size):
        for j in range(size):
            factor = system[j, i] / system[i, i] if j != i else 0.0
            for k in range(size):
                system[j, k] -= factor * system[i, k]
            for row in range(count):
                rows[row, j] -= factor * rows[row, i]
    for i in range(size):
        for row in range(count):
            rows[row, i] /= system[i, i]
