import errno
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from unbabble.dsp import atomic
from unbabble.dsp.kernels import compiled
from unbabble.dsp.kernels.lanes import WIDTH, lanes

EVERY_JOB = """
import hashlib, logging, sys
import numpy as np
import unbabble
from synthetic import in_hiss, spoken

logging.basicConfig(level=logging.INFO, stream=sys.stderr)
rate, noisy = 16_000, in_hiss(2)[1]
voice = unbabble.enroll(spoken("first_enrol"), rate)
both = np.stack([spoken(name)[: 6 * rate] for name in ("first", "second")])
desk = [[1, 0.5], [0.4, 1]] @ both
room = desk + 0.5 * np.roll(desk[::-1], 37, 1) + 0.3 * np.roll(desk, 401, 1)
jobs = {
    "guided": lambda: unbabble.extract(noisy.repeat(3), 3 * rate, voice),
    "two-step": lambda: unbabble.extract(noisy, rate, voice, "two-step"),
    "stream": lambda: unbabble.ExtractStream(rate, voice).process(noisy),
    "room": lambda: unbabble.separate(room, rate),
    "kurtosis": lambda: unbabble.separate(desk, rate, 2, "kurtosis"),
    "debleed": lambda: unbabble.debleed(both + 0.2 * np.roll(both[::-1], 50, 1), rate),
}
for name in sorted(jobs, reverse=sys.argv[1] == "backwards"):
    print(name, hashlib.sha256(np.ascontiguousarray(jobs[name]())).hexdigest())
"""


def test_the_run_that_compiles_gives_the_same_samples_as_those_after_it(tmp_path):
    def run(order, threads):
        settings = {"NUMBA_CACHE_DIR": str(tmp_path), "UNBABBLE_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        command, tests = [sys.executable, "-c", EVERY_JOB, order], Path(__file__).parents[1]
        return subprocess.run(command, cwd=tests, env=os.environ | settings, capture_output=True, text=True, check=True)

    first, second = run("forwards", "2"), run("backwards", "1")
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr
    assert len(first.stdout.splitlines()) == 6
    assert sorted(first.stdout.splitlines()) == sorted(second.stdout.splitlines())


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Makes a kernel, from a file that never changes, into which a constant from elsewhere is compiled."""
    monkeypatch.setattr(compiled.numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "module.py").write_text("def shifted(x):\n    return x + OFFSET\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "module", raising=False)
    module = importlib.import_module("module")

    def build(offset):
        module.OFFSET = offset
        return compiled.kernel(module.shifted)

    return build


def test_a_kernel_is_cached_until_any_of_the_package_changes(build, monkeypatch):
    assert (build(1)(10), build(2)(10), build(2)(0.5)) == (11, 11, 2.5)
    monkeypatch.setattr(compiled, "stamp", lambda folder: b"after an upgrade")
    assert build(2)(10) == 12


def test_a_cache_that_is_cut_off_is_made_again(build, tmp_path):
    build(1)(10)
    (stored,) = tmp_path.rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:500])
    assert (build(2)(10), build(3)(10)) == (12, 12)


def test_a_full_disk_under_the_cache_fails_nothing(build, tmp_path, monkeypatch):
    def full(path, contents):
        raise OSError(errno.ENOSPC, "No space left on device")

    shifted = build(1)
    monkeypatch.setattr(atomic.Path, "write_bytes", full)
    assert shifted(10) == 11
    assert not list(tmp_path.rglob("*.nbc"))


@numba.njit  # not cached, since the cache does not notice edits to tests
def through_a_view(count):
    view = lanes(np.ones((count, WIDTH), np.float32))
    reuses_the_memory = np.full((count, WIDTH), 7, np.float32)
    sums = lanes(reuses_the_memory)
    for k in range(count):
        sums[k] += view[k]
    return reuses_the_memory


def test_a_view_of_lanes_keeps_its_array_alive():
    np.testing.assert_array_equal(through_a_view(20), np.full((20, WIDTH), 8))


@pytest.mark.parametrize(("features", "panel"), [(None, 16), ("+avx2", 16), ("+avx2,+avx512f", 64)])
def test_the_vector_layout_follows_the_cache_s_key_and_not_the_machine(features, panel):
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CPU_FEATURES"}
    settings |= {"NUMBA_CPU_NAME": "generic"} | ({"NUMBA_CPU_FEATURES": features} if features else {})
    command = [sys.executable, "-c", "from unbabble.dsp.kernels.dense import PANEL; print(PANEL)"]
    assert int(subprocess.check_output(command, env=settings)) == panel
