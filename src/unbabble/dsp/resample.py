"""Changes of sample rate, with the timing kept."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import side_by_side


def resample(audio: Floats, rate: float, new_rate: float) -> Floats:
    """Resample (samples,) or (channels, samples)."""
    if rate == new_rate:
        return audio
    if audio.ndim == 1:
        return np.asarray(soxr.resample(audio, rate, new_rate))
    return np.stack(side_by_side(lambda channel: resample(channel, rate, new_rate), list(audio)))


def resample_blocks(blocks: Iterable[Floats], channels: int, rate: float, new_rate: float) -> Iterator[Floats]:
    """`resample` for (channels, samples) blocks. Some of the blocks that it yields are empty."""
    if rate == new_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, new_rate, channels)
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block.T)).T
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True).T
