"""`separate`, from file to file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unbabble.dsp.loudness import Powers
from unbabble.dsp.result import Result
from unbabble.dsp.source import Follower
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.drying import dried
from unbabble.jobs.inputs import open_channels
from unbabble.jobs.microphones import on_one_clock
from unbabble.jobs.outputs import outputs
from unbabble.jobs.people import match_findings, match_row, match_tracks, voice_in, write_voices
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report
from unbabble.jobs.sound_file import Track
from unbabble.jobs.sources import Channel, Watched, describe
from unbabble.jobs.spool import replayed
from unbabble.jobs.turns import Label, as_rows, labelled, lanes
from unbabble.jobs.voices import Voices, by_person, load_voices, voice_files
from unbabble.media import format_of
from unbabble.mixing import activity
from unbabble.separation import Findings, separate_source

if TYPE_CHECKING:
    from unbabble.speakers import Diarization

FAULTS = {
    "silent": "is silent",
    "steady noise": "holds only steady noise",
    "surplus": "adds least to the others",
    "brief": "is dead for most of the time",
}


def separate_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    speakers: int | None = None,
    voices: Voices = (),
    save_voices: bool = False,
    method: str = "auto",
    name: str | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Write NAME.voice-1.EXT and so on into the folder `output`, from one file or from one file per microphone.

    The name and the folder are by default the first input's. A person among `voices` gets NAME.PERSON.EXT, after that
    voice's name. `save_voices` adds a `.voice` beside each file.
    """
    paths, known = [Path(path) for path in inputs], by_person(voices)
    if not paths:
        raise UnbabbleError("there is nothing to separate; give a recording, or one for each microphone")
    folder = paths[0].parent if output is None else names.folder(output, "separate writes one file per voice")
    name, suffix = name or names.stem(paths[0]), names.lossless_kind(paths[0], options)
    with outputs([*paths, *voice_files(voices)], options, progress) as files:
        files.check(first := names.voice_name(folder, name, 1, suffix))
        format_of(first)
        picture = options.plot and Picture(files, options, progress)
        microphones = on_one_clock([open_channels(path, options, progress) for path in paths], progress)
        source, like, wanted = microphones.source, microphones.like, load_voices(known, progress)
        separation = separate_source(Watched(source, progress), speakers, method, wanted)
        findings, count, tracks = separation.findings, len(separation.shapes), list[Watched]()
        heard = findings.diarization  # only of one microphone
        if (wanted and not heard) or save_voices:
            stored = files.store(separation, first)
            separation, tracks = replayed(separation, stored, progress), [Watched(each, progress) for each in stored]
        matches, model = (heard.matches, heard.model) if heard else ({}, None)
        if wanted and not heard:
            matches, model = match_tracks(tracks, wanted)
        named = {match.person: person for person, match in matches.items()}
        people = [named.get(k, f"voice-{k + 1}") for k in range(count)]
        targets, mono = [folder / f"{name}.{person}{suffix}" for person in people], Channel(source, 0)
        results = [files.track(path, "result", mono, like, track=k) for k, path in enumerate(targets)]
        rest = files.track(folder / f"{name}.residual{suffix}", "residual", mono, like) if options.residual else None
        if save_voices:
            places = [path.with_suffix(".voice") for path in targets]
            files.findings += write_voices(files, places, list(map(voice_in, tracks)))
        if options.dereverb:
            separation = dried(separation, [path.name for path in targets], files, progress)
        spoken = _write(separation, results, rest)
        turns = _turns_of(heard, people) if heard else _turns_by_level(spoken, people, source.samples / source.rate)
        if picture:
            sounds = [(person, voice.sound, 0.0) for person, voice in zip(people, results, strict=True)]
            mixture = f"Microphone {findings.reference + 1}", findings.mixture, 0.0
            picture.draw(paths[0].name, [mixture, *sounds], lanes(turns))
    told = [*microphones.findings, *_channel_findings(findings, microphones.labels)]
    told += _voice_findings(findings, microphones.labels, count, method)
    if not turns:
        told.append(Finding("no_speech", f"No speech was found in {paths[0].name}.", warning=True))
    elif speakers is None:
        text = f"Counted {count} voice{'s' * (count > 1)}{f', by the {model} model' if heard else ''}."
        told.append(Finding("counted", text, {"speakers": count}))
    elif count < speakers:
        told.append(Finding("fewer", f"Only {count} of the {speakers} people could be told apart.", warning=True))
    told += match_findings(matches, str(model))
    for stale in (names.voice_name(folder, name, k + 1, suffix) for k in range(count + 1)):
        if stale not in targets and stale.exists():
            told.append(Finding("stale", f"{stale.name} is from an earlier run, and was left as it is."))
    found = {
        **describe(source),
        "start": microphones.start,
        "speakers": count,
        "names": people,
        "model": model,
        "voices": [match_row(person, match) for person, match in matches.items()],
        "turns": as_rows(turns),
        "kind": findings.kind,
        "reference": findings.reference,
        "outages": [asdict(outage) for outage in findings.outages],
        "loudness": files.loudness,
    }
    written = sorted(files.written, key=lambda output: output.role == "plot")
    return Report("separate", paths, written, told + files.findings, found)


def _write(separation: Result[Findings], voices: Sequence[Track], rest: Track | None) -> Powers:
    """Returns the voices' levels over time."""
    levels = [activity.Levels(shape.rate) for shape in separation.shapes]
    original, left = Follower(separation.findings.mixture), np.zeros((1, 0), np.float32)
    for k, block in separation.render():
        voices[k].write(block)
        levels[k].push(block[0])
        if rest:
            left = (left if k else original.take(block.shape[1])) - block
            if k == len(voices) - 1:
                rest.write(left)
    return np.array([each.powers for each in levels])


def _turns_of(heard: "Diarization", people: Sequence[str]) -> list[Label]:
    return [(start, end, people[heard.names.index(name)]) for start, end, name in heard.turns]


def _turns_by_level(powers: Powers, people: Sequence[str], seconds: float) -> list[Label]:
    speaks = activity.find_activity(powers, np.ones(powers.shape, bool)).speaks
    return labelled(dict(zip(people, speaks, strict=True)), 0.0, seconds)


def _channel_findings(findings: Findings, labels: Sequence[str]) -> Iterator[Finding]:
    if len(findings.unused) == len(labels):
        yield Finding("silent_input", "The recording is silent.", warning=True)
        return
    for each in findings.unused:
        fault = FAULTS[each.reason] if each.original is None else f"is a copy of {labels[each.original]}"
        yield Finding("channel_unused", f"Left out {labels[each.channel]}, which {fault}.", asdict(each))
    for channel, label in enumerate(labels):
        if times := [(each.start, each.end) for each in findings.outages if each.channel == channel]:
            start, end = times[0]
            when = (
                f"from {start:.1f} to {end:.1f} s" if len(times) == 1 else f"{len(times)} times from {start:.1f} s on"
            )
            text = f"Nothing came from {label} {when}, so the other microphones stood in."
            yield Finding("outage", text, {"channel": channel, "times": times})


def _voice_findings(findings: Findings, labels: Sequence[str], count: int, method: str) -> Iterator[Finding]:
    used, seconds = len(labels) - len(findings.unused), findings.one_microphone_seconds
    if seconds >= 1 and count > 1:
        text = f"For {seconds:.0f} s one microphone was used alone, so the voices are less well separated there."
        yield Finding("one_microphone_left", text, {"seconds": seconds}, warning=True)
    if findings.other_sources:
        text = "Sound from another place holds no speech, so it has no track and goes to the residual."
        yield Finding("speechless_source", text, {"sources": findings.other_sources})
    for voice, channel in findings.panned_away.items():
        text = (
            f"Voice {voice + 1} is hardly in {labels[findings.reference]}, so it has its level in {labels[channel]}, "
            "and shows inverted in the residual."
        )
        yield Finding("panned_away", text, {"voice": voice, "channel": channel})
    if method == "kurtosis" and (findings.kind == "room" or count > used > 0):
        obstacle = "a room's echo" if findings.kind == "room" else "more voices than channels"
        yield Finding("wrong_method", f"The method kurtosis cannot undo {obstacle}; the method auto can.", warning=True)
