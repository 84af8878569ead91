"""`debleed`, from file to file."""

from collections.abc import Sequence
from pathlib import Path

from unbabble.bleed import debleed_sources
from unbabble.dsp.arrays import check_strength
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.bleed_findings import bleed_findings
from unbabble.jobs.drying import dried
from unbabble.jobs.inputs import open_sound
from unbabble.jobs.outputs import Outputs, outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Options, PathLike, Progress, Report, Role, damage
from unbabble.jobs.sound_file import Track
from unbabble.jobs.sources import Channel, Stacked, Watched, describe
from unbabble.media import Recording
from unbabble.sync import Clock, on_first_clock


def debleed_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    strength: float = 1.0,
    align: bool = False,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Clean one file per person into the folder `output`, under their names; by default, beside each as NAME.clean.EXT.

    Each sound track of a file is a person. So is each channel, if there is only one track in all. `align` adds copies
    on the first track's clock in aligned/.
    """
    paths, strength = [Path(path) for path in inputs], check_strength(strength)
    if not paths:
        raise UnbabbleError("there is nothing to clean; give one recording per person, or one with a channel for each")
    targets = _targets(paths, output, options)
    with outputs(paths, options, progress) as files:
        for target in targets:
            files.check(target)
        opened = [open_sound(path, options, progress) for path in paths]
        recordings = [each for file in opened for each in file]
        multitrack = len(recordings) == 1
        tracks: Sequence[Source] = recordings
        labels = _distinct([each.name for each in recordings])
        if multitrack:
            tracks = [Channel(recordings[0], k) for k in range(recordings[0].channels)]
            labels = [f"channel {number}" for number in options.channel or range(1, len(tracks) + 1)]
        results = _sound_tracks(files, "result", targets, opened, keep=align)
        rests = _sound_tracks(files, "residual", targets, opened) if options.residual else []
        copies = _aligned_copies(files, targets, opened, options) if align else []
        picture = options.plot and Picture(files, options, progress)

        debleeding = debleed_sources([Watched(track, progress) for track in tracks], strength)
        if options.dereverb:
            debleeding = dried(debleeding, labels, files, progress, strength)
        blocks, clocks = debleeding.render(), debleeding.findings.clocks
        if multitrack:  # the channels may come one after another, so they wait on disk
            first, *others = files.store(debleeding)
            blocks = ((0, block) for block in Watched(Stacked(first, others), progress).blocks("Writing"))
        originals = [Follower(each) for each in recordings]
        for k, block in blocks:
            results[k].write(block)
            if rests:
                rests[k].write(originals[k].take(block.shape[1]) - block)

        cleaned: list[Source] = []
        if align or picture:
            cleaned = [Channel(results[0].sound, k) if multitrack else results[k].sound for k in range(len(tracks))]
        if align:
            moved = [on_first_clock(sound, clock, tracks[0]) for sound, clock in zip(cleaned, clocks, strict=True)]
            for copy, sound in zip(copies, [Stacked(moved[0], moved[1:])] if multitrack else moved, strict=True):
                for block in Watched(sound, progress).blocks("Aligning"):
                    copy.write(block)
        if picture:
            _draw(picture, labels, tracks, cleaned, clocks)
    found = [
        {
            "name": label[0].upper() + label[1:] if multitrack else label,
            **describe(track),
            "offset": clock.offset,
            "drift": clock.drift,
            "related": clock.related,
            "owner": debleeding.findings.person(k),
        }
        for k, (label, track, clock) in enumerate(zip(labels, tracks, clocks, strict=True))
    ]
    notes = damage(recordings) + bleed_findings(debleeding.findings, labels) + files.findings
    return Report("debleed", paths, files.written, notes, {"tracks": found, "loudness": files.loudness})


def _targets(paths: Sequence[Path], output: PathLike | None, options: Options) -> list[Path]:
    if len(paths) == 1 or output is None:
        return [names.cleaned(path, output, options) for path in paths]
    folder = names.folder(output, "debleed writes one file per input")
    wanted = [names.stem(path) + names.same_kind(path, options) for path in paths]
    # Recorders of one make give their files the same names.
    clash = len({Path(name).stem.casefold() for name in wanted}) < len(wanted)
    return [folder / (f"{k + 1}-{name}" if clash else name) for k, name in enumerate(wanted)]


def _distinct(labels: list[str]) -> list[str]:
    return labels if len(set(labels)) == len(labels) else [f"{label} ({k + 1})" for k, label in enumerate(labels)]


def _sound_tracks(
    files: Outputs, role: Role, targets: Sequence[Path], opened: Sequence[Sequence[Recording]], keep: bool = False
) -> list[Track]:
    """One for each sound track of each input."""
    return [
        track
        for k, (target, recordings) in enumerate(zip(targets, opened, strict=True))
        for track in files.tracks(target, role, recordings, first=k, keep=keep)
    ]


def _aligned_copies(
    files: Outputs, targets: Sequence[Path], opened: Sequence[Sequence[Recording]], options: Options
) -> list[Track]:
    copies: list[Track] = []
    for target, recordings in zip(targets, opened, strict=True):
        for each in recordings:
            stem = f"{target.stem}.track-{each.track + 1}" if len(recordings) > 1 else target.stem
            path, like = (
                target.parent / "aligned" / (stem + names.lossless_kind(target, options)),
                each.on_timeline_of(opened[0][0]),
            )
            copies.append(files.track(path, "aligned", like, like, track=len(copies)))
    return copies


def _draw(
    picture: Picture,
    labels: Sequence[str],
    before: Sequence[Source],
    after: Sequence[Source],
    clocks: Sequence[Clock],
) -> None:
    sounds, lanes = [], {}
    for k, (label, clock) in enumerate(zip(labels, clocks, strict=True)):
        timing = f"offset {clock.offset:+.4f} s, drift {clock.drift:+.1f} ppm" if clock.related else "no shared sound"
        sounds += [
            (f"{label}, before ({timing})", before[k], clock.offset),
            (f"{label}, after", after[k], clock.offset),
        ]
        lanes[f"{k + 1}: {label}"] = 2 * k + 1
    picture.draw("Bleed removed", sounds, lanes)
