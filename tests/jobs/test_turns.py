import csv
import json

import pytest
from pyannote.database.util import load_rttm
from recordings import ffmpeg, needs_ffmpeg

from unbabble import UnbabbleError
from unbabble.jobs.turns import turns_text

TURNS = [(3599.9996, 3725.25, "=Bo <b> --> & co"), (0.5, 2.0, "Ann Lée"), (1.75, 4.0, "tab\tand\nline")]
NAMES = ["Ann Lée", "tab and line", "=Bo <b> --> & co"]
TIMES = [(0.5, 2.0), (1.75, 4.0), (3600.0, 3725.25)]


def written(folder, extension):
    path = folder / f"turns{extension}"
    path.write_text(turns_text(TURNS, extension, "the call"), encoding="utf-8")
    return path


def test_pyannote_reads_the_rttm(tmp_path):
    read = list(load_rttm(written(tmp_path, ".rttm"))["the_call"].itertracks(yield_label=True))
    assert [(span.start, span.end) for span, _, _ in read] == TIMES
    assert [name for _, _, name in read] == [name.replace(" ", "_") for name in NAMES]


@needs_ffmpeg
def test_ffmpeg_reads_the_webvtt(tmp_path):
    cues = ffmpeg("-i", written(tmp_path, ".vtt"), "-c:s", "text", "-f", "srt", "-").decode().splitlines()
    assert cues[1::4] == [
        "00:00:00,500 --> 00:00:02,000",
        "00:00:01,750 --> 00:00:04,000",
        "01:00:00,000 --> 01:02:05,250",
    ]
    assert all(text.endswith(name) for text, name in zip(cues[2::4], NAMES, strict=True))


def test_tables_hold_one_turn_a_row_and_no_formula(tmp_path):
    rows = json.loads(written(tmp_path, ".json").read_text())["turns"]
    assert [((row["start"], row["end"]), row["speaker"]) for row in rows] == list(zip(TIMES, NAMES, strict=True))
    rows = list(csv.DictReader(written(tmp_path, ".csv").read_text(encoding="utf-8").splitlines()))
    assert [(float(row["start"]), float(row["end"])) for row in rows] == TIMES
    assert [row["speaker"] for row in rows] == [*NAMES[:2], "'" + NAMES[2]]
    rows = [line.split("\t") for line in written(tmp_path, ".txt").read_text(encoding="utf-8").splitlines()]
    assert [((float(start), float(end)), name) for start, end, name in rows] == list(zip(TIMES, NAMES, strict=True))
    with pytest.raises(UnbabbleError, match=r"\.rttm"):
        turns_text(TURNS, ".wav", "")
