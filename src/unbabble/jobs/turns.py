"""Who speaks when, as the text files that other programs read."""

import csv
import html
import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from unbabble.errors import UnbabbleError
from unbabble.jobs.report import Options
from unbabble.mixing import activity
from unbabble.mixing.activity import Flags

Label = tuple[float, float, str]  # start and end in seconds, and the speaker's name


def turns_text(turns: Iterable[Label], extension: str, recording: str) -> str:
    """The contents of a file of turns, in the format of an extension such as ".rttm", in order of their starts."""
    labels = sorted((start, end, _one_line(speaker)) for start, end, speaker in turns)
    return FORMATS[turns_extension(Path("NAME" + extension))](labels, _one_line(recording))


def turns_extension(path: Path) -> str:
    """The format that a name asks for."""
    if path.suffix.lower() not in FORMATS:
        raise UnbabbleError(f"cannot tell how to write turns to {path}; end its name in one of {' '.join(FORMATS)}")
    return path.suffix.lower()


def asked_extension(options: Options) -> str:
    """The format of turns that are named for the user."""
    return turns_extension(Path("NAME." + (options.format or "rttm").lstrip(".")))


def labelled(speaking: Mapping[str, Flags], start: float, seconds: float) -> list[Label]:
    """Turns from the steps in which each person speaks, in sound of this length that begins at `start`."""
    spans = ((a, min(b, seconds), name) for name, flags in speaking.items() for a, b in activity.turns(flags))
    return sorted((start + a, start + b, name) for a, b, name in spans)


def lanes(turns: Iterable[Label]) -> dict[str, list[tuple[float, float]]]:
    """Each person's (start, end), in the order in which they first speak."""
    spans = defaultdict(list)
    for start, end, speaker in turns:
        spans[speaker].append((start, end))
    return dict(spans)


def as_rows(turns: Iterable[Label]) -> list[dict[str, float | str]]:
    return [{"start": round(start, 3), "end": round(end, 3), "speaker": speaker} for start, end, speaker in turns]


def _rttm(turns: Sequence[Label], recording: str) -> str:
    """NIST's Rich Transcription Time Marked format, whose fields are parted by spaces."""
    return "".join(
        f"SPEAKER {recording.replace(' ', '_')} 1 {start:.3f} {round(end, 3) - round(start, 3):.3f} <NA> <NA> "
        f"{speaker.replace(' ', '_')} <NA> <NA>\n"
        for start, end, speaker in turns
    )


def _json(turns: Sequence[Label], recording: str) -> str:
    speakers = list(dict.fromkeys(speaker for _, _, speaker in turns))
    return json.dumps({"recording": recording, "speakers": speakers, "turns": as_rows(turns)}, indent=2) + "\n"


def _csv(turns: Sequence[Label], recording: str) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["start", "end", "speaker"])
    for start, end, speaker in turns:  # without the quote, a spreadsheet would run such a name as a formula
        table.writerow([f"{start:.3f}", f"{end:.3f}", "'" * speaker.startswith(("=", "+", "-", "@")) + speaker])
    return text.getvalue()


def _webvtt(turns: Sequence[Label], recording: str) -> str:
    cues = [(_clock(start), _clock(end), html.escape(speaker, quote=False)) for start, end, speaker in turns]
    return "WEBVTT\n" + "".join(f"\n{start} --> {end}\n<v {name}>{name}\n" for start, end, name in cues)


def _audacity(turns: Sequence[Label], recording: str) -> str:
    return "".join(f"{start:.3f}\t{end:.3f}\t{speaker}\n" for start, end, speaker in turns)


def _clock(seconds: float) -> str:
    whole, thousandths = divmod(round(1000 * seconds), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{thousandths:03}"


def _one_line(name: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in name).split()) or "_"


FORMATS: dict[str, Callable[[Sequence[Label], str], str]] = {
    ".rttm": _rttm,
    ".json": _json,
    ".csv": _csv,
    ".vtt": _webvtt,
    ".txt": _audacity,
}
