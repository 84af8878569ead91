"""P. De Leon and Y. Ma, "Blind Separation of L Sources from M Mixtures of Speech Signals".

A mixture of voices has a lower kurtosis than one voice, so each row of the demixing matrix W climbs the kurtosis of
its output, sample by sample. Equation numbers are the paper's. The default step rule is in `steady`.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, check_rate
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.source import spans
from unbabble.dsp.stream import Copyable, stream_block
from unbabble.errors import UnbabbleError
from unbabble.separation.kurtosis.steady import Steady
from unbabble.separation.microphones import Doubles, Microphones
from unbabble.separation.stretches import STAGE

RULES = ("steady", "plain", "normalised")
PAPER_STEP, PAPER_FORGETTING = 1e-4, 0.99995
FIRST_CORRELATION = 1e-6  # times the identity; the paper gives no R(0), and equation 17 divides by it
WARM_UP_SECONDS = 10


class Kurtosis(Copyable):
    """Adapts W to (channels, samples) blocks, with no delay.

    Args:
        rate: Samples per second.
        channels: M, the number of mixtures.
        speakers: L, the number of outputs.
        rule: "plain" is equation 6, and "normalised" equation 7 as printed; neither fixes an output's level.
            "steady" takes the same gradient, converges at any level, and gives voices as the first channel has them.
        step: μ. By default the paper's for its rules, and one that suits the rate for "steady".
        forgetting: λ, likewise.
        start: W(0), (speakers, channels). By default rows of the identity, and then of equal gains.
    """

    def __init__(
        self,
        rate: int,
        channels: int,
        speakers: int,
        *,
        rule: str = "steady",
        step: float | None = None,
        forgetting: float | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        if rule not in RULES:
            raise UnbabbleError(f"there is no rule {rule!r}; choose one of {', '.join(RULES)}")
        if not (step is None or 0 <= step < np.inf) or not (forgetting is None or 0 < forgetting < 1):
            raise UnbabbleError("give a step from 0 up, and a forgetting factor between 0 and 1")
        usual = np.vstack([np.eye(channels), np.full((speakers, channels), 1 / channels)])[:speakers]
        self._matrix = usual if start is None else np.array(start, np.float64, order="C")
        if self._matrix.shape != usual.shape or not np.isfinite(self._matrix).all() or not self._matrix.any(1).all():
            raise UnbabbleError(f"start must be a finite matrix of the shape {usual.shape}, with no row of zeros")
        self._steady = Steady(check_rate(rate), self._matrix, step, forgetting) if rule == "steady" else None
        self._correlation = FIRST_CORRELATION * np.eye(channels)
        self._settings = (
            float(PAPER_STEP if step is None else step),
            forgetting or PAPER_FORGETTING,
            rule == "normalised",
        )

    @property
    def matrix(self) -> Doubles:
        """W as it is now."""
        return (self._steady.state.output if self._steady else self._matrix).copy()

    def process(self, block: ArrayLike) -> Floats:
        """Return y = W x, (speakers, samples), adapting as it goes."""
        x = stream_block(block, self._matrix.shape[1])
        y = np.empty((len(self._matrix), x.shape[1]), np.float32)
        if self._steady:
            self._steady.run(x, y)
        else:
            _ascend(x, y, self._matrix, self._correlation, *self._settings)
        return y

    def history(self, audio: ArrayLike, every: int) -> Doubles:
        """Process `audio`, and return W after each `every` samples: (times, speakers, channels)."""
        x, matrices = stream_block(audio, self._matrix.shape[1]), []
        for start in range(0, x.shape[1], every):
            self.process(x[:, start : start + every])
            matrices.append(self.matrix)
        return np.array(matrices)


def sir(demixing: ArrayLike, mixing: ArrayLike, *, as_in_paper: bool = False) -> Doubles:
    """Each output's signal-to-interference ratio in dB, from the rows of W A. W may have leading axes.

    The paper sets a row's largest element against its smallest. With three voices that flatters, so by default it is
    set against all the rest.
    """
    powers = np.sort(np.square(np.matmul(demixing, mixing, dtype=np.float64)), axis=-1)
    interference = powers[..., 0] if as_in_paper else powers[..., :-1].sum(axis=-1)
    ratios: Doubles = 10 * np.log10((powers[..., -1] + 1e-300) / (interference + 1e-30 * powers[..., -1] + 1e-300))
    return ratios


def separate_by_kurtosis(mics: Microphones, speakers: int) -> Iterator[Floats]:
    """The voices of a recording. The opening is heard twice, so that it too is separated."""
    kurtosis = Kurtosis(mics.rate, mics.channels, speakers)
    kurtosis.process(
        next(spans(mics.blocks("Finding the voices"), [(0, min(mics.samples, WARM_UP_SECONDS * mics.rate))]))
    )
    for block in mics.blocks(STAGE):
        yield kurtosis.process(block) * mics.levels[0]


@kernel
def _ascend(
    x: Floats, y: Floats, w: Doubles, correlation: Doubles, step: float, forgetting: float, normalised: bool
) -> None:
    outputs, mics = w.shape
    correction, q = np.zeros((outputs, mics)), np.zeros(mics)
    work = np.zeros((3, outputs, outputs))
    for n in range(x.shape[1]):
        for i in range(mics):
            for j in range(mics):  # equation 16
                correlation[i, j] = forgetting * correlation[i, j] + (1 - forgetting) * float(x[i, n]) * float(x[j, n])
        for row in range(outputs):
            out = p = 0.0
            for i in range(mics):  # equation 15
                q[i] = 0.0
                for j in range(mics):
                    q[i] += w[row, j] * correlation[j, i]
                p += q[i] * w[row, i]
                out += w[row, i] * x[i, n]
            y[row, n] = out
            gain = 4 * (out / p) ** 3 if p > 1e-60 else 0.0
            for i in range(mics):  # equations 14 and 17
                correction[row, i] = gain * (p * x[i, n] - out * q[i])
        size = _largest_square(correction, work) if normalised else 1.0  # equation 8
        largest = 0.0
        if size > 0:
            for row in range(outputs):
                for i in range(mics):  # equations 6 and 7
                    w[row, i] += step / size * correction[row, i]
                    largest = max(largest, abs(w[row, i]))
        if largest > 1e12:  # equation 7 can grow without bound, and acts the same at any scale
            for row in range(outputs):
                for i in range(mics):
                    w[row, i] /= largest


@kernel
def _largest_square(c: Doubles, work: Doubles) -> float:
    """The largest eigenvalue of C Cᵀ. Squaring it over and over leaves only the projection onto that eigenvector."""
    rows, total = len(c), 0.0
    for i in range(rows):
        for j in range(rows):
            product = 0.0
            for k in range(c.shape[1]):
                product += c[i, k] * c[j, k]
            work[0, i, j] = work[2, i, j] = product
        total += work[2, i, i]
    if not total > 1e-120:
        return 0.0
    now = 0
    for _ in range(30):
        scale, total = 1 / total, 0.0
        for i in range(rows):
            for j in range(rows):
                product = 0.0
                for k in range(rows):
                    product += work[now, i, k] * work[now, k, j]
                work[1 - now, i, j] = product * scale * scale
            total += work[1 - now, i, i]
        now = 1 - now
        if total > 1 - 1e-6:
            break
    largest = 0.0
    for i in range(rows):
        for j in range(rows):
            largest += work[now, i, j] * work[2, i, j]
    return largest / total
