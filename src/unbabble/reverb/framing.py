"""The frames in which the echo is measured and predicted. They last as long at any rate, so bins lie 21 Hz apart."""

from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.stft import Stft, fast_size

HOP, FRAME = 0.015, 0.048  # seconds
DELAY = 4  # frames. Frames overlap, so this keeps the direct sound and the 50 ms after it, which help a listener.
SPEECH = slice(8, 200)  # the bins in which the room is measured: 170 Hz to 4.2 kHz


def framing(rate: int) -> Stft:
    return Stft.hann(WIDTH * fast_size(round(rate * FRAME / WIDTH, 6)), round(rate * HOP))
