"""`extract`, from file to file."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unbabble.dsp.arrays import check_strength
from unbabble.dsp.result import Result
from unbabble.dsp.source import Source
from unbabble.extraction import extract_source
from unbabble.extraction.findings import Findings, Span, total
from unbabble.jobs.cleaning import Summary, clean_file
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report, clock_time
from unbabble.jobs.voices import Voices, by_file, load_voices, voice_files
from unbabble.media import Recording

LEAST_SPEECH = 0.25  # seconds; about a word
MOST_LISTED = 5  # in one sentence; the report has them all


def extract_file(
    source: PathLike,
    output: PathLike | None = None,
    *,
    voices: Voices = (),
    main_voice: bool = False,
    method: str = "auto",
    strength: float = 1.0,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Keep the given voices, or with `main_voice` the person in front, or else all speech.

    `output` is a file or a folder; by default, NAME.clean.EXT.
    """
    strength = check_strength(strength)
    given = by_file(voices)
    wanted = functools.cache(lambda: list(load_voices(given, progress).values()))  # after the quick refusals

    def stage(sound: Source) -> Result[Findings]:
        return extract_source(sound, wanted(), method, strength, main_voice=main_voice)

    summarise = functools.partial(_summary, ["the main voice"] if main_voice else list(given))
    return clean_file("extract", source, output, stage, summarise, options, progress, voice_files(voices), strength)


def _summary(labels: Sequence[str], findings: Findings, recording: Recording) -> Summary:
    speech = None if findings.speech is None else total(findings.speech)
    voices = [
        {
            "name": label,
            "seconds": None if spans is None else total(spans),
            "spans": spans,
            "verdict": match and match.verdict,
            "score": match and round(match.score, 3),
        }
        for label, spans, match in itertools.zip_longest(labels, findings.voices or [], findings.matches)
    ]
    told = [_verdict(k, row, findings.model) for k, row in enumerate(voices) if row["verdict"]]
    if speech is not None and speech < min(LEAST_SPEECH, recording.seconds / 4):
        told.append(Finding("no_speech", f"No speech was found in {recording.name}.", warning=True))
    told += [*removed_findings(findings.removed, recording.name), *_preparation(findings, recording.name)]
    scores = ", ".join(f"{match.score:.2f}" for match in findings.matches)
    refusal = (
        f"{recording.path} holds {speech or 0:.0f} s of speech, but none by {' or '.join(labels)} (absent, with score "
        f"{scores}, by the {findings.model} model), so nothing was written; "
        "check the voice, or give none to keep everyone"
    )
    found: dict[str, object] = {
        "method": findings.method,
        "model": findings.model,
        "speech_seconds": speech,
        "speech": findings.speech,
        "voices": voices,
        "removed": findings.removed,
        "groups": findings.groups,
        "hum": findings.hum,
        "rumble": findings.rumble,
    }
    return Summary(told, found, _lanes(findings, labels), refusal if findings.voice_missing else None)


def _verdict(k: int, row: Mapping[str, Any], model: str | None) -> Finding:
    name, seconds, proof = (
        row["name"],
        f"{row['seconds'] or 0:.1f} s",
        f"(score {row['score']:.2f}, by the {model} model)",
    )
    text = {
        "found": f"Found {seconds} of {name} {proof}.",
        "unsure": f"Unsure whether {name} speaks {proof}, so the {seconds} that may be theirs were kept.",
        "absent": f"{name} is absent {proof}.",
    }[row["verdict"]]
    values = {"voice": k, **{key: value for key, value in row.items() if key != "spans"}}
    return Finding(f"voice_{row['verdict']}", text, values, warning=row["verdict"] != "found")


def removed_findings(spans: Sequence[Span], name: str) -> list[Finding]:
    """Points to loud sound that was taken out, such as a jingle, in case it was wanted."""
    times = ", ".join(f"{clock_time(start // 1)}-{clock_time(math.ceil(end))}" for start, end in spans[:MOST_LISTED])
    more = f", and {len(spans) - MOST_LISTED} more time(s)" if len(spans) > MOST_LISTED else ""
    text = f"Loud sound was removed from {name} at {times}{more}."
    return [Finding("removed", text, {"spans": list(spans)})] if spans else []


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
    if findings.removed:
        lanes["Loud sound removed"] = findings.removed
    for k, spans in enumerate(findings.voices or []):
        lanes[f"{k + 1}: {labels[k]}"] = spans
    return lanes
