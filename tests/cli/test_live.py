import builtins
import errno
import io
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from recordings import COMMAND, RATE, lag, noisy, save, speech
from sound_server import INSTALLED, pulse_audio
from synthetic import decibels

import unbabble
from unbabble.cli import main
from unbabble.jobs import devices, pipes
from unbabble.jobs.live import Meter, pipe_writer, read_pipe

LIVE = [*COMMAND, "live", "--rate", str(RATE)]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def streamed(stream, audio):
    return np.concatenate([stream.process(audio), stream.flush()], axis=-1)[..., stream.latency :]


def test_a_pipe_gets_the_stream_s_samples_with_the_delay_cut_off():
    audio = (noisy(3) * 32768).astype("<i2")
    done = subprocess.run([*LIVE, "-"], input=audio.tobytes(), capture_output=True, check=True)
    expected = streamed(unbabble.ExtractStream(RATE), audio)
    np.testing.assert_allclose(np.frombuffer(done.stdout, "<i2") / 32768, expected, atol=2e-5)
    assert b"3.0 s of sound, 0 block(s) dropped" in done.stderr


def test_separated_voices_come_out_as_channels():
    mixture = np.array([[1, 0.6], [0.4, 1]], np.float32) @ np.stack([speech(3), speech(3, "second")])
    command = [*LIVE, "-", "-o", "-", "--separate", "--method", "kurtosis", "--encoding", "f32le"]
    done = subprocess.run(command, input=mixture.T.tobytes(), capture_output=True, check=True)
    expected = streamed(unbabble.SeparateStream(RATE, 2, method="kurtosis"), mixture)
    np.testing.assert_allclose(np.frombuffer(done.stdout, "<f4").reshape(-1, 2).T, expected, atol=1e-6)


def test_sound_comes_out_before_the_input_ends_and_a_closed_pipe_ends_cleanly():
    with subprocess.Popen([*LIVE, "-"], bufsize=0, **PIPES) as process:
        process.stdin.write(bytes(RATE))
        assert process.stdout.read(100) == bytes(100)
        process.stdout.close()
        process.stdin.close()
        assert process.wait(30) == 0
        assert b"Traceback" not in process.stderr.read()


def test_samples_split_between_reads_are_joined_and_nan_becomes_silence():
    class Trickle(io.BytesIO):
        def read1(self, size):
            return self.read(7)

    audio, meter = np.arange(40, dtype="<f4").reshape(20, 2) / 40, Meter()
    audio[5, 1] = np.nan
    blocks = read_pipe(Trickle(audio.tobytes() + b"abc"), 2, "f32le", meter)
    np.testing.assert_array_equal(np.hstack(list(blocks)), np.nan_to_num(audio).T)
    assert meter.dropped == 1


@pytest.mark.parametrize(
    ("error", "remedy"), [(OSError("PortAudio library not found"), "libportaudio2"), (ModuleNotFoundError(), "[live]")]
)
def test_a_missing_library_is_explained(monkeypatch, capsys, error, remedy):
    real = builtins.__import__

    def importer(name, *arguments, **settings):
        if name == "sounddevice":
            raise error
        return real(name, *arguments, **settings)

    monkeypatch.setattr(builtins, "__import__", importer)
    assert main(["live", "--list-devices"]) == 1
    assert remedy in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "chosen"), [("usb", 1), ("usb wasapi", 4), ("USB Audio Device)", 4), ("4", 4), ("mic", "mic"), ("x", "x")]
)
def test_a_device_that_each_sound_system_lists_can_be_named(monkeypatch, name, chosen):
    """As on Windows, where the first system also cuts names short."""
    listed = [("Mic (Realtek)", 0, 2), ("Mic (USB Audio", 0, 1), ("USB speakers", 0, 0)]
    listed += [("Mic (Realtek)", 1, 2), ("Mic (USB Audio Device)", 1, 1)]
    usual = {"max_output_channels": 0, "default_samplerate": RATE}
    library = SimpleNamespace(
        default=SimpleNamespace(hostapi=0),
        query_hostapis=lambda k: {"name": ["MME", "Windows WASAPI"][k]},
        query_devices=lambda: [
            {"index": k, "name": name, "hostapi": system, "max_input_channels": inputs, **usual}
            for k, (name, system, inputs) in enumerate(listed)
        ],
    )
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    assert devices._chosen("input", name) == chosen


def test_the_error_of_a_closed_pipe_on_windows_ends_the_stream(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(pipes, "CLOSED", {errno.EINVAL})
    with pytest.raises(EOFError), monkeypatch.context() as patch:
        patch.setattr(os, "write", refuse)
        pipe_writer(1, "s16le")(np.zeros((1, 4), np.float32))


@pytest.fixture
def pulse():
    if not INSTALLED:
        pytest.skip("PulseAudio is not installed")
    with pulse_audio(RATE) as environment:
        listed = subprocess.run([*LIVE, "--list-devices"], env=environment, capture_output=True, text=True)
        if "pulse" not in listed.stdout:
            assert "Traceback" not in listed.stderr
            pytest.skip("PortAudio or ALSA's PulseAudio plug-in is not installed")
        yield environment


def test_a_missing_device_is_explained(pulse):
    done = subprocess.run([*LIVE, "studio mic"], env=pulse, capture_output=True, text=True)
    assert done.returncode == 1
    assert "'studio mic'" in done.stderr
    assert "--list-devices" in done.stderr


def test_a_microphone_is_cleaned_on_its_way_to_the_speaker(pulse, tmp_path):
    recorder = [
        "parec",
        "-d",
        "call.monitor",
        "--format=float32le",
        f"--rate={RATE}",
        "--channels=1",
        "--latency-msec=50",
    ]
    with (
        (tmp_path / "heard").open("wb") as heard,
        subprocess.Popen(recorder, env=pulse, stdout=heard) as recording,
        subprocess.Popen(
            [*LIVE, "--buffer", "300"],
            env=pulse,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as live,
    ):
        try:
            assert any("headphones" in line for line in live.stderr)
            time.sleep(0.5)
            subprocess.run(["paplay", "-d", "room", save(tmp_path / "noisy.wav", noisy(5))], env=pulse, check=True)
            time.sleep(1.5)
            live.send_signal(signal.SIGINT)
            assert live.wait(20) == 0
        finally:
            recording.terminate()
            live.kill()
        printed = live.stderr.read()
    assert "dB  out [" in printed
    assert "block(s) dropped" in printed
    # Each second is matched alone, since a busy machine may drop a block.
    result, gains = np.fromfile(tmp_path / "heard", np.float32), []
    for clean, dirty in zip(np.split(speech(5), 5), np.split(noisy(5), 5), strict=True):
        start = lag(clean, result)
        gains.append(decibels(clean, result[start : start + RATE]) - decibels(clean, dirty))
    assert np.median(gains) > 2


def test_a_device_that_goes_away_ends_the_run(pulse):
    with subprocess.Popen([*LIVE, "pulse", "-o", "pulse"], env=pulse, stderr=subprocess.PIPE, text=True) as live:
        try:
            assert any("Running" in line for line in live.stderr)
            time.sleep(0.5)
            subprocess.run(["pactl", "exit"], env=pulse, check=True)
            assert live.wait(20) == 1
        finally:
            live.kill()
        assert "stopped working" in live.stderr.read()
