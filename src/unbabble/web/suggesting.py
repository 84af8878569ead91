"""Which job fits some recordings, judged by how their channels' levels move against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unbabble.web.previews import CELL, Preview

FRAME = 0.1  # seconds
LOUD_RANGE = 15  # dB under the loud moments at which a frame still counts
SAME_SOUND = 1.0  # dB of swing; channels that stay closer than this are copies of one microphone
CLOSE_MICROPHONES = 19.0  # dB of swing; more means that each talker is much nearer to one microphone


@dataclass(frozen=True)
class Suggestion:
    job: str
    reason: str
    possible: tuple[str, ...] = ("extract", "separate", "debleed")


def suggest(recordings: Sequence[Preview]) -> Suggestion:
    """A guess, and its reason in plain words."""
    first, several = recordings[0], len(recordings) > 1
    if not several and first.channels == 1:
        return Suggestion("extract", "This is one microphone.", ("extract",))
    if len({(each.rate, each.samples) for each in recordings}) > 1:
        return Suggestion("debleed", "These look like one recorder per person.")
    finished = not several and (first.video or first.lossy)  # field recorders write neither
    if finished and first.channels > 2:
        return Suggestion("extract", "This looks like surround sound.")
    swing = _swing(recordings)
    if swing >= CLOSE_MICROPHONES:
        return Suggestion("debleed", "The tracks take turns at being loudest, as with one microphone per person.")
    if swing < SAME_SOUND:
        return Suggestion("extract", "Every channel holds much the same sound.")
    if finished:
        return Suggestion("extract", "This looks like the stereo sound of a phone or a camera.")
    return Suggestion("separate", "These look like microphones that each hear everyone.")


def _swing(recordings: Sequence[Preview]) -> float:
    """How far, in dB, the level of some channel moves against the loudest channel's over the loud moments."""
    frames = np.arange(0, recordings[0].samples / CELL, max(1, FRAME * recordings[0].rate / CELL)).astype(int)
    power = np.concatenate([np.add.reduceat(each.peaks.astype(float) ** 2, frames, axis=1) for each in recordings])
    power = power[power.any(axis=1)]
    if len(power) < 2:
        return 0.0
    levels = 10 * np.log10(power / power.max(axis=1, keepdims=True) + 1e-12)
    loud = levels[:, levels.max(axis=0) > -LOUD_RANGE]
    low, high = np.quantile(loud - loud[power.sum(axis=1).argmax()], [0.05, 0.95], axis=1)
    return float((high - low).max())
