"""`extract`, from file to file."""

import functools
from collections.abc import Iterator, Mapping, Sequence

from unbabble.dsp.arrays import check_strength
from unbabble.dsp.result import Result
from unbabble.dsp.source import Source
from unbabble.extraction import extract_source
from unbabble.extraction.findings import Findings, Span, total
from unbabble.jobs.cleaning import Summary, clean_file
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report
from unbabble.jobs.voices import Voices, by_file, load_voices, voice_files
from unbabble.media import Recording

LEAST_SPEECH = 0.25  # seconds; about a word
MOST_LISTED = 5  # in one sentence; the report has them all


def extract_file(
    source: PathLike,
    output: PathLike | None = None,
    *,
    voices: Voices = (),
    method: str = "auto",
    strength: float = 1.0,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Keep the given voices, or all speech. `output` is a file or a folder; by default, NAME.clean.EXT."""
    strength = check_strength(strength)
    given = by_file(voices)
    wanted = functools.cache(lambda: list(load_voices(given, progress).values()))  # after the quick refusals

    def stage(sound: Source) -> Result[Findings]:
        return extract_source(sound, wanted(), method, strength)

    summarise = functools.partial(_summary, list(given))
    return clean_file("extract", source, output, stage, summarise, options, progress, voice_files(voices), strength)


def _summary(labels: Sequence[str], findings: Findings, recording: Recording) -> Summary:
    speech = None if findings.speech is None else total(findings.speech)
    seconds: Sequence[float | None] = findings.voice_seconds or [None] * len(labels)
    voices = [
        {"name": label, "seconds": seconds[k], "spans": findings.voices[k] if findings.voices else None}
        for k, label in enumerate(labels)
    ]
    told = [
        Finding("voice_found", f"Found {each:.1f} s of {label}.", {"voice": k, "seconds": each})
        for k, (label, each) in enumerate(zip(labels, seconds, strict=True))
        if each is not None
    ]
    if speech is not None and speech < min(LEAST_SPEECH, recording.seconds / 4):
        told.append(Finding("no_speech", f"No speech was found in {recording.name}.", warning=True))
    told += _preparation(findings, recording.name)
    refusal = (
        f"{recording.path} holds {speech or 0:.0f} s of speech, but none by {' or '.join(labels)}, "
        "so nothing was written; check the voice, or give none to keep everyone"
    )
    found: dict[str, object] = {
        "method": findings.method,
        "speech_seconds": speech,
        "speech": findings.speech,
        "voices": voices,
    }
    found |= {"groups": findings.groups, "hum": findings.hum, "rumble": findings.rumble}
    return Summary(told, found, _lanes(findings, labels), refusal if findings.voice_missing else None)


def _preparation(findings: Findings, name: str) -> Iterator[Finding]:
    if len(findings.groups) > 1:
        groups = "; ".join(", ".join(str(channel + 1) for channel in group) for group in findings.groups)
        text = f"The channels of {name} are separate microphones, and were cleaned apart ({groups})."
        yield Finding("separate_microphones", text, {"groups": findings.groups})
    if findings.hum:
        tones = ", ".join(f"{hertz:.0f}" for hertz in findings.hum[:MOST_LISTED])
        yield Finding("hum", f"Hum or whine was removed from {name}, at {tones} Hz.", {"hertz": findings.hum})
    if findings.rumble:
        yield Finding("rumble", f"A strong offset or rumble was removed from {name}.")


def _lanes(findings: Findings, labels: Sequence[str]) -> Mapping[str, list[Span]]:
    lanes = {"Noise alone": findings.noise}
    if findings.speech is not None:
        lanes["Any speech"] = findings.speech
    for k, spans in enumerate(findings.voices or []):
        lanes[f"{k + 1}: {labels[k]}"] = spans
    return lanes
