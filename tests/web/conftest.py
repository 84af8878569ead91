import contextlib
import time
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from recordings import RATE, noisy, save, speech
from sound_server import INSTALLED, pulse_audio
from synthetic import dialogue
from web.browsing import CHROMIUM, chromium, serving, until

from unbabble.jobs import make_example
from unbabble.web.app import create_app
from unbabble.web.desk import Desk

expect.set_options(timeout=30_000)


class Client(TestClient):
    """Calls the app in this process, and waits for its jobs."""

    def finished(self, response):
        assert response.status_code == 202, response.text
        job, deadline = response.json(), time.monotonic() + 180
        while job["state"] in ("waiting", "running"):
            assert time.monotonic() < deadline
            time.sleep(0.02)
            job = self.get(f"/api/jobs/{job['id']}").json()
        return job

    def send_file(self, contents, name):
        return self.finished(self.post("/api/files", params={"name": name}, content=contents))

    def upload(self, path, name=None):
        return self.send_file(path.read_bytes(), name or path.name)["files"][0]

    def run(self, job, **order):
        return self.finished(self.post("/api/jobs", json={"job": job, **order}))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "server").mkdir()
    return tmp_path / "server"


@pytest.fixture
def client(root):
    with contextlib.closing(Desk(root)) as desk, Client(create_app(desk, 5_000_000), "http://127.0.0.1:8765") as client:
        yield client


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return {job: make_example(job, tmp_path_factory.mktemp(job)) for job in ("extract", "separate", "debleed")}


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    """Short recordings. `talk` and the samples are long enough to learn a voice from."""
    folder, first, second = tmp_path_factory.mktemp("sounds"), speech(7), speech(7, "second")
    voices = np.stack([first, second, speech(7, "first_enrol")[::-1]])[:, : 3 * RATE]
    turns = np.stack([np.pad(first[: 3 * RATE], (0, 3 * RATE)), np.pad(second[: 3 * RATE], (3 * RATE, 0))])
    close = turns + 0.15 * np.roll(turns[::-1], 60, axis=1)
    made = {
        "street": noisy(2),
        "cafe": noisy(2, seed=1),
        "talk": noisy(7),
        "ann": speech(7, "first_enrol"),
        "bob": speech(7, "second_enrol"),
        "three": np.array([[0.9, 0.5, 0.4], [0.2, 0.9, 0.1], [0.6, 0.7, 0.8]]) @ voices,
        "table": np.array([[0.9, 0.5], [0.4, 0.8]]) @ np.stack([first, second]),
        "call": dialogue().sum(axis=0),
        "host": close[0],
        "guest": close[1],
        "show": close,
    }
    return SimpleNamespace(turns=turns, **{name: save(folder / f"{name}.wav", each) for name, each in made.items()})


@pytest.fixture(scope="session")
def pulse():
    if not INSTALLED:
        pytest.skip("PulseAudio is not installed")
    with pulse_audio(48_000) as environment:
        yield environment


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One server for all browsers: its address and its folder."""
    folder = tmp_path_factory.mktemp("site")
    with serving(folder) as (_, address):
        yield SimpleNamespace(address=address, folder=folder)


@pytest.fixture(scope="session")
def browser(pulse):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with chromium(env=pulse, ignore_default_args=["--mute-audio"]) as browser:
        yield browser


@pytest.fixture
def page(browser, site, request):
    """Every test also shows that the page raises no error, asks no other site, and takes its files with it."""
    settings = {"viewport": {"width": 1366, "height": 650}, "permissions": ["microphone"]}
    context = browser.new_context(**settings, **getattr(request, "param", {}))
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(site.address)
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.goto("about:blank")
    until(lambda: not any(site.folder.glob("*/*")))
    context.close()
    assert not faults
