"""The files of several recorders as the channels of one source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unbabble.dsp.source import Source
from unbabble.jobs.report import Finding, Progress, damage
from unbabble.jobs.sources import Excerpt, Stacked, Watched
from unbabble.media import Recording

SAME_TIME = 0.1  # seconds; recorders that start or stop so nearly together do not lengthen the result


@dataclass(frozen=True, eq=False)
class Microphones:
    source: Source
    labels: list[str]  # of its channels
    like: Recording  # the model for files of sound from it
    start: float  # seconds from the first file's start to its own: 0 or less
    findings: list[Finding]


def on_one_clock(recordings: Sequence[Recording], progress: Progress | None) -> Microphones:
    """Every channel of every file, at the first file's rate and pace, for the whole time that any of them ran."""
    first, findings = recordings[0], damage(recordings)
    like = replace(first.sound_only(), peak=max(each.peak for each in recordings))
    if len(recordings) == 1:
        return Microphones(first, [f"channel {k + 1}" for k in range(first.channels)], like, 0.0, findings)
    from unbabble.sync import find_clocks, on_first_clock

    clocks = find_clocks([Watched(each, progress) for each in recordings])
    for each, clock in zip(recordings[1:], clocks[1:], strict=True):
        if clock.offset or clock.drift:
            moved = f"{clock.offset:+.4f} s and {clock.drift:+.1f} ppm"
            text = f"{each.name} was moved onto the clock of {first.name}, by {moved}."
            findings.append(Finding("clock", text, {"offset": clock.offset, "drift": clock.drift}))
        elif not clock.related:
            text = f"{each.name} could not be matched to the other files, and was taken to start with them."
            findings.append(Finding("unmatched", text, warning=True))
    pairs = list(zip(recordings, clocks, strict=True))
    earliest, clock = min(pairs, key=lambda pair: pair[1].offset)
    lead = round(-clock.offset * first.rate) if clock.offset < -SAME_TIME else 0
    start, end = -lead / first.rate, max(float(clock.to_timeline(each.seconds)) for each, clock in pairs)
    timeline = Excerpt(first, -lead, round(end * first.rate) if end > first.seconds + SAME_TIME else first.samples)
    if lead:
        text = f"The results start with {earliest.name}, {-start:.3f} s before {first.name}."
        findings.append(Finding("earlier_start", text, {"start": start}))
        # A time stamp counts samples, so it holds only at its own rate.
        like = like.on_timeline_of(earliest if earliest.rate == first.rate else replace(first, tags={}))
    others = [on_first_clock(each, replace(clock, offset=clock.offset - start), timeline) for each, clock in pairs[1:]]
    labels = [
        f"channel {k + 1} of {each.name}" if each.channels > 1 else each.name
        for each in recordings
        for k in range(each.channels)
    ]
    return Microphones(Stacked(timeline, others), labels, like, start, findings)
