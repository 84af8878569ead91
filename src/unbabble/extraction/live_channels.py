"""A method's stream for each group of channels, regrouped as the sound shows what they are."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.stream import FrameStream
from unbabble.extraction.channels import (
    GROSS,
    STRAY_SHARE,
    TOLERANCE,
    Group,
    band_covariances,
    frame_size,
    grouped,
    imbalances,
)

FRAME_HOPS, CHECK_HOPS = 5, 10  # from one frame to the next, and from one decision to the next
FRAMES, LEAST_FRAMES = 32, 18  # about 5 and 3 s
JOIN, SPLIT = STRAY_SHARE / 2, 1.5 * STRAY_SHARE
LIVELY = 4.0  # loud frames' power over quiet ones'; steady noise alone says nothing of where speech will be
APART_HOPS = 2000  # about a minute after a split, since each change makes the method start afresh
PRIMING_HOPS = 16  # of the past, which a new stream hears first


class LiveGroups:
    """Channels begin apart, since one filter for separate microphones can erase a voice. An image is then joined.

    No block may cross the end of a hop, where the caller calls `end_hop`.
    """

    def __init__(self, start: Callable[[int], FrameStream], rate: int, channels: int) -> None:
        self._start, self._rate = start, rate
        self.streams: dict[Group, FrameStream] = {(channel,): start(1) for channel in range(channels)}
        self.latency = self.streams[0,].latency
        self._leaving: dict[Group, FrameStream] = {}
        # Listens until the channels prove to be one image, which it then takes over with all that it has learned.
        self._standby = start(channels) if channels > 1 else None
        self._silent = np.ones(channels, bool)
        self._past: deque[Floats] = deque(maxlen=PRIMING_HOPS)
        self._frames: deque[NDArray[np.float64]] = deque(maxlen=FRAMES)
        self._links, self._apart_until = np.eye(channels, dtype=bool), np.zeros((channels, channels), int)
        self._hops = 0

    def process(self, block: Floats, at: int) -> Floats:
        """`at` is where in its hop the block begins."""
        kept = _through(self.streams, block)
        if self._standby:
            self._standby.process(block)
        if self._leaving:
            fade = np.arange(at, at + block.shape[1], dtype=np.float32) / np.float32(self._past[-1].shape[1])
            for group, stream in self._leaving.items():
                old = stream.process(block[list(group)])
                kept[list(group)] = old + fade * (kept[list(group)] - old)
        return kept

    def end_hop(self, hop: Floats) -> None:
        if len(hop) == 1:
            return
        self._past.append(hop)
        self._silent &= ~hop.any(axis=1)
        self._hops, self._leaving = self._hops + 1, {}
        if self._hops % FRAME_HOPS == 0:
            frame = np.hstack([self._past[-2], hop])[None, :, -frame_size(self._rate) :]
            self._frames.append(band_covariances(frame, self._rate)[0])
        if self._hops % CHECK_HOPS == 0 and len(self._frames) >= LEAST_FRAMES:
            self._relink(np.array(self._frames))
            groups = grouped(self._links)
            self._leaving = {group: stream for group, stream in self.streams.items() if group not in groups}
            self.streams = {group: self.streams.get(group) or self._primed(group) for group in groups}
            if len(groups) == 1 or self._apart_until.any():
                self._standby = None

    def _relink(self, covariances: NDArray[np.float64]) -> None:
        decibels = imbalances(covariances)
        strays, sudden = (decibels > TOLERANCE).mean(axis=(0, 1)), (decibels[-2:] > GROSS).mean(axis=(0, 1)) > 0.5
        powers = np.sort(np.diagonal(covariances, axis1=2, axis2=3).sum(axis=1), axis=0)
        lively = powers[-3] > LIVELY * powers[2]
        unused = self._silent | self._silent[:, None]  # any filter suits an input that has never made a sound
        self._apart_until[((strays > SPLIT) | sudden) & ~unused] = self._hops + APART_HOPS
        self._links |= ((strays < JOIN) & lively & lively[:, None]) | (unused & lively.any())
        self._links &= self._apart_until <= self._hops

    def _primed(self, group: Group) -> FrameStream:
        if self._standby and len(group) == len(self._silent):
            return self._standby
        stream = self._start(len(group))
        stream.process(np.hstack(self._past)[list(group)])
        return stream


def _through(streams: dict[Group, FrameStream], block: Floats) -> Floats:
    if len(streams) == 1:
        return next(iter(streams.values())).process(block)
    kept = np.empty_like(block)
    for group, stream in streams.items():
        kept[list(group)] = stream.process(block[list(group)])
    return kept
