"""Everything in a file but the sound that is being replaced, copied without decoding."""

import contextlib
import io
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Stream

from unbabble.errors import UnbabbleError
from unbabble.media.covers import add_cover, cover_from, covers_in
from unbabble.media.decode import RESTARTING
from unbabble.media.edits import Edit, Track, replace_edits, tracks_of
from unbabble.media.formats import FORMATS, MOV_FAMILY, OTHER_VIDEO, Format
from unbabble.media.recording import Recording
from unbabble.media.stored import Stored
from unbabble.media.tags import codec_of, fresh, is_cover, is_picture
from unbabble.media.timeline import Drift

CHAPTER_MUXERS = ("mp3", "mp4", "mov", "matroska", "webm", "opus", "ogg")
MP4_TAGS = ("avc1", "avc3", "hvc1", "hev1", "dvh1")  # Apple's players refuse HEVC under FFmpeg's default, hev1
MP4_PICTURES = ("h264", "hevc", "av1", "vp9")  # MP4 has room for more, but editors expect those in MOV


def suffix_for(path: Path) -> str:
    """The extension of a format that is written, and that keeps this file's picture and all its sound tracks."""
    if path.suffix.lower() in FORMATS:
        return path.suffix
    try:
        with Stored(path).container() as container:
            if picture := next(filter(is_picture, container.streams), None):
                return _home_for(picture, container) or ".wav"
            return ".mka" if len(container.streams.audio) > 1 else ".wav"
    except UnbabbleError:  # which the job will report
        return ".mp4" if path.suffix.lower() in OTHER_VIDEO else ".wav"


def _home_for(picture: Stream, container: InputContainer) -> str | None:
    """The extension of the format, among those that hold this picture, that editors like best."""
    if picture.codec_context is None:
        return None
    plain_sound = any(codec_of(s).startswith("pcm_") for s in container.streams.audio)
    mp4 = codec_of(picture) in MP4_PICTURES and not (plain_sound and codec_of(picture) in ("h264", "hevc"))
    for suffix in (*[".mp4"] * mp4, ".mov", ".mkv", *[".wmv"] * (container.format.name == "asf"), ".avi"):
        with av.open(io.BytesIO(), "w", FORMATS[suffix].muxer) as trial:
            if picture.codec_context.codec.name in trial.supported_codecs:
                return suffix
    return None


class Companions:
    """The picture, other tracks, cover art and chapters of a file, on their way into `output`.

    `likes` are those of its sound tracks that get new sound. What is copied comes `lead` seconds later than it did.
    """

    def __init__(
        self,
        stack: contextlib.ExitStack,
        output: OutputContainer,
        form: Format,
        likes: Sequence[Recording],
        lead: float,
    ) -> None:
        self.notes: list[str] = []
        self._stack, self._output, self._form, self._likes, self._lead = stack, output, form, likes, lead
        self._video = bool(likes and likes[0].has_picture and form.video)
        self._tracks = self._video or bool(likes and likes[0].tracks > 1 and form.tracks)  # on one timeline
        self._zero = 0.0  # the old file's time at the new one's start
        self._clocks = [0.0]  # how far each of the old file's clocks is ahead of its first
        self._edits: list[Track] = []  # the old file's tracks, if they hide footage
        self._copies: dict[int, _Copy] = {}
        self._covers: list[Any] = []
        self._packets: Iterator[Any] = iter(())
        self._time = -math.inf

    def add_streams(self, add_sound: Callable[[int], av.AudioStream], cover: Path | None) -> list[av.AudioStream]:
        """Add the tracks in their old order, and return those for new sound, in the order of `likes`."""
        sounds, covers = {}, [cover_from(self._stack, cover)] if cover else []
        if self._likes and (self._tracks or self._form.cover or self._form.muxer in CHAPTER_MUXERS):
            source = self._stack.enter_context(self._likes[0].stored.container())
            if not cover and any(map(is_cover, source.streams)):
                covers = covers_in(self._stack, self._likes[0].stored)
            if self._tracks:
                self._find_zero(source)
            if self._form.muxer in CHAPTER_MUXERS:
                self._output.set_chapters([self._moved(chapter) for chapter in source.chapters()])
            if self._tracks:
                sounds = self._add_tracks(self._unhidden(source), add_sound)
        sounds = sounds or {0: add_sound(0)}
        self._covers = [packet for packet in covers if add_cover(self._output, self._form, packet)]
        if self._edits:
            self._output.container_options["use_stream_ids_as_track_ids"] = "1"
            for stream in self._output.streams:
                stream.id = stream.index + 1
        return [sounds[k] for k in sorted(sounds)]

    def timing(self, like: Recording | None) -> tuple[float, Drift | None]:
        """Where new sound begins, in seconds, and how it must drift to stay with the rest."""
        return (like.start - self._zero, like.drift) if like and self._tracks else (0.0, None)

    def copy_until(self, seconds: float) -> None:
        """Copy the packets that come before this time, which keeps the file interleaved and memory flat."""
        while self._covers:
            self._output.mux(self._covers.pop(0))
        while self._time < seconds and (packet := next(self._packets, None)) is not None:
            copy, shift = self._copies[packet.stream.index], 0.0 if self._edits else self._lead - self._zero
            if (stamp := packet.pts if packet.dts is None else packet.dts) is not None:
                times = [float(stamp * packet.time_base) + shift - clock for clock in self._clocks]
                k = min(range(len(times)), key=lambda k: abs(times[k] - max(self._time, 0)))  # the clock that fits
                self._time = times[k]
                copy.stamp(packet, stamp, round((shift - self._clocks[k]) / packet.time_base))
            packet.stream = copy.new
            self._output.mux(packet)

    def restore_edits(self, file: BinaryIO) -> None:
        """Hide again, in the finished file, what the old one hid."""
        if not self._edits:
            return
        lead, old = [Edit(Fraction(self._lead), None)] * bool(self._lead), {t.number: t.edits for t in self._edits}
        edits = {
            # A new track's media begin at its first decoding time, which is before zero in some files.
            copy.number: [
                e if e.start is None else e._replace(start=e.start - copy.start) for e in old[copy.old_number]
            ]
            for copy in self._copies.values()
            if copy.old_number in old
        }
        timecode = next((track.edits for track in self._edits if track.handler == b"tmcd"), [])
        edits |= {track.number: timecode for track in tracks_of(file) if track.handler == b"tmcd"}
        replace_edits(file, {number: lead + listed for number, listed in edits.items() if listed})

    def _find_zero(self, source: InputContainer) -> None:
        """A camcorder's or a broadcast's clock may start anywhere, but an empty start in MP4 was meant."""
        if "mov" not in source.format.name:
            self._zero = max(0.0, min((source.start_time or 0) / av.time_base, *(like.start for like in self._likes)))
        if source.format.name in RESTARTING:
            self._clocks = [origin - self._likes[0].start for origin in self._likes[0].origins]

    def _moved(self, chapter: Any) -> Any:
        shift = round((self._lead - self._zero) / chapter["time_base"])
        return {**chapter, "start": max(0, chapter["start"] + shift), "end": max(0, chapter["end"] + shift)}

    def _unhidden(self, source: InputContainer) -> InputContainer:
        """`source`, or the same file without its edit lists, if they hide footage and can be put back."""
        like = self._likes[0]
        if not (self._video and any(e.is_discard for s in source.streams.video for e in s.index_entries)):
            return source
        if self._form.muxer not in MOV_FAMILY:
            self.notes.append(f"Frames that were trimmed off {like.path.name} show again: only MP4 and MOV hide them.")
            return source
        with like.stored.open() as file:
            self._edits = tracks_of(file)
        return self._stack.enter_context(like.stored.container(ignore_editlist="1"))

    def _add_tracks(
        self, source: InputContainer, add_sound: Callable[[int], av.AudioStream]
    ) -> dict[int, av.AudioStream]:
        replaced = {source.streams.audio[like.track].index: k for k, like in enumerate(self._likes)}
        sounds = {}
        for old in source.streams:
            if (k := replaced.get(old.index)) is not None:
                sounds[k] = add_sound(k)
                sounds[k].metadata.update(fresh(old.metadata))
                sounds[k].disposition = old.disposition
            elif not is_cover(old) and (self._video or old.type == "audio"):
                self._add_track(source, old)
        if self._copies:
            self._packets = _packets(source, list(self._copies))
        return sounds

    def _add_track(self, source: InputContainer, old: Stream) -> None:
        path, muxer = self._likes[0].path, self._form.muxer
        if old.type == "data" and ("timecode" in old.metadata or old.discard == Discard.all):
            return  # the muxer makes these tracks anew, from the tags and the chapters
        # Of the cameras' own data tracks, FFmpeg can write only GoPro's telemetry.
        telemetry = "GoPro MET" in old.metadata.get("handler_name", "") and muxer in ("mp4", "mov")
        if {"data": telemetry, "attachment": muxer == "matroska"}.get(old.type, True):
            with contextlib.suppress(ValueError):  # PyAV's refusal of a coding that the container cannot hold
                new = self._output.add_stream_from_template(old, opaque=True)
                new.metadata.update(old.metadata)
                new.disposition = old.disposition
                if is_picture(old):
                    _describe_picture(new, old, source.format.name, muxer)
                if old.type != "attachment":
                    self._copies[old.index] = _Copy(new, new.index + 1, old.id)
                return
        if is_picture(old):
            remedy = f"write a {home} instead" if (home := _home_for(old, source)) else "write the sound alone, as .wav"
            raise UnbabbleError(f"the picture of {path} does not fit in {muxer.upper()}; {remedy}")
        self.notes.append(f"Track {old.index + 1} of {path.name} ({old.type}) could not be carried over.")


@dataclass
class _Copy:
    new: Stream
    number: int
    old_number: int
    start: Fraction = Fraction(0)  # its first decoding time, in seconds
    last: int | None = None  # its latest, in ticks

    def stamp(self, packet: Any, stamp: int, shift: int) -> None:
        """Move a packet by `shift` ticks. Muxers refuse one that does not come after the last, or has no time."""
        if self.last is None:
            self.start = (stamp + shift) * packet.time_base
        if packet.dts is not None:
            packet.dts = self.last = stamp + shift if self.last is None else max(stamp + shift, self.last + 1)
        packet.pts = (stamp if packet.pts is None else packet.pts) + shift
        if packet.dts is not None:
            packet.pts = max(packet.pts, packet.dts)


def _describe_picture(new: Any, old: Any, demuxer: str, muxer: str) -> None:
    """Set what PyAV's template leaves out. Without the frame rate there is no timecode, and the tag is the profile."""
    if rate := old.average_rate or old.guessed_rate:
        new.codec_context.framerate = rate
    if old.sample_aspect_ratio:
        new.codec_context.sample_aspect_ratio = old.sample_aspect_ratio
    with contextlib.suppress(UnicodeError):  # a tag that is a number
        tag, same = old.codec_context.codec_tag, muxer == demuxer.partition(",")[0]
        fits = tag in MP4_TAGS if muxer in ("mp4", "3gp") else same and muxer in ("mov", "avi", "asf")
        if len(tag) == 4 and (fits or (codec_of(old) == "prores" and tag.startswith("ap"))):
            new.codec_context.codec_tag = tag


def _packets(source: InputContainer, indices: list[int]) -> Iterator[Any]:
    # A file that is cut off ends here as it did for the sound, which has said so.
    with contextlib.suppress(av.InvalidDataError, av.EOFError):
        yield from (packet for packet in source.demux([source.streams[index] for index in indices]) if packet.size)
