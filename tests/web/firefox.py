"""Firefox through geckodriver, with as little of the W3C's WebDriver protocol as the tests need."""

import contextlib
import json
import re
import shutil
import subprocess
from urllib.request import Request, urlopen

from web.browsing import until

FIREFOX, GECKODRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
PREFERENCES = {
    "browser.download.folderList": 2,  # the folder that is given
    "browser.download.alwaysOpenPanel": False,
    "media.navigator.permission.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


class Firefox:
    def __init__(self, address):
        self.address = address

    def call(self, path, method="POST", **body):
        request = Request(self.address + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
        request.method = method
        with urlopen(request, timeout=120) as response:
            return json.load(response)["value"]

    def evaluate(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def wait_for(self, selector):
        problem = "#problem:not([hidden])"
        until(lambda: self.evaluate(f"document.querySelector({selector!r} + ', {problem}')?.checkVisibility()"))
        assert self.evaluate(f"document.querySelector({problem!r})?.textContent") is None

    def click(self, selector):
        self.wait_for(f"body:has(#busy[hidden]) {selector}:enabled")
        self.call(f"{self._element(selector)}/click")

    def pick(self, selector, path):
        self.call(f"{self._element(selector)}/value", text=str(path))

    def press(self, key):
        presses = [{"type": each, "value": key} for each in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": presses}])

    def _element(self, selector):
        [key] = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{key}"


@contextlib.contextmanager
def firefox(environment, folder):
    """Yield a browser that saves its downloads in `folder`."""
    log, command = folder / "geckodriver.log", [GECKODRIVER, "--port=0", "--websocket-port=0"]
    with log.open("w") as file, subprocess.Popen(command, env=environment, stdout=file, stderr=file) as driver:
        try:
            until(lambda: "\n" in log.read_text())
            browser = Firefox("http://" + re.search(r"Listening on (\S+)", log.read_text())[1])
            preferences = {**PREFERENCES, "browser.download.dir": str(folder)}
            options = {"moz:firefoxOptions": {"binary": FIREFOX, "args": ["-headless"], "prefs": preferences}}
            browser.address += (
                f"/session/{browser.call('/session', capabilities={'alwaysMatch': options})['sessionId']}"
            )
            try:
                yield browser
            finally:
                browser.call("", "DELETE")
        finally:
            driver.terminate()
