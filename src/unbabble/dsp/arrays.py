"""Array types, the limits on input, and the checks that every public call makes."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unbabble.errors import UnbabbleError

Floats = NDArray[np.float32]
Spectra = NDArray[np.complex64]

MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 64
MAX_PEAK = 1e10  # above 32-bit integers cast to float, and low enough for float32 to hold its square


def check_rate(rate: float) -> int:
    """Return the sample rate as an integer, or refuse it."""
    if not isinstance(rate, Real) or not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise UnbabbleError(f"the sample rate is {rate!r}; give a whole number of Hz from {MIN_RATE} to {MAX_RATE}")
    return int(rate)


def check_strength(strength: float) -> float:
    """Return the share of the unwanted sound to remove, or refuse it."""
    if not isinstance(strength, Real) or not 0 <= strength <= 1:
        raise UnbabbleError(f"the strength is {strength!r}; give a number from 0 (no change) to 1 (full)")
    return float(strength)


def check_method(method: str, known: Collection[str]) -> None:
    """Refuse a method name that the job does not have."""
    if method not in known:
        raise UnbabbleError(f"there is no method {method!r}; choose one of {', '.join(known)}")


def check_samples(audio: Floats) -> None:
    """Refuse NaN, infinity and absurd values in (channels, samples), saying where the first one is."""
    if audio.size and not -MAX_PEAK <= audio.min() <= audio.max() <= MAX_PEAK:
        sample, channel = np.argwhere(~(np.abs(audio.T) <= MAX_PEAK))[0]
        raise UnbabbleError(
            f"the audio holds {audio[channel, sample]} at sample {sample} of channel {channel + 1}; "
            "samples must be finite, with full scale at 1"
        )


def as_array(audio: Any) -> NDArray[Any]:
    """Any array, list or PyTorch tensor as NumPy's. A tensor may need gradients, lie on a GPU or be in bfloat16."""
    try:
        if hasattr(audio, "detach"):
            audio = audio.detach().cpu()
            audio = audio.float() if audio.is_floating_point() else audio
        array = np.asarray(audio)
        return array.astype(np.float32) if array.dtype.name == "bfloat16" else array  # as JAX gives it
    except (TypeError, ValueError, RuntimeError) as error:
        raise UnbabbleError(f"audio cannot be made into an array ({error}); give a NumPy array of samples") from error


def as_block(audio: ArrayLike) -> Floats:
    """Return finite float32 (channels, samples), of any length. Integers are scaled so that full scale is 1."""
    array = as_array(audio)
    if array.dtype.kind not in "fiu":
        raise UnbabbleError(f"audio must be an array of real numbers, not {array.dtype}; unbabble.read opens files")
    if array.ndim not in (1, 2):
        raise UnbabbleError(f"audio has the shape {array.shape}; give (samples,) or (channels, samples)")
    array = np.atleast_2d(array)
    if not 1 <= len(array) <= MAX_CHANNELS:
        raise _transposed(array.shape)
    if array.dtype.kind == "f":
        block = np.ascontiguousarray(array, np.float32)
    else:
        # Python's integers arrive as int64, which no recorder writes: they are taken as 16-bit samples.
        full_scale = 2.0 ** (15 if array.itemsize == 8 else 8 * array.itemsize - 1)
        block = array.astype(np.float32, order="C") / np.float32(full_scale) - (array.dtype.kind == "u")
    check_samples(block)
    return block


def as_channels(audio: ArrayLike) -> Floats:
    """Return a whole recording as `as_block` does, refusing one that is empty or looks transposed."""
    array = as_array(audio)
    if not array.size:
        raise UnbabbleError("the audio has no samples")
    block = as_block(array)
    if len(block) > block.shape[1]:
        raise _transposed(block.shape)
    return block


def runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The (start, stop) of each stretch of true flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def dilated(flags: NDArray[np.bool_], radius: int) -> NDArray[np.bool_]:
    """True within `radius` of a true flag."""
    return np.convolve(flags, np.ones(2 * radius + 1, bool))[radius : radius + len(flags)]


def moving_mean(values: Floats, radius: int) -> Floats:
    """Over `radius` to each side, with zeros past the ends."""
    window = np.full(2 * radius + 1, 1 / (2 * radius + 1), np.float32)
    return np.convolve(values, window)[radius : radius + len(values)].astype(np.float32)


def bridged(flags: NDArray[np.bool_], longest: float) -> NDArray[np.bool_]:
    """With the gaps between runs filled, up to this length."""
    filled = flags.copy()
    for start, stop in runs(flags).ravel()[1:-1].reshape(-1, 2):
        filled[start:stop] = stop - start <= longest
    return filled


def _transposed(shape: tuple[int, ...]) -> UnbabbleError:
    return UnbabbleError(
        f"audio has the shape {shape}, which reads as {shape[0]} channels (the limit is {MAX_CHANNELS}); "
        "arrays are (channels, samples), so pass audio.T"
    )
