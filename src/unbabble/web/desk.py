"""The server's jobs. They run one at a time, and each owns a folder with the files that it made."""

import logging
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from starlette.exceptions import HTTPException

from unbabble.dsp.atomic import writing
from unbabble.errors import UnbabbleError
from unbabble.jobs import Cancelled, Finding
from unbabble.web.files import File, new_id, renamed
from unbabble.web.news import news_to
from unbabble.web.wording import worded, worded_error

MAX_UNFINISHED = 8

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    id: str
    kind: str
    folder: Path
    names: dict[str, str]  # what the client calls each file, by the id in its path
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    stage: str = "Waiting for other jobs"
    share: float = 0.0
    error: str | None = None
    files: list[File] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    found: dict[str, Any] = field(default_factory=dict)
    deleted: bool = False

    def progress(self, stage: str, share: float) -> None:
        if self.deleted:
            raise Cancelled
        self.stage, self.share = stage, share

    def tell(self, news: str, of_model: bool) -> None:
        """Show a sentence now. One about a model also goes into the notes."""
        self.stage, self.share = news, 0.0
        if of_model:
            self.findings.append(Finding("model", news))

    def new_path(self, name: str, suffix: str = "") -> Path:
        """A place for a file that the client will know as `name`. The path's stem is the file's id."""
        self.names[key := new_id()] = name
        return self.folder / (key + suffix)

    def in_client_words(self, value: Any) -> Any:
        return renamed(value, self.folder.parent, self.names)

    def to_json(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"id": self.id, "job": self.kind, "state": self.state}
        if facts["state"] == "done":
            findings = [asdict(finding) for finding in worded(self.findings)]
            told = {"notes": [each["text"] for each in findings], "findings": findings, "found": self.found}
            return {**facts, "files": [file.to_json() for file in self.files], **self.in_client_words(told)}
        if facts["state"] == "failed":
            return {**facts, "error": self.error}
        return {**facts, "stage": self.stage, "share": self.share}


class Desk:
    def __init__(self, root: Path) -> None:
        self.id = new_id()  # tells a client that ids from before a restart are void
        self._root = root
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "unbabble-page")

    def open(self, kind: str, inputs: Sequence[File] = ()) -> Job:
        """Take a place in the queue. `start` or `delete` must follow."""
        with self._lock:
            if sum(job.state in ("waiting", "running") for job in self._jobs.values()) >= MAX_UNFINISHED:
                raise HTTPException(429, f"{MAX_UNFINISHED} jobs are unfinished already; wait for one, or cancel one")
            key, originals = new_id(), [file.original for file in inputs if file.original]
            job = Job(key, kind, self._root / key, {file.id: file.name for file in [*inputs, *originals]})
            with writing(self._root):
                job.folder.mkdir()
            self._jobs[key] = job
        return job

    def start(self, job: Job, work: Callable[[Job], None]) -> None:
        self._worker.submit(self._run, job, work)

    def job(self, key: str) -> Job:
        if job := self._jobs.get(key):
            return job
        raise HTTPException(404, "there is no such job; it was deleted, or unbabble has been restarted")

    def file(self, key: str) -> File:
        for job in list(self._jobs.values()):
            for file in job.files if job.state == "done" else ():
                if file.id == key:
                    return file
        raise HTTPException(404, "that file is gone, as it was deleted or unbabble has been restarted; add it again")

    def delete(self, job: Job) -> None:
        """Cancel a job if it is unfinished, and delete its files."""
        with self._lock:
            job.deleted = True
            self._jobs.pop(job.id, None)
            running = job.state == "running"
        if not running:
            shutil.rmtree(job.folder, ignore_errors=True)

    def close(self) -> None:
        for job in list(self._jobs.values()):
            self.delete(job)
        self._worker.shutdown()

    def _run(self, job: Job, work: Callable[[Job], None]) -> None:
        with self._lock:
            if job.deleted:
                return
            job.state, job.stage = "running", "Starting"
        try:
            with news_to(job.tell):
                work(job)
        except Cancelled:
            pass
        except UnbabbleError as error:
            job.error = job.in_client_words(worded_error(str(error)))
        except Exception:
            log.exception("%s failed", job.kind)
            job.error = "something went wrong inside unbabble; the terminal that runs it has the details"
        with self._lock:
            if job.deleted or job.error:
                shutil.rmtree(job.folder, ignore_errors=True)
            job.state = "failed" if job.error else "done"
