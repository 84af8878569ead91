"""An offset, drift or rumble that outweighs the speech. Methods judge levels against the whole, and would erase it."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.resample import resample
from unbabble.dsp.stft import fast_size

LOW_RATE = 400
# Hz, from all of it removed to none. The second band nears the deepest voices, so it goes only if it must.
BANDS = ((10.0, 25.0), (65.0, 85.0))
OUTWEIGHS = 2.0  # times the power of the rest
EDGE_SECONDS = 0.25


def subtract_rumble(audio: Floats, rate: int) -> bool:
    """Take it out of (samples,) in place, with no shift of phase. Returns whether there was any."""
    edge = round(EDGE_SECONDS * rate)
    if len(audio) <= edge or not _is_bottom_heavy(audio, rate):
        return False
    audio -= audio.mean()
    if not _is_bottom_heavy(audio, rate):
        return True
    # Mirrored through its ends, so that the filter meets no step there.
    padded = np.pad(audio, edge, "reflect", reflect_type="odd")
    slow = resample(padded, rate, LOW_RATE)
    size = 1 << len(slow).bit_length()
    spectrum, hertz = np.fft.rfft(slow, size), np.fft.rfftfreq(size, 1 / LOW_RATE)
    for band in BANDS:
        low = np.fft.irfft(spectrum * (1 + np.cos(np.interp(hertz, band, (0, np.pi)))) / 2)[: len(slow)]
        audio[:] = padded[edge:-edge] - resample(low.astype(np.float32), LOW_RATE, rate)[edge : edge + len(audio)]
        if not _is_bottom_heavy(audio, rate):
            break
    return True


def _is_bottom_heavy(audio: Floats, rate: int) -> bool:
    step = rate // (2 * LOW_RATE)
    means = audio[: len(audio) // step * step].reshape(-1, step) @ np.full(step, 1 / step, np.float32)
    size = fast_size(len(means))
    spectrum = np.fft.rfft(means[:size], norm="ortho")[: round(BANDS[-1][0] * size * step / rate)]
    low = (2 * np.vdot(spectrum, spectrum).real - abs(spectrum[0]) ** 2) / size
    return bool(low > OUTWEIGHS * (np.dot(audio, audio) / len(audio) - low))
