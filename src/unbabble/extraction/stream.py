"""`extract` as the sound arrives."""

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import MAX_CHANNELS, Floats, check_rate, check_strength
from unbabble.dsp.stream import Copyable, stream_block
from unbabble.errors import UnbabbleError
from unbabble.extraction.api import Voices, as_voices, load_method


class ExtractStream(Copyable):
    """Keeps a voice, or with none everyone who speaks, in live sound. The arguments are those of `extract`.

    Streams share nothing that changes, so each can run on a thread of its own. A copied or pickled stream goes
    on exactly as its original does.

    Attributes:
        latency: The delay of the output, in samples.
    """

    def __init__(
        self, rate: int, voice: Voices = None, *, method: str = "auto", strength: float = 1.0, channels: int = 1
    ) -> None:
        if channels not in range(1, MAX_CHANNELS + 1):
            raise UnbabbleError(f"channels is {channels!r}; give a whole number from 1 to {MAX_CHANNELS}")
        self._channels, self._strength = int(channels), np.float32(check_strength(strength))
        self._frames = load_method(method).live(check_rate(rate), as_voices(voice), self._channels)
        self.latency = self._frames.latency
        self._delayed = np.zeros((self._channels, self.latency), np.float32)
        self._flat = channels == 1

    def process(self, block: ArrayLike) -> Floats:
        """Take (samples,) or (channels, samples) of any length, and return as many samples, `latency` late."""
        audio = stream_block(block, self._channels)
        kept, self._flat = self._frames.process(audio), np.ndim(block) == 1
        if self._strength < 1:
            held = np.concatenate([self._delayed, audio], axis=1)
            original, self._delayed = held[:, : audio.shape[1]], held[:, audio.shape[1] :]
            kept = original + self._strength * (kept - original)
        return kept[0] if self._flat else kept

    def flush(self) -> Floats:
        """The last `latency` samples, shaped like the blocks."""
        return self.process(np.zeros(self.latency if self._flat else (self._channels, self.latency), np.float32))
