"""Separation as the sound arrives."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, check_method, check_rate
from unbabble.dsp.stream import Copyable, stream_block
from unbabble.errors import UnbabbleError
from unbabble.separation.api import METHODS, check_speakers
from unbabble.separation.methods import check_enough_microphones
from unbabble.separation.microphones import MAX_MICS

TOP_RATE = 192_000  # memory and time grow with the rate


class SeparateStream(Copyable):
    """Splits blocks of (channels, samples) into (speakers, samples), `latency` samples late.

    Args:
        rate: Samples per second.
        channels: The number of microphones, from 2 to 8.
        speakers: The number of voices: at most, and by default, one per microphone.
        method: "auto" and "iva" suit any mixture, rooms included, and delay by at most 128 ms.
            "kurtosis" has no delay, and suits only instantaneous mixtures.
    """

    rate: int
    channels: int
    speakers: int
    latency: int

    def __init__(self, rate: int, channels: int, speakers: int | None = None, *, method: str = "auto") -> None:
        check_method(method, METHODS)
        if channels == 1:
            raise UnbabbleError(
                "a stream needs two or more microphones to separate; to take a voice out of one, use extract"
            )
        if not isinstance(channels, Integral) or not 2 <= channels <= MAX_MICS:
            raise UnbabbleError(f"the number of channels is {channels!r}; give a whole number from 2 to {MAX_MICS}")
        self.rate, self.channels = check_rate(rate), int(channels)
        self.speakers = check_speakers(speakers) or self.channels
        check_enough_microphones("a stream", self.speakers, self.channels)
        self._process: Callable[[Floats], Floats]
        if method == "kurtosis":
            from unbabble.separation.kurtosis import Kurtosis

            self._process, self.latency = Kurtosis(self.rate, self.channels, self.speakers).process, 0
        elif self.rate > TOP_RATE:
            raise UnbabbleError(
                f"the sample rate is {rate} Hz, and a stream for rooms takes up to {TOP_RATE}; lower it"
            )
        else:
            from unbabble.separation.room.online import OnlineRoom

            room = OnlineRoom(self.rate, self.channels, self.speakers)
            self._process, self.latency = room.process, room.latency
        self._process(np.zeros((self.channels, 0), np.float32))  # loads the kernel now, and not in the first block

    def process(self, block: ArrayLike) -> Floats:
        """Take any number of samples, and return as many. A block that is refused changes nothing."""
        return self._process(stream_block(block, self.channels))

    def flush(self) -> Floats:
        """The last `latency` samples."""
        return self._process(np.zeros((self.channels, self.latency), np.float32))
