"""One job on many recordings, from a folder or a list, on any executor."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from unbabble.dsp.atomic import writing
from unbabble.dsp.pool import thread_count, workers
from unbabble.errors import UnbabbleError
from unbabble.extraction import Voice
from unbabble.jobs import names
from unbabble.jobs.extras import needs_extra
from unbabble.jobs.ledger import Entry, Fingerprint, Ledger
from unbabble.jobs.planning import distinct, files_under, in_the_way
from unbabble.jobs.report import DEFAULTS, Cancelled, Finding, Options, PathLike, Progress, Report
from unbabble.jobs.table import job_named
from unbabble.jobs.voices import load_voices, voice_files
from unbabble.media import is_recording

Done = tuple[Report, Entry | None]
Task = Callable[..., Done]

CONNECT_SECONDS = 5


@dataclass
class BatchReport:
    """What became of each recording of a batch."""

    done: list[Report] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # their results were there already
    ignored: list[Path] = field(default_factory=list)  # not named as sound or video, or in the output folder
    failed: dict[Path, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            "done": [report.to_json() for report in self.done],
            "skipped": [str(path) for path in self.skipped],
            "ignored": [str(path) for path in self.ignored],
            "failed": [{"input": str(path), "error": error} for path, error in self.failed.items()],
        }


def run_folder(
    job: str,
    folder: PathLike,
    output: PathLike,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    **settings: Any,
) -> BatchReport:
    """Run a job on every recording under `folder`, into the same tree under `output`.

    A recording whose own result is there is skipped unless `options.force` is set, and one that fails stops no other.
    `settings` go to the job's function, such as `extract_file`. The work runs on `jobs` threads, by default one for
    each core, or on `executor`, whose workers must see the same paths.
    """
    root, target = Path(folder).absolute(), names.folder(output, f"{folder} is a folder").absolute()
    if root.resolve().is_relative_to(target.resolve()):
        raise UnbabbleError(f"the output {target} holds the inputs; choose a folder of its own")
    batch = _Batch(job, jobs, executor, replace(options, resume=True), progress, settings)
    report, sources = batch.report, list[Path]()
    for path in files_under(root, target):
        (sources if is_recording(path) else report.ignored).append(path)
    if not sources:
        raise UnbabbleError(f"there are no sound or video files under {folder}; check the name")

    ledger, labels = Ledger(target), {source: source.relative_to(root).as_posix() for source in sources}
    wanted = {source: batch.result(source, target / source.parent.relative_to(root)) for source in sources}
    plan, taken = {}, []
    for source in sources:
        if entry := ledger.find(job, labels[source], source, wanted[source].suffix):
            taken.append(ledger.place(entry, entry.result))
            if options.force or len(ledger.intact(entry)) < len(entry.outputs):
                plan[source] = taken[-1]
            else:
                report.skipped.append(source)
            del wanted[source]
    if not options.force:
        taken += ledger.names_in_use()
    plan |= distinct(wanted, taken, options.residual)

    strays = []  # recordings in the output folder count as originals if it lies among the inputs
    if target.is_dir() and target.resolve().is_relative_to(root.resolve()):
        ours = {path for entry in ledger.entries for path in ledger.intact(entry)}
        strays = [path for path in files_under(target) if path not in ours and is_recording(path)]
    report.ignored += strays
    batch.run(dict(sorted(plan.items())), wanted, [*sources, *strays], labels, ledger.add)
    return report


def run_files(
    job: str,
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    **settings: Any,
) -> BatchReport:
    """`run_folder` for a list of recordings, of which none is skipped. By default each result goes beside its input."""
    folder = None if output is None else names.folder(output, f"{job} writes a result for each input")
    batch, sources = _Batch(job, jobs, executor, options, progress, settings), list(dict.fromkeys(map(Path, inputs)))
    wanted = {source: batch.result(source, folder) for source in sources}
    batch.run(distinct(wanted, [], options.residual), wanted, sources, {}, None)
    return batch.report


class _Batch:
    """Refuses at once, and only once, what would fail for every file."""

    def __init__(
        self,
        name: str,
        jobs: int | None,
        executor: Executor | None,
        options: Options,
        progress: Progress | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.report, self._job = BatchReport(), job_named(name)
        self._name, self._jobs, self._executor, self._options, self._progress = name, jobs, executor, options, progress
        if options.plot:
            raise UnbabbleError("--plot draws one recording; give only one file")
        if jobs is not None and (jobs < 1 or executor):
            raise UnbabbleError("--jobs takes a number from 1 up, and cannot go with a cluster, which has its workers")
        self._job.check(options, settings)
        self._settings, self._voice_files = dict(settings), voice_files(settings.get("voices", ()))
        voices = load_voices(self._job.name_voices(self._settings.pop("voices", ())), progress)
        self._voices = tuple((name, voice.to_bytes()) for name, voice in voices.items())

    def result(self, source: Path, folder: Path | None) -> Path:
        name = names.stem(source) + self._job.beside * (folder is None) + self._job.extension(source, self._options)
        return (folder or source.parent) / name

    def run(
        self,
        plan: Mapping[Path, Path],
        wanted: Mapping[Path, Path],
        originals: Sequence[Path],
        labels: Mapping[Path, str],
        record: Callable[[Entry], None] | None,
    ) -> None:
        spared, tasks = in_the_way(plan.values(), [*originals, *self._voice_files]), dict[Path, Task]()
        for source, result in plan.items():
            if result.parent != source.parent:
                with writing(result):  # here, so that a task that fails never removes a folder that another needs
                    result.parent.mkdir(parents=True, exist_ok=True)
            settings = {**self._settings, "options": replace(self._options, originals=spared[result])}
            label = labels.get(source)
            tasks[source] = functools.partial(_run, self._name, source, label, result, self._voices, settings)
        with contextlib.ExitStack() as stack:
            executor = self._executor
            if executor is None:
                executor, stopping = _local(stack, min(self._jobs or thread_count(), len(tasks)))
                tasks = {source: functools.partial(task, stopping) for source, task in tasks.items()}
            futures = _gather(tasks, executor, self._progress, record)
        for source, future in futures.items():
            try:
                self.report.done.append(future.result()[0])
            except UnbabbleError as error:
                self.report.failed[source] = str(error)
            except Exception as error:  # a worker's death, say
                self.report.failed[source] = f"{source} failed with {error!r}"
            else:
                if (usual := wanted.get(source, plan[source])) != plan[source]:
                    text = f"The name {usual.stem} is taken by another recording, so this is {plan[source].stem}."
                    self.report.done[-1].findings.append(Finding("renamed", text))


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """The Dask cluster whose scheduler is at `address`."""
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UnbabbleError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`, and give it as tcp://HOST:PORT"
        ) from error
    with client:
        yield client.get_executor(pure=False)


def _local(stack: contextlib.ExitStack, threads: int) -> tuple[Executor, Progress]:
    """A pool, and a progress callback that stops its tasks when `stack` closes."""
    pool = stack.enter_context(workers(max(threads, 1)))
    closed = threading.Event()
    stack.callback(closed.set)

    def stopping(stage: str, share: float) -> None:
        if closed.is_set():
            raise Cancelled

    return pool, stopping


def _gather(
    tasks: Mapping[Path, Task], executor: Executor, progress: Progress | None, record: Callable[[Entry], None] | None
) -> dict[Path, Future[Done]]:
    recorded, lock = set[Future[Done]](), threading.Lock()

    def settle(future: Future[Done]) -> None:
        with lock:
            if record and future not in recorded and not future.cancelled() and not future.exception():
                recorded.add(future)
                if entry := future.result()[1]:
                    record(entry)

    futures: dict[Path, Future[Done]] = {}
    try:
        for source, task in tasks.items():
            futures[source] = executor.submit(task)
            futures[source].add_done_callback(settle)  # also after this call has been stopped
        for count, future in enumerate(itertools.chain([None], as_completed(futures.values()))):
            if future:
                settle(future)  # a callback may come only after the caller has gone on
            if progress and tasks:
                progress(f"Working on {len(tasks)} file(s)", count / len(tasks))
    finally:
        for future in futures.values():
            future.cancel()
    return futures


def _run(
    job: str,
    source: Path,
    label: str | None,
    result: Path,
    voices: tuple[tuple[str, bytes], ...],
    settings: dict[str, Any],
    progress: Progress | None = None,
) -> Done:
    """One task, on any machine. With a `label`, it also returns the ledger's entry."""
    before = None
    with contextlib.suppress(OSError):  # the job will name the cause
        before = Fingerprint.of(source) if label else None
    report = job_named(job).run(source, result, **settings, **_unpacked(voices), progress=progress)
    if not label or not before:
        return report, None
    made = {path.name: Fingerprint.of(path) for path in (output.path for output in report.outputs)}
    return report, Entry(job, label, before, result.name, made)


@functools.lru_cache(1)
def _unpacked(voices: tuple[tuple[str, bytes], ...]) -> dict[str, Any]:
    """The same objects for each task of a worker, so that their models are derived once."""
    return {"voices": {name: Voice.from_bytes(voice) for name, voice in voices}} if voices else {}
