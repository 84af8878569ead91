"""`debleed`, from file to file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from unbabble.bleed import Findings, debleed_sources
from unbabble.dsp.arrays import Floats, check_strength
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.outputs import Outputs, outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report, damage
from unbabble.jobs.sound_file import Track
from unbabble.jobs.sources import Channel, Stacked, Watched, describe, open_input
from unbabble.jobs.spool import Spool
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
    """Clean one file per person, or one file with a channel per person, into the folder `output`, under their names.

    By default each goes beside its input as NAME.clean.EXT. `align` adds copies on the first track's clock in aligned/.
    """
    paths, strength = [Path(path) for path in inputs], check_strength(strength)
    if not paths:
        raise UnbabbleError("there is nothing to clean; give one recording per person, or one with a channel for each")
    targets = _targets(paths, output, options)
    with outputs(paths, options, progress) as files:
        for target in targets:
            files.check(target)
        recordings = [open_input(path, progress) for path in paths]
        multitrack = len(recordings) == 1
        tracks: Sequence[Source] = recordings
        if multitrack:
            tracks = [Channel(recordings[0], k) for k in range(recordings[0].channels)]
        pairs = list(enumerate(zip(targets, recordings, strict=True)))
        results = [files.track(path, "result", each, each, track=k, keep=align) for k, (path, each) in pairs]
        rests = [
            files.track(names.residual_name(path), "residual", each, each, track=k)
            for k, (path, each) in pairs
            if options.residual
        ]
        copies = [_aligned_copy(files, path, each, recordings[0], k, options) for k, (path, each) in pairs if align]
        picture = options.plot and Picture(files, options, progress)

        debleeding = debleed_sources([Watched(track, progress) for track in tracks], strength)
        blocks, clocks = debleeding.render(), debleeding.findings.clocks
        if multitrack:
            blocks = _joined(blocks, [files.spool(targets[0], track) for track in tracks], progress)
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
        labels = [f"Channel {k + 1}" for k in range(len(tracks))] if multitrack else [path.name for path in paths]
        if picture:
            _draw(picture, labels, tracks, cleaned, clocks)
    found = [
        {"name": label, **describe(track), "offset": clock.offset, "drift": clock.drift, "related": clock.related}
        for label, track, clock in zip(labels, tracks, clocks, strict=True)
    ]
    notes = damage(recordings) + [Finding("note", note) for note in debleed_notes(debleeding.findings)] + files.findings
    return Report("debleed", paths, files.written, notes, {"tracks": found, "loudness": files.loudness})


def debleed_notes(findings: Findings) -> list[str]:
    """What was found, one plain line each."""
    return [note for k in range(len(findings.alignments)) for note in _track_notes(k, findings)]


def _track_notes(k: int, findings: Findings) -> Iterator[str]:
    name, alignment, clock = f"Track {k + 1}", findings.alignments[k], findings.clocks[k]
    if k in findings.mixes:
        yield f"{name} is a mix of other tracks, so it has no owner and is left as it is."
        return
    if alignment.silent:
        yield f"{name} is silent, and is left as it is."
    elif not clock.related:
        yield f"{name} shares no sound with the others, so it has no bleed and is left as it is."
    elif alignment.copy_of is not None:
        yield f"{name} is a copy of track {alignment.copy_of + 1}, so neither is removed from the other."
    if clock.offset or clock.drift:
        start = f"{abs(clock.offset):.4f} s {'after' if clock.offset > 0 else 'before'} track {alignment.reference + 1}"
        pace = f"{abs(clock.drift):.1f} ppm {'fast' if clock.drift >= 0 else 'slow'}"
        yield f"{name} starts {start}, and its clock runs {pace}."
    for when, lost in clock.dropouts:
        verb = "skips ahead" if lost > 0 else "falls behind"
        yield f"{name} {verb} by {abs(lost) * 1000:.0f} ms at {when // 60:.0f}:{when % 60:04.1f}."
    if k in findings.hardly_speaking:
        yield f"The owner of track {k + 1} hardly speaks."
    if k in findings.without_bleed:
        yield f"No bleed was found in track {k + 1}, so it is left as it is."


def _targets(paths: Sequence[Path], output: PathLike | None, options: Options) -> list[Path]:
    if len(paths) == 1 or output is None:
        return [names.cleaned(path, output, options) for path in paths]
    folder = names.folder(output, "debleed writes one file per input")
    wanted = [names.stem(path) + names.same_kind(path, options) for path in paths]
    # Recorders of one make give their files the same names.
    clash = len({Path(name).stem.casefold() for name in wanted}) < len(wanted)
    return [folder / (f"{k + 1}-{name}" if clash else name) for k, name in enumerate(wanted)]


def _aligned_copy(files: Outputs, result: Path, own: Recording, first: Recording, k: int, options: Options) -> Track:
    path = result.parent / "aligned" / (result.stem + names.lossless_kind(result, options))
    like = own.on_timeline_of(first)
    return files.track(path, "aligned", like, like, track=k)


def _joined(
    blocks: Iterable[tuple[int, Floats]], spools: Sequence[Spool], progress: Progress | None
) -> Iterator[tuple[int, Floats]]:
    """The tracks as the channels of one file. They may come one whole track after another, so they wait on disk."""
    for k, block in blocks:
        spools[k].write(block)
    for block in Watched(Stacked(spools[0], spools[1:]), progress).blocks("Writing"):
        yield 0, block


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
