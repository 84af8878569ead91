"""`extract` as the sound arrives."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import MAX_CHANNELS, Floats, check_rate, check_strength
from unbabble.dsp.stream import Copyable, stream_block
from unbabble.errors import UnbabbleError
from unbabble.extraction.api import Voices, as_voices, load_method
from unbabble.extraction.hum import LiveHum, hop_at
from unbabble.extraction.live_channels import LiveGroups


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
        from unbabble.extraction.live_rumble import LiveRumble  # numba takes most of a second to import

        if channels not in range(1, MAX_CHANNELS + 1):
            raise UnbabbleError(f"channels is {channels!r}; give a whole number from 1 to {MAX_CHANNELS}")
        self._channels, self._strength = int(channels), np.float32(check_strength(strength))
        rate = check_rate(rate)
        self._groups = LiveGroups(partial(load_method(method).live, rate, as_voices(voice)), rate, self._channels)
        self._rumble, self._hums = LiveRumble(rate, self._channels), [LiveHum(rate, k) for k in range(self._channels)]
        self._heard = np.zeros((self._channels, hop_at(rate)), np.float32)  # the present hop, up to `_at`
        self._hum, self._at = np.zeros_like(self._heard), 0
        self.latency = self._groups.latency
        self._delayed = np.zeros((self._channels, self.latency), np.float32)
        self._flat = channels == 1

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """The channels, from 0, that are now cleaned together. A stereo image is recognised after a few seconds."""
        return list(self._groups.streams)

    def process(self, block: ArrayLike) -> Floats:
        """Take (samples,) or (channels, samples) of any length, and return as many samples, `latency` late."""
        audio = stream_block(block, self._channels)
        kept, self._flat = self._rumble.process(audio), np.ndim(block) == 1
        done = 0
        while done < kept.shape[1]:  # all that is learned is learned between hops, so the blocks' lengths do not matter
            piece = kept[:, done : done + self._heard.shape[1] - self._at]
            piece[:] = self._within_hop(piece)
            done += piece.shape[1]
        if self._strength < 1:
            held = np.concatenate([self._delayed, audio], axis=1)
            original, self._delayed = held[:, : audio.shape[1]], held[:, audio.shape[1] :]
            kept = original + self._strength * (kept - original)
        return kept[0] if self._flat else kept

    def flush(self) -> Floats:
        """The last `latency` samples, shaped like the blocks."""
        return self.process(np.zeros(self.latency if self._flat else (self._channels, self.latency), np.float32))

    def _within_hop(self, piece: Floats) -> Floats:
        part = slice(self._at, self._at + piece.shape[1])
        self._heard[:, part] = piece
        kept = self._groups.process(piece - self._hum[:, part], self._at)
        self._at = part.stop % self._heard.shape[1]
        if not self._at:
            self._groups.end_hop(self._heard - self._hum)
            for channel, hum in enumerate(self._hums):
                predicted = hum.predict(self._heard[channel].copy())
                self._hum[channel] = 0 if predicted is None else predicted
        return kept
