import contextlib
import os
import subprocess
import sys

import pytest
from recordings import listing

from unbabble import UnbabbleError
from unbabble.dsp.atomic import Draft, atomic_path, publish


@pytest.fixture(params=["nameless", "hidden"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "hidden":  # as on macOS and Windows
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    return tmp_path


def test_the_file_appears_only_at_the_end(folder):
    with atomic_path(folder / "a") as temporary:
        temporary.write_text("new")
        assert not (folder / "a").exists()
    assert listing(folder) == ["a"]
    assert (folder / "a").read_text() == "new"


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_nothing_else(folder, failure):
    (folder / "a").write_text("old")
    with pytest.raises(failure), atomic_path(folder / "a") as temporary:
        temporary.write_text("new")
        raise failure
    assert listing(folder) == ["a"]
    assert (folder / "a").read_text() == "old"


def test_replacing_follows_a_link_and_keeps_a_private_file_private(folder):
    (folder / "a").touch(0o600)
    (folder / "link").symlink_to("a")
    with atomic_path(folder / "link") as temporary:
        temporary.write_text("new")
    assert (folder / "a").read_text() == "new"
    assert (folder / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("locked", "abc")
@pytest.mark.parametrize("links", [True, False])
def test_files_change_together_or_not_at_all(folder, monkeypatch, locked, links):
    """As on Windows, where a file that is open elsewhere can be neither moved nor replaced."""

    def guarded(move):
        def call(source, target, **settings):
            if folder / locked in (source, target) or (move is link and not links and not settings):
                raise PermissionError(13, "Access is denied")
            move(source, target, **settings)

        return call

    link, old = os.link, {locked, "b"}
    for name in old:
        (folder / name).write_text("old")
    for name in ("rename", "replace", "link"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    with pytest.raises(UnbabbleError, match="open in another program"), contextlib.ExitStack() as cleanup:
        publish([Draft(folder / name, cleanup) for name in "abc"])
    assert {name: (folder / name).read_text() for name in listing(folder)} == dict.fromkeys(old, "old")


@pytest.mark.parametrize(
    ("name", "cause"), [("no/a", "folder does not exist"), (".", "folder"), ("a" * 300, "too long")]
)
def test_impossible_places_are_explained(folder, name, cause):
    with pytest.raises(UnbabbleError, match=cause), atomic_path(folder / name):
        pass
    assert listing(folder) == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a hidden file stays")
def test_kill_9_leaves_nothing(tmp_path):
    script = (
        "import os\nfrom unbabble.dsp.atomic import atomic_path\n"
        "with atomic_path('a') as t:\n t.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert listing(tmp_path) == []
