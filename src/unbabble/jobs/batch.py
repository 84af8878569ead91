"""Folders of recordings, on any executor."""

import contextlib
import functools
import itertools
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from unbabble.dsp.arrays import check_method, check_strength
from unbabble.dsp.atomic import writing
from unbabble.dsp.pool import WORKER_NAME, thread_count
from unbabble.errors import UnbabbleError
from unbabble.jobs import names
from unbabble.jobs.extras import needs_extra
from unbabble.jobs.report import DEFAULTS, Cancelled, Options, PathLike, Progress, Report
from unbabble.media import format_of, is_recording

Job = Literal["extract", "separate"]
Task = Callable[..., Report]

CONNECT_SECONDS = 5


@dataclass
class BatchReport:
    """What became of each recording in a folder."""

    done: list[Report] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # their outputs were there already
    ignored: list[Path] = field(default_factory=list)  # not named as sound or video
    failed: dict[Path, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            "done": [report.to_json() for report in self.done],
            "skipped": [str(path) for path in self.skipped],
            "ignored": [str(path) for path in self.ignored],
            "failed": [{"input": str(path), "error": error} for path, error in self.failed.items()],
        }


def run_folder(
    job: Job,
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

    A recording whose output exists is skipped unless `options.force` is set, and one that fails stops no other.
    `settings` go to `extract_file` or `separate_files`. The work runs on `jobs` threads, by default one for each core,
    or on `executor`, whose workers must see the same paths.
    """
    root, target = Path(folder).absolute(), names.folder(output, f"{folder} is a folder").absolute()
    _check(job, root, target, options, settings)
    if jobs is not None and (jobs < 1 or executor):
        raise UnbabbleError("--jobs takes a number from 1 up, and cannot go with a cluster, which has its own workers")
    if job == "extract":
        settings["voices"] = _voices(settings.get("voices", ()), progress)
    report, sources = BatchReport(), list[Path]()
    for path in _files(root, target):
        (sources if is_recording(path) else report.ignored).append(path)
    if not sources:
        raise UnbabbleError(f"there are no sound or video files under {folder}; check the name")
    tasks: dict[Path, Task] = {}
    for source, result in _plan(job, sources, root, target, options).items():
        if not options.force and _first_output(job, result).exists():
            report.skipped.append(source)
            continue
        with writing(result):  # here, so that a task that fails never removes a folder that another needs
            result.parent.mkdir(parents=True, exist_ok=True)
        tasks[source] = functools.partial(_run, job, source, result, replace(options, resume=True), settings)
    with contextlib.ExitStack() as stack:
        if executor is None:
            executor, stopping = _local(stack, min(jobs or thread_count(), len(tasks)))
            tasks = {source: functools.partial(task, stopping) for source, task in tasks.items()}
        _gather(tasks, executor, report, progress)
    return report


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
    # Under the package's own name for workers, tasks start no threads of their own.
    pool = stack.enter_context(ThreadPoolExecutor(max(threads, 1), WORKER_NAME if threads > 1 else "unbabble-batch"))
    closed = threading.Event()
    stack.callback(closed.set)

    def stopping(stage: str, share: float) -> None:
        if closed.is_set():
            raise Cancelled

    return pool, stopping


def _gather(tasks: Mapping[Path, Task], executor: Executor, report: BatchReport, progress: Progress | None) -> None:
    futures: dict[Future[Report], Path] = {}
    try:
        for source, task in tasks.items():
            futures[executor.submit(task)] = source
        for count, _ in enumerate(itertools.chain([None], as_completed(futures))):
            if progress and tasks:
                progress(f"Working on {len(tasks)} file(s)", count / len(tasks))
    finally:
        for future in futures:
            future.cancel()
    for future, source in futures.items():
        try:
            report.done.append(future.result())
        except UnbabbleError as error:
            report.failed[source] = str(error)
        except Exception as error:  # a worker's death, say
            report.failed[source] = f"{source} failed with {error!r}"


def _check(job: str, root: Path, target: Path, options: Options, settings: Mapping[str, Any]) -> None:
    """Refuse once what would fail for every file."""
    if job not in ("extract", "separate"):
        raise UnbabbleError(f"{job!r} takes no folders; choose extract or separate")
    if root.resolve().is_relative_to(target.resolve()):
        raise UnbabbleError(f"the output {target} holds the inputs; choose a folder of its own")
    if options.plot:
        raise UnbabbleError("--plot draws one recording; give a file instead of a folder")
    format_of(Path("NAME" + names.same_kind(Path("NAME.wav"), options)))
    methods = import_module("unbabble.extraction" if job == "extract" else "unbabble.separation").METHODS
    check_method(settings.get("method", "auto"), methods)
    check_strength(settings.get("strength", 1.0))


def _voices(voices: Sequence[Any], progress: Progress | None) -> list[bytes]:
    from unbabble.jobs.extracting import load_voice

    return [load_voice(voice, progress).to_bytes() for voice in voices]


def _files(root: Path, target: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UnbabbleError(f"cannot list {error.filename}: {str(error.strerror).lower()}; check the name and access")

    results = target.resolve()
    for folder, inner, files in os.walk(root, onerror=refuse):
        inner[:] = sorted(name for name in inner if name[0] != "." and Path(folder, name).resolve() != results)
        yield from (Path(folder, name) for name in sorted(files) if name[0] != ".")


def _plan(job: Job, sources: Sequence[Path], root: Path, target: Path, options: Options) -> dict[Path, Path]:
    """Each input's result. Inputs that would share a name keep their old extension in it: a.wma.wav."""
    kind = names.same_kind if job == "extract" else names.lossless_kind

    def result(source: Path, name: str) -> Path:
        return target / source.parent.relative_to(root) / (name + kind(source, options))

    def claims(path: Path) -> list[str]:  # in one case, since many disks ignore it
        return [str(each).casefold() for each in (path, *([names.residual_name(path)] if options.residual else []))]

    plain = {source: result(source, names.stem(source)) for source in sources}
    wanted = Counter(claim for path in plain.values() for claim in claims(path))
    plan, taken = {}, set[str]()
    # An input whose name needs no change has the first claim to it.
    for source, path in sorted(plain.items(), key=lambda pair: pair[0].name != pair[1].name):
        tries = 0
        while taken.intersection(claims(path)) or (
            path.name != source.name and any(wanted[claim] > (tries == 0) for claim in claims(path))
        ):
            tries += 1
            path = result(source, source.name + (f".{tries}" if tries > 1 else ""))
        plan[source] = path
        taken.update(claims(path))
    return dict(sorted(plan.items()))


def _first_output(job: Job, result: Path) -> Path:
    """The file that a job puts in place last, so that it stands for all of them."""
    return result if job == "extract" else names.voice_name(result.parent, result.stem, 1, result.suffix)


def _run(
    job: Job, source: Path, result: Path, options: Options, settings: dict[str, Any], progress: Progress | None = None
) -> Report:
    from unbabble import jobs

    settings = {**settings, "options": options, "progress": progress}
    if job == "separate":
        return jobs.separate_files([source], result.parent, name=result.stem, **settings)
    return jobs.extract_file(source, result, **{**settings, "voices": _unpacked(*settings["voices"])})


@functools.lru_cache(1)
def _unpacked(*voices: bytes) -> list[Any]:
    """The same objects for each task of a worker, so that their models are derived once."""
    from unbabble.extraction import Voice

    return [Voice.from_bytes(voice) for voice in voices]
