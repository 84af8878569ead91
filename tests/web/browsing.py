"""A real server, a real Chromium, and what a user does in it: for the tests, the screenshot and the benchmark."""

import base64
import contextlib
import os
import re
import shutil
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DROP = """(target, files) => {
  const dataTransfer = new DataTransfer();
  const bytes = (coded) => Uint8Array.from(atob(coded), (letter) => letter.charCodeAt(0));
  for (const [name, coded] of files) dataTransfer.items.add(new File([bytes(coded)], name));
  const { left, top } = target.getBoundingClientRect();
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, clientX: left + 5, clientY: top + 5 }));
}"""


@contextlib.contextmanager
def serving(temporary, port=0):
    """Yield the server's process and address. It keeps its files under `temporary`."""
    command = [sys.executable, "-c", f"from unbabble.web import serve; serve({port}, False)"]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()
            sys.stderr.write(process.stderr.read())


@contextlib.contextmanager
def chromium(*flags, **settings):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags], **settings)


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def settle(page):
    """Wait until no job runs and the lanes are drawn."""
    idle = "() => document.querySelector('#busy').hidden && !document.querySelector('[aria-busy=true]')"
    page.wait_for_function(idle, timeout=180_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, name, *paths):
    with page.expect_file_chooser() as chooser:
        button(page, name).click()
    chooser.value.set_files(paths)
    settle(page)


def drop(page, *paths, on="header"):
    page.locator(on).evaluate(DROP, [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths])


def pick_job(page, name):
    page.locator("#jobs").get_by_text(name).click()


def run(page):
    page.locator("#run").click()
    settle(page)
    assert page.locator("#problem").is_hidden(), page.locator("#problem").inner_text()
    page.locator("#results").wait_for()


def download(page, name, folder, by=None):
    """Press the button that offers `name`, or the one called `by`, and return the saved file."""
    with page.expect_download(timeout=180_000) as started:
        page.get_by_role("button", name=by or re.compile(f"^(Download|Save) {re.escape(name)}$")).click()
    assert started.value.suggested_filename == name
    started.value.save_as(folder / name)
    return folder / name


def drag(page, first, last):
    """Over the first lane, between two shares of its width."""
    box = page.locator(".lane canvas").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * first, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * last, box["y"] + 24, steps=3)
    page.mouse.up()


def position(page):
    return float(page.locator("#position").input_value())


def answer_with(page, change):
    """Pass the server's news of each job through `change`. The jobs are real, and so are their files."""

    def changed(route):
        if route.request.method != "GET":
            return route.continue_()
        route.fulfill(json=change(route.fetch().json()))

    page.unroute_all(behavior="ignoreErrors")
    page.route("**/api/jobs/*", changed)


@contextlib.contextmanager
def held_up(page):
    """Meanwhile, no job seems to get past 40 %."""
    holding = [True]
    answer_with(page, lambda job: {**job, "state": "running", "stage": "Working", "share": 0.4} if holding else job)
    yield
    holding.clear()


def try_example(page, name):
    page.get_by_role("button", name=name).click()
    page.locator("#results:visible, #problem:visible").first.wait_for(timeout=180_000)
    settle(page)
