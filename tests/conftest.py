import os
import tempfile
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
NO_SHARED = "no ../shared beside the checkout"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that is skipped, but for want of ../shared")


def pytest_configure(config):
    """No test reaches a model hub, or sees the models that this user has fetched. Subprocesses inherit this."""
    empty, environment = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
    environment.setenv("HF_HUB_OFFLINE", "1")
    environment.setenv("HF_HOME", empty.name)
    for name in ("UNBABBLE_MODELS", "HF_HUB_CACHE", "HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE"):
        environment.delenv(name, raising=False)
    config.add_cleanup(empty.cleanup)
    config.add_cleanup(environment.undo)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return failed_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return failed_if_skipped((yield), collector.config)


def failed_if_skipped(report, config):
    if config.getoption("no_skips") and report.skipped and NO_SHARED not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped, where no test may be: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings beside the checkout. Tests that need it are skipped without it."""
    if not (SHARED / "audio").is_dir():
        pytest.skip(NO_SHARED)
    return SHARED


@pytest.fixture
def pretrained(shared, monkeypatch):
    """Lets one test use the pretrained models in the folder that UNBABBLE_TEST_MODELS names."""
    if not (folder := os.environ.get("UNBABBLE_TEST_MODELS")):
        pytest.skip("UNBABBLE_TEST_MODELS names no folder of models")
    monkeypatch.setenv("UNBABBLE_MODELS", folder)
    return Path(folder)
