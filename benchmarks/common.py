"""What the benchmarks share: the recordings and scenes in `../shared`, a stopwatch, and tables."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"
AUDIO = SHARED / "audio"


def yardstick(name: str) -> ModuleType:
    """One of the yardstick's modules: `scenes`, `measures` or `score`."""
    if not SHARED.is_dir():
        raise SystemExit(f"the benchmarks need the recordings in {SHARED}")
    if str(SHARED / "yardstick") not in sys.path:
        sys.path.append(str(SHARED / "yardstick"))
    return import_module(name)


def best_time(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time) -> float:
    """The least seconds that `work` takes. Processor time by default; pass `time.perf_counter` for several cores."""
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def command_cost(*arguments: object) -> tuple[float, float, int]:
    """The wall seconds, processor seconds and peak MB of `unbabble ARGUMENTS`."""
    # A fresh process starts the command, because a child's peak memory includes its parent's.
    starter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", starter, sys.executable, "-m", "unbabble", *map(str, arguments)]
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, int(peak) // 1024


def rnnoise(blocks: Iterable[np.ndarray]) -> None:
    """Run RNNoise over mono blocks at 48 kHz, as its Python package documents."""
    from pyrnnoise import RNNoise

    denoiser = RNNoise(sample_rate=48_000)
    for block in blocks:
        for _ in denoiser.denoise_chunk((block[None] * 32767).astype(np.int16)):
            pass


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
