"""What the jobs say and save of the people whom they find."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.extraction import Voice, enroll_sources
from unbabble.jobs.outputs import Outputs
from unbabble.jobs.report import Finding

if TYPE_CHECKING:
    from unbabble.speakers import Match


def match_row(name: str, match: "Match") -> dict[str, Any]:
    return {"name": name, "verdict": match.verdict, "score": round(match.score, 3)}


def match_findings(matches: Mapping[str, "Match"], model: str) -> Iterator[Finding]:
    """Whether each given voice is one of the people."""
    for k, (name, match) in enumerate(matches.items()):
        proof = f"(score {match.score:.2f}, by the {model} model)"
        text = {
            "found": f"Found {name} {proof}.",
            "unsure": f"Unsure whether {name} speaks {proof}, so nobody got that name.",
            "absent": f"{name} is absent {proof}.",
        }[match.verdict]
        yield Finding(f"voice_{match.verdict}", text, {"voice": k, **match_row(name, match)}, match.verdict != "found")


def match_tracks(tracks: Sequence[Source], voices: Mapping[str, Voice]) -> tuple[dict[str, "Match"], str]:
    """Which track, of one person each, is each voice; and the name of the speaker model."""
    from unbabble.speakers import diarize_source

    heard = [diarize_source(track, 1, voices) for track in tracks]
    pairs = [(found.matches[name], name, k) for k, found in enumerate(heard) for name in voices]
    matches = dict[str, "Match"]()
    for match, name, k in sorted(pairs, key=lambda pair: (pair[0].verdict != "found", -pair[0].score)):
        if match.verdict == "found" and all(other.person != k for other in matches.values()):
            if name not in matches or matches[name].person is None:
                matches[name] = replace(match, person=k)
        elif name not in matches:
            matches[name] = replace(match, verdict="absent" if match.verdict == "absent" else "unsure", person=None)
    return {name: matches[name] for name in voices}, heard[0].model


def voice_in(track: Source) -> Voice | None:
    """The voice on one person's track, if it holds enough of their speech."""
    with contextlib.suppress(UnbabbleError):
        return enroll_sources([track])
    return None


def write_voices(files: Outputs, paths: Sequence[Path], voices: Sequence[Voice | None]) -> Iterator[Finding]:
    """Save each person's voice, and name those who have none."""
    for k, (path, voice) in enumerate(zip(paths, voices, strict=True)):
        if voice:
            files.file(path, "voice", k).write_bytes(voice.to_bytes())
        else:
            yield Finding("voice_not_saved", f"There is too little clear speech to save {path.name}.", {"track": k})
