"""Downloads, against a hub of our own on this machine."""

import contextlib
import hashlib
import logging
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants
from synthetic import spoken

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.models import fetch
from unbabble.speakers import diarize_source

BODY = bytes(range(256)) * 1000
MODEL = replace(fetch.CAMPPLUS, size=len(BODY), sha256=hashlib.sha256(BODY).hexdigest())


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        mood = self.server.mood
        self.server.asked.append(self.path)
        if mood == "mute":
            self.server.over.wait()
            return
        if mood == "together":
            self.server.both.wait(60)
        self.send_response(403 if mood == "refuses" else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write({"stalls": BODY[:999], "cuts": BODY[:999], "lies": BODY[::-1]}.get(mood, BODY))
        if mood == "stalls":
            self.server.over.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.mood, server.asked, server.over, server.both = "serves", [], threading.Event(), threading.Barrier(2)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
        monkeypatch.setattr(fetch, "PATIENCE", 60)
        yield server
        server.over.set()
        server.shutdown()


def test_a_model_is_fetched_once_with_a_line_that_says_so(hub, caplog):
    with caplog.at_level(logging.INFO, "unbabble.models"):
        first, second = (fetch.obtain([MODEL])[0] for _ in range(2))
    assert first == second
    assert first.read_bytes() == BODY
    assert hub.asked == [f"/{MODEL.repository}/resolve/{MODEL.revision}/{MODEL.path}"]
    assert [record.message[:14] for record in caplog.records if record.name == "unbabble.models"] == ["Fetching CAM++"]


@pytest.mark.parametrize("mood", ["refuses", "mute", "stalls", "cuts", "lies"])
def test_a_failure_leaves_no_model_and_is_not_waited_for_again(hub, mood, monkeypatch):
    hub.mood = mood
    if mood in ("mute", "stalls"):
        monkeypatch.setattr(fetch, "PATIENCE", 0.5)
    assert fetch.obtain([MODEL]) == [None]
    monkeypatch.setattr(fetch, "_failed", set())  # as in a new process
    hub.mood = "serves"
    assert fetch.obtain([MODEL]) == [None]
    assert [path.suffix for path in fetch.cache_folder().iterdir()] == [".failed"]
    assert fetch.fetch(MODEL).read_bytes() == BODY  # asked for outright, it is tried again


def test_a_failure_is_forgotten_after_a_while(hub):
    hub.mood = "refuses"
    fetch.obtain([MODEL])
    hub.mood = "serves"
    os.utime(next(fetch.cache_folder().iterdir()), (0, 0))
    assert fetch.obtain([MODEL])[0].read_bytes() == BODY


@pytest.mark.parametrize(("mood", "cause"), [("refuses", "status 403"), ("lies", "wrong checksum")])
def test_an_outright_fetch_names_the_cause(hub, mood, cause):
    hub.mood = mood
    with pytest.raises(unbabble.UnbabbleError, match=f"{cause}.*UNBABBLE_MODELS"):
        fetch.fetch(MODEL)


def test_the_users_folder_comes_first_and_is_not_checked(hub, tmp_path, monkeypatch):
    (tmp_path / MODEL.file).write_bytes(b"a model of their own")
    monkeypatch.setenv("UNBABBLE_MODELS", str(tmp_path))
    assert fetch.obtain([MODEL]) == [tmp_path / MODEL.file]
    assert not hub.asked
    with pytest.raises(unbabble.UnbabbleError, match="damaged or is another model"):
        unbabble.diarize(spoken("first"), 16_000)


def test_offline_mode_asks_for_nothing(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch.obtain([MODEL]) == [None]
    with pytest.raises(unbabble.UnbabbleError, match="HF_HUB_OFFLINE"):
        fetch.fetch(MODEL)
    assert not hub.asked


def test_only_jobs_that_need_identity_ask_and_they_go_on_without(hub):
    hub.mood, audio = "refuses", spoken("first")
    unbabble.dereverb(unbabble.extract(audio[:32_000], 16_000), 16_000)
    unbabble.ExtractStream(16_000, unbabble.enroll(audio, 16_000)).process(audio[:8000])
    assert not hub.asked
    found = diarize_source(ArraySource(audio[None], 16_000))
    assert (found.model, len(found.people), len(hub.asked)) == ("built-in", 1, 2)


def test_two_processes_at_once_both_get_the_whole_file(hub):
    hub.mood = "together"
    script = f"from unbabble.models.fetch import *; print(fetch({MODEL!r}, 60).stat().st_size)"
    settings = {"HF_ENDPOINT": constants.ENDPOINT, "HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE, "HF_HUB_OFFLINE": "0"}
    runs = [
        subprocess.Popen([sys.executable, "-c", script], env=os.environ | settings, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert [int(run.communicate()[0]) for run in runs] == [len(BODY)] * 2
    assert [path.read_bytes() for path in fetch.cache_folder().iterdir()] == [BODY]
