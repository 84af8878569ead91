"""`separate`, from file to file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.outputs import outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report
from unbabble.jobs.sources import Channel, Stacked, Watched, describe, open_input
from unbabble.media import Recording
from unbabble.separation import Findings, separate_source


def separate_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    speakers: int | None = None,
    method: str = "auto",
    name: str | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Write NAME.voice-1.EXT and so on into the folder `output`, from one file or from one file per microphone.

    The name and the folder are by default the first input's.
    """
    paths = [Path(path) for path in inputs]
    if not paths:
        raise UnbabbleError("there is nothing to separate; give a recording, or one for each microphone")
    folder = paths[0].parent if output is None else names.folder(output, "separate writes one file per voice")
    name, suffix = name or names.stem(paths[0]), names.lossless_kind(paths[0], options)
    with outputs(paths, options, progress) as files:
        files.check(names.voice_name(folder, name, 1, suffix))
        recordings = [open_input(path, progress) for path in paths]
        microphones, notes = _on_one_clock(recordings, progress)
        # Each voice is sound alone, whatever its input was.
        like = replace(recordings[0].sound_only(), peak=max(each.peak for each in recordings))
        mono = Channel(microphones, 0)
        voices = [files.track(names.voice_name(folder, name, 1, suffix), "result", mono, like)]
        rest = files.track(folder / f"{name}.residual{suffix}", "residual", mono, like) if options.residual else None
        picture = options.plot and Picture(files, options, progress)
        separation = separate_source(Watched(microphones, progress), speakers, method)
        findings, count = separation.findings, len(separation.shapes)
        for k in range(1, count):
            voices.append(files.track(names.voice_name(folder, name, k + 1, suffix), "result", mono, like, track=k))
        reference = Channel(microphones, findings.reference)
        original, left = Follower(reference), np.zeros((1, 0), np.float32)
        for k, block in separation.render():
            voices[k].write(block)
            if rest:
                left = (left if k else original.take(block.shape[1])) - block
                if k == count - 1:
                    rest.write(left)
        if picture:
            sounds = [(f"Voice {k + 1}", voice.sound, 0.0) for k, voice in enumerate(voices)]
            lanes = {label: k + 1 for k, (label, _, _) in enumerate(sounds)}
            picture.draw(paths[0].name, [(f"Microphone {findings.reference + 1}", reference, 0.0), *sounds], lanes)
    told = [Finding("note", note) for note in (*notes, *_worded(findings, microphones.channels, count, method))]
    if speakers is None:
        counted = "1 voice" if count == 1 else f"{count} voices"
        told.append(Finding("counted", f"Counted {counted}.", {"speakers": count}))
    if (stale := names.voice_name(folder, name, count + 1, suffix)).exists():
        told.append(Finding("stale", f"{stale.name} is from an earlier run, and was left as it is."))
    found = {
        **describe(microphones),
        "speakers": count,
        "kind": findings.kind,
        "reference": findings.reference,
        "loudness": files.loudness,
    }
    return Report("separate", paths, files.written, told + files.findings, found)


def _worded(findings: Findings, channels: int, count: int, method: str) -> Iterator[str]:
    used = channels - len(findings.unused)
    if not used:
        yield "The recording is silent."
        return
    for each in findings.unused:
        if each.original is not None:
            yield f"Channel {each.channel + 1} is a copy of channel {each.original + 1}, so it was left out."
        elif each.reason != "surplus":
            fault = "is silent" if each.reason == "silent" else "holds only steady noise"
            yield f"Channel {each.channel + 1} {fault}, so it was left out."
    if surplus := sum(each.reason == "surplus" for each in findings.unused):
        yield f"Of {used + surplus} channels, the {used} that differ most were used."
    if used == 1:
        yield "All the sound comes from one place."
    for voice, channel in findings.panned_away.items():
        yield (
            f"Channel {findings.reference + 1} hardly hears voice {voice + 1}, so that voice has its level in channel "
            f"{channel + 1}, and shows inverted in the residual."
        )
    if method == "kurtosis" and (findings.kind == "room" or count > used):
        obstacle = "a room's echo" if findings.kind == "room" else "more voices than channels"
        yield f"The method kurtosis cannot undo {obstacle}; the method auto can."


def _on_one_clock(recordings: Sequence[Recording], progress: Progress | None) -> tuple[Source, list[str]]:
    """Every channel of every file, with the first file's rate, length and timing."""
    first, notes = recordings[0], [note for each in recordings for note in each.notes]
    if len(recordings) == 1:
        return first, notes
    from unbabble.sync import find_clocks, on_first_clock

    clocks = find_clocks([Watched(each, progress) for each in recordings])
    others = []
    for each, clock in zip(recordings[1:], clocks[1:], strict=True):
        others.append(on_first_clock(each, clock, first))
        if clock.offset or clock.drift:
            moved = f"{clock.offset:+.4f} s and {clock.drift:+.1f} ppm"
            notes.append(f"{each.path.name} was moved onto the clock of {first.path.name}, by {moved}.")
        elif not clock.related:
            notes.append(f"{each.path.name} could not be matched to the other files, and was taken to start with them.")
    return Stacked(first, others), notes
