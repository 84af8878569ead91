import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pytest
from web.browsing import serving, until

from unbabble import UnbabbleError, read
from unbabble.web import serve, server


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_stopping_deletes_everything(tmp_path, examples, name):
    with serving(tmp_path) as (process, address):
        urlopen(f"{address}api/files", examples["extract"].voice.read_bytes()).close()
        assert files_in(tmp_path)
        assert next(tmp_path.iterdir()).stat().st_mode & 0o077 == 0
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 0
        assert process.stderr.read() == ""
    assert not any(tmp_path.iterdir())


def test_the_next_start_deletes_what_a_killed_server_left(tmp_path, examples):
    with serving(tmp_path) as (process, address):
        urlopen(f"{address}api/files", examples["extract"].voice.read_bytes()).close()
        process.kill()
    assert files_in(tmp_path)
    with serving(tmp_path, urlsplit(address).port):
        assert not files_in(tmp_path)


def test_an_upload_that_breaks_off_leaves_nothing(tmp_path):
    with serving(tmp_path) as (process, address):
        with socket.create_connection(("127.0.0.1", urlsplit(address).port)) as connection:
            connection.sendall(b"POST /api/files HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nRIFF")
            until(lambda: files_in(tmp_path))
        until(lambda: not files_in(tmp_path))
        process.terminate()
        assert process.stderr.read() == ""


def test_it_listens_on_loopback_and_says_when_the_port_is_taken():
    with server._listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(UnbabbleError, match=f"port {port}: another program uses it.*--port"):
            serve(port, False)


@pytest.mark.parametrize(("number", "words"), [(10048, "another program uses it"), (10013, "the system keeps it")])
def test_a_port_that_windows_refuses_reads_clearly(monkeypatch, number, words):
    def refuse(address):
        raise OSError(number, "Unknown error")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(UnbabbleError, match=f"port 8765: {words}"):
        serve(8765, False)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_manuals_script_cleans_a_file(tmp_path, examples, pytestconfig):
    script = re.search(r"```sh\n(api=.*?)```", (pytestconfig.rootpath / "docs" / "web-api.md").read_text(), re.DOTALL)[
        1
    ]
    example = examples["extract"]
    shutil.copy(example.inputs[0], tmp_path / "street.wav")
    with serving(tmp_path) as (_, address):
        script = script.replace("http://127.0.0.1:8765/", address)
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True, timeout=180)
    assert np.std(read(tmp_path / "clean.wav")[0] - example.truth) < 0.8 * np.std(example.heard - example.truth)
