"""Recording and playback through a real sound server, in Chromium and in Firefox."""

import contextlib
import re
import subprocess

import numpy as np
import pytest
import soxr
from playwright.sync_api import expect
from recordings import RATE, load, save, speech
from scipy.signal import correlate
from synthetic import decibels
from web.browsing import button, choose, download, position, run, until
from web.firefox import FIREFOX, GECKODRIVER, firefox

import unbabble

SPOKEN = speech(12, "first_enrol")


@contextlib.contextmanager
def running(command, pulse, **settings):
    with subprocess.Popen(command, env=pulse, **settings) as process:
        try:
            yield
        finally:
            process.terminate()


def talking(pulse, folder):
    """Meanwhile, someone speaks into the microphone."""
    return running(["paplay", "-d", "room", save(folder / "spoken.wav", np.tile(SPOKEN, 10))], pulse)


@contextlib.contextmanager
def listening(pulse, folder):
    """Yield a function that gives what the loudspeaker has played so far."""
    command = ["parec", "-d", "call.monitor", "--format=float32le", "--rate=48000", "--channels=1", "--latency-msec=50"]
    with (folder / "played").open("wb") as file, running(command, pulse, stdout=file):
        yield lambda: soxr.resample(np.trim_zeros(np.fromfile(folder / "played", np.float32)), 48_000, RATE)


def likeness(heard, source):
    """How well the median quarter of a second matches its best place in `source`. A busy machine leaves gaps."""
    size, source = RATE // 4, source.astype(float)
    pieces = [piece for piece in np.split(heard, range(size, len(heard), size))[:-1] if piece.std() > 0.01]
    assert len(pieces) >= 3
    norms = np.sqrt(correlate(source**2, np.ones(size), "valid").clip(1e-4))
    return np.median([(correlate(source, piece, "valid") / norms).max() / np.linalg.norm(piece) for piece in pieces])


def is_the_talker(path):
    voice = unbabble.Voice.load(path)
    return voice.seconds > 4 and likeness(soxr.resample(voice.audio, voice.rate, RATE), SPOKEN) > 0.8


def test_chromium_records_a_voice_and_plays_the_result(page, pulse, sounds, tmp_path):
    choose(page, "Choose files", sounds.talk)
    with talking(pulse, tmp_path):
        button(page, "Record").click()
        expect(page.locator("#recorded")).to_have_text(re.compile("0:0[7-9]|0:[1-5]"))
        button(page, "Use this").click()
    expect(page.locator("#voices")).to_contain_text("not saved")
    assert page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    button(page, "Remove my voice.voice").click()
    expect(page.get_by_role("dialog")).to_contain_text("You have not saved the voice my voice.voice.")
    button(page, "Cancel").click()
    assert is_the_talker(download(page, "my voice.voice", tmp_path))
    expect(page.locator("#voices")).not_to_contain_text("not saved")

    run(page)
    with listening(pulse, tmp_path) as played:
        page.keyboard.press("Space")
        until(lambda: position(page) > 2 and len(played()) > 2 * RATE)
        page.keyboard.press("Space")
    assert likeness(played(), load(download(page, "talk.clean.wav", tmp_path))[0]) > 0.95


@pytest.mark.skipif(not (FIREFOX and GECKODRIVER), reason="needs Firefox and geckodriver on PATH")
def test_firefox_records_cleans_plays_and_saves(site, pulse, sounds, tmp_path):
    def saved(name):
        until(
            lambda: (tmp_path / name).exists() and (tmp_path / name).stat().st_size and not any(tmp_path.glob("*.part"))
        )
        return tmp_path / name

    with firefox(pulse, tmp_path) as browser:
        browser.call("/url", url=site.address)
        browser.evaluate(
            "['error', 'unhandledrejection'].map((name) => addEventListener(name, () => window.fault = name))"
        )
        browser.pick("#pick-recordings", sounds.talk)
        with talking(pulse, tmp_path):
            browser.click("#voice-record")
            until(lambda: browser.evaluate("document.querySelector('#recorded').textContent") >= "0:07")
            browser.click("#record-stop")
        browser.click("[aria-label='Save my voice.voice']")
        assert is_the_talker(saved("my voice.voice"))

        browser.click("#run")
        browser.click("[aria-label='Download talk.clean.wav']")
        clean = load(saved("talk.clean.wav"))[0]
        assert decibels(speech(7), clean) > decibels(speech(7), load(sounds.talk)) + 3
        with listening(pulse, tmp_path) as played:
            browser.press(" ")
            until(lambda: len(played()) > 2 * RATE)
        assert likeness(played(), clean) > 0.95
        assert browser.evaluate("window.fault") is None
        assert browser.evaluate("document.querySelector('#problem').hidden")
        browser.click("#restart")  # Firefox does not always send what a page asks for as it is left
        until(lambda: not any(site.folder.glob("*/*")))
    assert [path.name for path in tmp_path.glob("talk.clean*")] == ["talk.clean.wav"]
