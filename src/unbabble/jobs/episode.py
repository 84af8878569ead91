"""The tracks of an episode, from their files to clean sound on one timeline. Each stage is another job's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unbabble.bleed import Findings as Bleed
from unbabble.bleed import debleed_sources
from unbabble.dsp.arrays import Floats
from unbabble.dsp.loudness import Meter, Powers
from unbabble.dsp.result import Result, Shape
from unbabble.dsp.source import Source
from unbabble.extraction import Findings as Noise
from unbabble.extraction import extract_source
from unbabble.extraction.channels import find_groups
from unbabble.jobs import names
from unbabble.jobs.chain import Chain
from unbabble.jobs.outputs import Outputs
from unbabble.jobs.report import Stages
from unbabble.jobs.sound_file import DEAD_CHANNEL
from unbabble.jobs.sources import Watched
from unbabble.jobs.spool import Spool
from unbabble.media import Recording
from unbabble.mixing.activity import Flags, are_close_microphones, marked
from unbabble.mixing.desk import placed
from unbabble.mixing.room_tone import Floor, find_floor
from unbabble.reverb import Findings as Echo
from unbabble.reverb import dereverb_source
from unbabble.sync import Clock, on_first_clock

READING, ALIGNING, BLEED, NOISE, ECHO, MEASURING = (
    "Reading",
    "Aligning",
    "Removing bleed",
    "Removing noise",
    "Removing echo",
    "Measuring levels",
)


@dataclass(eq=False)
class Microphone:
    """One person's track, and what each stage found in it."""

    label: str  # as the user knows it
    name: str  # for its stem and its turns
    recording: Recording  # mono or stereo
    sound: Source  # as the last stage left it
    clock: Clock = field(default_factory=Clock)  # against the start of the talk
    left_out: str | None = None  # "mix" or "copy" of other tracks
    spare: bool = False  # a camera's sound, say, or someone's second microphone
    bleed: bool = False
    floor: Floor | None = None
    noise: Noise | None = None
    echo: Echo | None = None
    powers: Powers = field(default_factory=lambda: np.zeros(0))  # of the clean sound, on the timeline

    def speech(self) -> Flags:
        """The steps of the timeline in which the track may hold speech."""
        if self.noise is None or self.noise.speech is None:
            return np.ones(len(self.powers), bool)
        return marked(self.clock.to_timeline(np.reshape(self.noise.speech, (-1, 2))).tolist(), len(self.powers))


def microphones(recordings: Sequence[Recording], chain: Chain) -> list[Microphone]:
    """A file is one microphone, unless its channels are several. Channels that are dead are dropped."""
    found = []
    for recording in recordings:
        powers = np.array(recording.powers)
        live = np.flatnonzero(powers >= DEAD_CHANNEL * powers.max()).tolist()
        groups = [[live[k] for k in group] for group in _groups(Watched(recording.pick(live), chain))]
        for group in groups:
            group = group if len(group) <= 2 else [max(group, key=powers.__getitem__)]
            label, name, own = recording.name, names.stem(recording.path), recording.pick(group)
            if len(groups) > 1:
                label, name = f"channel {group[0] + 1} of {label}", f"{name}-{group[0] + 1}"
            found.append(Microphone(label, name, own, own))
    taken = ["music", *(each.name.casefold() for each in found)]
    if len(set(taken)) < len(taken):  # recorders of one make give their files the same names
        for k, each in enumerate(found):
            each.name = f"{k + 1}-{each.name}"
    return found


def _groups(source: Source) -> Sequence[Sequence[int]]:
    if source.channels == 1:
        return [[0]]
    meters = [Meter(source.rate, 1) for _ in range(source.channels)]
    for block in source.blocks(READING):
        for meter, channel in zip(meters, block, strict=True):
            meter.push(channel[None])
    powers, groups = np.array([meter.powers for meter in meters]), list[Sequence[int]]()
    for group in find_groups(source):  # it compares each few seconds alone, in which often only one person speaks
        groups += [[k] for k in group] if powers.size and are_close_microphones(powers[list(group)]) else [group]
    return groups


def align(tracks: Sequence[Microphone], stages: Stages, strength: float, chain: Chain) -> Result[Bleed] | None:
    """Set each track's clock, with 0 at the earliest start. Returns the removal of bleed, still to be computed."""
    if len(tracks) < 2 or not (stages.align or stages.debleed):
        return None
    chain.step(ALIGNING, passes=2)
    debleeding = debleed_sources([Watched(each.sound, chain) for each in tracks], strength)
    found, rate = debleeding.findings, tracks[0].sound.rate
    for k, (each, alignment) in enumerate(zip(tracks, found.alignments, strict=True)):
        each.left_out = "mix" if k in found.mixes else "copy" if alignment.copy_of is not None else None
        each.spare = k in found.ownerless or k in found.second_microphones
        each.clock = alignment.clock if stages.align else Clock(related=True)
    earliest = round(min(each.clock.offset for each in tracks) * rate) / rate  # the first track keeps its samples
    for each in tracks:
        each.clock = replace(each.clock, offset=each.clock.offset - earliest)
    return debleeding


def talk_seconds(tracks: Sequence[Microphone]) -> float:
    """From the earliest start to the latest end."""
    return max(float(each.clock.to_timeline(each.recording.seconds)) for each in tracks)


def remove_bleed(tracks: Sequence[Microphone], debleeding: Result[Bleed], files: Outputs, chain: Chain) -> None:
    chain.step(BLEED)
    for k, (each, sound) in enumerate(zip(tracks, files.store(debleeding), strict=True)):
        each.sound, each.bleed = sound, each.clock.related and k not in debleeding.findings.without_bleed


def clean(
    tracks: Sequence[Microphone], talk: Shape, stages: Stages, strength: float, files: Outputs, chain: Chain
) -> None:
    """Take out noise, then echo, and lay each track on the timeline."""
    for each in tracks if stages.denoise else ():
        chain.step(NOISE, len(tracks))
        each.floor = find_floor(each.sound) if stages.room_tone else None
        extraction = extract_source(Watched(each.sound, chain), strength=strength)
        each.sound, each.noise = _next_stage(each.sound, extraction, files), extraction.findings
    for each in tracks if stages.dereverb else ():
        chain.step(ECHO, len(tracks))
        drying = dereverb_source(Watched(each.sound, chain), strength)
        each.sound, each.echo = _next_stage(each.sound, drying, files), drying.findings
    for each in tracks:
        chain.step(MEASURING, len(tracks))
        own, meter = replace(talk, channels=each.sound.channels), Meter(talk.rate, each.sound.channels)
        moved = Watched(on_first_clock(each.sound, each.clock, placed(each.sound, own)), chain)
        each.sound = placed(_next_stage(each.sound, Result.single(own, _metered(moved, meter), None), files), talk)
        each.powers = meter.powers * talk.channels / own.channels


def _metered(source: Source, meter: Meter) -> Callable[[], Iterator[Floats]]:
    def blocks() -> Iterator[Floats]:
        for block in source.blocks(MEASURING):
            meter.push(block)
            yield block
        meter.push(np.zeros((source.channels, meter.hop), np.float32))  # completes the last step

    return blocks


def _next_stage(before: Source, result: Result[Any], files: Outputs) -> Source:
    """Store a result, and give back the room on disk of what it was made from."""
    stored = files.store(result)[0]
    if isinstance(before, Spool):
        before.close()
    return stored
