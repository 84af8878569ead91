"""The voices that jobs are given: `.voice` files, recordings, or `Voice` objects, with or without names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from unbabble.errors import UnbabbleError
from unbabble.extraction import Voice, enroll_sources
from unbabble.jobs import names
from unbabble.jobs.report import PathLike, Progress
from unbabble.jobs.sources import Watched, open_input

Voices = Sequence[Voice | PathLike] | Mapping[str, Voice | PathLike]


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


def load_voices(voices: Mapping[str, Voice | PathLike], progress: Progress | None) -> dict[str, Voice]:
    return {name: load_voice(voice, progress) for name, voice in voices.items()}


def by_file(voices: Voices) -> dict[str, Voice | PathLike]:
    """Each voice under its given name, or else its file's: ann.voice."""
    if isinstance(voices, Mapping):
        return dict(voices)
    labels = [f"voice {k + 1}" if isinstance(voice, Voice) else Path(voice).name for k, voice in enumerate(voices)]
    return {
        f"{label} ({k + 1})" if labels.count(label) > 1 else label: voice
        for k, (label, voice) in enumerate(zip(labels, voices, strict=True))
    }


def by_person(voices: Voices) -> dict[str, Voice | PathLike]:
    """Each voice under a name that can go into labels and file names: its given one, or else ann for ann.voice."""
    people = list(voices) if isinstance(voices, Mapping) else [_person(k, voice) for k, voice in enumerate(voices)]
    for name in people:
        if not name.strip() or not name.isprintable() or set(name) & set("/\\"):
            raise UnbabbleError(f"{name!r} cannot be a person's name in a file; use plain text with no slash")
        if [other.casefold() for other in people].count(name.casefold()) > 1:
            raise UnbabbleError(f"two voices are named {name}; give each person one voice, in a file of their name")
    return dict(zip(people, voices.values() if isinstance(voices, Mapping) else voices, strict=True))


def voice_files(voices: Voices) -> list[Path]:
    """The files that these voices are read from."""
    return [Path(voice) for voice in by_file(voices).values() if not isinstance(voice, Voice)]


def _person(k: int, voice: Voice | PathLike) -> str:
    if isinstance(voice, Voice):
        return f"known-{k + 1}"
    return Path(voice).stem if Path(voice).suffix.lower() == ".voice" else names.stem(Path(voice))
