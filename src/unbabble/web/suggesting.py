"""Which job fits some recordings, judged by what their channels hear and never by their lengths alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.source import ArraySource, Source
from unbabble.jobs.sources import Stacked
from unbabble.web.previews import Preview

Doubles = NDArray[np.float64]

STEP = 0.02  # seconds between levels
STEPS_IN_FRAME = 5  # over which levels are compared; it outlasts any error of alignment
MOST_STEPS = 15_000  # that are compared, as recorders drift apart by a step in five minutes
SHARED = 7.0  # standard deviations by which onsets match at one lag; unrelated speech stays under 6
LOUD_RANGE = 15  # dB under the loud moments at which a frame still counts
SAME_SOUND = 1.0  # dB of swing; channels that stay closer than this are copies of one microphone
CLOSE_MICROPHONES = 19.0  # dB of swing; more means that each talker is much nearer to one microphone
TURNS = -0.4  # correlation of two tracks' levels, second by second; less means that their owners take turns
COUNTED = 20.0  # seconds in which talkers are counted

ONE_TRACK = ("extract", "separate", "dereverb", "mix")
SEVERAL_TRACKS = ("extract", "separate", "debleed", "dereverb", "mix")


@dataclass(frozen=True)
class Suggestion:
    job: str
    reason: str
    possible: tuple[str, ...] = SEVERAL_TRACKS
    apart: tuple[int, ...] = ()  # the recordings that share no sound with the longest


def suggest(recordings: Sequence[Preview]) -> Suggestion:
    """A guess, and its reason in plain words."""
    if len(recordings) == 1 and recordings[0].channels == 1:
        return Suggestion("extract", "This is one microphone. For a file per person, choose “Split voices”.", ONE_TRACK)
    levels = [each.levels(STEP) for each in recordings]
    longest = int(np.argmax([each.seconds for each in recordings]))
    starts = [0 if k == longest else _start_within(each, levels[longest]) for k, each in enumerate(levels)]
    heard = {k: start for k, start in enumerate(starts) if start is not None}
    apart = tuple(k for k in range(len(recordings)) if k not in heard)
    if len(heard) == 1 and apart:
        if any(_take_turns(levels[longest], levels[k]) for k in apart):
            return Suggestion(
                "mix", "Each track is loud when another is quiet, as in a call recorded at each end.", apart=apart
            )
        reason = "These share no sound, so each is cleaned by itself. If one is a sample of the voice, say so above."
        return Suggestion("extract", reason, apart=apart)
    job, reason = _judge([recordings[k] for k in heard], [levels[k] for k in heard], list(heard.values()))
    return Suggestion(job, reason, apart=apart)


def _judge(recordings: Sequence[Preview], levels: Sequence[Doubles], starts: Sequence[int]) -> tuple[str, str]:
    """The job and the reason for recordings of one event, which start at these steps."""
    finished = len(recordings) == 1 and (recordings[0].video or recordings[0].lossy)  # field recorders write neither
    if finished and recordings[0].channels > 2:
        return "extract", "This looks like surround sound."
    first, last = max(starts), min(start + each.shape[1] for start, each in zip(starts, levels, strict=True))
    if last <= first:
        return "debleed", "These look like recorders that ran at different times."
    together = np.concatenate([each[:, first - at : last - at] for at, each in zip(starts, levels, strict=True)])
    swing = _swing(together)
    if swing >= CLOSE_MICROPHONES:
        return "debleed", "The tracks take turns at being loudest, as with one microphone per person."
    if swing < SAME_SOUND:
        return "extract", "Every channel holds much the same sound."
    if finished:
        return "extract", "This looks like the stereo sound of a phone or a camera."
    begin, steps = _busiest(together, round(COUNTED / STEP))
    excerpts = [
        each.excerpt((first + begin - at) * STEP, steps * STEP) for at, each in zip(starts, recordings, strict=True)
    ]
    if _count_talkers(excerpts) < 2:
        return "extract", "Speech comes from only one place in the part that was checked."
    return "separate", "Several people talk, and every microphone hears them all."


def _start_within(levels: Doubles, reference: Doubles) -> int | None:
    """The step of `reference` at which a recording starts, or None if their sounds do not begin at the same moments."""
    begin, steps = _busiest(levels, MOST_STEPS)
    own, other = _onsets(levels[:, begin : begin + steps]), _onsets(reference)
    size = len(own) + len(other)
    matches = np.fft.irfft(np.fft.rfft(other, size) * np.fft.rfft(own, size).conj(), size)
    lag = int(matches.argmax())
    if matches[lag] <= SHARED * np.linalg.norm(own) * other.std():
        return None
    return (lag if lag < len(other) else lag - size) - begin


def _onsets(levels: Doubles) -> Doubles:
    """How much the level has just risen, less its mean."""
    level = levels.max(axis=0)
    rises = np.diff(np.log(level + 1e-3 * level.max() + 1e-12), prepend=0).clip(0, 1)
    return np.asarray(rises - rises.mean())


def _take_turns(one: Doubles, other: Doubles) -> bool:
    """Whether tracks of about one length, started together, are loud by turns."""
    second, (shorter, longer) = round(1 / STEP), sorted([one.shape[1], other.shape[1]])
    if shorter < max(0.8 * longer, 20 * second):  # in less time, any two may seem to
        return False
    first, last = (
        each[:, : shorter // second * second].max(axis=0).reshape(-1, second).mean(axis=1) for each in (one, other)
    )
    return bool(np.mean((first - first.mean()) * (last - last.mean())) < TURNS * first.std() * last.std())


def _busiest(levels: Doubles, steps: int) -> tuple[int, int]:
    """The start and the length of the stretch of at most `steps` that has the most sound."""
    steps, level = min(steps, levels.shape[1]), levels.max(axis=0)
    sums = np.r_[0, np.minimum(level, np.quantile(level, 0.7)).cumsum()]  # one bang is no conversation
    return int((sums[steps:] - sums[:-steps]).argmax()), steps


def _swing(levels: Doubles) -> float:
    """How far, in dB, the level of some channel moves against the loudest channel's over the loud moments."""
    power = np.add.reduceat(levels**2, np.arange(0, levels.shape[1], STEPS_IN_FRAME), axis=1)
    power = power[power.any(axis=1)]
    if len(power) < 2:
        return 0.0
    decibels = 10 * np.log10(power / power.max(axis=1, keepdims=True) + 1e-12)
    loud = decibels[:, decibels.max(axis=0) > -LOUD_RANGE]
    low, high = np.quantile(loud - loud[power.sum(axis=1).argmax()], [0.05, 0.95], axis=1)
    return float((high - low).max())


def _count_talkers(excerpts: Sequence[ArraySource]) -> int:
    from unbabble.separation import count_talkers
    from unbabble.sync import find_clocks, on_first_clock

    microphones: Source = excerpts[0]
    if len(excerpts) > 1:
        pairs = zip(excerpts[1:], find_clocks(excerpts)[1:], strict=True)
        microphones = Stacked(microphones, [on_first_clock(each, clock, microphones) for each, clock in pairs])
    return count_talkers(microphones)
