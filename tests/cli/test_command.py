import contextlib
import json
import logging
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from recordings import COMMAND, listing, load, noisy, save, speech

from unbabble import jobs
from unbabble.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "street.wav", noisy(4))
    return tmp_path


def test_enroll_extract_and_score(folder, capsys):
    save(folder / "me.flac", speech(8, "first_enrol"))
    save(folder / "truth.wav", speech(4))
    assert main(["enroll", "me.flac", "-o", "me.voice", "--end", "7.5"]) == 0
    assert capsys.readouterr().out.startswith("Wrote me.voice\nEnrolled ")
    options = ["--voice", "me.voice", "--voice", "me.flac", "--loudness", "-16", "--plot", "clean.png", "--residual"]
    assert main(["extract", *options, "street.wav", "-o", "v1.0/", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [each["path"] for each in report["outputs"]] == ["v1.0/street.wav", "v1.0/street.residual.wav", "clean.png"]
    assert report["loudness"]["v1.0/street.wav"] == pytest.approx(-16, abs=0.2)
    assert main(["score", "v1.0/street.wav", "--reference", "truth.wav"]) == 0
    assert float(capsys.readouterr().out.splitlines()[1].split()[0]) > 8


def test_the_demo_needs_no_input_and_can_run_again(folder, capsys):
    assert main(["demo", "extract"]) == main(["demo", "extract"]) == 0
    assert capsys.readouterr().out.count("a gain of") == 2
    assert listing(folder / "unbabble-demo") == listing(folder / "unbabble-demo-2")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("extract", 2, "RECORDING"),
        ("clean street.wav", 2, "Unknown command"),
        ("extract street.wav --strength much", 2, "much"),
        ("extract street.wav --strength 2", 1, "from 0"),
        ("extract street.wav --method magic", 1, "two-step"),
        ("extract street.wav --loudness 16", 1, "such as -16"),
        ("extract street.wav --plot a.txt", 1, ".png"),
        ("extract street.wav -o clean.xyz", 1, ".flac"),
        ("extract street.wav -o street.wav/a.wav", 1, "cannot write"),
        ("extract street.wav --voice none.voice", 1, "none.voice"),
        ("extract street.wav --voice street.wav", 1, "street.wav: there is only"),
        ("extract street.wav --scheduler cluster", 1, "give a folder"),
        ("extract street.wav --output=-", 1, "unbabble live"),
        ("extract none.wav", 1, "no such file"),
        ("extract .", 1, "with -o"),
        ("separate street.wav --method iva", 1, "two or more microphones"),
        ("debleed street.wav", 1, "one track per person"),
        ("enroll street.wav street.wav --start 1", 1, "one recording"),
        ("enroll street.wav --span 1", 2, "START-END"),
        ("enroll street.wav --start soon", 2, "soon"),
        ("serve --port 70000", 1, "65535"),
        ("live --rate 1", 1, "sample rate"),
        ("live --separate --voice me.voice", 1, "belong to extraction"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(folder, capsys, arguments, code, cause):
    assert main(arguments.split()) == code
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.count("\n") == 1
    assert cause in printed.err
    assert listing(folder) == ["street.wav"]


def test_wildcards_that_no_shell_expanded_are_expanded(folder, capsys):
    for name in ("take [1].wav", "take [2].wav", "take 1.wav", "what?.wav", "whats.wav"):
        save(folder / name, noisy(0.1))
    assert main(["extract", "take [?].w*", "what?.wav", "--strength", "0", "-o", "out"]) == 0
    assert listing(folder / "out") == ["take [1].wav", "take [2].wav", "what?.wav"]
    assert main(["debleed", "*.flac"]) == 1
    assert "*.flac" in capsys.readouterr().err


def test_spans_to_enroll_from_are_joined(folder):
    save(folder / "talk.wav", np.concatenate([speech(4), speech(57, "second"), np.zeros(16_000 * 50), speech(4)]))
    last = len(load(folder / "talk.wav")[0]) / 16_000
    spans = ["0-3", "1.5-0:04", f"1:{last - 64:.5f}-2:00"]
    assert main(["enroll", "talk.wav", "-o", "spans.voice", *(f"--span={span}" for span in spans)]) == 0
    assert main(["enroll", *[str(save(folder / "part.wav", speech(4)))] * 2]) == 0
    assert (folder / "spans.voice").read_bytes() == (folder / "part.voice").read_bytes()


def test_names_stay_text(folder, capsys):
    save(folder / "-[bold]\x1b[2J\n会.wav", noisy(0.1))
    assert main(["extract", "--strength", "0", "--", "-[bold]\x1b[2J\n会.wav"]) == 0
    assert capsys.readouterr().out == "Wrote -[bold]\\x1b[2J\\n会.clean.wav\n"


def test_help_loads_nothing_heavy():
    script = "import sys; from unbabble.cli import main; main(['extract', '--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "--voice" in words
    assert not {"numpy", "numba", "av"} & set(words)


def test_compiling_is_explained(monkeypatch, capsys):
    def job(*arguments, **settings):
        logging.getLogger("unbabble.dsp.kernels.compiled").info("Compiling")
        return jobs.Report("extract", [])

    monkeypatch.setattr(jobs, "extract_file", job)
    main(["extract", "street.wav"])
    assert capsys.readouterr().err == "Compiling\n"


def test_a_terminal_gets_a_bar_and_stdout_stays_json():
    screen, terminal = pty.openpty()
    command = [*COMMAND, "extract", "street.wav", "--strength", "0", "--json"]
    drawn, environment = b"", {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as running:
        os.close(terminal)
        with contextlib.suppress(OSError):  # it must be read as it is drawn, and Linux reports its end as an error
            while part := os.read(screen, 1 << 16):
                drawn += part
        os.close(screen)
        assert json.loads(running.stdout.read())["job"] == "extract"
    assert b"Copying" in drawn


@pytest.mark.parametrize("arguments", ["-o a.wav", "-o a.flac", "-o a.m4a", "-o a.ogg", "--loudness -20"])
def test_a_disk_that_fills_up_is_explained_and_nothing_is_left(folder, capsys, arguments):
    old = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, old[1]))
    try:
        code = main(["extract", "street.wav", "--strength", "0", *arguments.split()])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old)
    assert code == 1
    assert "write to another disk" in capsys.readouterr().err
    assert listing(folder) == ["street.wav"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere kill -9 leaves a hidden file")
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_signal_in_mid_write_keeps_the_old_output(folder, sent, code):
    old = load(save(folder / "clean.wav", noisy(1)))
    script = f"""
import os, signal, sys
from unbabble.cli import main
from unbabble.media import Writer
signal.signal(signal.SIGINT, signal.default_int_handler)
write = Writer.write
Writer.write = lambda *arguments: (write(*arguments), os.kill(os.getpid(), {sent.value}))
sys.exit(main("extract street.wav -o clean.wav --strength 0 --residual --force".split()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (code, "unbabble: stopped\n" * (code > 0))
    assert listing(folder) == ["clean.wav", "street.wav"]
    np.testing.assert_array_equal(load(folder / "clean.wav"), old)


def test_it_runs_where_neither_the_install_nor_home_can_be_written(folder):
    copy = shutil.copytree(Path(jobs.__file__).parents[1], folder / "site/unbabble", ignore=lambda *_: ["__pycache__"])
    for blocked in (folder / "home", *(each.with_name("__pycache__") for each in copy.rglob("__init__.py"))):
        blocked.touch()  # a file where a folder is wanted stops even root
    save(folder / "table.wav", [[1, 0.6], [0.4, 1]] @ np.stack([speech(2), speech(2, "second")]))
    environment = {"PYTHONPATH": str(copy.parent), "HOME": str(folder / "home")}
    command = [*COMMAND, "separate", "table.wav", "--method", "kurtosis", "--speakers", "2"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "Compiling" in done.stderr
    assert load(folder / "table.voice-2.wav").any()
