"""`enroll` and `extract`, from file to file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from unbabble.dsp.arrays import check_strength
from unbabble.dsp.source import Follower, Source
from unbabble.errors import UnbabbleError
from unbabble.extraction import Voice, enroll_sources, extract_source
from unbabble.extraction.findings import Findings, Span, total
from unbabble.jobs import names
from unbabble.jobs.outputs import outputs
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Options, PathLike, Progress, Report
from unbabble.jobs.sources import Excerpt, Watched, describe, open_input


def enroll_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Save a `.voice` from recordings of one person, or from `start` to `end` seconds of one recording."""
    paths = [Path(path) for path in inputs]
    if not paths:
        raise UnbabbleError("there is nothing to enroll from; give one or more recordings")
    if len(paths) > 1 and (start, end) != (None, None):
        raise UnbabbleError("--start and --end mark a stretch of one recording; give only one")
    target = paths[0].parent if output is None else Path(output)
    if output is None or names.is_folder(output):
        target /= f"{names.stem(paths[0])}.voice"
    if target.suffix.lower() != ".voice":
        raise UnbabbleError(f"{target} is no name for a voice; end it in .voice")
    with outputs(paths, Options(force=force)) as files:
        file = files.file(target, "voice")
        recordings = [open_input(path, progress) for path in paths]
        voice = enroll_sources([Watched(_stretch(each, start, end), progress) for each in recordings])
        file.write_bytes(voice.to_bytes())
    notes = [*(note for each in recordings for note in each.notes), f"Enrolled {voice.seconds:.1f} s of speech."]
    return Report("enroll", paths, files.written, notes, {"seconds": voice.seconds})


def load_voice(voice: Voice | PathLike, progress: Progress | None = None) -> Voice:
    """A `.voice` file, or the voice in a recording."""
    if isinstance(voice, Voice):
        return voice
    if Path(voice).suffix.lower() == ".voice":
        return Voice.load(voice)
    recording = open_input(voice, progress)
    try:
        return enroll_sources([Watched(recording, progress)])
    except UnbabbleError as error:
        raise UnbabbleError(f"{voice}: {error}") from error


def extract_file(
    source: PathLike,
    output: PathLike | None = None,
    *,
    voices: Sequence[Voice | PathLike] = (),
    method: str = "auto",
    strength: float = 1.0,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Keep the given voices, or all speech. `output` is a file or a folder; by default, NAME.clean.EXT."""
    path, strength = Path(source), check_strength(strength)
    target = names.cleaned(path, output, options)
    voice_paths = [Path(voice) for voice in voices if not isinstance(voice, Voice)]
    labels = [f"voice {k + 1}" if isinstance(voice, Voice) else Path(voice).name for k, voice in enumerate(voices)]
    with outputs([path, *voice_paths], options, progress) as files:
        files.check(target)
        recording = open_input(path, progress)
        result = files.track(target, "result", recording, recording)
        rest = files.track(names.residual_name(target), "residual", recording, recording) if options.residual else None
        picture = options.plot and Picture(files, options, progress)
        wanted = [load_voice(voice, progress) for voice in voices]
        extraction = extract_source(Watched(recording, progress), wanted, method, strength)
        original = Follower(recording)
        for block in extraction.tracks[0].blocks():
            result.write(block)
            if rest:
                rest.write(original.take(block.shape[1]) - block)
        findings = extraction.findings
        if findings.voice_missing:
            raise UnbabbleError(
                f"{path} holds {total(findings.speech or []):.0f} s of speech, but none by {' or '.join(labels)}, "
                "so nothing was written; check the voice, or give none to keep everyone"
            )
        if picture:
            sounds = [("Before", recording, 0.0), ("After", result.sound, 0.0)]
            picture.draw(path.name, sounds, _lanes(findings, labels))
    seconds: Sequence[float | None] = findings.voice_seconds or [None] * len(labels)
    notes = [f"Found {s:.1f} s of {label}." for label, s in zip(labels, seconds, strict=True) if s is not None]
    found = {
        **describe(recording),
        "method": findings.method,
        "speech_seconds": None if findings.speech is None else total(findings.speech),
        "speech": findings.speech,
        "voices": [
            {"name": label, "seconds": seconds[k], "spans": findings.voices[k] if findings.voices else None}
            for k, label in enumerate(labels)
        ],
        "loudness": files.loudness,
    }
    return Report("extract", [path], files.written, recording.notes + notes + files.notes, found)


def _lanes(findings: Findings, labels: Sequence[str]) -> Mapping[str, list[Span]]:
    lanes = {"Noise alone": findings.noise}
    if findings.speech is not None:
        lanes["Any speech"] = findings.speech
    for k, spans in enumerate(findings.voices or []):
        lanes[f"{k + 1}: {labels[k]}"] = spans
    return lanes


def _stretch(source: Source, start: float | None, end: float | None) -> Source:
    seconds = source.samples / source.rate
    first, last = start or 0.0, seconds if end is None else min(end, seconds)
    if not 0 <= first < last:
        raise UnbabbleError(
            f"there is nothing from {first:g} s to {seconds if end is None else end:g} s in a recording of "
            f"{seconds:.1f} s; give a start before the end, within it"
        )
    begin = int(first * source.rate)
    return Excerpt(source, begin, max(round(last * source.rate), begin + 1))
