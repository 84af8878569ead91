"""What every live stream shares: any block length in, as many samples out, at a fixed delay."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from unbabble.dsp.arrays import Floats, Spectra, as_block
from unbabble.dsp.stft import Analyser, Stft, Synthesiser
from unbabble.errors import UnbabbleError


def stream_block(block: ArrayLike, channels: int) -> Floats:
    """Check a live block before any state changes, so that a refused one leaves the stream usable."""
    checked = as_block(block)
    if len(checked) != channels:
        raise UnbabbleError(
            f"the block has the shape {np.shape(block)}, but the stream has {channels} channel(s); "
            "give (channels, samples)"
        )
    return checked


class Copyable:
    """A stream whose copies go on by themselves, where a shallow copy would share its state.

    To be copied and pickled, state must lie in attributes: not in a closure, a generator, or two views of one array.
    """

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


class FrameStream(Copyable):
    """Runs `step` on each frame as it completes: spectra (inputs, bins) in, (outputs, bins) out.

    Frames go one at a time, so the output cannot depend on how the input was cut.
    """

    def __init__(self, stft: Stft, inputs: int, outputs: int, step: Callable[[Spectra], Spectra]) -> None:
        self.latency = stft.latency
        self._inputs, self._step = inputs, step
        self._analyser, self._synthesiser = Analyser(stft, (inputs,)), Synthesiser(stft, (outputs,))
        self._ready = np.zeros((outputs, self.latency), np.float32)

    def process(self, block: Floats) -> Floats:
        """(inputs, samples) in, (outputs, samples) out, `latency` samples late."""
        spectra = self._analyser.push(block)
        done = [self._synthesiser.push(self._step(spectra[:, t])[:, None]) for t in range(spectra.shape[1])]
        ready = np.concatenate([self._ready, *done], axis=1) if done else self._ready
        self._ready = ready[:, block.shape[1] :]
        return ready[:, : block.shape[1]]

    def flush(self) -> Floats:
        """The last `latency` samples."""
        return self.process(np.zeros((self._inputs, self.latency), np.float32))
