"""`mix`, from file to file: the stages of `episode`, then levels, room tone and music, and the sum at a loudness."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unbabble.dsp.arrays import check_strength
from unbabble.dsp.atomic import writing
from unbabble.dsp.loudness import integrated, measure
from unbabble.dsp.result import Shape
from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.jobs import episode, names
from unbabble.jobs.chain import Chain
from unbabble.jobs.episode import Microphone
from unbabble.jobs.episode_report import track_findings, track_row
from unbabble.jobs.inputs import open_channels
from unbabble.jobs.outputs import outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import (
    ALL_STAGES,
    DEFAULTS,
    Finding,
    Options,
    PathLike,
    Progress,
    Report,
    Stages,
    clock_time,
    damage,
)
from unbabble.jobs.sources import Watched, describe, open_input
from unbabble.jobs.turns import Label, as_rows, labelled, lanes, turns_text
from unbabble.media import Recording, format_of
from unbabble.mixing import activity, levelling
from unbabble.mixing.activity import Decibels, Flags
from unbabble.mixing.desk import faded, placed, summed
from unbabble.mixing.music import ducking
from unbabble.mixing.room_tone import room_tone

LOUDNESS = -16.0  # LUFS; what Apple Podcasts asks for
TONE_BELOW = 48.0  # dB under the speech, at least
FULL_BAND = 44_100  # Hz; a first track at a lower rate must not take the treble of the others
LISTENING, MIXING, WRITING, STEMS = "Telling people apart", "Mixing", "Writing", "Writing stems"


@dataclass(frozen=True)
class _Levels:
    gains: Decibels  # (tracks, steps)
    speaking: dict[str, Flags]  # by person
    ownerless: frozenset[int] = frozenset()


def mix_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    intro: PathLike | None = None,
    outro: PathLike | None = None,
    music: PathLike | None = None,
    title: str | None = None,
    artist: str | None = None,
    cover: PathLike | None = None,
    stems: bool = False,
    strength: float = 1.0,
    stages: Stages = ALL_STAGES,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Make a finished episode from one track per person, or from one mixed file. By default it is NAME.mix.EXT.

    `stems` adds a folder NAME.stems, with each track as it sounds in the mix and the turns as labels. The share that
    `progress` gets is that of the whole chain.
    """
    paths, strength = [Path(path) for path in inputs], check_strength(strength)
    if not paths:
        raise UnbabbleError("there is nothing to mix; give one recording per person, or one mixed file")
    if options.residual:
        raise UnbabbleError("a mix has no residual, since it changes levels; ask for stems instead")
    target, loudness = _target(paths[0], output, options), LOUDNESS if options.loudness is None else options.loudness
    extras = {role: Path(path) for role, path in {"intro": intro, "outro": outro, "music": music}.items() if path}
    artwork, tags = Path(cover) if cover else None, {k: v for k, v in {"title": title, "artist": artist}.items() if v}
    chain = Chain(progress, _weights(len(paths), stages, format_of(target).lossless, stems))
    read = [*paths, *extras.values(), *([artwork] if artwork else [])]
    with outputs(read, replace(options, loudness=loudness), chain) as files:
        files.check(target)
        recordings, pieces = _open(paths, extras, options, chain)
        everyone = episode.microphones(recordings, chain)
        _check_disk(target, everyone, pieces, stems)
        debleeding = episode.align(everyone, stages, strength, chain)
        tracks = [each for each in everyone if not each.left_out]
        talk = _talk_shape(everyone, tracks, pieces)
        lead, tail = (round(pieces[role].seconds * talk.rate) if role in pieces else 0 for role in ("intro", "outro"))
        whole = replace(talk, samples=lead + talk.samples + tail)
        first, start = recordings[0], lead / talk.rate
        # One mixed file keeps its tags, and a video its picture. A recorder's tags mean nothing in an episode.
        like = replace(first, tracks=1) if first.has_picture or len(paths) == 1 else None
        mix = files.sound_file(
            target,
            "result",
            [(placed(first, whole), like)],
            compare=False,
            depth="s16" if first.depth == "u8" else first.depth,
            tags=tags,
            cover=artwork,
            lead=start + everyone[0].clock.offset,
        )
        folder, stem_names = target.with_suffix(".stems"), [each.name for each in tracks] + ["music"] * bool(pieces)
        stem_files = [  # in floating point, which holds the peaks that the mix's limiter eases
            files.sound_file(folder / f"{name}.wav", "stem", [(placed(first, whole), None)], track=k, depth="f32")
            for k, name in enumerate(stem_names if stems else ())
        ]
        labels = files.file(folder / "turns.txt", "turns") if stems else None
        picture = options.plot and Picture(files, options, chain)

        if debleeding and stages.debleed:
            episode.remove_bleed(everyone, debleeding, files, chain)
        episode.clean(tracks, talk, stages, strength, files, chain)
        levels = _levels(tracks, stages, loudness, chain)
        chain.step(MIXING)
        parts = [placed(sound, whole, lead) for sound in _voices(tracks, levels, talk, loudness)]
        if pieces:
            speech = np.any([*levels.speaking.values(), np.zeros(levels.gains.shape[1], bool)], axis=0)
            parts.append(summed(list(_music(pieces, speech, talk, whole, lead, loudness))))
        for block in Watched(summed(parts), chain).blocks(MIXING):
            mix.tracks[0].write(block)
        turns = labelled(levels.speaking, start, talk.samples / talk.rate)
        if picture:
            _draw(picture, target.name, tracks, start, mix.tracks[0].sound, turns)
        chain.step(WRITING, passes=2)
        mix.finish(chain)
        gain = mix.mastering[0].gain
        for part, file in zip(parts, stem_files, strict=False):
            chain.step(STEMS, len(parts))
            for block in Watched(faded(part, gain), chain).blocks(STEMS):
                file.tracks[0].write(block)
        if labels:
            labels.write_text(turns_text(turns, ".txt", target.stem), encoding="utf-8")

    gains = {each: levels.gains[k] + gain for k, each in enumerate(tracks)}
    ownerless = {tracks[k] for k in levels.ownerless}
    rows = [track_row(each, start, gains.get(each), each in ownerless) for each in everyone]
    related = any(each.clock.related for each in everyone)
    unrelated = Finding("unaligned", "The tracks share no sound, so they were taken to start together.", warning=True)
    findings = [
        *damage([*recordings, *pieces.values()]),
        *(told for k, each in enumerate(everyone) for told in track_findings(k, each, rows[k], related)),
        *[unrelated] * (len(tracks) > 1 and not related),
        *_whole_findings(target, whole, talk, mix.mastering[0].loudness, pieces, turns),
        *files.findings,
    ]
    found = {**describe(parts[0]), "tracks": rows, "turns": as_rows(turns), "loudness": files.loudness}
    return Report("mix", paths, files.written, findings, found)


def _target(first: Path, output: PathLike | None, options: Options) -> Path:
    if output is not None and not names.is_folder(output):
        return Path(output)
    return Path(first.parent if output is None else output, f"{names.stem(first)}.mix{names.same_kind(first, options)}")


def _weights(inputs: int, stages: Stages, lossless: bool, stems: bool) -> dict[str, float]:
    """Roughly, each step's time against that of reading one track."""
    return {
        episode.READING: inputs,
        episode.ALIGNING: 2 * inputs * (inputs > 1),
        episode.BLEED: 10 * inputs * (inputs > 1) * stages.debleed,
        episode.NOISE: 10 * inputs * stages.denoise,
        episode.ECHO: 10 * inputs * stages.dereverb,
        episode.MEASURING: 2 * inputs,
        LISTENING: 20 * (inputs == 1) * stages.level,
        MIXING: 2,
        WRITING: 5 if lossless else 30,
        STEMS: inputs * stems,
    }


def _open(
    paths: Sequence[Path], extras: dict[str, Path], options: Options, chain: Chain
) -> tuple[list[Recording], dict[str, Recording]]:
    recordings, pieces = [], {}
    for role, path in extras.items():  # short, as a rule, so that a wrong name is told at once
        chain.step(episode.READING, len(paths) + len(extras))
        pieces[role] = open_input(path, chain)
        if pieces[role].channels > 2:
            raise UnbabbleError(f"the {role} {path} has {pieces[role].channels} channels; give it in mono or stereo")
    for path in paths:
        chain.step(episode.READING, len(paths) + len(extras))
        recordings.append(open_channels(path, options, chain))
    return recordings, pieces


def _talk_shape(everyone: Sequence[Microphone], tracks: Sequence[Microphone], pieces: dict[str, Recording]) -> Shape:
    sounds, rate = [*(each.recording for each in tracks), *pieces.values()], everyone[0].recording.rate
    if rate < FULL_BAND:
        rate = max(rate, min(max(sound.rate for sound in sounds), 48_000))
    return Shape(rate, max(sound.channels for sound in sounds), round(episode.talk_seconds(everyone) * rate))


def _check_disk(target: Path, tracks: Sequence[Microphone], pieces: dict[str, Recording], stems: bool) -> None:
    """At its fullest the disk holds every track, one of them twice, the sum, and the outputs, all as 32-bit floats."""
    shape = _talk_shape(tracks, tracks, pieces)
    whole = shape.channels * (shape.samples + shape.rate * sum(pieces[k].seconds for k in pieces if k != "music"))
    sizes = [each.recording.channels * max(each.recording.samples, shape.samples) for each in tracks]
    written = (1 if format_of(target).lossless else 0.1) + stems * (len(tracks) + bool(pieces))
    need = 4 * (sum(sizes) + max(max(sizes), whole * (1 + written)))
    need += tracks[0].recording.has_picture * format_of(target).video * tracks[0].recording.path.stat().st_size
    with writing(target):
        free = shutil.disk_usage(next(folder for folder in target.absolute().parents if folder.exists())).free
    if free < need:
        raise UnbabbleError(
            f"making {target} needs about {need / 1e6:,.0f} MB on its disk, which has {free / 1e6:,.0f} MB free; "
            "free some space or write to another disk"
        )


def _levels(tracks: Sequence[Microphone], stages: Stages, loudness: float, chain: Chain) -> _Levels:
    powers = np.array([each.powers for each in tracks])
    if len(tracks) == 1 and stages.level and (speaking := _people(tracks[0], chain)):
        return _Levels(levelling.level_people(powers[0], np.array([*speaking.values()]), loudness)[None], speaking)
    speech = np.array([each.speech() for each in tracks])
    found = activity.find_activity(powers, speech, [k for k, each in enumerate(tracks) if each.spare])
    speaking = {each.name: found.speaks[k] for k, each in enumerate(tracks) if k not in found.ownerless}
    if not stages.level:
        return _Levels(np.full(powers.shape, loudness - (integrated(powers.sum(axis=0)) or loudness)), speaking)
    return _Levels(levelling.level_tracks(powers, found, loudness), speaking, found.ownerless)


def _people(track: Microphone, chain: Chain) -> dict[str, Flags]:
    """Who speaks when in one mixed file, if there are several."""
    from unbabble.speakers import diarize_source

    chain.step(LISTENING)
    spoken = lanes(diarize_source(Watched(track.sound, chain)).turns)
    return {name: activity.marked(spans, len(track.powers)) for name, spans in spoken.items() if len(spoken) > 1}


def _voices(tracks: Sequence[Microphone], levels: _Levels, talk: Shape, loudness: float) -> Iterator[Source]:
    """Each track at its level, over its share of the room tone, which no gain moves."""
    most = loudness - TONE_BELOW - 10 * math.log10(len(tracks) * talk.channels)
    for k, (each, gains) in enumerate(zip(tracks, levels.gains, strict=True)):
        tone = [room_tone(each.floor, talk, float(gains.min()), most, seed=k)] if each.floor else []
        yield summed([faded(each.sound, gains), *tone])


def _music(
    pieces: dict[str, Recording], speech: Flags, talk: Shape, whole: Shape, lead: int, loudness: float
) -> Iterator[Source]:
    """Each piece in its place, at the one gain that makes it as loud as the speech. Only the bed is then faded."""
    for role, piece in pieces.items():
        own = measure(piece.blocks(), piece.rate, piece.channels)
        sound = faded(piece, 0.0 if own is None else loudness - own - 10 * math.log10(talk.channels / piece.channels))
        if role == "music":
            sound = faded(placed(sound, talk), ducking(speech, fade_out=piece.seconds * talk.rate > talk.samples))
        yield placed(sound, whole, {"intro": 0, "music": lead, "outro": lead + talk.samples}[role])


def _draw(
    picture: Picture, title: str, tracks: Sequence[Microphone], start: float, mix: Source, turns: Sequence[Label]
) -> None:
    sounds = [(f"{each.label}, before", each.recording, start + each.clock.offset) for each in tracks]
    picture.draw(title, [*sounds, ("The mix", mix, 0.0)], lanes(turns))


def _whole_findings(
    target: Path, whole: Shape, talk: Shape, reached: float | None, pieces: dict[str, Recording], turns: Sequence[Label]
) -> Iterator[Finding]:
    if not turns:
        yield Finding("no_speech", f"No speech was found for {target.name}.", warning=True)
    if "music" in pieces and (spare := pieces["music"].seconds - talk.samples / talk.rate) > 1:
        text = f"{pieces['music'].name} outlasts the talk by {clock_time(spare)}, and fades out with it."
        yield Finding("music_cut", text, {"seconds": spare})
    level = "" if reached is None else f", at {reached:.1f} LUFS"
    yield Finding("mixed", f"{target.name} lasts {clock_time(whole.samples / whole.rate)}{level}.")
