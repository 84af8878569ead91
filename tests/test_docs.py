"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from synthetic import spoken

import unbabble
from unbabble.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RATE = 16_000


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    """The lines that call unbabble on files. Those for devices and servers are run by their own tests."""
    lines = [line.removeprefix("uv run --no-dev ") for block in fenced(page, "sh") for line in block.splitlines()]
    jobs = re.compile(r"unbabble (demo|enroll|extract|separate|debleed|dereverb|diarize|mix|score)\b")
    return [shlex.split(line, comments=True)[1:] for line in lines if jobs.match(line) and "--scheduler" not in line]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    first, second = (spoken(name)[: 8 * RATE] for name in ("first", "second"))
    noisy = first + 0.02 * np.random.default_rng(0).standard_normal(len(first))
    table = [[0.9, 0.5], [0.4, 0.8]] @ np.stack([first, second])
    tracks = np.stack([first + 0.2 * np.roll(second, 50), second + 0.2 * np.roll(first, 60)])
    sounds = {"street": noisy, "show": first + second, "table": table, "tracks": tracks, "session": tracks}
    sounds |= {
        "me": spoken("first_enrol"),
        "more": first,
        "jingle": np.sin(np.arange(RATE) / 9) / 9,
        "call": np.concatenate([first, second]),
        "truth": first,
        "clean": noisy,
    }
    sounds |= {"host": tracks[0], "guest": tracks[1], "left": table[0], "right": table[1]}
    for name, audio in sounds.items():
        unbabble.write(folder / f"{name}.wav", audio, RATE)
    for name in ("me", "host"):
        unbabble.enroll(sounds["me"], RATE).save(folder / f"{name}.voice")
    for name, recording in (("takes", "street.wav"), ("meetings", "table.wav")):
        (folder / name).mkdir()
        shutil.copy(folder / recording, folder / name)
    return folder


@pytest.fixture
def folder(recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recordings, tmp_path / "here"))


@pytest.mark.parametrize("page", [page for page in PAGES if fenced(page, "python")])
def test_python_examples_run(page, folder):
    names = {"__name__": "__main__"}
    for example in fenced(page, "python"):
        exec(example, names)


@pytest.mark.parametrize("arguments", sorted({tuple(c) for page in PAGES for c in commands(page)}), ids=" ".join)
def test_commands_run(arguments, folder):
    for name in map(Path, arguments):
        if name.suffix in (".m4a", ".mp3", ".mp4") and name.with_suffix(".wav").exists():
            unbabble.write(name, *unbabble.read(name.with_suffix(".wav")))
    if "-o" in arguments and (output := Path(arguments[arguments.index("-o") + 1])).is_file():
        output.unlink()
    assert main(list(arguments)) == 0


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page].read_text(encoding="utf-8"))
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []
