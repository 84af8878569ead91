"""Pretrained models: where they are kept, and how they are fetched. This is all of unbabble that uses the network.

A request names a model and nothing else. What happens is said through the logger `unbabble.models`.
"""

import contextlib
import hashlib
import logging
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants as hub

from unbabble.dsp.atomic import atomic_path, writing
from unbabble.errors import UnbabbleError

PATIENCE = 2.3  # seconds without a byte, after which a job goes on without the model
LONGEST_WAIT = 100  # times the patience, however steadily the bytes come
RETRY_AFTER = 3600  # seconds

log = logging.getLogger("unbabble.models")


@dataclass(frozen=True)
class Pretrained:
    name: str
    purpose: str
    file: str  # its name in the cache, and in the user's folder
    repository: str
    revision: str
    path: str  # within the repository
    size: int
    sha256: str


_CAMPPLUS_FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
CAMPPLUS = Pretrained(
    "CAM++",
    "tells people apart",
    _CAMPPLUS_FILE,
    "csukuangfj/speaker-embedding-models",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    _CAMPPLUS_FILE,
    28_281_164,
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)
SEGMENTATION = Pretrained(
    "pyannote segmentation",
    "finds speech and overlap in real rooms",
    "pyannote-segmentation-3.0.onnx",
    "onnx-community/pyannote-segmentation-3.0",
    "733a93b6473d019a773298e08cefa686894b1854",
    "onnx/model.onnx",
    5_986_908,
    "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
)
MODELS = (CAMPPLUS, SEGMENTATION)

_obtaining = threading.Lock()
_failed: set[tuple[Pretrained, Path, str]] = set()  # also where the cache cannot be written


def cache_folder() -> Path:
    return Path(hub.HF_ASSETS_CACHE, "unbabble")


def locate(model: Pretrained) -> Path | None:
    """The model's file in the folder that `UNBABBLE_MODELS` names, or else in the cache. Nothing is fetched."""
    if (folder := os.environ.get("UNBABBLE_MODELS")) and (own := Path(folder, model.file).expanduser()).is_file():
        return own
    cached = cache_folder() / model.file
    return cached if cached.is_file() and cached.stat().st_size == model.size else None


def fetch(model: Pretrained, patience: float = 30) -> Path:
    """The model's file, downloaded if it is not here. A failure raises `UnbabbleError`."""
    if hub.HF_HUB_OFFLINE and not locate(model):
        raise UnbabbleError(f"cannot fetch {model.name}, since HF_HUB_OFFLINE is set; unset it")
    return locate(model) or _Download(model, patience).result()


def obtain(models: Sequence[Pretrained]) -> list[Path | None]:
    """`fetch` for a job that can do without: None for a model that cannot be had, or lately could not."""
    with _obtaining:
        wanted = [model for model in models if not (locate(model) or hub.HF_HUB_OFFLINE or _failed_lately(model))]
        for download in [_Download(model, PATIENCE) for model in wanted]:
            try:
                download.result()
            except UnbabbleError as error:
                log.debug("%s", error)
                _failed.add((download.model, cache_folder(), hub.ENDPOINT))
                with contextlib.suppress(OSError):
                    _failure_note(download.model).write_text(hub.ENDPOINT, encoding="utf-8")
    return [locate(model) for model in models]


def _failure_note(model: Pretrained) -> Path:
    return cache_folder() / f"{model.file}.failed"


def _failed_lately(model: Pretrained) -> bool:
    note = _failure_note(model)
    with contextlib.suppress(OSError):
        return note.read_text("utf-8") == hub.ENDPOINT and abs(time.time() - note.stat().st_mtime) < RETRY_AFTER
    return (model, cache_folder(), hub.ENDPOINT) in _failed


class _Download(threading.Thread):
    """On a thread, since no timeout of a socket bounds a stalled name lookup."""

    def __init__(self, model: Pretrained, patience: float) -> None:
        super().__init__(daemon=True)
        self.model, self._patience, self._received = model, patience, bytearray()
        self._began = self._heard = time.monotonic()
        self._trouble: str | None = "the hub does not answer"
        self._abandoned = False
        self.start()

    def run(self) -> None:
        from huggingface_hub import get_session

        model = self.model
        try:
            with writing(cache_folder()):
                cache_folder().mkdir(parents=True, exist_ok=True)
            url = f"{hub.ENDPOINT}/{model.repository}/resolve/{model.revision}/{model.path}"
            with get_session().stream("GET", url, timeout=2 * self._patience, follow_redirects=True) as response:
                if response.status_code != 200:
                    self._trouble = f"the hub refused it, with status {response.status_code}"
                    return
                log.info("Fetching %s (%.0f MB), once. No sound leaves this computer.", model.name, model.size / 1e6)
                for part in response.iter_bytes():
                    self._received += part
                    self._heard = time.monotonic()
                    if self._abandoned or len(self._received) > model.size:
                        break
            self._trouble = None
        except Exception as error:  # the HTTP library, and so its errors, differ between the hub client's releases
            self._trouble = str(error) or type(error).__name__

    def result(self) -> Path:
        model, deadline = self.model, self._began + LONGEST_WAIT * self._patience
        while self.is_alive() and (left := min(self._heard + self._patience, deadline) - time.monotonic()) > 0:
            self.join(left)
        trouble, self._abandoned = self._trouble, True
        if not trouble and hashlib.sha256(self._received).hexdigest() != model.sha256:
            trouble = "what arrived has the wrong checksum"
        if trouble:
            raise UnbabbleError(
                f"cannot fetch {model.name}: {trouble}; try again later, or put {model.file} in a folder "
                "and name that folder in UNBABBLE_MODELS"
            )
        path = cache_folder() / model.file
        with atomic_path(path) as draft:
            draft.write_bytes(self._received)
        return path
